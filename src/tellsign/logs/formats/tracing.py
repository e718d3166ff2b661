"""Langfuse's observations and LangSmith's runs. Only calls of a model count: their parents repeat them."""

from collections.abc import Iterable, Iterator

from tellsign.logs.formats.outputs import read_output
from tellsign.logs.formats.responses import tokens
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
    embedded,
    first,
    has,
    is_set,
    objects,
)

_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_OWNERS = ("projectId", "htmlPath", "bookmarked")


def _observations(trace: Record) -> Iterator[Record]:
    name = first(trace, "name") or dig(trace, "trace", "name")
    return ({"traceName": name} | observation for observation in objects(first(trace, "observations")))


def _kind(record: Record) -> str:
    kind = str(first(record, "type")).strip()
    return kind.upper() if has(record, "traceId") else kind


def _is_langfuse(record: Record) -> bool:
    if _kind(record) in _TYPES:
        return not has(record, "response", "content", "text", "message")
    # A trace repeats the output of its last generation.
    return has(record, "output") and has(record, "name") and has(record, *_OWNERS)


def _read_observation(record: Record) -> Iterable[Generation | Skip]:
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


LANGFUSE_TRACE = Wrapper(
    ("observations",),
    lambda row: bool(objects(first(row, "observations"))) and not has(row, "response"),
    _observations,
)
LANGFUSE = Format(("type", *_OWNERS), _is_langfuse, _read_observation)


def _read_run(run: Record) -> Iterator[Generation | Skip]:
    if first(run, "run_type") == "llm":
        asked = first(dig(run, "extra", "invocation_params"), "model", "model_name", "model_id")
        yield from completed(
            [Generation(FAILED)]
            if is_set(first(run, "error"))
            else read_output(embedded(first(run, "outputs"))),
            app=first(run, "session_name", "project_name", "session_id"),
            request=first(run, "inputs"),
            time=first(run, "start_time"),
            model=dig(run, "extra", "metadata", "ls_model_name") or asked,
            key=first(run, "id"),
            **tokens(run),
        )
    else:
        yield NOT_A_GENERATION
    project = {name: first(run, name) for name in ("session_name", "session_id")}
    for child in objects(first(run, "child_runs")):
        yield from _read_run(project | child)


LANGSMITH = Format(
    ("run_type",),
    lambda record: (
        first(record, "run_type") in ("llm", "chain", "tool", "retriever", "embedding", "prompt", "parser")
        and first(record, "response") is None
    ),
    _read_run,
)
