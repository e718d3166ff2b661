"""What the token counts in a log show of each app: its tokenizers, their changes, and who wrote between."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np

from tellsign.base.arrays import Indices
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers.logged import (
    FEWEST_OWN,
    MOST_CALLS,
    UNEXPLAINED,
    Call,
    CountedCalls,
    label_calls,
    read_counts,
)
from tellsign.evidence.tokenizers.vocabularies import Counts, Vocabularies
from tellsign.identity import Identification, Reference, Verdict
from tellsign.identity.counts import MOST_CALLS_FIT, CountedWriter
from tellsign.scanning.history import History, as_writer, hides_mixture, identify_texts, usual_names
from tellsign.scanning.intake import Traffic
from tellsign.scanning.result import Change, LoggedModel, Period, Writer
from tellsign.scanning.spool import Spool
from tellsign.scanning.style.series import distinct_prose, thinned
from tellsign.stats.change_points import change_points, label_change

_NAMES, _CALLS_A_NAME = 10, 20
"""A name that the even sample all but misses gets a small one of its own."""
_PROBES, _ROUNDS = 100, 3
"""Each round narrows a change down to a hundredth of the calls that were left."""


@dataclass(eq=False)
class AppCounts:
    """An index is the place of a reply among the app's, in order of time."""

    even: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The indices of the even sample."""
    names: dict[str | None, tuple[Indices, CountedCalls]] = field(default_factory=dict)
    """The sampled calls under each logged name, and what they show."""
    cuts: list[int] = field(default_factory=list)
    """The first index after each change of tokenizer."""

    @property
    def kinds(self) -> dict[tuple[str | None, int], int]:
        """A number for each name's matches, by their places. Those that may be one tokenizer share it."""
        seen: list[set[str]] = []
        kinds = {}
        for name, (_, found) in self.names.items():
            for place, match in enumerate(found.matches):
                same = (kind for kind, own in enumerate(seen) if not own.isdisjoint(match.tokenizers))
                kinds[name, place] = next(same, len(seen))
                seen.append(set(match.tokenizers))
        return kinds

    def series(self) -> tuple[Indices, Indices]:
        """The indices of the even sample that one tokenizer explains, and the kind of each."""
        kinds = self.kinds
        known = {
            index: kinds[name, label]
            for name, (indices, found) in self.names.items()
            for index, label in zip(indices.tolist(), found.labels.tolist(), strict=True)
            if label >= 0
        }
        indices = np.array([index for index in self.even.tolist() if index in known], np.intp)
        return indices, np.array([known[index] for index in indices.tolist()], np.intp)


def count_apps(
    spool: Spool, traffic: Mapping[str, Traffic], vocabularies: Vocabularies
) -> dict[str, AppCounts]:
    """All apps together, because a vocabulary takes longer to load than to use."""
    found = {app: AppCounts() for app in traffic}
    samples: dict[tuple[str, str | None], dict[int, Call]] = defaultdict(dict)
    for app in (app for app in spool.apps if traffic[app].prompt_tokens or traffic[app].reply_tokens):
        rows, names = spool.rows(app), spool.names(app)
        indices = found[app].even = thinned(np.arange(len(rows)), MOST_CALLS)
        for name in sorted(names, key=names.__getitem__, reverse=True)[:_NAMES]:
            if names[name] * len(found[app].even) < _CALLS_A_NAME * len(rows):
                own = np.flatnonzero(np.isin(rows, spool.rows(app, name)))
                indices = np.union1d(indices, thinned(own, _CALLS_A_NAME))
        for index, (logged, call) in zip(indices.tolist(), spool.calls(rows[indices]), strict=True):
            samples[app, logged][index] = call
    calls = {key: list(own.values()) for key, own in samples.items()}
    for (app, logged), counted in read_counts(calls, vocabularies).items():
        found[app].names[logged] = np.array(list(samples[app, logged]), np.intp), counted
    gaps = [gap for app, own in found.items() for gap in _gaps(app, own)]
    _narrow(gaps, spool, vocabularies)
    for gap in gaps:
        gap.counts.cuts.append(gap.first)
    return found


