"""Split conformal thresholds (Vovk, Gammerman and Shafer, 2005).

A new score that is exchangeable with n calibration scores passes the k-th highest of them with a chance of at
most k / (n + 1). For a test that may stop early, calibrate on the highest score of all its looks.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

_TAIL = 0.15
"""The share of the scores from which their tail is estimated."""


class Threshold(NamedTuple):
    """A value that a new score exceeds with a chance of at most `rate`."""

    value: float
    rate: float
    extrapolated: bool
    """The rate is too small for so few scores to show, and rests on an exponential tail."""


def conformal_threshold(scores: Iterable[float], rate: float) -> Threshold:
    """The lowest threshold that a new score exceeds with a chance of at most `rate`."""
    ranked = sorted(scores, reverse=True)
    places = len(ranked) + 1
    if rank := math.floor(rate * places):
        return Threshold(ranked[rank - 1], rank / places, extrapolated=False)
    count = max(1, round(_TAIL * len(ranked)))
    excess = sum(score - ranked[count] for score in ranked[:count])
    # The prediction bound for an exponential tail, which allows for the error in its estimated scale.
    fitted = ranked[count] + excess * (((count + 1) / places / rate) ** (1 / count) - 1)
    return Threshold(max(fitted, ranked[0]), rate, extrapolated=True)
