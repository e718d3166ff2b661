"""Stored API responses, with what they say beside the text: the model, the usage, and how they ended."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec.structs import astuple

from tellsign.base.responses import TokenCounts, names_counts, read_usage
from tellsign.base.wording import bare_name
from tellsign.logs.formats.messages import has_tools, is_turn, message_text, opened, role
from tellsign.logs.values import (
    BROKEN_OFF,
    COUNTS,
    FAILED,
    FILTERED,
    NO_TEXT,
    Format,
    Found,
    Generation,
    Record,
    Skip,
    dig,
    embedded,
    first,
    has,
    is_set,
    objects,
    present,
)

_FILTERS = {
    *("contentfilter", "contentfiltered", "guardrailintervened", "refusal", "errortoxic"),
    *("safety", "prohibitedcontent", "blocklist", "spii", "imagesafety", "modelarmor"),
    *("recitation", "language", "sensitive"),
}
_FAULTS = {
    *("error", "networkerror", "insufficientsystemresource", "abort", "cancelled", "timeout"),
    *("malformedfunctioncall", "unexpectedtoolcall", "malformedresponse"),
}
_CAPS = {"length", "maxtokens", "maxoutputtokens", "continuation", "modellength"}
ENDINGS = ("finish_reason", "stop_reason", "completionReason", "done_reason", "finish_reason_normalized")
_WITH_ENDINGS = (*ENDINGS, "response_metadata", "generation_info", "incomplete_details")
USAGE = (
    *("usageDetails", "usage", "usageMetadata", "token_usage", "tokens", "meta"),
    "amazon-bedrock-invocationMetrics",
)
"""Where a record keeps its usage object."""
_UNCOUNTED = TokenCounts()
_FRAGMENT = Skip("fragment of a stream")


def _word(ending: Any) -> str | None:
    return bare_name(ending.rpartition(".")[2]) if isinstance(ending, str) else None


def withheld(ending: Any) -> Skip | None:
    """Why a reply with this finish reason is not the model's whole answer, if it is not."""
    word = _word(ending)
    # In capitals, OTHER is Gemini's word for a stop of its own. Elsewhere it only means "not known".
    return FILTERED if word in _FILTERS else BROKEN_OFF if word in _FAULTS or ending == "OTHER" else None


def is_cap(ending: Any) -> bool:
    """Whether a finish reason says that a limit on tokens ended the reply."""
    return _word(ending) in _CAPS


def ending_of(holder: Any) -> Any:
    """The finish reason of a response, a choice or a message."""
    if type(holder) is dict and not present(tuple(holder), _WITH_ENDINGS):
        return None
    return (
        first(holder, *ENDINGS)
        or first(first(holder, "response_metadata", "generation_info"), *ENDINGS)
        or dig(holder, "incomplete_details", "reason")
    )


def is_error(body: Any) -> bool:
    """Whether a response or a chunk reports a failure."""
    if not isinstance(body, dict):
        return False
    kinds = (body.get("type"), body.get("event"), body.get("object"))
    return is_set(first(body, "error")) or "error" in kinds or first(body, "status") == "failed"


def outcome(text: str, *holders: Any) -> str | Skip:
    """`text`, unless one of the objects around it says that it is no whole reply."""
    for holder in holders:
        if is_error(holder):
            return FAILED
        if cause := withheld(ending_of(holder)):
            return cause
    return text or NO_TEXT


def tokens(body: Any) -> dict[str, int]:
    """The counts that a record gives, as fields of a generation."""
    if not isinstance(body := embedded(body), dict):
        return {}
    counts = zip(COUNTS, astuple(counts_reader(tuple(body), False)(body)), strict=True)
    return {name: count for name, count in counts if count is not None}


@lru_cache(maxsize=512)
def counts_reader(keys: tuple[str, ...], is_usage: bool) -> Callable[[Record], TokenCounts]:
    """Reads the counts of the records that have these keys. `is_usage` says that they are usage objects."""
    has_own, holders = is_usage or names_counts(keys), present(keys, USAGE)
    return read_usage if has_own and not holders else partial(_counts, has_own, holders)