@dataclass(eq=False)
class _Gap:
    """A change lies after the index `last`, and no later than `first`."""

    app: str
    counts: AppCounts
    last: int
    first: int
    before: Indices
    after: Indices
    """Like `before`, the kinds of the period on that side."""

    def narrow(self, indices: Indices, calls: list[tuple[str | None, Call]], tokens: Counts) -> None:
        kinds, known = self.counts.kinds, {}
        for index, (name, call) in zip(indices.tolist(), calls, strict=True):
            matches = self.counts.names[name][1].matches if name in self.counts.names else ()
            if (label := int(label_calls(matches, [call], tokens)[0])) >= 0:
                known[index] = kinds[name, label]
        place = label_change(np.array(list(known.values())), self.before, self.after)
        self.last, self.first = [self.last, *known, self.first][place : place + 2]


def _gaps(app: str, counts: AppCounts) -> list[_Gap]:
    indices, kinds = counts.series()
    cuts = change_points(kinds)
    periods = np.split(kinds, cuts)
    return [
        _Gap(app, counts, int(indices[cut - 1]), int(indices[cut]), periods[place], periods[place + 1])
        for place, cut in enumerate(cuts)
    ]


def _narrow(gaps: list[_Gap], spool: Spool, vocabularies: Vocabularies) -> None:
    """Counts the calls that the sample passed over, under the tokenizers that were found."""
    for _ in range(_ROUNDS):
        between = {gap: np.setdiff1d(np.arange(gap.last + 1, gap.first), gap.counts.even) for gap in gaps}
        if not (probes := {gap: thinned(own, _PROBES) for gap, own in between.items() if len(own)}):
            return
        calls = {gap: spool.calls(spool.rows(gap.app)[indices]) for gap, indices in probes.items()}
        matches = (
            match for gap in probes for _, found in gap.counts.names.values() for match in found.matches
        )
        names = {tokenizer for match in matches for _, tokenizer, *_ in match.remainders}
        texts = {text for own in calls.values() for _, call in own for text in call.texts}
        tokens = vocabularies.count(texts, sorted(names))
        for gap, indices in probes.items():
            gap.narrow(indices, calls[gap], tokens)
        gaps = [gap for gap in probes if len(between[gap]) > _PROBES]


