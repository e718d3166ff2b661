"""Change points: in the frequencies of labels, and in the mean of vectors."""

import numpy as np
from scipy.special import xlogy

from tellsign.base.arrays import Floats, Indices

_PENALTY = 7.0
"""The log-likelihood that a cut must gain. A run of four rare labels in a hundred gains too little."""


def change_points(labels: Indices) -> list[int]:
    """Where the labels' frequencies change, by optimal partitioning (Jackson et al., 2005)."""
    kinds = np.unique(labels)
    if len(kinds) < 2:
        return []
    totals = np.vstack([np.zeros(len(kinds)), np.cumsum(labels[:, None] == kinds, axis=0)])
    costs, starts = np.zeros(len(totals)), np.zeros(len(totals), np.intp)
    for end in range(1, len(totals)):
        counts = totals[end] - totals[:end]
        options = (
            costs[:end] + _PENALTY - xlogy(counts, counts / counts.sum(axis=1, keepdims=True)).sum(axis=1)
        )
        starts[end], costs[end] = options.argmin(), options.min()
    cuts = [int(starts[-1])]
    while cuts[-1]:
        cuts.append(int(starts[cuts[-1]]))
    return cuts[-2::-1]


def label_change(labels: Indices, before: Indices, after: Indices) -> int:
    """The likeliest place at which `labels` turn from the frequencies of `before` to those of `after`."""
    old, new = (((labels[:, None] == side).sum(axis=1) + 0.5) / (len(side) + 1) for side in (before, after))
    return int(np.argmax(np.append(0, np.cumsum(np.log(old / new)))))


def mean_shift(vectors: Floats, shortest: int) -> tuple[int, float]:
    """Where the mean moves most, and that squared move in units of what chance gives: the CUSUM statistic.

    Each side keeps at least `shortest` vectors.
    """
    count, centred = len(vectors), vectors - vectors.mean(axis=0)
    sizes = np.arange(shortest, count - shortest + 1)
    sums = np.cumsum(centred, axis=0)[shortest - 1 : count - shortest]
    moves = np.einsum("ij,ij->i", sums, sums) * count / (sizes * (count - sizes))
    return int(sizes[moves.argmax()]), float(moves.max() * count / (np.vdot(centred, centred) + 1e-9))


def binary_segmentation(vectors: Floats, shortest: int, threshold: float, depth: int) -> list[int]:
    """Cut where `mean_shift` is large, and each part again, to `depth` (Scott and Knott, 1974)."""
    if not depth or len(vectors) < 2 * shortest:
        return []
    cut, move = mean_shift(vectors, shortest)
    if move <= threshold:
        return []
    before, after = (
        binary_segmentation(part, shortest, threshold, depth - 1) for part in np.split(vectors, [cut])
    )
    return [*before, cut, *(cut + place for place in after)]


def vector_change(vectors: Floats, before: Floats, after: Floats) -> int:
    """The likeliest inner place at which `vectors` turn from the mean of `before` to that of `after`."""
    old, new = before.mean(axis=0), after.mean(axis=0)
    return 1 + int(np.cumsum((vectors - (old + new) / 2) @ (new - old))[:-1].argmin())
