"""How far apart two sides write, on a scale that holds across languages and kinds of question.

Both measures count wins and losses among comparisons, so neither depends on the unit of likeness.
"""

from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Reals
from tellsign.comparing.samples import Paired

_ACROSS_SCALE = 1.9
"""Brings the measure across questions to the scale of that within them."""
_FULL_LENGTH = 400
"""Replies of fewer bytes show less of any difference, in step with the root of their length."""
_MOST_STRETCH = 3
_TIE = 1e-9


@dataclass(frozen=True)
class Separation:
    """0 where a reply is no more like its own side's than the other's, and about 1 where it always is."""

    value: float
    error: float
    """The standard error of `value`."""


@dataclass(frozen=True)
class _Estimate:
    value: float
    variance: float


def separation(paired: Paired) -> Separation | None:
    """None if there is only one pair of replies."""
    within = _within(paired)
    estimates = [estimate for estimate in (within, _across(paired)) if estimate]
    if not estimates:
        return None
    weights = np.array([1 / estimate.variance for estimate in estimates])
    value = float(np.average([estimate.value for estimate in estimates], weights=weights))
    if within:
        # Sizes of one model can share every habit and still answer differently, which an average would halve.
        value = max(value, within.value - within.variance**0.5)
    stretch = max(1.0, (_FULL_LENGTH / max(paired.length, 1)) ** 0.5)
    # Very short replies widen the error without bound, but cannot blow a trifle up into an accusation.
    return Separation(value * min(stretch, _MOST_STRETCH), stretch * float(weights.sum()) ** -0.5)


def _within(paired: Paired) -> _Estimate | None:
    """Is a reply more like its own side's answers to the same question than like the other side's?"""
    sides, leads, variances = paired.sides, [], []
    rows = [row for row, same in enumerate(paired.same_question) if same.sum() > 2]
    for row in rows:
        others = (paired.questions == paired.questions[row]) & (np.arange(len(sides)) != row)
        own, foreign = (paired.likeness[row, others & (sides == side * sides[row])] for side in (1, -1))
        leads.append(_wins(own[:, None] - foreign).mean())
        # That of Mann and Whitney's statistic, doubled because each likeness serves two replies.
        variances.append(2 * (len(own) + len(foreign) + 1) / (3 * len(own) * len(foreign)))
    if not rows:
        return None
    weights = 1 / np.array(variances)
    return _Estimate(float(np.average(leads, weights=weights)), 1 / weights.sum())


def _across(paired: Paired) -> _Estimate | None:
    """Do the sides differ on one question in the same way as on another?"""
    wins = _wins(_agreement(paired)[~paired.same_question[::2, ::2]])
    if not len(wins):
        return None
    return _Estimate(_ACROSS_SCALE * float(wins.mean()), _ACROSS_SCALE**2 * 2 / len(wins))


def _agreement(paired: Paired) -> Reals:
    """For every two pairs, how far the difference between the sides points the same way in both."""
    likeness = paired.likeness
    return likeness[::2, ::2] + likeness[1::2, 1::2] - likeness[::2, 1::2] - likeness[1::2, ::2]


def _wins(margins: Reals) -> Reals:
    return np.asarray(np.sign(margins) * (np.abs(margins) > _TIE))
