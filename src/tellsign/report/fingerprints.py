"""Reports on fingerprints and clone checks."""

from pathlib import Path

from tellsign.clones.fingerprints.check import Check, Observation
from tellsign.clones.fingerprints.format import Fingerprint
from tellsign.clones.fingerprints.judging.prompt_fit import PromptFit
from tellsign.clones.fingerprints.making.batch import Batch
from tellsign.clones.fingerprints.verification import Verification
from tellsign.report.content import Curve, Grid, Report, Section, Tone, spoken
from tellsign.report.models import identification_section

_TONES: dict[str, Tone] = {"clone": "finding", "different": "settled", "inconclusive": "open"}
LIMITS = (
    "Matching behaviour does not show who wrote a prompt first, or how the app came by it. "
    "Two apps that took the same public prompt or template also match.",
    "The false-alarm rate was measured on a small open model, in English, with the default method and with "
    "model-written competitors. A strong model repeats more, also of what two prompts share honestly. Treat "
    "a match as a reason for the store to compare the prompts, not as proof.",
    "No match does not clear a prompt that was rewritten, or an app that filters or rewrites its traffic.",
)


def fingerprint_report(fingerprint: Fingerprint, path: Path) -> Report:
    remarks = ["Keep the file secret: an app that knows the queries can dodge them."]
    lead = f"Wrote {path}, for apps that run {fingerprint.model.name}."
    return Report(str(path), [Section("Done", "settled", lead, remarks)])


def batch_report(batch: Batch) -> Report:
    made, kept, failed = (
        sum(row.status == status for row in batch.rows) for status in ("made", "kept", "failed")
    )
    lead = f"{made} made, {kept} kept from an earlier run, {failed} failed."
    problems = [f"Prompt {row.number}: {row.problem}" for row in batch.rows if row.problem]
    return Report("Fingerprints", [Section("Fingerprints", "open" if failed else "settled", lead, problems)])


def verification_report(result: Verification, *, reveal: bool = False) -> Report:
    """Replies often echo their query, so without `reveal` neither is shown."""
    check = result.checks[0]
    parts: list[Grid | Curve] = [
        Curve(
            "Evidence for a copy, as it accumulated",
            "requests",
            [(step.queries, step.score) for step in check.steps],
            [(step.queries, step.threshold) for step in check.steps],
            lowest=-1.0,
        ),
        Grid(
            "Fingerprints",
            ("Fingerprint", "Model", "Finding", "Score", "Threshold", "Queries"),
            [_summary(each) for each in result.checks],
            brief=len(result.checks) > 1,
        ),
        Grid(
            "Exchanges" if reveal else "Exchanges (queries and replies withheld)",
            ("Query", "Opening of the reply"),
            [_exchange(observation, reveal) for observation in result.observations],
            brief=False,
        ),
    ]
    remarks = [result.usage.sentence()]
    remarks += ["The app repeats its replies; repeats were counted once."] if check.repeats_itself else []
    if check.fit:
        remarks.append(_parts(check.fit))
    sections = [
        Section(spoken(result.verdict).capitalize(), _TONES[result.verdict], result.reason, remarks, parts)
    ]
    if result.identification:
        sections.append(identification_section(result.identification, "Which model"))
    return Report(f"Clone check of {result.target}", sections, LIMITS)


def _parts(fit: PromptFit) -> str:
    openings = f"The openings score {fit.openings:.2f}, from -1 (like other prompts) to 1 (like this one)."
    if fit.words is None:
        return f"{openings} Their words played no part: the replies are too short, or the file lists none."
    return f"{openings} Their words score {fit.words:.2f}, from 0 (none of the prompt's) to 1 (just those)."


def _summary(check: Check) -> tuple[str, ...]:
    figures = (
        [f"{check.steps[-1].score:.2f}", f"{check.steps[-1].threshold:.2f}"] if check.steps else ["", ""]
    )
    return (check.fingerprint, check.model, check.finding, *figures, str(check.queries))


def _exchange(observation: Observation, reveal: bool) -> tuple[str, str]:
    name = f"{'control' if observation.control else 'mark'} {observation.number}"
    if reveal:
        return f"{name}: {observation.query}", observation.problem or f"{observation.opening}…"
    if observation.cause:
        return name, f"unusable: {observation.cause}"
    return name, "listed in the fingerprint" if observation.opening else "not listed"
