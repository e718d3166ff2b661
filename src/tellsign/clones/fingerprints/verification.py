"""Is this app running a copy of my prompt? Joins the clone test with model identification."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from tellsign.clones.fingerprints.asking.answers import Answers
from tellsign.clones.fingerprints.asking.discretion import identify_discreetly
from tellsign.clones.fingerprints.asking.rounds import DEFAULT_BUDGET, ask_in_rounds
from tellsign.clones.fingerprints.asking.subjects import Fingerprints, Subject, load_subjects
from tellsign.clones.fingerprints.check import Check, Observation, was_asked
from tellsign.clones.fingerprints.conclusion import Verdict, conclude
from tellsign.clones.fingerprints.judging.rule import Finding
from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.identity import Identification, Reference
from tellsign.progress import Progress, silent
from tellsign.targets import Target, TargetSpec, Usage, open_target

_IDENTIFY_BUDGET = 8


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    reason: str
    queries: int
    """Those put to the app, in this run or for its transcript or sheet."""
    target: str
    checks: tuple[Check, ...]
    """One a fingerprint, the one that decided first."""
    identification: Identification | None = None
    """Of an app that runs none of the fingerprints' models."""
    observations: tuple[Observation, ...] = field(default=(), repr=False)
    """The exchanges of the first check. They hold the secret queries, so JSON output leaves them out."""
    usage: Usage = field(default_factory=Usage)


def verify(
    fingerprints: Fingerprints,
    target: TargetSpec,
    *,
    budget: int = DEFAULT_BUDGET,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Verification:
    """`fingerprints` are objects, files or folders. `budget` bounds the requests for all of them together."""
    check_budget(budget)
    return examine(load_subjects(fingerprints), open_target(target), budget, reference, progress)


def check_budget(budget: int) -> None:
    if budget < 1:
        raise InputError("The budget must be at least 1 request.")


def examine(
    subjects: Sequence[Subject],
    app: Target,
    budget: int,
    reference: Reference | StrPath | None,
    progress: Progress,
    sweep_of: int = 0,
) -> Verification:
    """`sweep_of` counts the suspects of the sweep that this is part of."""
    answers = Answers(app, budget, progress)
    ranked = sorted(
        ((inquiry.result(), inquiry) for inquiry in ask_in_rounds(subjects, answers, sweep_of=sweep_of)),
        key=lambda pair: (
            get_args(Finding).index(pair[0].finding),
            not pair[0].passes_alone,
            -pair[1].promise,
        ),
    )
    checks, exchanges = tuple(check for check, _ in ranked), answers.sent
    progress("Asking the app", len(exchanges), len(exchanges))
    verdict, reason = conclude(checks, exchanges, budget)
    found = None
    if checks[0].finding == "other model" and not answers.spent:
        left = min(_IDENTIFY_BUDGET, budget - len(exchanges))
        found, more = identify_discreetly(app, left, reference, progress)
        reason, exchanges = f"{reason} On which model it runs: {found.reason}", [*exchanges, *more]
    queries, observations = sum(map(was_asked, exchanges)), ranked[0][1].observations()
    return Verification(verdict, reason, queries, app.name, checks, found, observations, Usage.of(exchanges))
