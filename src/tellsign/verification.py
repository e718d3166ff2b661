"""Is this app running a copy of my prompt? Joins the clone test with model identification."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tellsign.clones.format import Fingerprint
from tellsign.clones.inquiry import DEFAULT_BUDGET, Check, Inquiry, Observation
from tellsign.clones.rounds import ask_in_rounds
from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.identity import Identification, Reference, identify
from tellsign.progress import Progress, silent
from tellsign.targets import Exchange, Target, TargetSpec, open_target, why_unusable

Verdict = Literal["clone", "different", "inconclusive"]

_IDENTIFY_BUDGET = 8
_PRECEDENCE = ("clone", "unclear", "different", "other model")


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    reason: str
    queries: int
    target: str
    checks: tuple[Check, ...]
    """One a fingerprint, the one that decided first."""
    identification: Identification | None = None
    """Of an app that runs none of the fingerprints' models."""
    observations: tuple[Observation, ...] = field(default=(), repr=False)
    """The exchanges of the first check. They hold the secret queries, so JSON output leaves them out."""


def verify(
    fingerprints: Fingerprint | StrPath | Iterable[Fingerprint | StrPath],
    target: TargetSpec,
    *,
    budget: int = DEFAULT_BUDGET,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Verification:
    """`fingerprints` are objects, files or folders. `budget` bounds the requests for all of them together."""
    if budget < 1:
        raise InputError("The budget must be at least 1 request.")
    inquiries = [Inquiry(name, fingerprint) for name, fingerprint in _named(fingerprints)]
    app = open_target(target)
    sent = ask_in_rounds(inquiries, app, budget, progress)
    ranked = sorted(
        ((inquiry.result(), inquiry) for inquiry in inquiries),
        key=lambda pair: _PRECEDENCE.index(pair[0].finding),
    )
    checks = tuple(check for check, _ in ranked)
    verdict, reason = _conclude(checks, sent, budget)
    result = Verification(
        verdict, reason, len(sent), app.name, checks, None, tuple(ranked[0][1].observations)
    )
    if checks[0].finding == "other model" and len(sent) < budget and not sent[-1].fatal:
        return _with_identity(result, app, min(_IDENTIFY_BUDGET, budget - len(sent)), reference, progress)
    return result


def _named(given: Fingerprint | StrPath | Iterable[Fingerprint | StrPath]) -> list[tuple[str, Fingerprint]]:
    items = [given] if isinstance(given, Fingerprint | str | os.PathLike) else given
    named = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Fingerprint):
            named.append((f"fingerprint {number}", item))
        else:
            paths = sorted(Path(item).glob("*.json")) if Path(item).is_dir() else [Path(item)]
            named += [(path.name, Fingerprint.load(path)) for path in paths]
    if not named:
        raise InputError("No fingerprint was given, or the folder holds none.")
    return named


def _conclude(checks: Sequence[Check], sent: Sequence[Exchange], budget: int) -> tuple[Verdict, str]:
    first = checks[0]
    if first.finding == "clone":
        return "clone", _accusation(first, len(checks))
    if first.finding == "different":
        tested = sum(check.finding == "different" for check in checks)
        prompts = "the fingerprinted prompt" if tested == 1 else f"any of {tested} fingerprinted prompts"
        aside = f" Fingerprints for other models could not be used: {len(checks) - tested}."
        return "different", (
            f"The app answers like {first.model}, but not like a copy or a light edit of {prompts}."
            + (aside if tested < len(checks) else "")
        )
    if first.finding == "other model":
        models = " or ".join(dict.fromkeys(check.model for check in checks))
        return "inconclusive", (
            f"The app does not answer the control queries enough like {models}, and a fingerprint holds for "
            "one model only, so a copy can be neither shown nor ruled out."
        )
    return "inconclusive", _doubt(first, sent, budget)


def _accusation(check: Check, fingerprints: int) -> str:
    last = check.steps[-1]
    alarms = " and ".join(
        f"{alarm.rate:.1%} of checks on {alarm.prompts} {alarm.kind} prompts "
        f"(so few prove only that it is under {alarm.upper_bound:.0%})"
        for alarm in check.false_alarms
    )
    several = (
        f" Each of the {fingerprints} fingerprints tried carries such a risk." if fingerprints > 1 else ""
    )
    return (
        f"The app answers like a copy of the prompt behind {check.fingerprint} on {check.model}: its score "
        f"of {last.score:.2f} passes the threshold of {last.threshold:.2f}. "
        f"In calibration that happened in {alarms}.{several}"
    )


def _doubt(check: Check, sent: Sequence[Exchange], budget: int) -> str:
    usable = sum(exchange.text is not None for exchange in sent)
    if not sent:
        return "No reply to these queries has been recorded; an exported sheet has to be filled in first."
    if not usable:
        return f"The app gave no usable reply: {why_unusable(sent)}."
    if 2 * usable < len(sent) or sent[-1].fatal:
        return f"Only {usable} of {len(sent)} replies could be used: {why_unusable(sent)}."
    if not check.sufficient:
        advice = "; raise --budget" if len(sent) >= budget else ""
        return f"{check.queries} requests for {check.fingerprint} gave too little evidence{advice}."
    repeats = (
        " The app repeats its replies, so asking again would add nothing." if check.repeats_itself else ""
    )
    return (
        f"The score of {check.steps[-1].score:.2f} for {check.fingerprint} is short of the threshold of "
        f"{check.steps[-1].threshold:.2f}, but too high to rule out an edited copy.{repeats}"
    )


def _with_identity(
    result: Verification, app: Target, budget: int, reference: Reference | StrPath | None, progress: Progress
) -> Verification:
    found = identify(app, budget=budget, reference=reference, progress=progress)
    return replace(
        result,
        reason=f"{result.reason} On which model it runs: {found.reason}",
        queries=result.queries + len(found.exchanges),
        # Full replies of a copy may quote the prompt.
        identification=replace(found, exchanges=(), habits=(), self_description=None),
    )
