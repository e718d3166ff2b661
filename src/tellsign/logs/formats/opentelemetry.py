"""OpenTelemetry's envelopes, and spans and events under the GenAI and OpenInference conventions."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tellsign.logs.formats.messages import message_text, role
from tellsign.logs.formats.outputs import read_output
from tellsign.logs.formats.responses import is_cap, outcome, tokens, withheld
from tellsign.logs.values import (
    FAILED,
    NOT_A_GENERATION,
    Format,
    Fragment,
    Generation,
    Record,
    Skip,
    SpanLink,
    Wrapper,
    completed,
    dig,
    embedded,
    first,
    has,
    is_set,
    objects,
)

_MARKS = (
    "otel.trace",
    "gen_ai.output.messages",
    "gen_ai.completion.0.content",
    "openinference.span.kind",
    "gen_ai.request.model",
)
_SERVED = ("gen_ai.response.model", "llm.response.model_name", "llm.model_name")
_GENERATING = ("chat", "text_completion", "generate_content")
_WHOLE_OUTPUTS = ("gen_ai.completion", "ai.response.text", "output.value")
_USAGE = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "completion_tokens": (
        *("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "llm.token_count.completion",
    ),
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"),
    "reasoning_tokens": (
        *("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens"),
        "llm.token_count.completion_details.reasoning",
    ),
    "cache_read_input_tokens": (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_creation_input_tokens": (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
        "llm.token_count.prompt_details.cache_write",
    ),
}
"""Both conventions define their counts as OpenAI does, so the attributes are read under OpenAI's names."""
_TOOLS = (
    "gen_ai.tool.definitions",
    "llm.tools",
    "llm.tools.0.tool.json_schema",
    "llm.request.functions.0.name",
)
_PART = re.compile(r"contents\.(\d{1,6})\.message_content\.text")
_SCOPES = ("scopeSpans", "scopeLogs", "instrumentationLibrarySpans")
_TIMES = (
    "startTimeUnixNano",
    "start_time",
    "timeUnixNano",
    "timestamp",
    "observedTimeUnixNano",
    "observed_timestamp",
)
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant")}


def _is_generation(span: Record) -> bool:
    kind, operation = span.get("openinference.span.kind"), span.get("gen_ai.operation.name")
    has_model = first(span, *_SERVED, "gen_ai.request.model") is not None
    if kind:
        return str(kind).upper() == "LLM"
    if operation:
        return operation in _GENERATING or (operation == "invoke_agent" and has_model)
    return (has_model and span.get("llm.request.type") != "embedding") or bool(_outputs(span))


def _lacks_text(span: Record) -> bool:
    return not _outputs(span) and first(span, *_WHOLE_OUTPUTS) is None


def _must_wait(span: Record) -> bool:
    """Whether its text may be in log records, or it may only sum up the calls below it."""
    return _is_generation(span) and (span.get("gen_ai.operation.name") == "invoke_agent" or _lacks_text(span))


def _called_model(span: Record) -> str | None:
    """The name that a call of a model asked for. None for any other span."""
    return str(first(span, "gen_ai.request.model", *_SERVED) or "") if _is_generation(span) else None


def _read_span(span: Record) -> Iterable[Generation | Skip]:
    if not _is_generation(span):
        return [NOT_A_GENERATION]
    # A span above calls totals them. It is kept only for a text or a name that they may lack.
    below = span.get("otel.models_below")
    if isinstance(below, list) and _called_model(span) in below and _lacks_text(span):
        return [NOT_A_GENERATION]
    amounts: dict[str, Any] = {"requests": 0}
    if not below:
        amounts = {"cost": first(span, "gen_ai.usage.cost", "llm.cost.total")}
        amounts |= tokens({name: first(span, *attributes) for name, attributes in _USAGE.items()})
    asked = first(span, "gen_ai.request.model") or first(span.get("llm.invocation_parameters"), "model")
    return completed(
        _generations(span),
        app=first(span, "service.name", "openinference.project.name"),
        request=_inputs(span),
        system=message_text({"content": first(span, "gen_ai.system_instructions")}) or None,
        model=first(span, *_SERVED),
        requested_model=asked,
        team=first(span, "service.namespace"),
        host=first(span, "server.address", "gen_ai.provider.name", "gen_ai.system", "llm.provider"),
        capped=any(map(is_cap, _endings(span))) or None,
        has_tools=is_set(first(span, *_TOOLS)) or None,
        **amounts,
        # Parent spans, events and stacked instrumentations repeat a reply within its trace.
        key=first(span, "otel.trace", "gen_ai.response.id"),
    )


