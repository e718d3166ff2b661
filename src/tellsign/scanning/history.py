"""One app's replies, taken apart by their style into periods and writers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Literal, Self

import numpy as np

from tellsign.base.arrays import Indices
from tellsign.identity import Evidence, Identification, Readings, Reference
from tellsign.names import same_model
from tellsign.scanning.result import Change, Period, Point, Writer
from tellsign.scanning.spool import Spool
from tellsign.scanning.style.search import find_changes, find_groups
from tellsign.scanning.style.series import (
    SMALLEST_GROUP,
    Cause,
    ReplySeries,
    distinct_prose,
    set_apart,
    thinned,
)
from tellsign.stats.change_points import vector_change
from tellsign.text import language_of

_POINTS, _REPLIES_A_POINT = 24, 8
_NEIGHBOURS, _MOST_AROUND, _EXAMPLES = 6, 1500, 60
_SIDE_SHARE = 0.1
_GLANCE = 60
"""Replies whose language shows whether that of the others needs to be found at all."""
_MOST_NAMED = 100
"""A verdict stops improving after some dozens of replies."""
_CERTAIN = 0.9
_FEWEST_FOR_CERTAINTY = 10
_STRAY_SHARE = 0.15
"""Of a writer's replies, how many may have been sorted into the wrong group."""


