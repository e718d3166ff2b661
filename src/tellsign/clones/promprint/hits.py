"""The paper's section 4.4 as a sequential probability ratio test (Wald, 1945) on counts of hits.

The score is the logarithm of how much likelier the counts are for a copy than for an honest app with the same
job. An app's chance of a hit on one pair or opening stays the same however often it is asked, so each chance
is taken to be drawn once, from near one of the panel's. That caps what any one of them can prove.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tellsign.base.arrays import Indices, Mask, Reals
from tellsign.clones.detector import FALSE_ALARMS, Calibration
from tellsign.clones.promprint.fingerprint import Fingerprint, Pair
from tellsign.clones.promprint.packing import TEMPERATURES
from tellsign.stats.overdispersion import beta_binomial, negative_binomial

WITHOUT_A_FINGERPRINT = "`tellsign verify PROMPT_FILE TARGET` needs no fingerprint and works on any model."
MOST_ROUNDS = 8
"""Each round asks every query once."""
_FEWEST_ROUNDS, _REQUESTS = 4, 135
"""A file with many queries gets fewer rounds, so that the usual budget leaves room for the controls."""

_RUNS = 4
"""Simulated checks for each prompt of the panel and each temperature."""


# How far real apps stray from the panel.
_EXACT, _LOOSE = 30.0, 6.0
"""The concentration of a pair's beta distribution around the prompt's own chances, and around any other's."""
_SHAPE = 0.45
"""That of an opening's gamma distribution, as a share of the concentration."""
_STRAY = 0.006
"""The chance of any opening on any query, which no prompt rules out."""
_LOST = 0.25
"""The share of pairs that an edit breaks."""
_SHARED, _CLOSE = (0.03, 0.2), 0.3
"""The share of particulars that an ordinary rival and a close one have too; the share of close ones."""
_OTHER_MODEL = 0.15
"""How often another model gives a control's token, as a share of how often the right one does."""
_LEAST_MARGIN = 0.1
"""Between the square roots of a pair's chances under the prompt and under its look-alikes."""
_LEAST_POWER = 0.3


def without_weak_pairs(fingerprint: Fingerprint) -> Fingerprint | None:
    """Only the best pair and those that hold on the panel, in order. None if it would seldom find a copy."""
    own, rivals = (fingerprint.chances(kind)[-2:].mean(1) for kind in ("own", "lookalike"))
    margins = (np.sqrt(own) - np.sqrt(rivals)).mean(0)
    kept = np.argsort(-margins)[: max(1, (margins >= _LEAST_MARGIN).sum())]
    found = fingerprint.model_copy(update={"pairs": tuple(fingerprint.pairs[at] for at in kept)})
    return found if HitTest(found).power >= _LEAST_POWER else None


