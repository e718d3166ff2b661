"""Which of these apps runs a copy of any of these prompts? One false-alarm rate holds for the whole run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text, tidy_prompt
from tellsign.base.progress import Progress, silent
from tellsign.clones.detector import SWEEP_FALSE_ALARMS, Calibration, Check, Detector, DetectorName
from tellsign.clones.leakage.table import PromptTable
from tellsign.clones.promprint.detector import PromprintDetector
from tellsign.clones.prompts.near_copies import PromptGroup, group_numbers, groups_of
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.verification import Sought, Verification, examine, sort_out
from tellsign.identity import Identification, Reference
from tellsign.logs import read_rows
from tellsign.targets import Target, TargetArguments, TargetSpec, Usage, check_arguments, kind_of, open_target

Suspects = Mapping[str, TargetSpec] | Iterable[TargetSpec]
"""Targets, by name or not. One without a name may be a folder of app files."""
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
    table: StrPath | None = None,
    budget: int | None = None,
    reveal: bool = False,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
    **options: Unpack[TargetArguments],
) -> Sweep:
    """Check suspects against prompts or fingerprints. `budget` is for each suspect.

    `table` is a file of further suspects, with a `target` column. Without any suspects, the near-copies among
    the prompts are grouped, and nothing is sent. `options` are those of `open_target`, for every suspect;
    here `transcript` is a folder.
    """
    check_arguments(options)
    found = sort_out(sought)
    if found.keys:
        raise InputError("A sweep takes prompts or fingerprints; check a key with `tellsign verify`.")
    apps = _opened([*_given(suspects or (), options), *(_in_table(Path(table), options) if table else ())])
    if not apps and (found.fingerprints or suspects is not None or table):
        raise InputError("No suspect was given.")
    if found.fingerprints:
        detector = PromprintDetector(found.fingerprints, len(apps), reveal=reveal)
        known = None if reference is None else Reference.load(reference)
        return _examine_all(apps, lambda _: detector, detector.size, budget, known, progress)
    rows, remark = _rows(found.prompts)
    numbers = group_numbers(rows, progress)
    groups = groups_of(rows, numbers, reveal=reveal)
    if not apps:
        grouped = sum(len(group.prompts) for group in groups)
        reason = f"Groups of near-copies: {len(groups):,}, with {grouped:,} of the {len(rows):,} prompts."
        return Sweep("clone" if groups else "no match", reason + remark, 0, len(rows), groups=groups)
    prompts = PromptTable(rows, numbers, groups, len(apps), reveal=reveal, progress=progress)
    swept = _examine_all(apps, prompts.detector, len(rows), budget, None, progress)
    return replace(swept, reason=swept.reason + remark, calibration=prompts.calibration, groups=groups)


class _Entry(NamedTuple):
    place: str
    """Where it was given, for an error."""
    spec: TargetSpec
    options: Mapping[str, Any]
    name: str = ""


def _given(suspects: Suspects, options: TargetArguments) -> Iterator[_Entry]:
    if isinstance(suspects, Mapping):
        yield from (_Entry(name, spec, options, name) for name, spec in suspects.items())
        return
    for number, spec in enumerate([suspects] if isinstance(suspects, str) else suspects, 1):
        if kind_of(spec) == "app file":
            yield _Entry(f"Suspect {number}", spec, options, Path(str(spec)).name)
        elif kind_of(spec) != "record" or not Path(str(spec)).is_dir():
            yield _Entry(f"Suspect {number}", spec, options)
        elif files := sorted(file for file in Path(str(spec)).iterdir() if kind_of(file) == "app file"):
            yield from (_Entry(str(file), file, options, file.name) for file in files)
        else:
            raise InputError(f"{spec} holds no .toml app file.")


def _in_table(table: Path, options: TargetArguments) -> Iterator[_Entry]:
    for number, row in enumerate(read_rows(table, column="target"), 1):
        cells = {
            name: text for name, value in row.items() if value is not None and (text := str(value).strip())
        }
        place, target = f"Suspect {number} of {table}", cells.get("target")
        if not target:
            raise InputError(f"{place} has no target.")
        own: dict[str, Any] = dict(options)
        own |= {name: cells[name] for name in ("model", "protocol", "key_env") if name in cells}
        if "system" in cells:
            own["system"] = tidy_prompt(read_text(table.parent / cells["system"]))
        is_path = "://" not in target and not target.startswith(("hf:", "export:"))
        yield _Entry(place, table.parent / target if is_path else target, own, cells.get("name", ""))


def _opened(entries: Sequence[_Entry]) -> list[tuple[str, Target]]:
    """Each with a name of its own. All are opened before any is asked."""
    apps: dict[str, Target] = {}
    seen = set()
    for place, spec, options, name in entries:
        address = place if kind_of(spec) == "object" else str(spec)
        key = sha256(repr((address, options.get("model"), options.get("system"))).encode()).hexdigest()[:12]
        if key in seen:
            raise InputError(f"{place} repeats an earlier suspect.")
        seen.add(key)
        if folder := options.get("transcript"):
            if Path(folder).is_file():
                raise InputError(f"{folder} is a file; a sweep keeps its transcripts in a folder.")
            options = {**options, "transcript": Path(folder, f"{key}.jsonl")}
        try:
            app = open_target(spec, **options)
        except InputError as error:
            raise InputError(f"{place}: {error}", argument=error.argument) from error
        name = name or app.name
        apps[f"{name} ({len(apps) + 1})" if name in apps else name] = app
    return list(apps.items())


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
