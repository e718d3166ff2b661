"""OpenTelemetry's envelopes, flattened to one record of attributes for each span or event."""

from collections.abc import Iterator
from typing import Any

from tellsign.logs.values import Record, Wrapper, dig, first, objects

_SCOPES = ("scopeSpans", "scopeLogs", "scope_spans", "scope_logs", "instrumentationLibrarySpans")
_SPAN_KEYS = ("traceId", "trace_id", "context", "resource")


def _matches(row: Record) -> bool:
    if "attributes" in row:
        return "response" not in row and any(key in row for key in _SPAN_KEYS)
    return "attributes.openinference.span.kind" in row or any(key in row for key in _SCOPES)


def _unwrap(row: Record) -> Iterator[Record]:
    resource = _attributes(dig(row, "resource", "attributes"))
    scopes = first(row, *_SCOPES)
    if scopes is None:  # One span, as the SDK's console exporter or Phoenix writes it.
        yield _flatten(row, resource)
    for scope in objects(scopes):
        for span in objects(first(scope, "spans", "logRecords", "log_records")):
            yield _flatten(span, resource)


def _flatten(span: Record, resource: Record) -> Record:
    columns = {key.removeprefix("attributes."): v for key, v in span.items() if key.startswith("attributes.")}
    record = resource | columns | _attributes(span.get("attributes"))
    choices = []
    for event in objects(span.get("events")):
        attributes = _attributes(event.get("attributes"))
        if event.get("name") == "gen_ai.choice":
            choices.append(attributes)
        elif str(event.get("name")).startswith("gen_ai."):
            record |= attributes
    if "gen_ai.choice" in (first(span, "eventName", "event_name"), record.get("event.name")):
        choices.append(_value(span.get("body")))
    status = first(span.get("status"), "code", "status_code") or span.get("status_code")
    times = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "timeUnixNano", "time_unix_nano")
    trace = first(span, "traceId", "trace_id", "context.trace_id") or dig(span, "context", "trace_id")
    return record | {
        "otel.choices": choices,
        "otel.failed": status in (2, "2", "STATUS_CODE_ERROR", "ERROR"),
        "otel.trace": trace,
        "time": first(span, *times, "observedTimeUnixNano", "timestamp"),
    }


def _attributes(attributes: Any) -> Record:
    if isinstance(attributes, dict):
        return attributes
    return {str(pair.get("key")): _value(pair.get("value")) for pair in objects(attributes)}


def _value(value: Any) -> Any:
    """An AnyValue as plain JSON."""
    if not isinstance(value, dict) or len(value) != 1:
        return value or None
    ((kind, inner),) = value.items()
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(dig(inner, "values"))
    if kind in ("arrayValue", "array_value"):
        return [_value(item) for item in objects(dig(inner, "values"))]
    return inner if kind.endswith(("Value", "_value")) else value


WRAPPER = Wrapper(_matches, _unwrap)
