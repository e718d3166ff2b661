"""The splits of an app's replies that are worth putting to a referee."""

import numpy as np
from scipy import linalg, special

from tellsign.arrays import Floats
from tellsign.scanning.style.likenesses import Likenesses, Split

SHORTEST_PERIOD = 15
SMALLEST_GROUP = 10
SMALLEST_MIXTURE = 3 * SMALLEST_GROUP
_SMALLEST_SHARE = 0.05
_AXES = 5
_ROUNDS = 10


def best_cut(vectors: Floats) -> tuple[int, float]:
    """Where the mean of a series moves most, and that squared move in units of what chance gives."""
    count, centred = len(vectors), vectors - vectors.mean(axis=0)
    sizes = np.arange(SHORTEST_PERIOD, count - SHORTEST_PERIOD + 1)
    sums = np.cumsum(centred, axis=0)[sizes - 1]
    moves = np.einsum("ij,ij->i", sums, sums) * count / (sizes * (count - sizes))
    return int(sizes[moves.argmax()]), float(moves.max() * count / (np.vdot(centred, centred) + 1e-9))


def groupings(likenesses: Likenesses) -> list[Split]:
    """Splits that the replies' style can reproduce, grown from both ends of its main axes.

    The largest axis is often the topic or the length, so the writers have to be sought on several.
    """
    count = len(likenesses.style)
    axes = linalg.eigh(likenesses.style, subset_by_index=(count - _AXES, count - 1))[1]
    ends = np.hstack([axes, -axes])
    belonging = (ends > np.quantile(ends, 0.7, axis=0)).astype(np.float32)
    for _ in range(_ROUNDS):
        belonging = _two_normals(likenesses.predict(belonging), belonging)
    least = max(SMALLEST_GROUP, _SMALLEST_SHARE * count)
    splits = np.unique((belonging > 0.5) != (belonging[0] > 0.5), axis=1).T
    return [split for split in splits if least <= split.sum() <= count - least]


def _two_normals(values: Floats, belonging: Floats) -> Floats:
    """One round of expectation-maximisation for each column."""
    share = belonging.mean(axis=0).clip(0.02, 0.98)
    high = (belonging * values).mean(axis=0) / share
    low = ((1 - belonging) * values).mean(axis=0) / (1 - share)
    variance = (belonging * (values - high) ** 2 + (1 - belonging) * (values - low) ** 2).mean(axis=0) + 1e-9
    odds = (high - low) * (values - (high + low) / 2) / variance + special.logit(share) / 2
    updated: Floats = special.expit(odds)
    return updated
