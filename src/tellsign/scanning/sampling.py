"""The replies of an app that are compared: an even sample, without repeats, sorted by language."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from tellsign.arrays import Indices
from tellsign.scanning.intake.spool import Spool
from tellsign.scanning.style.proposals import SMALLEST_GROUP
from tellsign.scanning.style.prose import distinct_prose
from tellsign.scanning.style.series import ReplySeries, thinned
from tellsign.text import language_of

_SIDE_SHARE = 0.1
_GLANCE = 60
"""Replies whose language shows whether that of the others needs to be found at all."""


@dataclass(frozen=True, eq=False)
class ScoredReplies:
    series: ReplySeries
    """The replies in the app's main language. One model's style differs from language to language."""
    indices: Indices
    """For each of those, its index among the rows."""
    side_languages: list[ReplySeries]
    scored: int

    @classmethod
    def of(cls, spool: Spool, rows: Indices, most: int) -> Self:
        sample = thinned(np.arange(len(rows)), most)
        logged = spool.entries(rows[sample])
        prose = distinct_prose([entry.text for entry in logged])
        entries = [logged[place]._replace(text=text) for place, text in prose.items()]
        main, *sides = _by_language(list(prose.values()))
        series = [ReplySeries([entries[place] for place in places]) for places in (main, *sides)]
        return cls(series[0], sample[list(prose)][main], series[1:], len(sample))


def _by_language(texts: list[str]) -> list[Indices]:
    """The places of the commonest language, with those of no language or a rare one; then of each other."""
    places = np.arange(len(texts))
    if len(texts) < 2 * SMALLEST_GROUP:
        return [places]
    glance = Counter(filter(None, (language_of(texts[place]) for place in thinned(places, _GLANCE))))
    if len(glance) < 2 or glance.most_common()[1][1] < _SIDE_SHARE / 2 * glance.total():
        return [places]
    languages = [language_of(text) for text in texts]
    least = max(SMALLEST_GROUP, _SIDE_SHARE * len(texts))
    sides = [name for name, count in Counter(filter(None, languages)).most_common()[1:] if count >= least]
    numbers = np.array([sides.index(name) + 1 if name in sides else 0 for name in languages])
    return [places[numbers == number] for number in range(len(sides) + 1)]
