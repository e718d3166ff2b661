"""Change points in a series of labels, by optimal partitioning (Jackson et al., 2005)."""

import numpy as np
from scipy.special import xlogy

from tellsign.arrays import Indices

_PENALTY = 7.0
"""The log-likelihood that a cut must gain. A run of four rare labels in a hundred gains too little."""


def change_points(labels: Indices) -> list[int]:
    """The places at which the labels' frequencies change."""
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
