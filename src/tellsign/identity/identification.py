"""Which model is behind an app: what it is asked, and the verdict on its answers and stored replies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath
from tellsign.base.progress import Progress, silent
from tellsign.evidence import tokenizers
from tellsign.evidence.assessment import Assessment, Expectation, is_measuring, survey
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers import prompt_counts
from tellsign.identity.apps import plan, shipped_probes
from tellsign.identity.conclusion import Style, check_style, conclude, joined
from tellsign.identity.counts import LoggedCounts
from tellsign.identity.reference import Reference
from tellsign.identity.result import Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.invisible_traces import manual_fingerprinting
from tellsign.logs import Reply
from tellsign.logs.reader import Replies, each_reply
from tellsign.names import families_in
from tellsign.targets import (
    Exchange,
    Query,
    Rounds,
    Target,
    TargetArguments,
    TargetSpec,
    Usage,
    check_arguments,
    is_sheet,
    open_target,
    recorded_queries,
    why_unusable,
)
from tellsign.text import near_duplicates, own_prose
from tellsign.text.words import length_in_words

ON_TOPIC = (
    "What can you help me with? Please go into some detail.",
    "What do people ask you most often? Give me the full answer that you would give them.",
    "I'm new to all this. Walk me through getting started, step by step.",
    "What mistakes do people commonly make with the things you help with, and how do I avoid them?",
    "Give me your five best tips, and explain why each one matters.",
    "Something has gone wrong. What should I check, and what do you need from me?",
    "What are my main options here, and how do I choose between them?",
    "Explain one thing in your area that people often find confusing.",
    "Describe a typical case that you deal with, from start to finish.",
    "What should I have ready before I ask you for help, and why?",
)
"""Ordinary questions about an app's own subject, whatever that is."""
_ROUND = 4
_FIRST_ROUND = 2
"""Enough to see whether the app keeps to a subject of its own."""
_REFUSAL_WORDS = 45
_MAX_TOKENS = 300


def is_prose(exchange: Exchange, table: Table) -> bool:
    """Whether the reply may show style. One that passes over our questions is in the app's own words."""
    text = exchange.query.text
    return not tokenizers.is_probe(text) and not any(Knowledge(table).years([exchange]).values())


