"""The paper's section 4.4 as a sequential probability ratio test (Wald, 1945) on counts of hits.

The score is the logarithm of how much likelier the counts are for a copy than for an honest app with the same
job. An app's chance of a hit on one pair stays the same however often it is asked, so each pair's chance is
taken to be drawn once, from near one of the panel's. That caps what any one pair can prove.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import betaln

from tellsign.base.arrays import Indices, Reals
from tellsign.clones.detector import Calibration
from tellsign.clones.promprint.fingerprint import Fingerprint, Pair

WITHOUT_A_FINGERPRINT = "`tellsign verify PROMPT_FILE TARGET` needs no fingerprint and works on any model."
MOST_ROUNDS = 8
"""Each round asks every query once."""

_RUNS = 4
"""Simulated checks for each prompt of the panel and each temperature."""


# How far real apps stray from the panel.
_EXACT, _LOOSE = 30.0, 6.0
"""The concentration of the beta distribution around the prompt's own chances, and around any other's."""
_LOST = 0.25
"""The share of pairs that an edit breaks."""
_SHARED, _CLOSE = (0.03, 0.3), 0.1
"""The share of pairs that an ordinary rival and a close one have with the prompt; the share of close ones."""
_OTHER_MODEL = 0.15
"""How often another model gives a control's token, as a share of how often the right one does."""
_LEAST_MARGIN = 0.1
"""Between the square roots of a pair's chances under the prompt and under its look-alikes."""


def without_weak_pairs(fingerprint: Fingerprint) -> Fingerprint | None:
    """Only the pairs that hold on the panel, the best first. None if fewer than two do."""
    own, rivals = (fingerprint.chances(kind)[-2:].mean(1) for kind in ("own", "lookalike"))
    margins = (np.sqrt(own) - np.sqrt(rivals)).mean(0)
    kept = tuple(fingerprint.pairs[at] for at in np.argsort(-margins) if margins[at] >= _LEAST_MARGIN)
    return fingerprint.model_copy(update={"pairs": kept}) if len(kept) > 1 else None


class HitTest:
    """Scores counts of hits on one fingerprint's pairs."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._own, self._copies = fingerprint.chances("own"), fingerprint.chances("own", "edit")
        self._rivals, self._unrelated = fingerprint.chances("lookalike"), fingerprint.chances("unrelated")

    def score(self, hits: Indices, replies: Indices, without: int | None = None) -> Reals:
        """For (..., pairs) counts. `without` leaves out a look-alike, if they were simulated from it."""
        hits, replies = hits[..., None, None, :], replies[..., None, None, :]
        rivals = self._rivals if without is None else np.delete(self._rivals, without, 1)

        def near(chances: Reals, concentration: float) -> Reals:
            """(..., temperatures, pairs)"""
            return np.asarray(_beta_binomial(hits, replies, chances, concentration).mean(-2))

        copy = near(self._copies, _LOOSE)
        other = 0.8 * near(rivals, _LOOSE) + 0.2 * near(self._unrelated, _LOOSE)
        copied = [near(self._own, _EXACT), (1 - _LOST) * copy + _LOST * other]
        honest = [(1 - share) * other + share * copy for share in _SHARED]
        return _mixture(copied, (0.5, 0.5)) - _mixture(honest, (1 - _CLOSE, _CLOSE))

    def calibration(self, rate: float, *, measured: bool = True) -> Calibration:
        """Wald's threshold for `rate`, or a higher one if more of the panel's look-alikes would pass that."""
        seen = float(np.quantile(self.honest_scores, 1 - rate, method="higher")) if measured else 0.0
        apps = self._rivals.shape[1]
        return Calibration(round(max(-math.log(rate), seen), 2), rate, apps, extrapolated=rate * apps < 1)

    def power(self, threshold: float) -> float:
        """The share of simulated checks of an exact copy that pass the threshold."""
        return float((self._simulate(self._own[:, 0], None, 8 * _RUNS) > threshold).mean())

    @cached_property
    def honest_scores(self) -> Reals:
        """The highest score of each whole check, simulated on each look-alike at each temperature."""
        rivals = range(self._rivals.shape[1])
        return np.concatenate([self._simulate(self._rivals[:, at], at, _RUNS) for at in rivals], None)

    def _simulate(self, chances: Reals, without: int | None, runs: int) -> Reals:
        # Seeded, so that a transcript is always judged the same.
        drawn = np.random.default_rng(without or 0).random((MOST_ROUNDS, runs, *chances.shape)) < chances
        replies = np.arange(1, MOST_ROUNDS + 1).reshape(-1, 1, 1, 1)
        return np.asarray(self.score(drawn.cumsum(0), replies, without).max(0))


def model_score(controls: Sequence[Pair], hits: Indices, replies: Indices) -> float:
    """The log-likelihood ratio of the controls' counts, for the fingerprint's model against another."""
    if not controls:
        return 0.0
    chances = np.stack([pair.chances for pair in controls], -1)
    same, other = (
        _beta_binomial(hits, replies, share * chances, _LOOSE).mean(1) for share in (1, _OTHER_MODEL)
    )
    return float(_mixture([0.9 * same + 0.1 * other], (1,)) - _mixture([0.8 * other + 0.2 * same], (1,)))


def _beta_binomial(hits: Indices, replies: Indices, chances: Reals, concentration: float) -> Reals:
    """Without the binomial coefficient, which cancels in a ratio."""
    a, b = concentration * chances + 0.05, concentration * (1 - chances) + 0.05
    return np.asarray(np.exp(betaln(a + hits, b + replies - hits) - betaln(a, b)))


def _mixture(kinds: Sequence[Reals], shares: Sequence[float]) -> Reals:
    """The log-likelihood of all pairs, for an app of any one kind and temperature."""
    by_kind = np.stack([np.logaddexp.reduce(np.log(each).sum(-1), -1) for each in kinds], -1)
    return np.asarray(np.logaddexp.reduce(by_kind + np.log(shares), -1))
