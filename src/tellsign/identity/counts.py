"""Joins the tokenizer of logged calls to their style. Counts give a lineage, and style chooses within it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tellsign.base.files import StrPath
from tellsign.base.progress import Progress
from tellsign.evidence.assessment import FAMILY_THRESHOLD, Expectation
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers.logged import CallSample, CountedCalls, Match, read_counts
from tellsign.evidence.tokenizers.probing import UNPUBLISHED, Lineage, lineage_of, tokenizers_of
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.identity.reference import Reference
from tellsign.identity.result import FamilyCandidate, Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.identity.verdicts import rounded
from tellsign.logs import Reply
from tellsign.names import covers

MOST_CALLS_FIT = 0.8
"""The share of calls from which counts speak for all of them."""
_BORROWED = 0.2
"""That a family which is not on record has a given published tokenizer, or that counts are estimates."""
_FORGED = 0.01
_ESTIMATE = "Gateways estimate any model's tokens with that one, so it accuses nobody."


@dataclass(frozen=True)
class CountedWriter:
    """Whoever wrote the calls, logged under one name, that one tokenizer explains."""

    logged_as: str | None
    match: Match
    lineage: Lineage
    style: Identification
    """The verdict of style alone on its replies."""
    calls: int
    sentence: str

    @classmethod
    def of(
        cls, table: Table, name: str | None, found: CountedCalls, match: Match, style: Identification
    ) -> Self:
        """`match` is one of those `found` under `name`."""
        calls, lineage = len(found.calls_of(match)), lineage_of(table, match.tokenizers)
        return cls(name, match, lineage, style, calls, found.describe(match))

    @property
    def favoured(self) -> str | None:
        """The family that style ranks first of all, if it has this tokenizer."""
        first = self.style.families[0].family if self.style.families else None
        return first if first in self.lineage.families else None

    @property
    def is_measured(self) -> bool:
        """Whether the counts are no estimate, or at least none of the logged text alone."""
        return not self.match.may_be_estimate or (self.match.is_unlike_estimate and self.match.is_distinct)

    @property
    def is_own(self) -> bool:
        """Whether the counts are surely the model's. An estimator's are only if style names it too."""
        is_named = self.style.family in self.lineage.families
        return not self.match.may_be_estimate or (self.is_measured and is_named)

    @property
    def chances(self) -> dict[str, float]:
        """The probability of each family of the lineage, by Bayes' rule from that of style. Best first."""
        if UNPUBLISHED.issuperset(self.match.tokenizers) and len(self.lineage.families) == 1:
            return {self.lineage.families[0]: 1 - _FORGED}
        within = {e.family: e.probability for e in self.style.families if e.family in self.lineage.families}
        rest = 1 - sum(within.values())
        outside = rest if self.match.may_be_estimate else self.style.unknown_probability or 0
        total = sum(within.values()) + _BORROWED * outside + _FORGED * rest
        return {family: chance / total for family, chance in within.items()}

    @property
    def family(self) -> str | None:
        """The one that counts and style together are sure of."""
        return next((family for family, chance in self.chances.items() if chance >= FAMILY_THRESHOLD), None)

    def contradicts(self, table: Table, name: str) -> bool:
        """Whether no model of this name wrote the calls."""
        return self.is_own and self.match.fits(table, name) is False

    def bears_out(self, table: Table, name: str) -> bool:
        """Counts that an estimate or another family's tokenizer gives as well need style on their side."""
        family = table.meaning(name).family
        is_sibling = self.style.family != family and self.style.family in self.lineage.families
        if not self.match.fits(table, name) or (family and is_sibling):
            return False
        if self.match.may_be_estimate and not self.match.is_unlike_estimate:
            return family is not None and self.family == family
        is_plain = tokenizers_of(table, family or name).issuperset(self.match.tokenizers)
        return is_plain or (family is not None and self.favoured == family)

    @property
    def summary(self) -> str:
        """The sentence, with what it is worth."""
        return self.sentence if self.is_own else f"{self.sentence} {_ESTIMATE}"


def with_counts(
    style: Identification, writers: Sequence[CountedWriter], table: Table, *, is_whole: bool
) -> Identification:
    """The verdict on replies, once their counts are heard. `is_whole` if those explain nearly all calls."""
    if not writers:
        return style
    is_one_name = len({writer.logged_as for writer in writers}) == 1
    summaries = (
        w.summary if is_one_name else f"As {w.logged_as or 'no model'}: {w.summary}" for w in writers
    )
    result = replace(style, evidence=(EvidenceSummary("tokenizer", " ".join(summaries)), *style.evidence))
    own = [writer for writer in writers if writer.is_own or writer.family]
    if not own:
        return result
    first = max(own, key=lambda writer: writer.calls)
    if any(set(writer.match.tokenizers).isdisjoint(first.match.tokenizers) for writer in own):
        labels = "; ".join(dict.fromkeys(writer.lineage.tokenizer for writer in own))
        return _named(result, None, f"The counts show several tokenizers: {labels}.")
    is_whole = is_whole and all(
        set(writer.match.tokenizers) & set(first.match.tokenizers) for writer in writers
    )
    has = f"The calls have the tokenizer of {first.lineage.tokenizer}"
    if (name := style.model or style.family) and first.match.fits(table, name) is not False:
        return replace(result, lineage=first.lineage if is_whole else None)
    if not is_whole:
        return _named(result, None, f"{first.sentence} Those of the other calls do not.")
    result = _ranked(result, first)
    if first.family is None:
        return _named(result, None, f"{has}, and their style does not single out a family that has it.")
    is_alone = UNPUBLISHED.issuperset(first.match.tokenizers)
    why = (
        "which no other vendor has"
        if is_alone
        else f"and of all who have it they write as {first.family} does"
    )
    return _named(result, first.family, f"{has}, {why}.")