class History:
    """Indices are into `rows`, unless they are called places: those are into the series that is compared."""

    def __init__(self, spool: Spool, rows: Indices, reference: Reference, most: int) -> None:
        self._spool, self._rows, self._reference = spool, rows, reference
        self.sample = ScoredReplies.of(spool, rows, most)
        self._series = self.sample.series
        everyone = np.arange(len(self._series))
        self._read = thinned(everyone, _POINTS * _REPLIES_A_POINT)
        self._readings = reference.read_prose([self._series.entries[place].text for place in self._read])
        self.whole = _identify_readings(self._readings, reference)
        self._judged = {everyone.tobytes(): self.whole}

    def _judge(self, places: Indices) -> Identification:
        if (key := places.tobytes()) not in self._judged:
            texts = self._series.texts(thinned(places, _MOST_NAMED))
            self._judged[key] = identify_texts(texts, self._reference)
        return self._judged[key]

    def _known_apart(self, ones: Indices, others: Indices) -> bool:
        """Whether the reference is certain that two families wrote the two groups."""
        glances = [self._glance(side).family for side in (ones, others)]
        if None in glances or glances[0] == glances[1]:
            return False
        one, other = (as_writer(self._judge(side), 1) for side in (ones, others))
        return all(writer.certain and writer.family for writer in (one, other)) and one.family != other.family

    def _glance(self, places: Indices) -> Identification:
        """A cheap verdict, from the replies that the reference has read already."""
        return _identify_readings(self._readings[np.isin(self._read, places)], self._reference)

    @cached_property
    def _changes(self) -> dict[int, Change]:
        causes = find_changes(self._series)
        edges = [0, *causes, len(self._series)]
        changes = {}
        for start, cut, end in zip(edges, edges[1:], edges[2:], strict=False):
            before, after = np.arange(start, cut), np.arange(cut, end)
            index = self._exact_start(before, after)
            cause, reason = self._explain(causes[cut], before, after)
            changes[cut] = Change(index + 1, self._spool.time(self._rows[index]), cause, reason)
        return changes

    @property
    def changes(self) -> tuple[Change, ...]:
        """The change points of style in order, each with its cause."""
        return tuple(self._changes.values())

    def _explain(self, cause: Cause, before: Indices, after: Indices) -> tuple[Cause, str]:
        """A new topic or new instructions can hide a new model, so other signs of one are heard too."""
        entries, asked = self._series.entries, "prompts" if self._series.has_prompts else "replies"
        if cause == "model":
            reason = f"The style changes more than the subjects of the {asked} can explain"
            if any(entries[place].instructions for place in (*before, *after)):
                return cause, f"{reason}, and the system prompt does not change there."
            return cause, f"{reason}. The log has no system prompts, so check that none was edited then."
        names = [[[name] for n in side if (name := entries[n].model)] for side in (before, after)]
        if all(names) and set_apart(*names):
            return "model", "The style changes where the logged model name does."
        if self._known_apart(before, after):
            old, new = (self._judge(side).family for side in (before, after))
            return "model", f"The style changes from that of the {old} family to that of {new}."
        return cause, {
            "instructions": "The style changes where the system prompt does.",
            "topic": f"The style changes where the {asked} turn to other subjects.",
            "unclear": "The style changes, but the replies do not show whether the model or the topic did.",
        }[cause]

    def _exact_start(self, before: Indices, after: Indices) -> int:
        """The index of the first reply after a change. Those that the sample passed over are read."""
        indices = self.sample.indices
        if self.sample.scored == len(self._rows):
            return int(indices[after[0]])
        low, high = indices[before[-_NEIGHBOURS]], indices[after[_NEIGHBOURS]]
        around = ScoredReplies.of(self._spool, self._rows[low : high + 1], _MOST_AROUND)
        if len(around.series) < 2:
            return int(indices[after[0]])
        known = [thinned(side, _EXAMPLES) for side in (before[:-_NEIGHBOURS], after[_NEIGHBOURS + 1 :])]
        entries = [self._series.entries[place] for place in np.concatenate(known)]
        vectors = ReplySeries([*entries, *around.series.entries]).features.vectors
        old, new, between = np.split(vectors, [len(known[0]), len(entries)])
        return int(low + around.indices[vector_change(between, old, new)])

    @cached_property
    def periods(self) -> tuple[Period, ...]:
        """The stretches between swaps, each with its writers."""
        if not len(self._rows):
            return ()
        swaps = {cut: change.reply - 1 for cut, change in self._changes.items() if change.cause == "model"}
        starts, edges = [0, *swaps.values(), len(self._rows)], [0, *swaps, len(self._series)]
        return tuple(
            self._period(start, end, np.arange(*places))
            for (start, end), places in zip(pairwise(starts), pairwise(edges), strict=True)
        )

    def _period(self, start: int, end: int, places: Indices) -> Period:
        writers = self._writers(places)
        return Period(start + 1, end, self._spool.time(self._rows[start]), writers, hides_mixture(writers))

    def _writers(self, places: Indices) -> tuple[Writer, ...]:
        by_model: dict[str | int, list[Indices]] = defaultdict(list)
        found = find_groups(self._series, places, self._known_apart)
        if len(found) > 1 and not self._series.has_prompts and _may_be_one(list(map(self._judge, found))):
            found = [
                places
            ]  # Without prompts, nothing shows that the groups were not just given other tasks.
        for number, group in enumerate(found):
            # Groups that the reference names as one model are one writer in two moods.
            by_model[self._judge(group).model or number].append(group)
        groups = sorted((np.sort(np.concatenate(own)) for own in by_model.values()), key=len, reverse=True)
        shares = [len(group) / len(places) for group in groups] if len(groups) > 1 else [1.0]
        return tuple(
            as_writer(self._judge(group), share, usual_names([self._series.entries[n].model for n in group]))
            for group, share in zip(groups, shares, strict=True)
        )

    def side_writers(self) -> list[Writer]:
        """Whoever wrote in the app's other languages."""
        sides = self.sample.side_languages
        total = len(self._series) + sum(map(len, sides))
        texts = (side.texts(thinned(np.arange(len(side)), _MOST_NAMED)) for side in sides)
        found = (identify_texts(own, self._reference) for own in texts)
        return [as_writer(each, len(side) / total) for each, side in zip(found, sides, strict=True)]

    def stretch_writers(self) -> list[Writer]:
        """Whoever wrote between one change and the next, if some change was not put down to the model."""
        if all(change.cause == "model" for change in self.changes):
            return []
        stretches = (np.arange(*edges) for edges in pairwise([0, *self._changes, len(self._series)]))
        return [as_writer(self._judge(places), len(places) / len(self._series)) for places in stretches]

    def timeline(self) -> tuple[Point, ...]:
        """The likeliest family of up to 24 stretches, none of which straddles a change."""
        points = min(_POINTS, len(self._series) // _REPLIES_A_POINT)
        if points < 2 or self.whole.language is None or not self.whole.families:
            return ()
        starts = np.linspace(0, len(self._series), points, endpoint=False).astype(np.intp)
        for cut in self._changes:  # So that no point straddles a change.
            starts[1 + np.abs(starts[1:] - cut).argmin()] = cut
        parts = np.split(np.arange(len(self._series)), np.unique(starts)[1:])
        return tuple(filter(None, map(self._point, parts)))

    def _point(self, places: Indices) -> Point | None:
        start, ranked = int(self.sample.indices[places[0]]), self._glance(places).families
        if not ranked:
            return None
        time = self._spool.time(self._rows[start])
        return Point(start + 1, time, ranked[0].family, round(ranked[0].probability, 3))


def _may_be_one(groups: list[Identification]) -> bool:
    """Whether the reference names one of the groups, and sees no other family or model in the rest."""
    nearest = {group.families[0].family if group.families else None for group in groups}
    models = {group.model for group in groups} - {None}
    return any(group.family for group in groups) and len(nearest) == 1 and len(models) < 2


@dataclass(frozen=True, eq=False)
class ScoredReplies:
    """The replies of an app that are compared: an even sample, without repeats, by language."""

    series: ReplySeries
    """The replies in the app's main language. One model's style differs from language to language."""
    indices: Indices
    """For each of those, its index among the rows."""
    side_languages: list[ReplySeries]
    scored: int

    @classmethod
    def of(cls, spool: Spool, rows: Indices, most: int) -> Self:
        """A sample of at most `most` of the rows."""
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


def identify_texts(texts: Sequence[str], reference: Reference) -> Identification:
    """The reference's verdict on replies that are already reduced to their prose."""
    return _identify_readings(reference.read_prose(texts), reference)


def _identify_readings(readings: Readings, reference: Reference) -> Identification:
    evidence = Evidence(reference)
    evidence.add(readings)
    return evidence.result()


def as_writer(found: Identification, share: float, logged_as: tuple[str, ...] = ()) -> Writer:
    """A verdict as one of an app's writers, with how far it may accuse."""
    nearest = found.families[0] if found.families and found.distinct_replies else None
    return Writer(
        found.verdict,
        found.model,
        found.family,
        nearest=nearest.family if nearest else None,
        probability=nearest.probability if nearest else 0.0,
        share=round(float(share), 3),
        certain=_certain(found),
        ruled_out=found.ruled_out if found.distinct_replies >= _FEWEST_FOR_CERTAINTY else (),
        logged_as=logged_as,
    )


def _certain(found: Identification) -> Literal["model", "family"] | None:
    if found.distinct_replies < _FEWEST_FOR_CERTAINTY:
        return None
    if found.model and found.candidates[0].probability >= _CERTAIN:
        return "model"
    return "family" if found.family and found.families[0].probability >= _CERTAIN else None


def usual_names(names: Sequence[str | None]) -> tuple[str, ...]:
    """The names that a writer's replies are logged under, from the name of each."""
    usual = [name for name, count in Counter(names).most_common() if count > _STRAY_SHARE * len(names)]
    return () if None in usual else tuple(filter(None, usual))


def hides_mixture(writers: Sequence[Writer]) -> bool:
    """Whether two of a period's writers share a name, or one of several has none."""
    pairs = combinations((writer.logged_as for writer in writers), 2)
    return any(not ones or not others or any(_among(name, others) for name in ones) for ones, others in pairs)


def declares_swap(before: Period, after: Period) -> bool:
    """Whether a name comes or goes between two periods. Another spelling of a name is no new one."""
    old, new = ([name for writer in each.writers for name in writer.logged_as] for each in (before, after))
    is_same = all(_among(name, new) for name in old) and all(_among(name, old) for name in new)
    return bool(old and new) and not is_same


def _among(name: str, names: Sequence[str]) -> bool:
    return any(name == other or same_model(name, other) for other in names)