def _endings(span: Record) -> list[Any]:
    endings = embedded(first(span, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    return endings if isinstance(endings, list) else [endings] if endings else []


def _generations(span: Record) -> Iterable[Generation | Skip]:
    if span.get("otel.failed") or span.get("error.type"):
        return [Generation(FAILED)]
    endings = _endings(span)
    if endings and all(map(withheld, endings)) and (cause := withheld(endings[0])):
        return [Generation(cause)]
    if messages := [message for message in _outputs(span) if role(message) in ("assistant", None)]:
        return [Generation(outcome(message_text(message), message)) for message in messages]
    if (output := first(span, *_WHOLE_OUTPUTS)) is not None:
        return read_output(output)
    return [Generation(Skip("message content not captured"))]


def _outputs(span: Record) -> list[Record]:
    return (
        objects(span.get("gen_ai.output.messages"))
        or list(map(_choice, objects(span.get("otel.choices"))))
        or _numbered(span, "gen_ai.completion")
        or _numbered(span, "llm.output_messages")
        or _numbered(span, "llm.choices")
    )


def _choice(choice: Record) -> Record:
    message = embedded(choice.get("message"))
    if not isinstance(message, dict) or not (role(message) or {"content", "tool_calls"} & message.keys()):
        message = {"content": choice.get("message")}
    return message | {"finish_reason": choice.get("finish_reason")}


def _inputs(span: Record) -> Any:
    return (
        first(span, "gen_ai.input.messages", "ai.prompt.messages")
        or span.get("otel.messages")
        or _numbered(span, "gen_ai.prompt")
        or _numbered(span, "llm.input_messages")
        or first(span, "gen_ai.prompt", "input.value")
    )


def _numbered(span: Record, prefix: str) -> list[Record]:
    """Messages from attributes such as `PREFIX.0.message.content`."""
    messages: dict[int, Record] = {}
    for key, value in _under(span, prefix):
        number, _, name = key.partition(".")
        if number.isdecimal() and len(number) < 7:
            name = name.removeprefix("message.").removeprefix("completion.")
            messages.setdefault(int(number), {})[name] = value
    return [_with_parts(message) for _, message in sorted(messages.items())]


def _under(span: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for number, message in enumerate(objects(span.get(prefix))):  # Phoenix keeps lists whole.
        yield from ((f"{number}.{name}", value) for name, value in message.items())
    yield from ((key[len(prefix) + 1 :], v) for key, v in span.items() if key.startswith(f"{prefix}."))


def _with_parts(message: Record) -> Record:
    numbers = sorted(int(match[1]) for match in map(_PART.fullmatch, message) if match)
    parts = [
        {name: message.get(f"contents.{number}.message_content.{name}") for name in ("type", "text")}
        for number in numbers
    ]
    return message | {"parts": parts} if parts else message


SPAN = Format(_MARKS, lambda record: "otel.trace" in record or first(record, "response") is None, _read_span)


def _is_otlp(row: Record) -> bool:
    if has(row, "attributes"):
        is_span = has(row, "traceId", "context", "resource", "eventName")
        return not has(row, "response") and (is_span or bool(dig(row, "attributes", "openinference")))
    return has(row, *_SCOPES)


def _unwrap(row: Record) -> Iterator[Record | Fragment | SpanLink]:
    resource = _attributes(dig(row, "resource", "attributes"))
    scopes = first(row, *_SCOPES)
    # Without scopes it is one span, as the SDK's console exporter or Phoenix writes it.
    inner = [span for scope in objects(scopes) for span in objects(first(scope, "spans", "logRecords"))]
    for span in [row] if scopes is None else inner:
        record = _flatten(span, resource)
        name = _identifier(first(span, "spanId") or dig(span, "context", "span_id"))
        key, is_event = f"{record['otel.trace']}/{name}", record["otel.is_event"]
        if name and not is_event and (parent := _identifier(first(span, "parentSpanId", "parent_id"))):
            yield SpanLink(key, f"{record['otel.trace']}/{parent}", _called_model(record))
        # By default the text is in log records, and the model on the span that they name.
        if name and (is_event or _must_wait(record)):
            yield Fragment(key, record)
        else:
            yield record


def join_span(fragments: Iterable[Record], models_below: list[str]) -> Record:
    """A span with its log records, and the models that were called below it."""
    joined: Record = {}
    lists: dict[str, list[Any]] = {"otel.choices": [], "otel.messages": []}
    for record in sorted(fragments, key=lambda record: not record["otel.is_event"]):
        joined |= {name: value for name, value in record.items() if value is not None}
        for name, items in lists.items():
            items += [item for item in record[name] if item not in items[-50:] or name == "otel.messages"]
    return joined | lists | {"otel.models_below": models_below}


def _identifier(value: Any) -> str:
    """Empty for a record outside any span, whose id is all zeros, in hexadecimal or base64."""
    text = str(value or "").removeprefix("0x")
    return text.lower() if text.strip("0") and text.strip("A=") else ""


def _flatten(span: Record, resource: Record) -> Record:
    record = resource | _attributes(first(span, "attributes"))
    events = [
        (event.get("name"), _attributes(event.get("attributes"))) for event in objects(first(span, "events"))
    ]
    own_name = str(first(span, "eventName") or record.get("event.name"))
    if is_event := own_name.startswith("gen_ai."):
        events.append((own_name, _value(embedded(first(span, "body")))))
    choices, messages = [], []
    for name, fields in events:
        if name == "gen_ai.choice":
            choices.append(fields)
        elif str(name) in _MESSAGE_EVENTS and isinstance(fields, dict):
            messages.append(fields | {"role": _MESSAGE_EVENTS[str(name)]})
        elif str(name).startswith("gen_ai.") and isinstance(fields, dict):
            record |= fields
    status = first(first(span, "status"), "code", "status_code") or first(span, "status_code")
    return record | {
        "otel.is_event": is_event,
        "otel.choices": choices,
        "otel.messages": messages,
        "otel.failed": status in (2, "2", "STATUS_CODE_ERROR", "ERROR"),
        "otel.trace": _identifier(first(span, "traceId") or dig(span, "context", "trace_id")),
        "time": next((time for name in _TIMES if (time := first(span, name)) not in (None, 0, "0")), None),
    }


def _attributes(attributes: Any) -> Record:
    if not isinstance(attributes := embedded(attributes), dict):
        return {str(pair.get("key")): _value(pair.get("value")) for pair in objects(attributes)}
    flat = dict(attributes)
    for key, value in attributes.items():  # Phoenix and tables nest what has dots in its name.
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": inner for name, inner in _attributes(value).items()}
    return flat


def _value(value: Any) -> Any:
    """An AnyValue as plain JSON."""
    if not isinstance(value, dict):
        return value or None
    filled = [(kind, inner) for kind, inner in value.items() if inner is not None]
    if len(filled) != 1:
        return value if filled else None
    ((kind, inner),) = filled
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(dig(inner, "values"))
    if kind in ("arrayValue", "array_value"):
        return [_value(item) for item in objects(dig(inner, "values"))]
    return inner if kind.endswith(("Value", "_value")) else value


OTLP = Wrapper(("attributes", *_SCOPES), _is_otlp, _unwrap)
