"""What a response says of itself beside the text: its model, its cost, and how it ended."""

from typing import Any

from tellsign.logs.formats.messages import has_tools
from tellsign.logs.json_values import embedded
from tellsign.logs.values import (
    BROKEN_OFF,
    FAILED,
    FILTERED,
    NO_TEXT,
    Generation,
    Skip,
    dig,
    first,
    is_set,
    present,
)
from tellsign.tables.header import bare_name
from tellsign.token_counts import TokenCounts, names_counts, read_usage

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
USAGE = (
    *("usageDetails", "usage", "usageMetadata", "token_usage", "tokens", "meta"),
    "amazon-bedrock-invocationMetrics",
)
"""Where a record keeps its usage object."""


def _word(ending: Any) -> str | None:
    return bare_name(ending.rpartition(".")[2]) if isinstance(ending, str) else None


def withheld(ending: Any) -> Skip | None:
    """Why a reply with this finish reason is not the model's whole answer, if it is not."""
    word = _word(ending)
    # In capitals, OTHER is Gemini's word for a stop of its own. Elsewhere it only means "not known".
    return FILTERED if word in _FILTERS else BROKEN_OFF if word in _FAULTS or ending == "OTHER" else None


def is_cap(ending: Any) -> bool:
    return _word(ending) in _CAPS


def ending_of(holder: Any) -> Any:
    return (
        first(holder, *ENDINGS)
        or first(first(holder, "response_metadata", "generation_info"), *ENDINGS)
        or dig(holder, "incomplete_details", "reason")
    )


def is_error(body: Any) -> bool:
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


def tokens(body: Any, *, is_usage: bool = False) -> dict[str, int]:
    """The counts that a record gives, as fields of a generation. A usage object says most, so it leads."""
    if type(body) is not dict and not isinstance(body := embedded(body), dict):
        return {}
    keys = tuple(body)
    found = _as_fields(read_usage(body)) if is_usage or names_counts(keys) else {}
    for key in present(keys, USAGE):
        if any((inner := tokens(body[key], is_usage=True)).values()):
            return found | inner if found else inner
        found = inner | found
    return found


def _as_fields(counts: TokenCounts) -> dict[str, int]:
    found = {}
    if counts.prompt is not None:
        found["prompt_tokens"] = counts.prompt
    if counts.reply is not None:
        found["reply_tokens"] = counts.reply
    if counts.reasoning is not None:
        found["reasoning_tokens"] = counts.reasoning
    return found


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