@dataclass(frozen=True, eq=False)
class CountedApp:
    """The counts of one app, with the style of each tokenizer's replies."""

    counts: AppCounts
    writers: tuple[CountedWriter, ...]
    """In the order of `counts.kinds`."""

    @classmethod
    def of(cls, counts: AppCounts, spool: Spool, rows: Indices, reference: Reference) -> Self:
        """`rows` are all of the app's."""

        def style(indices: Indices) -> Identification:
            prose = distinct_prose([entry.text for entry in spool.entries(rows[indices])])
            return identify_texts(list(prose.values()), reference)

        writers = (
            CountedWriter.of(reference.table, name, found, match, style(indices[found.calls_of(match)]))
            for name, (indices, found) in counts.names.items()
            for match in found.matches
        )
        return cls(counts, tuple(writers))

    def explains(self, name: str | None) -> bool:
        """Whether nearly all calls under a name fit a tokenizer, and no stretch of them fails to."""
        if name not in self.counts.names:
            return False
        fit = (self.counts.names[name][1].labels != UNEXPLAINED).astype(np.intp)
        stretches = np.split(fit, change_points(fit))
        return bool(fit.mean() >= MOST_CALLS_FIT) and all(stretch.mean() > 0.5 for stretch in stretches)

    @property
    def explains_all(self) -> bool:
        """The same of the whole app. A name with too few calls to be judged only lowers the share."""
        is_most = len(self.counts.series()[0]) >= MOST_CALLS_FIT * len(self.counts.even)
        return bool(self.writers) and is_most and all(map(self.explains, self.counts.names))

    def checked(self, claim: LoggedModel, table: Table) -> LoggedModel:
        """`claim` has the verdict of style, which stands where the counts have none."""
        own = [writer for writer in self.writers if writer.logged_as == claim.model]
        if against := [writer.sentence for writer in own if writer.contradicts(table, claim.model)]:
            return replace(claim, status="contradicted", reason=f"{against[0]} {claim.model} has another.")
        if not (own and self.explains(claim.model) and all(w.bears_out(table, claim.model) for w in own)):
            return claim
        if claim.status == "contradicted":
            return replace(claim, reason=f"{claim.reason} Its token counts fit the name, though.")
        return replace(claim, status="consistent", reason=own[0].sentence)

    def history(
        self, spool: Spool, rows: Indices, reference: Reference, most: int
    ) -> tuple[tuple[Period, ...], tuple[Change, ...]] | None:
        """None unless the counts show several models. Style may find more changes between theirs."""
        indices, kinds = self.counts.series()
        names = Counter(writer.logged_as for writer in self.writers)
        is_telling = self.explains_all or max(names.values(), default=0) > 1
        if len(set(kinds)) < 2 or not is_telling or self._may_be_one(reference.table):
            return None
        periods: list[Period] = []
        changes: list[Change] = []
        for start, end in pairwise([0, *self.counts.cuts, len(rows)]):
            within = (start <= indices) & (indices < end)
            writers = tuple(self._writers(spool, rows[indices[within]], kinds[within]))
            found = [Period(1, end - start, spool.time(rows[start]), writers, hides_mixture(writers))]
            if start:
                old, new = (" and ".join(map(_tokenizer, each)) for each in (periods[-1].writers, writers))
                reason = f"The token counts change from the tokenizer of {old} to that of {new}."
                changes.append(Change(start + 1, found[0].start, "model", reason))
            if len(writers) == 1:
                own = History(
                    spool, rows[start:end], reference, max(len(indices), most * (end - start) // len(rows))
                )
                changes += (replace(change, reply=start + change.reply) for change in own.changes)
                found = [
                    replace(p, writers=tuple(_within(w, writers[0]) for w in p.writers)) for p in own.periods
                ]
            periods += (replace(each, first=start + each.first, last=start + each.last) for each in found)
        return tuple(periods), tuple(changes)

    def _may_be_one(self, table: Table) -> bool:
        """A gateway may estimate some calls and not others, as it often does with streams.

        Counts that look so stand for a model only if they alone have the tokenizer of their logged name.
        """
        fitting = [w for w in self.writers if w.logged_as and w.match.fits(table, w.logged_as)]
        names = Counter(writer.logged_as for writer in fitting)
        return not all(w.is_measured or (w in fitting and names[w.logged_as] == 1) for w in self.writers)

    def _writers(self, spool: Spool, rows: Indices, kinds: Indices) -> Iterator[Writer]:
        """A stray call or two of another kind makes no mixture."""
        commonest = Counter(kinds.tolist()).most_common()
        sizes = dict(commonest[:1] + [(kind, size) for kind, size in commonest[1:] if size >= FEWEST_OWN])
        for kind, size in sizes.items():
            own = (w for w, its in zip(self.writers, self.counts.kinds.values(), strict=True) if its == kind)
            counted = max(own, key=lambda writer: writer.calls)
            names = usual_names([entry.model for entry in spool.entries(rows[kinds == kind])])
            writer = as_writer(counted.style, size / sum(sizes.values()), names)
            family = counted.family
            yield _within(writer, replace(writer, family=family, lineage=counted.lineage))


def _within(by_style: Writer, by_counts: Writer) -> Writer:
    """Style keeps its verdict only if that has the tokenizer."""
    lineage, family = by_counts.lineage, by_counts.family
    if lineage and by_style.family in lineage.families:
        return replace(by_style, lineage=lineage)
    verdict: Verdict = "family" if family else "inconclusive"
    return replace(
        by_style, verdict=verdict, model=None, family=family, certain=None, ruled_out=(), lineage=lineage
    )


def _tokenizer(writer: Writer) -> str:
    return writer.lineage.tokenizer if writer.lineage else writer.label
