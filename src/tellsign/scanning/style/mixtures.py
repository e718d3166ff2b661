"""Whether replies come from several writers at once, and which from whom."""

from collections.abc import Callable

import numpy as np

from tellsign.arrays import Indices
from tellsign.scanning.style.likenesses import MOST_COMPARED, Likenesses, Split
from tellsign.scanning.style.profiles import ReplyTraits, unit
from tellsign.scanning.style.proposals import SMALLEST_MIXTURE, groupings
from tellsign.scanning.style.series import ReplySeries, thinned

_MOST_SPLITS, _BEST = 2, 3
_FURTHER_COST = 1.0
"""What a part must score to be split again. Each further look is another chance of a false alarm."""


def find_groups(
    series: ReplySeries, places: Indices, known_apart: Callable[[Indices, Indices], bool], splits: int = 0
) -> list[Indices]:
    """The places of each writer, largest group first; one group if there is no mixture.

    `known_apart` is a second opinion on the best few splits that the referee does not pass.
    """
    if splits == _MOST_SPLITS or len(places) < SMALLEST_MIXTURE:
        return [places]
    sample = thinned(places, MOST_COMPARED)
    likenesses = Likenesses(series.profiles[sample])
    scored = [(series.score("mixture", likenesses, split), split) for split in groupings(likenesses)]
    for score, split in sorted(scored, key=lambda pair: -pair[0])[:_BEST]:
        sides = sample[~split], sample[split]
        is_passed = score > _FURTHER_COST * splits and series.difference("mixture", *sides).cause == "model"
        if is_passed or known_apart(*sides):
            split = _extended(series.profiles[places], np.isin(places, sample), split)
            parts = (find_groups(series, places[half], known_apart, splits + 1) for half in (split, ~split))
            return sorted((group for groups in parts for group in groups), key=len, reverse=True)
    return [places]


def _extended(profiles: ReplyTraits, is_sampled: Split, split: Split) -> Split:
    """The split of a sample, with each other reply in the group whose mean it is nearer to."""
    if is_sampled.all():
        return split
    vectors = profiles.vectors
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
