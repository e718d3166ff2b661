"""The search for splits of an app's replies: change points in time, and mixtures side by side.

It only proposes. `ReplySeries.difference` says whether two groups differ as two models do.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import linalg, special

from tellsign.base.arrays import Floats, Indices
from tellsign.evidence.style.classifier import unit
from tellsign.scanning.style.kernels import MOST_COMPARED, Features, Kernels, Split
from tellsign.scanning.style.series import (
    SMALLEST_GROUP,
    SMALLEST_MIXTURE,
    Cause,
    Difference,
    ReplySeries,
    thinned,
)
from tellsign.stats.change_points import binary_segmentation, mean_shift

SHORTEST_PERIOD = 15
_DEPTH = 5
_CLEAR_MOVE = 1.7
"""It only proposes cuts."""
_MOST_SPLITS, _BEST = 2, 3
_FURTHER_COST = 1.0
"""What a part must score to be split again. Each further look is another chance of a false alarm."""
_SMALLEST_SHARE = 0.05
_AXES = 5
_ROUNDS = 10


def find_changes(series: ReplySeries) -> dict[int, Cause]:
    """The place of the first reply after each change, in order, with its cause."""
    if len(series) < 2 * SHORTEST_PERIOD:
        return {}

    @cache
    def difference(start: int, cut: int, end: int) -> Difference:
        return series.difference("swap", np.arange(start, cut), np.arange(cut, end))

    vectors = series.features.vectors
    edges = [0, *binary_segmentation(vectors, SHORTEST_PERIOD, _CLEAR_MOVE, _DEPTH), len(series)]
    while True:
        for n in range(1, len(edges) - 1):  # The first cuts were placed with other changes still in view.
            edges[n] = edges[n - 1] + mean_shift(vectors[edges[n - 1] : edges[n + 1]], SHORTEST_PERIOD)[0]
        found = {edges[n]: difference(*edges[n - 1 : n + 2]) for n in range(1, len(edges) - 1)}
        idle = [cut for cut, each in found.items() if each.cause is None]
        if not idle:
            return {cut: each.cause for cut, each in found.items() if each.cause}
        edges.remove(min(idle, key=lambda cut: found[cut].score))


def find_groups(
    series: ReplySeries, places: Indices, known_apart: Callable[[Indices, Indices], bool], splits: int = 0
) -> list[Indices]:
    """The places of each writer, largest group first; one group if there is no mixture.

    `known_apart` is a second opinion on the best few splits that the classifier does not pass.
    """
    if splits == _MOST_SPLITS or len(places) < SMALLEST_MIXTURE:
        return [places]
    sample = thinned(places, MOST_COMPARED)
    kernels = Kernels(series.features[sample])
    scored = [(series.score("mixture", kernels, split), split) for split in groupings(kernels)]
    for score, split in sorted(scored, key=lambda pair: -pair[0])[:_BEST]:
        sides = sample[~split], sample[split]
        is_passed = score > _FURTHER_COST * splits and series.difference("mixture", *sides).cause == "model"
        if is_passed or known_apart(*sides):
            split = _extended(series.features[places], np.isin(places, sample), split)
            parts = (find_groups(series, places[half], known_apart, splits + 1) for half in (split, ~split))
            return sorted((group for groups in parts for group in groups), key=len, reverse=True)
    return [places]


def _extended(features: Features, is_sampled: Split, split: Split) -> Split:
    """The split of a sample, with each other reply in the group whose mean it is nearer to."""
    if is_sampled.all():
        return split
    vectors = features.vectors
    means = np.stack([vectors[is_sampled][group].mean(axis=0) for group in (~split, split)])
    leaning = vectors @ unit(means[1:] - means[:1])[0]
    # The sample's own replies lean further, being part of the means, so the border is set on the others.
    others = leaning[~is_sampled]
    is_second = others > np.quantile(others, 1 - split.mean())
    if 0 < is_second.sum() < len(others):
        is_second = others > (others[is_second].mean() + others[~is_second].mean()) / 2
    extended = np.empty(len(vectors), np.bool_)
    extended[is_sampled], extended[~is_sampled] = split, is_second
    return extended


def groupings(kernels: Kernels) -> list[Split]:
    """Splits that the replies' style can reproduce, grown from both ends of its main axes.

    The largest axis is often the topic or the length, so the writers have to be sought on several.
    """
    count = len(kernels.style)
    axes = linalg.eigh(kernels.style, subset_by_index=(count - _AXES, count - 1))[1]
    ends = np.hstack([axes, -axes])
    belonging = (ends > np.quantile(ends, 0.7, axis=0)).astype(np.float32)
    for _ in range(_ROUNDS):
        belonging = _two_normals(kernels.predict(belonging), belonging)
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
