"""Which model is behind an app, from its answers, from stored replies, or from both."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from tellsign.errors import InputError
from tellsign.evidence.assessment import Assessment, Expectation, is_measuring
from tellsign.evidence.tokenizers import prompt_counts
from tellsign.files import StrPath
from tellsign.identity.asking import ask, is_prose
from tellsign.identity.conclusion import Style, conclude, joined
from tellsign.identity.counts import LoggedCounts
from tellsign.identity.expectation import check_style
from tellsign.identity.reference import Reference
from tellsign.identity.result import Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.invisible_traces import manual_fingerprinting
from tellsign.logs import Reply
from tellsign.logs.reader import Replies, each_reply
from tellsign.names import families_in
from tellsign.progress import Progress, silent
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
    why_unusable,
)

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
