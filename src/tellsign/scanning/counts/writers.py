"""An app's tokenizers as writers: what they say of its logged names, and the periods that they mark."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from tellsign.arrays import Indices
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers.logged import UNEXPLAINED
from tellsign.evidence.tokenizers.remainders import FEWEST_OWN
from tellsign.identity import Identification, Reference, Verdict
from tellsign.identity.counts import MOST_CALLS_FIT, CountedWriter
from tellsign.scanning.counts.change_points import change_points
from tellsign.scanning.counts.reading import AppCounts
from tellsign.scanning.declared import hides_mixture, usual_names
from tellsign.scanning.history import History
from tellsign.scanning.intake.spool import Spool
from tellsign.scanning.result import Change, LoggedModel, Period, Writer
from tellsign.scanning.style.prose import distinct_prose
from tellsign.scanning.writers import as_writer, identify_texts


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
