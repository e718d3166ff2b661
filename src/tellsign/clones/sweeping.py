"""Which of these apps runs a copy of any of these prompts? One false-alarm rate holds for the whole run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.clones.detector import SWEEP_FALSE_ALARMS, Calibration, Check, Detector, DetectorName
from tellsign.clones.leakage.table import PromptTable
from tellsign.clones.promprint.detector import PromprintDetector
from tellsign.clones.prompts.near_copies import PromptGroup, group_numbers, groups_of
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.verification import Sought, Verification, examine, sort_out
from tellsign.identity import Identification, Reference
from tellsign.targets import Target, TargetSpec, Usage, open_target

Suspects = Mapping[str, TargetSpec] | Iterable[TargetSpec]
"""Targets, by name or not."""
SweepVerdict = Literal["clone", "no match", "inconclusive"]


@dataclass(frozen=True)
class Suspect:
    """What a sweep found about one app."""

    name: str
    verdict: SweepVerdict
    reason: str
    queries: int
    matches: tuple[Check, ...]
    leads: tuple[Check, ...]
    """Too weak for an accusation among so many pairs."""
    findings: dict[str, int]
    """How many of the checks ended in each way."""
    identification: Identification | None
    usage: Usage


@dataclass(frozen=True)
class Sweep:
    """The result of `sweep`."""

    verdict: SweepVerdict
    reason: str
    queries: int
    prompts: int
    """How many prompts or fingerprints were sought."""
    detector: DetectorName | None = None
    """None without suspects."""
    false_alarm_rate: float = SWEEP_FALSE_ALARMS
    """The chance of any false accusation that the thresholds are designed for."""
    calibration: Calibration | None = None
    """For one pair of an app and a prompt. Each fingerprint has its own."""
    suspects: tuple[Suspect, ...] = ()
    usage: Usage = Usage()  # noqa: RUF009 (It is frozen.)
    groups: tuple[PromptGroup, ...] = ()
    """The near-copies among the prompts."""


def sweep(
    sought: Sought | Iterable[Sought],
    suspects: Suspects | None = None,
    *,
    budget: int | None = None,
    reveal: bool = False,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Check targets, by name or not, against prompts or fingerprints. `budget` is for each suspect.

    Without suspects, it groups the near-copies among the prompts, and sends nothing.
    """
    found = sort_out(sought)
    if found.keys:
        raise InputError("A sweep takes prompts or fingerprints; check a key with `tellsign verify`.")
    if found.fingerprints:
        apps = _named(suspects or ())
        detector = PromprintDetector(found.fingerprints, len(apps), reveal=reveal)
        known = None if reference is None else Reference.load(reference)
        return _examine_all(apps, lambda _: detector, detector.size, budget, known, progress)
    apps = [] if suspects is None else _named(suspects)
    rows, remark = _rows(found.prompts)
    numbers = group_numbers(rows, progress)
    groups = groups_of(rows, numbers, reveal=reveal)
    if not apps:
        grouped = sum(len(group.prompts) for group in groups)
        reason = f"Groups of near-copies: {len(groups):,}, with {grouped:,} of the {len(rows):,} prompts."
        return Sweep("clone" if groups else "no match", reason + remark, 0, len(rows), groups=groups)
    table = PromptTable(rows, numbers, groups, len(apps), reveal=reveal, progress=progress)
    swept = _examine_all(apps, table.detector, len(rows), budget, None, progress)
    return replace(swept, reason=swept.reason + remark, calibration=table.calibration, groups=groups)


def _named(suspects: Suspects) -> list[tuple[str, Target]]:
    if isinstance(suspects, Mapping):
        apps = [(name, open_target(spec)) for name, spec in suspects.items()]
    else:
        opened = map(open_target, [suspects] if isinstance(suspects, str) else suspects)
        apps = [(app.name, app) for app in opened]
    if not apps:
        raise InputError("No suspect was given.")
    return apps


def _rows(prompts: Sequence[Prompt]) -> tuple[list[Prompt], str]:
    """Those that have a text, each with a name, and a sentence on the others."""
    given = [replace(p, name=p.name or f"prompt {number}") for number, p in enumerate(prompts, 1)]
    if not (rows := [prompt for prompt in given if prompt.text.strip()]):
        raise InputError("No prompt was given.")
    return rows, f" Rows without a prompt: {len(given) - len(rows):,}." * (len(rows) < len(given))


def _examine_all(
    apps: Sequence[tuple[str, Target]],
    detector_for: Callable[[str], Detector],
    prompts: int,
    budget: int | None,
    reference: Reference | None,
    progress: Progress,
) -> Sweep:
    found: list[Suspect] = []
    for name, app in apps:
        progress("Suspects", len(found), len(apps))
        result = examine(detector_for(name), app, budget, reference)
        found.append(_summary(name, result))
    progress("Suspects", len(found), len(apps))
    counts = Counter(suspect.verdict for suspect in found)
    return Sweep(
        verdict="clone" if counts["clone"] else "inconclusive" if counts["inconclusive"] else "no match",
        reason=(
            f"Apps that run a copy: {counts['clone']:,}. With no match: {counts['no match']:,}. "
            f"Not judged: {counts['inconclusive']:,}. Prompts tried on each: {prompts:,}."
        ),
        queries=sum(suspect.queries for suspect in found),
        prompts=prompts,
        detector=result.detector,
        suspects=tuple(found),
        usage=sum((suspect.usage for suspect in found), Usage()),
    )


def _summary(name: str, result: Verification) -> Suspect:
    return Suspect(
        name=name,
        # A hopeless pair is dropped on less evidence than `verify` needs to clear an app.
        verdict="no match" if result.verdict == "different" else result.verdict,
        reason=result.reason,
        queries=result.queries,
        matches=tuple(check for check in result.checks if check.finding == "clone"),
        leads=tuple(check for check in result.checks if check.finding == "lead"),
        findings=dict(Counter(check.finding for check in result.checks)),
        identification=result.identification,
        usage=result.usage,
    )
