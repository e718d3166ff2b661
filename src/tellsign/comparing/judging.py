"""The test: a mixture sequential probability ratio test (Robbins, 1970) on the share of swapped requests.

Each request to the suspect is answered by the real model with probability 1 - s, and by another with
probability s. With `real` and `other` the likelihoods of one reply under the two,

    L(s) = E[ product over requests of (1 - s) real + s other ],

where the mean is over what stays fixed for a whole run: how faithfully the real model repeats itself there,
and which other model it is. The null hypothesis is s = 1%, so that a stray odd reply accuses nobody.

The ratio of a mixture of L(s) to L(1%) is a martingale under the null. By Ville's inequality it ever reaches
1 / alpha with probability at most alpha, however often one looks, and so does its product over several runs.
That holds as far as the likelihoods do, so the error rates are also measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logsumexp, softmax

from tellsign.arrays import Mask, Reals

Verdict = Literal["same", "different", "inconclusive"]

SHARES = np.array([0.01, *np.arange(1, 21) / 20])
"""The values of s at which L is worked out. The first is the null."""
FALSE_ALARMS = 0.002
"""Well below the 1% that may really occur, since an unsteady model fits its likelihoods only roughly."""
FALSE_PASSES = 0.04
RULED_OUT = 0.3
"""`same` rules out this share, and every larger one."""
_ALTERNATIVE = np.log(softmax(-np.log(SHARES[1:])) / 2 + (SHARES[1:] == 1) / 2)
"""The mixture: half on a whole swap, and half on the shares, the small ones most."""
_KEPT = 60
"""The likeliest other models, beside which the rest add nothing."""


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """The suspect's replies under each state of the real model, and each other model. All logarithms."""

    real: Reals
    """(states, requests)."""
    real_prior: Reals
    other: Reals
    """(models, requests)."""
    other_prior: Reals
    is_repeat: Mask
    """(requests,): it asked again for answers that both sides had given."""

    def curve(self) -> Reals:
        """log L(s) - log L(null), for each of `SHARES`."""
        best = np.maximum(self.other, self.real.max(axis=0)).sum(axis=1)
        whole = self.other[:, ~self.is_repeat].sum(axis=1) + self.other_prior
        kept = np.union1d(np.argsort(-best - self.other_prior)[:_KEPT], np.argsort(-whole)[:_KEPT])
        # Those left out fit no request, and a share of theirs is what a run without a swap must rule out.
        rest = np.log(max(1 - np.exp(self.other_prior[kept]).sum(), 1e-12))
        prior = self.real_prior[:, None] + self.other_prior[kept]
        unswapped = logsumexp(self.real_prior + self.real.sum(axis=1))
        real, other, found = np.exp(self.real[:, None]), np.exp(self.other[kept]), []
        for share in SHARES[:-1]:
            mixed = np.log((1 - share) * real + share * other)
            missed = rest + unswapped + len(self.is_repeat) * np.log1p(-share)
            found.append(np.logaddexp(logsumexp(prior + mixed.sum(axis=2)), missed))
        # A model that answers every request repeats itself as the real one would, so repeats tell nothing.
        repeats = unswapped - logsumexp(self.real_prior + self.real[:, ~self.is_repeat].sum(axis=1))
        return np.asarray(np.array([*found, logsumexp(whole) + repeats]) - found[0])

    def swapped(self, share: float) -> Reals:
        """(requests,): the probability that another model answered, given the share."""
        if share == 1:
            return np.ones(len(self.is_repeat))
        swap = np.log(share) + self.other[None]
        mixed = np.logaddexp(np.log1p(-share) + self.real[:, None], swap)
        weights = softmax(self.real_prior[:, None] + self.other_prior + mixed.sum(axis=2))
        return np.asarray(np.einsum("so,sor->r", weights, np.exp(swap - mixed)))


@dataclass(frozen=True)
class Share:
    """The share of requests that another model answered, with a 95% credible interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, curve: Reals) -> "Share":
        """Under a flat prior. The null stands for none."""
        shares, total = np.array([0, *SHARES[1:]]), np.cumsum(softmax(curve))
        estimate, (low, high) = shares[curve.argmax()], shares[np.searchsorted(total, [0.025, 0.975])]
        return cls(*(round(float(each), 2) for each in (estimate, min(low, estimate), max(high, estimate))))


def p_value(curve: Reals) -> float:
    """Of the null. It is valid whenever one looks."""
    return float(np.exp(-max(logsumexp(curve[1:] + _ALTERNATIVE), 0)))


def rules_out(curve: Reals, least: float = RULED_OUT) -> bool:
    """Whether every share from `least` up is rejected in favour of the null."""
    return bool(curve[least <= SHARES].max() <= np.log(FALSE_PASSES))


def pooled(curves: Sequence[Reals]) -> tuple[float, int]:
    """The p-value of several runs in order of time, and the place of that with which a swap likeliest began.

    The ratios from each run onwards are mixed with weights that sum to 1, so that a long honest past does not
    hide a new swap. A run that leaves a whole swap open counts for none: where the real model merely differs
    from the official side, as with other reasoning, each run would show that same difference again.
    """
    counted = [curve if Share.of(curve).high < 1 else np.minimum(curve, 0) for curve in curves]
    since = np.cumsum(counted[::-1], axis=0)[::-1]
    starts = np.arange(1, len(curves) + 1)
    ratios = logsumexp(since[:, 1:] + _ALTERNATIVE, axis=1) - np.log(starts * (starts + 1))
    return float(np.exp(-max(logsumexp(ratios), 0))), int(ratios.argmax())
