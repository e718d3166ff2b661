"""What the token counts of stored replies add to an identification."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tellsign.evidence.assessment import Expectation
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers.logged import read_counts
from tellsign.evidence.tokenizers.sample import CallSample
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.files import StrPath
from tellsign.identity.judging.counts import MOST_CALLS_FIT, CountedWriter, with_counts
from tellsign.identity.judging.inquiry import Inquiry
from tellsign.identity.judging.result import Identification
from tellsign.identity.reference.reference import Reference
from tellsign.logs import Reply
from tellsign.names import covers
from tellsign.progress import Progress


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
                    CountedWriter.of(table, name, found, match, Inquiry(self._reference, own).verdict())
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