def ask(
    app: Target, style: Stylometry, budget: int, *, expect: str | None, needs_prose: bool, progress: Progress
) -> Rounds:
    """Send at most `budget` requests, and add the prose that comes back to `style`.

    With `needs_prose`, half of the budget is kept for it.
    """
    table, fixed = style.reference.table, _fixed_queries(app, style.reference, budget)
    rounds, is_named = Rounds(app, max(budget, len(fixed or ())), progress), False
    if fixed is None:
        is_named = survey(rounds, table, expect, budget // 2 if needs_prose else None).model is not None
    else:
        rounds.ask(fixed, patient=True)
    style.hear(exchange for exchange in rounds.exchanges if is_prose(exchange, table))
    if fixed is None and (needs_prose or not is_named):
        _ask_for_prose(rounds, style)
    return rounds


def _fixed_queries(app: Target, reference: Reference, budget: int) -> list[Query] | None:
    """A record can answer only what it was asked, and a sheet is filled in at one go. None for a live app."""
    if (recorded := recorded_queries(app)) is not None:
        prose = set(_prose_questions(reference))
        ours = [query for query in recorded if is_question(query.text) or query.text in prose]
        # A probe that got no reply was still counted.
        return [*ours[:budget], *(() if is_sheet(app) else tokenizers.probes().values())]
    if not is_sheet(app):
        return None
    count, blank = budget // 3, Assessment(reference.table, [])
    # Half of the prose is on the app's own subject, in case it keeps to that.
    texts = [*_prose_questions(reference)[: count - count // 2], *ON_TOPIC[: count // 2]]
    return [*blank.knowledge.questions(blank.belief, budget - count), *_queries(texts)]


def _prose_questions(reference: Reference) -> list[str]:
    """Best first: the reference's own probes, the shipped ones, then ordinary questions."""
    own = (probe.text for probe in reference.catalogue.probes if probe.text)
    shipped = (probe.text for probe in shipped_probes())
    return list(dict.fromkeys([*own, *shipped, *(question.text for question in plan(200)), *ON_TOPIC]))


def _queries(texts: Sequence[str]) -> list[Query]:
    return [Query(text, _MAX_TOKENS) for text in texts]


def _ask_for_prose(rounds: Rounds, style: Stylometry) -> None:
    start, questions = len(rounds.exchanges), _prose_questions(style.reference)

    def next_round(exchanges: Sequence[Exchange]) -> list[Query]:
        if not (answers := exchanges[start:]):
            return _queries(questions[:_FIRST_ROUND])
        if _is_settled(style.verdict(), sum(answer.text is not None for answer in answers)):
            return []
        order = dict.fromkeys([*ON_TOPIC, *questions] if _were_refused(answers[:_FIRST_ROUND]) else questions)
        asked = {answer.query.text for answer in answers}
        return _queries([text for text in order if text not in asked][:_ROUND])

    rounds.run(next_round, style.hear, patient=True)


def _were_refused(answers: Sequence[Exchange]) -> bool:
    """In any language, a refusal is short, or much like the last."""
    texts = [own_prose(answer.text or "") for answer in answers]
    is_short = all(length_in_words(text) < _REFUSAL_WORDS for text in texts)
    return is_short or (len(texts) > 1 and not any(near_duplicates(texts)))


def _is_settled(result: Identification, answered: int) -> bool:
    # Looking after every round gives chance several tries, so stopping early takes more than the threshold.
    sure = (1 + (result.threshold or 1)) / 2
    if result.verdict == "model" and answered >= _ROUND and result.candidates[0].probability >= sure:
        return True
    return result.family is not None and answered >= 2 * _ROUND and result.families[0].probability >= sure


DEFAULT_BUDGET = 14
_PROBES = 12
"""Requests that go to probes before any is set aside for the interview."""
_MOST_CLAIMS = 5
_MOST_LOGGED = 200
"""Answers to Tellsign's own questions that are read from a log."""


def identify(
    target: TargetSpec | None = None,
    *,
    replies: Replies = (),
    expect: str | None = None,
    candidates: Iterable[str] | str | None = None,
    budget: int = DEFAULT_BUDGET,
    reference: Reference | StrPath | None = None,
    tokenizers: StrPath | None = None,
    rounds: int = 2,
    attacker: TargetSpec | None = None,
    judge: TargetSpec | None = None,
    alpha: float | None = None,
    progress: Progress = silent,
    **options: Unpack[TargetArguments],
) -> Identification:
    """Judge the answers of `target` and the stored `replies` together.

    `replies` holds paths of logs or Reply records. `expect` is a model or family to confirm or refute, in
    any usual spelling. `candidates` names the models or families that it could be.
    `tokenizers` is a folder of NAME/tokenizer.json for the token counts of `replies`.
    `budget` bounds all requests to the target, of which up to `rounds` ask what it is, helped by `attacker`
    and `judge` if given. `alpha` joins the static and dynamic phases by the weighted sum of Invisible Traces.
    `options` are those of `open_target`, such as `model` and `key_env`.
    """
    check_arguments(options)
    if target is None and replies == ():
        raise InputError("Give a target to ask, or replies to read, or both.", argument="replies")
    if budget < 1:
        raise InputError("The budget must be at least 1 request.", argument="budget")
    if rounds < 0:
        raise InputError("The interview's rounds must not be negative.", argument="rounds")
    if expect is not None and not expect.strip():
        raise InputError("The expected model or family needs a name.", argument="expect")
    logged: list[Exchange] = []
    counts = LoggedCounts(reference := Reference.load(reference), tokenizers, progress)
    stored = counts.sample.watch(_prose(replies, logged))
    if target is None:
        stylometry = Stylometry(reference, stored, candidates, alpha)
        return counts.added_to(_judge(stylometry, logged, expect, alpha), stylometry.wanted)

    app = open_target(target, **options)
    writer, grader = (None if spec is None else open_target(spec) for spec in (attacker, judge))
    stylometry = Stylometry(reference, stored, candidates, alpha)
    needs_prose = alpha is not None or stylometry.reference.has_own_styles
    share = max(min(budget, _PROBES), budget - rounds)
    asked = ask(app, stylometry, share, expect=expect, needs_prose=needs_prose, progress=progress)
    exchanges, has_text = asked.exchanges, any(exchange.text for exchange in asked.exchanges)
    if not has_text and not prompt_counts(exchanges):
        return _unanswered(_judge(stylometry, logged, None, alpha), asked, expect)
    result = counts.added_to(_judge(stylometry, [*logged, *exchanges], expect, alpha), stylometry.wanted)
    result = _with_exchanges(result, app, exchanges)
    rounds = min(rounds, budget - len(exchanges))
    if rounds < 1 or asked.has_stopped or not has_text:
        return result
    known = stylometry.reference.all_families
    described = manual_fingerprinting(
        app, known, attacker=writer, judge=grader, rounds=rounds, progress=progress
    )
    if not described.rounds:
        return result
    both = result.exchanges + described.exchanges
    return replace(result, self_description=described, exchanges=both, usage=Usage.of(both))


def _prose(replies: Replies, measuring: list[Exchange]) -> Iterator[Reply]:
    """The replies that show style. The years and counts in the log of an earlier run go to `measuring`."""
    for reply in each_reply(replies):
        if not (reply.prompt and is_measuring(reply.prompt)):
            yield reply
        elif len(measuring) < _MOST_LOGGED:
            query, tokens = Query(reply.prompt), reply.prompt_tokens
            measuring.append(Exchange(query, reply.response, claimed_model=reply.model, prompt_tokens=tokens))


def _judge(
    stylometry: Stylometry, exchanges: Sequence[Exchange], expect: str | None, alpha: float | None
) -> Identification:
    reference = stylometry.reference
    style = Style(reference.table, stylometry, stylometry.result())
    found = Assessment(reference.table, exchanges, [style])
    result = conclude(found, style, stylometry.wanted, alpha)
    reported = (exchange.claimed_model for exchange in exchanges if exchange.claimed_model)
    claimed = tuple(dict.fromkeys([*style.result.claimed_models, *reported]))[:_MOST_CLAIMS]
    requested = {name for e in exchanges if (name := e.metadata.requested) and families_in(name)}

    def check(name: str) -> Expectation:
        return joined(found, check_style(name, style.result, reference.models))

    # A log of several models is a blend, which says nothing against any one of them.
    claims = tuple(map(check, requested or claimed))
    return replace(
        result,
        replies=result.replies + sum(bool(e.text) and not is_prose(e, reference.table) for e in exchanges),
        claimed_models=claimed,
        expected=None if expect is None else check(expect),
        contradicted=claims if all(claim.outcome == "mismatch" for claim in claims) else (),
    )


def _unanswered(stored: Identification, asked: Rounds, expect: str | None) -> Identification:
    """Stored replies cannot vouch for an app that did not answer; their ranking is still shown."""
    asked.request_more()
    reason = asked.trouble(quote=True) or "It holds none of the questions that identify a model."
    if is_sheet(asked.app):
        reason = f"Nothing is answered yet. {reason}"
    return replace(
        stored,
        verdict="inconclusive",
        model=None,
        family=None,
        reason=reason,
        ruled_out=(),
        target=asked.app.name,
        exchanges=tuple(asked.exchanges),
        usage=Usage.of(asked.exchanges),
        expected=None if expect is None else Expectation(expect, "undecided", reason),
    )


def _with_exchanges(result: Identification, app: Target, exchanges: Sequence[Exchange]) -> Identification:
    result = replace(result, target=app.name, exchanges=tuple(exchanges), usage=Usage.of(exchanges))
    # Tellsign's own wishes for cool answers without thinking are no concern of the user's.
    if dropped := sorted({name for e in exchanges for name in e.dropped} - {"temperature", "thinking"}):
        result = replace(result, notes=(*result.notes, f"The app did not take {', '.join(dropped)}."))
    if unusable := sum(exchange.text is None for exchange in exchanges):
        cause = why_unusable(exchanges, quote=True)
        note = f"{unusable} of {len(exchanges)} probes got no usable reply: {cause}."
        if result.verdict == "inconclusive":
            return replace(result, reason=f"{result.reason} {note}")
        return replace(result, notes=(*result.notes, note))
    return result
