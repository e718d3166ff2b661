"""Where an app's style changed, and why: cut wherever it moves, then join what needs no explaining."""

from functools import cache

import numpy as np

from tellsign.arrays import Floats
from tellsign.scanning.style.proposals import SHORTEST_PERIOD, best_cut
from tellsign.scanning.style.series import Cause, Difference, ReplySeries

_DEPTH = 5
_CLEAR_MOVE = 1.7
"""It only proposes cuts."""


def find_changes(series: ReplySeries) -> dict[int, Cause]:
    """The place of the first reply after each change, in order, with its cause."""
    if len(series) < 2 * SHORTEST_PERIOD:
        return {}

    @cache
    def difference(start: int, cut: int, end: int) -> Difference:
        return series.difference("swap", np.arange(start, cut), np.arange(cut, end))

    vectors = series.profiles.vectors
    edges = [0, *_cuts(vectors, _DEPTH), len(series)]
    while True:
        for n in range(1, len(edges) - 1):  # The first cuts were placed with other changes still in view.
            edges[n] = edges[n - 1] + best_cut(vectors[edges[n - 1] : edges[n + 1]])[0]
        found = {edges[n]: difference(*edges[n - 1 : n + 2]) for n in range(1, len(edges) - 1)}
        idle = [cut for cut, each in found.items() if each.cause is None]
        if not idle:
            return {cut: each.cause for cut, each in found.items() if each.cause}
        edges.remove(min(idle, key=lambda cut: found[cut].score))


def turning_point(vectors: Floats, before: Floats, after: Floats) -> int:
    """The likeliest index, never an end, at which `vectors` turn from one known style to the other."""
    old, new = before.mean(axis=0), after.mean(axis=0)
    return 1 + int(np.cumsum((vectors - (old + new) / 2) @ (new - old))[:-1].argmin())


def _cuts(vectors: Floats, depth: int) -> list[int]:
    """Binary segmentation."""
    if not depth or len(vectors) < 2 * SHORTEST_PERIOD:
        return []
    cut, move = best_cut(vectors)
    if move <= _CLEAR_MOVE:
        return []
    return [*_cuts(vectors[:cut], depth - 1), cut, *(cut + c for c in _cuts(vectors[cut:], depth - 1))]
