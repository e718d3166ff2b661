"""OpenTelemetry's envelopes, flattened to one record of attributes for each span."""

from collections.abc import Iterable, Iterator
from typing import Any

from tellsign.logs.formats import spans
from tellsign.logs.json_values import embedded
from tellsign.logs.values import Fragment, Record, SpanLink, Wrapper, dig, first, has, objects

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


def _matches(row: Record) -> bool:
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
            yield SpanLink(key, f"{record['otel.trace']}/{parent}", spans.called_model(record))
        # By default the text is in log records, and the model on the span that they name.
        if name and (is_event or spans.must_wait(record)):
            yield Fragment(key, record)
        else:
            yield record


def join(fragments: Iterable[Record], models_below: list[str]) -> Record:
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


WRAPPER = Wrapper(("attributes", *_SCOPES), _matches, _unwrap)