def _counts(has_own: bool, holders: tuple[str, ...], record: Record) -> TokenCounts:
    """A usage object says most, so it leads, unless it has only zeros."""
    found = read_usage(record) if has_own else _UNCOUNTED
    for key in holders:
        if type(usage := record[key]) is dict or type(usage := embedded(usage)) is dict:
            inner = counts_reader(tuple(usage), True)(usage)
            if inner.prompt or inner.reply or inner.reasoning:
                return inner if found is _UNCOUNTED else _overlaid(inner, found)
            found = _overlaid(found, inner)
    return found


def _overlaid(top: TokenCounts, below: TokenCounts) -> TokenCounts:
    pairs = zip(astuple(top), astuple(below), strict=True)
    return TokenCounts(*[other if count is None else count for count, other in pairs])


def described(text: str | Skip, body: Any, *, counted: bool = True) -> Generation:
    """A generation with all that its response or message says of it."""
    model_names = ("model", "modelVersion", "model_name", "model_slug", "model_id")
    model = first(body, *model_names) or first(
        first(body, "response_metadata", "metadata", "extra"), *model_names
    )
    times = ("time", "timestamp", "created", "created_at", "createTime", "send_date")
    identifier = first(body, "id", "responseId", "messageId", "uuid", "generation_id")
    counts: dict[str, Any] = tokens(body) if counted else {}
    if counted and (cost := dig(body, "usage", "cost")) is not None:
        counts["cost"] = cost
    return Generation(
        text,
        time=first(body, *times),
        model=model if isinstance(model, str) else None,
        key=None if isinstance(identifier, list) else identifier,
        system=first(body, "instructions"),
        host=first(body, "provider"),
        capped=is_cap(ending_of(body)) or None,
        has_tools=has_tools(body) or None,
        **counts,
    )


def is_body(value: Any) -> bool:
    """Whether a value is a response of an API that is known."""
    return isinstance(value, dict) and _answers(value) is not None


def _answers(body: Record) -> list[str | Skip] | None:
    """Each choice's text, or why it has none; None for a shape that is no API's response."""
    choices = objects(first(body, "choices"))
    if choices and has(choices[0], "message", "finish_reason", "delta"):
        if first(choices[0], "delta") is not None and first(choices[0], "message") is None:
            return [_FRAGMENT]
        return [outcome(message_text(first(c, "message") or c), c, body) for c in choices]
    candidates = objects(first(body, "candidates"))
    if candidates and has(candidates[0], "content", "finishReason"):
        return [outcome(message_text(first(c, "content")), c, body) for c in candidates]
    if dig(body, "promptFeedback", "blockReason"):
        return [FILTERED]
    if first(body, "object") == "response":
        return [outcome(items_text(objects(first(body, "output"))), body)]
    if first(body, "done") is not None and has(body, "response", "message") and not role(body):
        text = first(body, "response") or message_text(first(body, "message"))
        if isinstance(text, str):
            return [outcome(text, body) if is_set(first(body, "done")) else _FRAGMENT]
    if (
        isinstance(message := dig(body, "output", "message"), dict)
        and is_turn(message)
        and not has(body, "input")
    ):
        return [outcome(message_text(message), body)]
    if first(body, "generation_id") and has(body, "text"):
        return [outcome(message_text(body), body)]
    return None


def items_text(items: list[Record]) -> str:
    """The answer among the items of one response."""
    return "\n\n".join(filter(None, (message_text(item) for item in items if role(item) == "assistant")))


def read_body(body: Record) -> list[Generation | Skip]:
    """A generation for each choice of an API's response. Empty for any other object."""
    if not (answers := _answers(body)):
        return []
    choices, found = objects(first(body, "choices", "candidates")), list[Generation | Skip]()
    for place, text in enumerate(answers):
        generation = described(text, body, counted=not place)
        if place < len(choices):
            choice = choices[place]
            generation.capped = is_cap(ending_of(choice)) or None
            generation.has_tools = has_tools(first(choice, "message", "content")) or None
        generation.piece_of = generation.key if text is _FRAGMENT else None
        # Without an id, only the closing chunk of a stream stands for the request.
        found.append(_FRAGMENT if text is _FRAGMENT and generation.key is None else generation)
    return found


def read_message(turn: Record) -> Found:
    """One message of the assistant, such as a response of Anthropic's."""
    turn = opened(turn)
    yield described(outcome(message_text(turn), turn), turn)


BODY = Format(
    ("choices", "candidates", "promptFeedback", "object", "done", "stopReason", "generation_id"),
    is_body,
    read_body,
)