class HitTest:
    """Scores counts of hits on one fingerprint's pairs and openings."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._kinds = np.array(fingerprint.panel)
        self._pairs = np.stack([pair.chances for pair in fingerprint.pairs], -1)
        none = np.zeros((len(TEMPERATURES), len(self._kinds), 0, 0))
        self._openings = fingerprint.openings.chances if fingerprint.openings else none
        # The pairs of versions 1 and 2 show only manner, and are all that a terse app gives away.
        self._has_particulars = fingerprint.original is None
        self.rounds = min(MOST_ROUNDS, max(_FEWEST_ROUNDS, _REQUESTS // len(fingerprint.queries)))

    def score(self, hits: Indices, replies: Indices, without: int | None = None) -> Reals:
        """For (..., pairs and openings) hits, and (..., queries) replies.

        `without` leaves out a prompt of the panel, if the hits were simulated from it.
        """
        pairs = self._pairs.shape[-1]
        expected = np.tensordot(replies[..., pairs:], self._openings + _STRAY, (-1, 2))
        hits, replies = hits[..., None, None, :], replies[..., None, None, :pairs]

        def near(prompts: Mask, concentration: float) -> Reals:
            """(..., temperatures, pairs and openings)"""
            each = (
                beta_binomial(hits[..., :pairs], replies, self._pairs[:, prompts], concentration),
                negative_binomial(hits[..., pairs:], expected[..., prompts, :], _SHAPE * concentration),
            )
            return np.concatenate([chances.mean(-2) for chances in each], -1)

        own, rivals = self._kinds == "own", self._kinds == "lookalike"
        rivals &= np.arange(len(rivals)) != without
        copy = near(own | (self._kinds == "edit"), _LOOSE)
        other = 0.8 * near(rivals, _LOOSE) + 0.2 * near(self._kinds == "unrelated", _LOOSE)
        copied = [near(own, _EXACT), (1 - _LOST) * copy + _LOST * other]
        common = self._commonness(rivals) if self._has_particulars else 0.0
        shares = _SHARED[0], _SHARED[1] + (1 - _SHARED[1]) * common
        honest = [(1 - share) * other + share * copy for share in shares]
        return _mixture(copied, (0.5, 0.5)) - _mixture(honest, (1 - _CLOSE, _CLOSE))

    def _commonness(self, rivals: Mask) -> Reals:
        """For each pair and opening: 1 if look-alikes give it as often as copies do, and 0 for a particular.

        What the look-alikes half have already is a matter of manner, which a close rival has in full.
        """
        chances = np.concatenate([self._pairs[-1], self._openings[-1].sum(1)], -1)
        both = np.stack([chances[np.isin(self._kinds, ("own", "edit"))].mean(0), chances[rivals].mean(0)])
        return np.asarray(both.min(0) / both.max(0))

    def calibration(self, rate: float, *, measured: bool = True) -> Calibration:
        """Wald's threshold for `rate`, or a higher one if more of the panel's look-alikes would pass that."""
        seen = float(np.quantile(self.honest_scores, 1 - rate, method="higher")) if measured else 0.0
        apps = int((self._kinds == "lookalike").sum())
        return Calibration(round(max(-math.log(rate), seen), 2), rate, apps, extrapolated=rate * apps < 1)

    @property
    def power(self) -> float:
        """The share of simulated checks of an exact copy that find it."""
        scores = self._simulate(self._kinds.tolist().index("own"), None, 8 * _RUNS)
        return float((scores > self.calibration(FALSE_ALARMS).threshold).mean())

    @cached_property
    def honest_scores(self) -> Reals:
        """The highest score of each whole check, simulated on each look-alike at each temperature."""
        rivals = np.flatnonzero(self._kinds == "lookalike").tolist()
        return np.concatenate([self._simulate(at, at, _RUNS) for at in rivals], None)

    def _simulate(self, prompt: int, without: int | None, runs: int) -> Reals:
        rng = np.random.default_rng(prompt)  # Seeded, so that a transcript is always judged the same.
        pairs, openings = self._pairs[:, prompt], self._openings[:, prompt]
        draws, edges = rng.random((self.rounds, runs, *openings.shape[:2], 1)), openings.cumsum(-1)
        hits = (
            rng.random((self.rounds, runs, *pairs.shape)) < pairs,
            ((edges - openings <= draws) & (draws < edges)).sum(-2),
        )
        replies = np.ones((self.rounds, 1, 1, pairs.shape[1] + openings.shape[1]), np.intp)
        return np.asarray(self.score(np.concatenate(hits, -1).cumsum(0), replies.cumsum(0), without).max(0))


def model_score(controls: Sequence[Pair], hits: Indices, replies: Indices) -> float:
    """The log-likelihood ratio of the controls' counts, for the fingerprint's model against another."""
    if not controls:
        return 0.0
    chances = np.stack([pair.chances for pair in controls], -1)
    same, other = (
        beta_binomial(hits, replies, share * chances, _LOOSE).mean(1) for share in (1, _OTHER_MODEL)
    )
    return float(_mixture([0.9 * same + 0.1 * other], (1,)) - _mixture([0.8 * other + 0.2 * same], (1,)))


def _mixture(kinds: Sequence[Reals], shares: Sequence[float]) -> Reals:
    """The log-likelihood of all pairs, for an app of any one kind and temperature."""
    by_kind = np.stack([np.logaddexp.reduce(np.log(each + 1e-300).sum(-1), -1) for each in kinds], -1)
    return np.asarray(np.logaddexp.reduce(by_kind + np.log(shares), -1))
