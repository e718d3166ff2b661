"""Is this endpoint the model that I pay for? Asks it and the real thing the same questions."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Unpack

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.comparing.history import read_history, with_history
from tellsign.comparing.result import Comparison, Contrast, Specimen, nearest_of
from tellsign.comparing.sides import LoggedApp, Side, open_sides, transcript_of
from tellsign.comparing.style import ProseComparison, prose_queries
from tellsign.comparing.verdict import conclude
from tellsign.comparing.years import YearsComparison, holds_years
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.logged import Call, CallSample, CountedCalls, Match, read_counts
from tellsign.evidence.tokenizers.probing import named
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.logs.reader import Replies, each_reply
from tellsign.targets import Query, TargetArguments, TargetSpec, check_arguments, transcript_seed

DEFAULT_BUDGET = 40
_MOST_BUDGET = 1000
_SPECIMENS = 5


def compare(
    target: TargetSpec | None = None,
    against: TargetSpec | Sequence[TargetSpec] = (),
    *,
    replies: Replies | None = None,
    app: str | None = None,
    tokenizers: StrPath | None = None,
    questions: StrPath | Iterable[str] | None = None,
    budget: int = DEFAULT_BUDGET,
    full: bool = False,
    seed: int | None = None,
    history: StrPath | None = None,
    reveal: bool = False,
    announce: Callable[[str], None] | None = None,
    progress: Progress = silent,
    **options: Unpack[TargetArguments],
) -> Comparison:
    """Compare `target`, or the `replies` that a log holds of `app`, with each candidate in `against`.

    `budget` bounds the questions to each side, and `full` spends all of it. `questions` is a file or a list
    of texts. `options` are those of `open_target`, and apply to the sides that are given as strings:
    `key_env` and `protocol` only to the first side's host. `announce` hears what of a log will be sent,
    before it is. Only with `reveal` do the specimens quote a log. `tokenizers` is a folder of
    NAME/tokenizer.json for the log's token counts.
    """
    check_arguments(options)
    specs = list(against) if isinstance(against, Sequence) and not isinstance(against, str) else [against]
    _check_usage(target, specs, replies, app, questions, budget)
    table, temperature = shipped_table(), options.get("temperature")
    vocabularies = Vocabularies(table, tokenizers, progress)
    past = read_history(Path(history)) if history else ()
    # Servers differ in their default temperature, so one is always named.
    like = Query("", temperature=1.0 if temperature is None else temperature, logprobs=True)
    if target is None:
        logged = LoggedApp(each_reply(replies or ()), app, like, budget)
        suspect = Side(logged.name, logged, None, budget, progress)
        candidates = open_sides(specs, options, budget, progress, first=1)
        if announce:
            announce(_notice(logged.recorded()[:budget], candidates))
    else:
        suspect, *candidates = open_sides([target, *specs], options, budget, progress)
    sides = [suspect, *candidates]
    seed = _seed(options.get("transcript"), len(sides)) if seed is None else seed
    years, contrasts, specimens = None, None, tuple[Specimen, ...]()
    if target is not None and questions is None and all(map(holds_years, sides)):
        years = YearsComparison(table, suspect, candidates, seed, temperature, full)
        if contrasts := years.run():
            specimens = years.specimens(nearest_of(contrasts).candidate)
    if contrasts is None:
        contrasts = ProseComparison(
            suspect, candidates, prose_queries(sides, questions, like, seed), full
        ).run()
        contrasts = years.beside(contrasts) if years else contrasts
        specimens = _specimens(sides) if target is not None or reveal else ()
    if target is None:
        contrasts = _with_logged_counts(contrasts, logged.calls, candidates, vocabularies)
    if announce and vocabularies.notes:
        announce(" ".join(vocabularies.notes))
    for side in (side for side in sides if side.is_export):
        side.request_more()
    result = replace(conclude(table, sides, contrasts), specimens=specimens)
    if not history:
        return result
    is_replayed = all(exchange.replayed for exchange in suspect.exchanges)
    return with_history(result, past, Path(history), is_new=not is_replayed)


def _check_usage(
    target: object, specs: Sequence[object], replies: object, app: str | None, questions: object, budget: int
) -> None:
    if not specs:
        raise InputError("Give a candidate: the official API, or a transcript of it.", argument="against")
    if (target is None) == (replies is None):
        raise InputError("Give either a target to ask or replies to read.", argument="replies")
    if replies is not None and questions is not None:
        raise InputError("A log's own prompts are sent, so it takes no questions.", argument="questions")
    if replies is None and app is not None:
        raise InputError("An app is chosen among those of a log, and none was given.", argument="replies")
    if not 1 <= budget <= _MOST_BUDGET:
        raise InputError(f"The budget must be between 1 and {_MOST_BUDGET:,}.", argument="budget")


def _notice(queries: Sequence[Query], candidates: Sequence[Side]) -> str:
    live = [side.name for side in candidates if side.recorded is None]
    systems, histories = sum(bool(q.system) for q in queries), sum(bool(q.history) for q in queries)
    if not live:
        return "Every candidate is a record, so nothing of the log is sent."
    return (
        f"Sending up to {len(queries)} requests from the log ({systems} with their system prompt, "
        f"{histories} with earlier turns) to each of: {'; '.join(live)}."
    )


def _seed(transcript: StrPath | None, sides: int) -> int:
    paths = [transcript_of(transcript, number) for number in range(sides)] if transcript else []
    return next((transcript_seed(path) for path in paths if path.exists()), secrets.randbits(64))


def _specimens(sides: Sequence[Side]) -> tuple[Specimen, ...]:
    replies = [side.replies for side in sides]
    return tuple(
        Specimen(query.text, tuple(own[query][0] if query in own else None for own in replies))
        for query in islice(replies[0], _SPECIMENS)
    )


def _with_logged_counts(
    contrasts: Sequence[Contrast], log: CallSample, candidates: Sequence[Side], vocabularies: Vocabularies
) -> tuple[Contrast, ...]:
    """A log whose token counts show another tokenizer than a candidate's is not that candidate."""
    groups: dict[Side | str | None, list[Call]] = dict(log.calls.items())
    if any(call.texts for calls in groups.values() for call in calls):
        groups |= {side: [Call.of_exchange(e) for e in side.exchanges if e.text] for side in candidates}
    found = read_counts(groups, vocabularies)
    logged = [found[name] for name in log.calls if name in found]
    shown = [(each, match) for each in logged for match in each.matches if not match.may_be_estimate]
    pairs = zip(contrasts, candidates, strict=True)
    return tuple(_with_counts(each, shown, side, found.get(side)) for each, side in pairs)


def _with_counts(
    contrast: Contrast, shown: Sequence[tuple[CountedCalls, Match]], side: Side, theirs: CountedCalls | None
) -> Contrast:
    """The candidate's own counts say which tokenizer it has. If they may be estimates, its name has to."""
    seen = {name for match in (theirs.matches if theirs else ()) for name in match.tokenizers}
    own = [match for match in (theirs.matches if theirs else ()) if not match.may_be_estimate]
    for calls, match in (pair for pair in shown if seen.isdisjoint(pair[1].tokenizers)):
        if own:
            why = f"Those of {side.name} fit the tokenizer of {named(own[0].tokenizers)}."
        elif side.promised and match.fits(shipped_table(), side.promised) is False:
            why = f"{side.promised} has another."
        else:
            continue
        evidence = (EvidenceSummary("tokenizer", f"{calls.describe(match)} {why}"),)
        return replace(contrast, verdict="different", method="tokenizer", evidence=evidence, alike=False)
    return contrast
