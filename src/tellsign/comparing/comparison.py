"""Is this endpoint the model that I pay for? Asks it and the real thing the same questions."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tellsign.comparing import reasons
from tellsign.comparing.history import append_run, read_history
from tellsign.comparing.judging import Contrast, line_up
from tellsign.comparing.logged import LoggedApp
from tellsign.comparing.questions import everyday_questions, own_questions
from tellsign.comparing.result import Comparison, Specimen
from tellsign.comparing.rounds import ask_until_settled
from tellsign.comparing.schedule import REPEATS, Schedule, coolest, in_runs
from tellsign.comparing.sides import Side, open_sides, transcript_of
from tellsign.comparing.signs import signs
from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.logs.given import Replies, each_reply
from tellsign.progress import Progress, silent
from tellsign.targets import Limits, Query, TargetSpec, Usage, recorded_queries, transcript_seed
from tellsign.targets.exchange import ProtocolName

DEFAULT_BUDGET = 40
_MOST_BUDGET = 1000
_SPECIMENS = 5


def compare(
    target: TargetSpec | None = None,
    against: TargetSpec | Sequence[TargetSpec] = (),
    *,
    replies: Replies | None = None,
    app: str | None = None,
    questions: StrPath | Iterable[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    full: bool = False,
    seed: int | None = None,
    history: StrPath | None = None,
    transcript: StrPath | None = None,
    model: str | None = None,
    system: str | None = None,
    temperature: float | None = None,
    protocol: ProtocolName | None = None,
    key_env: str | None = None,
    limits: Limits | None = None,
    announce: Callable[[str], None] | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Compare `target`, or the `replies` that a log holds of `app`, with each candidate in `against`.

    `budget` bounds the questions to each side, and `full` spends all of it. `questions` is a file or a list
    of texts. The options of `open_target` apply to the sides that are given as strings; `key_env` and
    `protocol` only to the first side's host. `announce` hears what of a log will be sent, before it is.
    """
    specs = list(against) if isinstance(against, Sequence) and not isinstance(against, str) else [against]
    _check_usage(target, specs, replies, app, questions, budget)
    past = read_history(Path(history)) if history else ()
    record = Path(transcript) if transcript else None
    shared = {"model": model, "system": system, "temperature": temperature, "limits": limits}
    shared |= {"protocol": protocol, "key_env": key_env}
    # Servers differ in their default temperature, so one is always named.
    like = Query("", temperature=1.0 if temperature is None else temperature, logprobs=True)
    if target is None:
        logged = LoggedApp(each_reply(replies or ()), app, like, budget)
        sides = [Side(logged.name, logged), *open_sides(specs, shared, record, first=1)]
        if announce:
            announce(_notice(logged.recorded()[:budget], sides[1:]))
    else:
        sides = open_sides([target, *specs], shared, record)
    seed = _seed(record, len(sides)) if seed is None else seed
    # A sheet is filled in once, so it gets all the questions together.
    is_export = isinstance(target, str) and target.startswith("export:")
    full, may_cool = full or is_export, temperature is None and not is_export
    schedule = _schedule(sides, questions, like, may_cool, budget, seed)
    contrasts = ask_until_settled(sides[0], sides[1:], schedule, budget, full, progress)
    result = _conclude(sides, contrasts, budget)
    return replace(result, history=(*past, append_run(Path(history), result))) if history else result


def _check_usage(
    target: object, specs: Sequence[object], replies: object, app: str | None, questions: object, budget: int
) -> None:
    if not specs:
        raise InputError("Give --against at least once: the official API, or a transcript of it.")
    if (target is None) == (replies is None):
        raise InputError("Give either a TARGET to ask or --replies to read.")
    if replies is not None and questions is not None:
        raise InputError("With --replies the log's own prompts are sent, so --questions does not apply.")
    if replies is None and app is not None:
        raise InputError("--app chooses among the apps of a log, so it needs --replies.")
    if not 1 <= budget <= _MOST_BUDGET:
        raise InputError(f"--budget must be between 1 and {_MOST_BUDGET:,}.")


def _notice(queries: Sequence[Query], candidates: Sequence[Side]) -> str:
    live = [side.name for side in candidates if recorded_queries(side.target) is None]
    systems, histories = sum(bool(q.system) for q in queries), sum(bool(q.history) for q in queries)
    if not live:
        return "Every candidate is a record, so nothing of the log is sent."
    return (
        f"Sending up to {len(queries)} requests from the log ({systems} with their system prompt, "
        f"{histories} with earlier turns) to each of: {'; '.join(live)}."
    )


def _seed(transcript: Path | None, sides: int) -> int:
    paths = [transcript_of(transcript, number) for number in range(sides)] if transcript else []
    return next((transcript_seed(path) for path in paths if path.exists()), secrets.randbits(64))


def _schedule(
    sides: Sequence[Side],
    questions: StrPath | Iterable[str] | None,
    like: Query,
    may_cool: bool,
    budget: int,
    seed: int,
) -> Schedule:
    own = None if questions is None else own_questions(questions, seed)
    recorded = next((queries for side in sides if (queries := recorded_queries(side.target))), None)
    if isinstance(sides[0].target, LoggedApp):
        return Schedule(recorded or ())
    if recorded:
        # A record can answer only what it was asked, so the live sides are asked that, in the same way.
        chosen = [query for query in coolest(recorded) if own is None or query.text in own]
        if not chosen:
            raise InputError("The transcript holds none of --questions; leave that out to ask what it holds.")
        return Schedule(in_runs(chosen))
    if own is None:
        is_live = all(recorded_queries(side.target) is None for side in sides)
        everyday = (replace(like, text=text) for text in everyday_questions(seed))
        return Schedule(everyday, REPEATS, may_cool=is_live and may_cool)
    return Schedule.cycling([replace(like, text=text) for text in own], budget)


def _conclude(sides: Sequence[Side], contrasts: tuple[Contrast, ...], budget: int) -> Comparison:
    suspect, noticed = sides[0], signs(sides[0], sides[1:])
    verdict, match = line_up(contrasts)
    if failed := next((side for side in sides if side.failed), None):
        verdict, match, reason = "inconclusive", None, reasons.failure(failed)
    elif match:
        reason = reasons.sameness(match, contrasts)
    elif verdict == "different":
        reason = reasons.difference(contrasts, noticed)
    else:
        reason = reasons.doubt(contrasts, len(suspect.exchanges), budget)
    asked = [side for side in sides if not isinstance(side.target, LoggedApp)]
    exchanges = [exchange for side in asked for exchange in side.exchanges]
    return Comparison(
        verdict=verdict,
        reason=reason,
        match=match.candidate if match else None,
        queries=sum(bool(e.requests or e.replayed or e.text is not None) for e in exchanges),
        target=suspect.name,
        candidates=contrasts,
        signs=noticed,
        usage=Usage.of(exchanges),
        usage_by_side={side.name: Usage.of(side.exchanges) for side in asked},
        specimens=_specimens(sides),
    )


def _specimens(sides: Sequence[Side]) -> tuple[Specimen, ...]:
    replies = [side.replies for side in sides]
    return tuple(
        Specimen(query.text, tuple(own[query][0] if query in own else None for own in replies))
        for query in islice(replies[0], _SPECIMENS)
    )
