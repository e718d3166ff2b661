"""What an app answered to a table's queries, with repeats discounted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Indices, Reals
from tellsign.clones.fingerprints.openings import OTHER, Openings
from tellsign.targets import Exchange


@dataclass(frozen=True)
class Sample:
    counts: Reals
    """(nodes, outcomes), from the text."""
    replies: Indices
    """For each query, how many independent replies the counts are worth."""
    depth: int
    """How many tokens of a reply the app shows, as far as the table can see."""
    repeats_itself: bool
    """The app is greedy or cached, so asking again tells nothing."""

    @classmethod
    def of(cls, openings: Openings, answers: Sequence[Sequence[Exchange]]) -> "Sample":
        """`answers` holds the usable exchanges of each query."""
        texts = [[exchange.text or "" for exchange in exchanges] for exchanges in answers]
        read = [
            sum((openings.read(query, text)[0] for text in replies), openings.no_counts())
            for query, replies in enumerate(texts)
        ]
        depth = _visible_depth(openings, sum(read, openings.no_counts()))
        asked, distinct = np.array([(len(replies), len(set(replies))) for replies in texts]).T
        again = asked > 1
        repeats = bool(again.sum() >= 4 and np.mean(distinct[again] == 1) >= 0.75)
        # Single tokens often coincide by chance, and a few longer replies do. More means a cache.
        chance = not repeats and (depth == 1 or distinct.sum() >= 0.75 * asked.sum())
        worth = asked if chance else distinct
        counts = np.tensordot(worth / np.maximum(asked, 1), read, 1) * (openings.depths < depth)[:, None]
        return cls(counts, worth, depth, repeats)


def _visible_depth(openings: Openings, counts: Reals) -> int:
    """Past the point where an app cuts or rewrites its replies, hardly any listed token turns up."""
    for depth in range(1, int(openings.depths.max()) + 1):
        level = counts[openings.depths == depth]
        if level[:, :OTHER].sum() <= 0.15 * level.sum():
            return depth
    return int(openings.depths.max()) + 1
