"""Many suspects against many fingerprints, with one false-alarm rate for the whole run."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from tellsign.clones.calibration import SWEEP_FALSE_ALARMS
from tellsign.clones.fingerprints.asking.subjects import Fingerprints, load_subjects
from tellsign.clones.fingerprints.check import Check
from tellsign.clones.fingerprints.verification import Verification, check_budget, examine
from tellsign.clones.suspects import Suspects, named_apps
from tellsign.files import StrPath
from tellsign.identity import Identification, Reference
from tellsign.progress import Progress, silent
from tellsign.targets import Usage

DEFAULT_BUDGET = 600


@dataclass(frozen=True)
class Suspect:
    name: str
    verdict: Literal["clone", "no match", "inconclusive"]
    reason: str
    queries: int
    matches: tuple[Check, ...]
    leads: tuple[Check, ...]
    """Pairings that would pass in a single check, but not among so many."""
    findings: dict[str, int]
    """How many of the fingerprints ended in each way."""
    identification: Identification | None
    usage: Usage


@dataclass(frozen=True)
class Sweep:
    verdict: Literal["clone", "no match", "inconclusive"]
    reason: str
    queries: int
    fingerprints: int
    false_alarm_rate: float
    """The chance of any false accusation that the thresholds are designed for. It is not a measured rate."""
    suspects: tuple[Suspect, ...]
    usage: Usage


def sweep(
    fingerprints: Fingerprints,
    suspects: Suspects,
    *,
    budget: int = DEFAULT_BUDGET,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Sweep:
    """`suspects` are targets, by name or not. `budget` bounds the requests to each."""
    check_budget(budget)
    subjects = load_subjects(fingerprints)
    apps = named_apps(suspects)
    known = None if reference is None else Reference.load(reference)

    found: list[Suspect] = []
    for name, app in apps:
        progress("Suspects", len(found), len(apps))
        found.append(_summary(name, examine(subjects, app, budget, known, progress, sweep_of=len(apps))))
    progress("Suspects", len(found), len(apps))
    counts = Counter(suspect.verdict for suspect in found)
    return Sweep(
        verdict="clone" if counts["clone"] else "inconclusive" if counts["inconclusive"] else "no match",
        reason=(
            f"Apps that answer like a copy: {counts['clone']:,}. With no match: {counts['no match']:,}. "
            f"Not judged: {counts['inconclusive']:,}. Fingerprints tried on each: {len(subjects):,}."
        ),
        queries=sum(suspect.queries for suspect in found),
        fingerprints=len(subjects),
        false_alarm_rate=SWEEP_FALSE_ALARMS,
        suspects=tuple(found),
        usage=sum((suspect.usage for suspect in found), Usage()),
    )


def _summary(name: str, result: Verification) -> Suspect:
    return Suspect(
        name=name,
        # A hopeless pairing is dropped on less evidence than `verify` needs to clear an app.
        verdict="no match" if result.verdict == "different" else result.verdict,
        reason=result.reason,
        queries=result.queries,
        matches=tuple(check for check in result.checks if check.finding == "clone"),
        leads=tuple(check for check in result.checks if check.finding == "unclear" and check.passes_alone),
        findings=dict(Counter(check.finding for check in result.checks)),
        identification=result.identification,
        usage=result.usage,
    )
