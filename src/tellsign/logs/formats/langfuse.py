"""Langfuse observations, from blob exports, the API and the web export."""

from collections.abc import Iterable, Iterator

from tellsign.logs.formats.endings import tokens
from tellsign.logs.formats.outputs import read_output
from tellsign.logs.values import (
    FAILED,
    NOT_A_GENERATION,
    Format,
    Generation,
    Record,
    Skip,
    Wrapper,
    completed,
    dig,
    first,
    has,
    objects,
)

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_OWNERS = ("projectId", "htmlPath", "bookmarked")


def _unwrap(trace: Record) -> Iterator[Record]:
    name = first(trace, "name") or dig(trace, "trace", "name")
    return ({"traceName": name} | observation for observation in objects(first(trace, "observations")))


def _kind(record: Record) -> str:
    kind = str(first(record, "type")).strip()
    return kind.upper() if has(record, "traceId") else kind


def _matches(record: Record) -> bool:
    if _kind(record) in _TYPES:
        return not has(record, "response", "content", "text", "message")
    # A trace repeats the output of its last generation.
    return has(record, "output") and has(record, "name") and has(record, *_OWNERS)


def _read(record: Record) -> Iterable[Generation | Skip]:
    if _kind(record) != "GENERATION":
        return [NOT_A_GENERATION]
    return completed(
        [Generation(FAILED)] if first(record, "level") == "ERROR" else read_output(first(record, "output")),
        app=first(record, "traceName", "projectId"),
        request=first(record, "input"),
        time=first(record, "startTime"),
        model=first(record, "providedModelName", "model"),
        key=first(record, "traceId", "id"),
        cost=dig(record, "costDetails", "total") or first(record, "calculatedTotalCost"),
        **tokens(record),
    )


WRAPPER = Wrapper(
    ("observations",),
    lambda row: bool(objects(first(row, "observations"))) and not has(row, "response"),
    _unwrap,
)
FORMAT = Format(("type", *_OWNERS), _matches, _read)
