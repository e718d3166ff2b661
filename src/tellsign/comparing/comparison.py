"""Is this endpoint the model that I pay for? Asks it and the real thing the same questions."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tellsign.comparing import reasons
from tellsign.comparing.counts import with_logged_counts
from tellsign.comparing.history import read_history, with_history
from tellsign.comparing.judging import Verdict
from tellsign.comparing.logged import LoggedApp
from tellsign.comparing.prose import compare_prose, in_runs, repeated
from tellsign.comparing.questions import everyday_questions, own_questions
from tellsign.comparing.result import Comparison, Contrast, Sign, Specimen, nearest_of
from tellsign.comparing.sides import Side, open_sides, transcript_of
from tellsign.comparing.signs import signs
from tellsign.comparing.years import YearsComparison, holds_years
from tellsign.errors import InputError
from tellsign.evidence.assessment import Assessment, is_measuring
from tellsign.evidence.hypotheses import EvidenceSummary
from tellsign.evidence.metadata import stated_names
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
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
    tokenizers: StrPath | None = None,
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
    reveal: bool = False,
    announce: Callable[[str], None] | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Compare `target`, or the `replies` that a log holds of `app`, with each candidate in `against`.

    `budget` bounds the questions to each side, and `full` spends all of it. `questions` is a file or a list
    of texts. The options of `open_target` apply to the sides that are given as strings; `key_env` and
    `protocol` only to the first side's host. `announce` hears what of a log will be sent, before it is.
    Only with `reveal` do the specimens quote a log. `tokenizers` is a folder of NAME/tokenizer.json for
    the log's token counts.
    """
    specs = list(against) if isinstance(against, Sequence) and not isinstance(against, str) else [against]
    _check_usage(target, specs, replies, app, questions, budget)
    vocabularies = Vocabularies(shipped_table(), tokenizers, progress)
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
    suspect, *candidates = sides
    years, contrasts, specimens = None, None, tuple[Specimen, ...]()
    if target is not None and questions is None and all(map(holds_years, sides)):
        years = YearsComparison(shipped_table(), suspect, candidates, seed, temperature)
        if contrasts := years.run(budget, full, progress):
            specimens = years.specimens(contrasts.index(nearest_of(contrasts)))
    if contrasts is None:
        # A sheet is filled in once, so it gets all the questions together.
        full = full or (isinstance(target, str) and target.startswith("export:"))
        queries, left = _prose_queries(sides, questions, like, seed), budget - len(suspect.exchanges)
        contrasts = compare_prose(suspect, candidates, queries, left, full, progress)
        contrasts = years.beside(contrasts) if years else contrasts
        specimens = _specimens(sides) if target is not None or reveal else ()
    if target is None:
        contrasts = with_logged_counts(contrasts, logged.calls, candidates, vocabularies)
    if announce and vocabularies.notes:
        announce(" ".join(vocabularies.notes))
    result = replace(_conclude(sides, contrasts, budget), specimens=specimens)
    if not history:
        return result
    is_replayed = all(exchange.replayed for exchange in suspect.exchanges)
    return with_history(result, past, Path(history), is_new=not is_replayed)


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


def _prose_queries(
    sides: Sequence[Side], questions: StrPath | Iterable[str] | None, like: Query, seed: int
) -> Iterable[Query]:
    own = None if questions is None else own_questions(questions, seed)
    recorded = next((queries for side in sides if (queries := recorded_queries(side.target))), None)
    if isinstance(sides[0].target, LoggedApp):
        return recorded or ()
    if not recorded:
        return repeated(replace(like, text=text) for text in own or everyday_questions(seed))
    # A record can answer only what it was asked, so the live sides are asked that, in the same way.
    chosen = [query for query in recorded if (query.text in own if own else not is_measuring(query.text))]
    if not chosen and own:
        raise InputError("The transcript holds none of --questions; leave that out to ask what it holds.")
    return in_runs(chosen)


def _weighed(suspect: Side, side: Side, found: Contrast, noticed: Sequence[Sign]) -> Contrast:
    """A relay's own admission is a finding. A hidden prompt takes the force from a difference of style."""
    if found.method == "style" and found.verdict == "different" and _has_hidden_prompt(noticed, side.name):
        found = replace(found, verdict="inconclusive")
    promised, usual = side.promised, {stated.name for stated in stated_names(side.exchanges)}
    ours = Assessment(shipped_table(), suspect.exchanges)
    admitted = ours.admission(promised, is_borne_out=found.verdict == "same") if promised else None
    if admitted is None or admitted.name in usual:
        return found
    evidence = (EvidenceSummary("metadata", admitted.sentence()),)
    if found.verdict == "different" and found.method != "style":
        return replace(found, evidence=found.evidence + evidence)
    found = replace(found, verdict="different", method="metadata", evidence=evidence)
    return replace(found, seems=admitted.name, swapped_share=None)


def _has_hidden_prompt(noticed: Sequence[Sign], candidate: str) -> bool:
    return any((sign.kind, sign.side) == ("hidden prompt", candidate) for sign in noticed)


def _line_up(contrasts: Sequence[Contrast]) -> tuple[Verdict, Contrast | None]:
    """The verdict, and the candidate that the suspect is: the only one that nothing tells it from."""
    if all(found.verdict == "different" for found in contrasts):
        return "different", None
    left = [found for found in contrasts if found.verdict != "different" and not found.distinguishable]
    return ("same", left[0]) if [found.verdict for found in left] == ["same"] else ("inconclusive", None)


def _conclude(sides: Sequence[Side], contrasts: Sequence[Contrast], budget: int) -> Comparison:
    suspect, noticed = sides[0], signs(sides[0], sides[1:])
    contrasts = tuple(_weighed(suspect, *pair, noticed) for pair in zip(sides[1:], contrasts, strict=True))
    verdict, match = _line_up(contrasts)
    nearest = nearest_of(contrasts)
    failed = next((side for side in sides if side.failed), None)
    # What was shown before a side failed still stands.
    if failed and verdict == "inconclusive":
        reason = reasons.failure(failed)
    elif match:
        reason = reasons.sameness(match, contrasts)
    elif verdict == "different":
        reason = reasons.difference(contrasts)
    else:
        is_hidden = _has_hidden_prompt(noticed, nearest.candidate)
        reason = reasons.doubt(contrasts, len(suspect.exchanges), budget, has_hidden_prompt=is_hidden)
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
        swapped_share=nearest.swapped_share,
        is_complete=not any(side.has_stopped for side in sides),
    )


def _specimens(sides: Sequence[Side]) -> tuple[Specimen, ...]:
    replies = [side.replies for side in sides]
    return tuple(
        Specimen(query.text, tuple(own[query][0] if query in own else None for own in replies))
        for query in islice(replies[0], _SPECIMENS)
    )
