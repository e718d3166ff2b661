"""Langfuse observations: blob exports in snake case, the API and the web export in camel case."""

from collections.abc import Iterator

from tellsign.logs.formats.bodies import completed, read_output
from tellsign.logs.formats.messages import last_prompt
from tellsign.logs.values import FAILED, NOT_A_GENERATION, Format, Found, Record, Wrapper, dig, first, objects

_TYPES = {
    "GENERATION",
    "SPAN",
    "EVENT",
    "AGENT",
    "TOOL",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
}
_OWNERS = ("project_id", "projectId", "htmlPath", "bookmarked")


def _unwrap(trace: Record) -> Iterator[Record]:
    name = first(trace, "name") or dig(trace, "trace", "name")
    return ({"traceName": name} | observation for observation in objects(trace["observations"]))


def _matches(record: Record) -> bool:
    if "type" in record and str(record["type"]) in _TYPES:
        return "response" not in record
    # A trace repeats the output of its last generation.
    return "output" in record and "name" in record and any(key in record for key in _OWNERS)


def _read(record: Record) -> Found:
    if record.get("type") != "GENERATION":
        return iter([NOT_A_GENERATION])
    if record.get("level") == "ERROR":
        return iter([FAILED])
    return completed(
        read_output(record.get("output")),
        app=first(record, "trace_name", "traceName", "project_id", "projectId"),
        prompt=last_prompt(record.get("input")),
        time=first(record, "start_time", "startTime"),
        model=first(record, "provided_model_name", "providedModelName", "model"),
        key=first(record, "trace_id", "traceId", "id"),
    )


WRAPPER = Wrapper(lambda row: bool(objects(row.get("observations"))) and "response" not in row, _unwrap)
FORMAT = Format(_matches, _read)