def _ranked(result: Identification, writer: CountedWriter) -> Identification:
    """Only the lineage stays in the ranking. Within a family, its models keep their proportions."""
    chances, before = writer.chances, {each.family: each.probability for each in writer.style.families}
    candidates = (
        replace(each, probability=rounded(each.probability * chances[each.family] / before[each.family]))
        for each in writer.style.candidates
        if each.family in chances and before.get(each.family)
    )
    return replace(
        result,
        lineage=writer.lineage,
        families=tuple(FamilyCandidate(family, rounded(chance)) for family, chance in chances.items()),
        candidates=tuple(candidates),
        unknown_probability=rounded(max(1 - sum(chances.values()), 0)),
        threshold=FAMILY_THRESHOLD,
        notes=(),
        habits=(),
        steps=(),
    )


def _named(result: Identification, family: str | None, reason: str) -> Identification:
    ruled_out = tuple(
        each for each in result.ruled_out if result.lineage and each not in result.lineage.families
    )
    return replace(
        result,
        verdict="family" if family else "inconclusive",
        model=None,
        family=family,
        reason=reason,
        ruled_out=ruled_out,
    )


class LoggedCounts:
    """`sample` has to watch the replies first."""

    def __init__(self, reference: Reference, tokenizers: StrPath | None, progress: Progress) -> None:
        self.sample, self._reference = CallSample(), reference
        self._vocabularies = Vocabularies(reference.table, tokenizers, progress)

    def added_to(self, result: Identification, wanted: Mapping[str, str] | None) -> Identification:
        """Where the app itself gave years or counts, those of its log are only shown beside the verdict."""
        table, writers, explained = self._reference.table, [], 0.0
        for name, found in read_counts(self.sample.calls, self._vocabularies).items():
            for match in found.matches:
                own = [Reply(self.sample.replies[name][place]) for place in found.calls_of(match).tolist()]
                writers.append(
                    CountedWriter.of(table, name, found, match, Stylometry(self._reference, own).verdict())
                )
                explained += self.sample.seen[name] * len(own) / len(found.labels)
        notes = self._vocabularies.notes
        is_whole = explained >= MOST_CALLS_FIT * self.sample.seen.total()
        counted = with_counts(result, writers, table, is_whole=is_whole)
        if not writers or any(each.kind in ("knowledge", "tokenizer") for each in result.evidence):
            return replace(result, evidence=counted.evidence, notes=(*result.notes, *notes))
        if wanted is not None:
            counted = _among(counted, wanted)
        styled = {claim.name: claim for claim in result.contradicted}
        claims = [
            _checked(styled.get(name, Expectation(name, "undecided")), counted, own, table, is_whole)
            for name in result.claimed_models
            for own in [[writer for writer in writers if writer.logged_as == name]]
        ]
        return replace(
            counted,
            notes=(*counted.notes, *notes),
            expected=result.expected and _checked(result.expected, counted, writers, table, is_whole),
            contradicted=tuple(claims) if all(claim.outcome == "mismatch" for claim in claims) else (),
        )


def _among(result: Identification, wanted: Mapping[str, str]) -> Identification:
    result = replace(
        result, families=tuple(each for each in result.families if each.family in wanted.values())
    )
    if result.family is None or result.family in wanted.values():
        return result
    return replace(
        result, verdict="unknown", family=None, reason=f"It is none of the candidates. {result.reason}"
    )


def _checked(
    by_style: Expectation,
    result: Identification,
    writers: Sequence[CountedWriter],
    table: Table,
    is_whole: bool,
) -> Expectation:
    """A tokenizer can rule a name out. It can settle a family, but no version."""
    name = by_style.name
    family, is_version, _ = table.meaning(name)
    if against := next((writer for writer in writers if writer.contradicts(table, name)), None):
        reason, is_kin = f"{against.sentence} {name} has another.", family in against.lineage.families
        return Expectation(name, "mismatch", reason, "version" if is_kin else "family")
    if not writers or not is_whole:
        return by_style
    if by_style.outcome == "match":
        is_doubted = any(w.is_measured and w.match.fits(table, name) is False for w in writers)
        return (
            Expectation(name, "undecided", f"{by_style.reason} {writers[0].summary}")
            if is_doubted
            else by_style
        )
    if not all(writer.bears_out(table, name) for writer in writers):
        return by_style
    if by_style.outcome == "mismatch" and by_style.settled == "version":
        return by_style
    if family and family == result.family and not is_version and covers(name, family) is not None:
        return Expectation(name, "match", result.reason, "family")
    reason = f"{writers[0].sentence} {name} has that one, but so do other models."
    return Expectation(name, "undecided", reason, "family" if family and family == result.family else None)
