"""Tests that stay valid however often one looks: a mixture SPRT for a contaminated share, and alpha spending.

In the mixture sequential probability ratio test (Robbins, 1970), each observation comes from the real source
with probability 1 - s, and from another with probability s. With `real` and `other` its two likelihoods,

    L(s) = E[ product over observations of (1 - s) real + s other ],

where the mean is over what stays fixed for a whole run: the state of the real source, and which the other is.
The null hypothesis is s = 1%, so that one stray observation rejects nothing.

The ratio of a mixture of L(s) to L(1%) is a martingale under the null. By Ville's inequality it ever reaches
1 / alpha with probability at most alpha, and so does its product over several runs. That holds as far as the
likelihoods do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from tellsign.base.arrays import Mask, Reals

SHARES = np.array([0.01, *np.arange(1, 21) / 20])
"""The values of s at which L is worked out. The first is the null."""
_ALTERNATIVE = np.log(softmax(-np.log(SHARES[1:])) / 2 + (SHARES[1:] == 1) / 2)
"""The mixture: half on s = 1, and half on all the shares, the small ones most."""
_KEPT = 60
"""The likeliest other sources, beside which the rest add nothing."""
_LAST_PART = 0.7


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """The observations under each state of the real source, and under each other source. All logarithms."""

    real: Reals
    """(states, observations)."""
    real_prior: Reals
    other: Reals
    """(sources, observations)."""
    other_prior: Reals
    is_repeat: Mask
    """(observations,): it checks an earlier one, which any one source would pass. It tells only for s < 1."""

    def curve(self) -> Reals:
        """log L(s) - log L(null), for each of `SHARES`."""
        best = np.maximum(self.other, self.real.max(axis=0)).sum(axis=1)
        whole = self.other[:, ~self.is_repeat].sum(axis=1) + self.other_prior
        kept = np.union1d(np.argsort(-best - self.other_prior)[:_KEPT], np.argsort(-whole)[:_KEPT])
        # Those left out fit no observation, and a share of theirs is what a clean run must rule out.
        rest = np.log(max(1 - np.exp(self.other_prior[kept]).sum(), 1e-12))
        prior = self.real_prior[:, None] + self.other_prior[kept]
        clean = logsumexp(self.real_prior + self.real.sum(axis=1))
        real, other, found = np.exp(self.real[:, None]), np.exp(self.other[kept]), []
        for share in SHARES[:-1]:
            mixed = np.log((1 - share) * real + share * other)
            missed = rest + clean + len(self.is_repeat) * np.log1p(-share)
            found.append(np.logaddexp(_log_total(prior + mixed.sum(axis=2)), missed))
        repeats = clean - logsumexp(self.real_prior + self.real[:, ~self.is_repeat].sum(axis=1))
        return np.asarray(np.array([*found, logsumexp(whole) + repeats]) - found[0])

    def responsibilities(self, share: float) -> Reals:
        """(observations,): the probability that each came from another source, given the share."""
        if share == 1:
            return np.ones(len(self.is_repeat))
        foreign = np.log(share) + self.other[None]
        mixed = np.logaddexp(np.log1p(-share) + self.real[:, None], foreign)
        weights = softmax(self.real_prior[:, None] + self.other_prior + mixed.sum(axis=2))
        return np.asarray(np.einsum("so,sor->r", weights, np.exp(foreign - mixed)))


def _log_total(logarithms: Reals) -> float:
    """`logsumexp` without its checks, which would take most of a curve's time."""
    return float((most := logarithms.max()) + np.log(np.exp(logarithms - most).sum()))


@dataclass(frozen=True)
class Share:
    """The likeliest share of observations from another source, with a 95% credible interval."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, curve: Reals) -> "Share":
        """Under a flat prior. The null stands for none."""
        shares, total = np.array([0, *SHARES[1:]]), np.cumsum(softmax(curve))
        estimate, (low, high) = shares[curve.argmax()], shares[np.searchsorted(total, [0.025, 0.975])]
        return cls(*(round(float(each), 2) for each in (estimate, min(low, estimate), max(high, estimate))))

    @property
    def is_partial(self) -> bool:
        """Whether some observations seem to come from another source, and surely not all."""
        return 0 < self.estimate <= self.high < 1


def p_value(curve: Reals) -> float:
    """Of the null. It is valid whenever one looks."""
    return float(np.exp(-max(logsumexp(curve[1:] + _ALTERNATIVE), 0)))


def rules_out(curve: Reals, least: float, alpha: float) -> bool:
    """Whether every share from `least` up is rejected at level `alpha`, in favour of the null."""
    return bool(curve[least <= SHARES].max() <= np.log(alpha))


def pooled(curves: Sequence[Reals]) -> tuple[float, int]:
    """The p-value of several runs in order of time, and the likeliest change point among them.

    The ratios from each run onwards are mixed with weights that sum to 1, so that a long clean past does not
    hide a change. A run that leaves s = 1 open counts for no evidence: where the real source merely differs
    from its likelihoods, each run would show that same difference again.
    """
    counted = [curve if Share.of(curve).high < 1 else np.minimum(curve, 0) for curve in curves]
    since = np.cumsum(counted[::-1], axis=0)[::-1]
    starts = np.arange(1, len(curves) + 1)
    ratios = logsumexp(since[:, 1:] + _ALTERNATIVE, axis=1) - np.log(starts * (starts + 1))
    return float(np.exp(-max(logsumexp(ratios), 0))), int(ratios.argmax())


def spent_alpha(alpha: float, looks: int, *, final: bool) -> float:
    """One look's level, by Bonferroni. The last gets most, since slight differences show only there."""
    if looks == 1:
        return alpha
    return alpha * (_LAST_PART if final else (1 - _LAST_PART) / (looks - 1))
