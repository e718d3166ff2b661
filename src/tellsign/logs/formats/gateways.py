"""The logs of gateways and tracers: LiteLLM, New API, Amazon Bedrock, batch jobs, Langfuse and LangSmith."""

from collections.abc import Iterable, Iterator
from typing import Any

from tellsign.base.responses import as_count
from tellsign.logs import names
from tellsign.logs.formats.messages import has_tools
from tellsign.logs.formats.outputs import read_output
from tellsign.logs.formats.responses import described, tokens
from tellsign.logs.values import (
    FAILED,
    NO_TEXT,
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

_OTHER_CALLS = ("embedding", "image", "transcription", "speech", "moderation", "rerank")
_ALIASES = ("user_api_key_app_alias", "user_api_key_alias", "user_api_key_team_alias")
_NEW_API_OUTCOMES = {None: NO_TEXT, 2: NO_TEXT, 5: FAILED}
"""By a row's `type`. The other types are top-ups, refunds and acts of an administrator."""
_OTHER_MODELS = ("embed", "rerank", "image", "stability", "canvas", "reel")


def _is_litellm(record: Record) -> bool:
    return first(record, "call_type", "model_group") is not None


def _read_litellm(record: Record) -> Iterable[Generation | Skip]:
    if any(call in str(first(record, "call_type")) for call in _OTHER_CALLS):
        return [NOT_A_GENERATION]
    counts = tokens(record)
    group, metadata = first(record, "model_group"), embedded(first(record, "metadata"))
    if first(record, "status") == "failure":
        found: list[Generation | Skip] = [Generation(FAILED)]
    elif is_set(first(record, "cache_hit")):
        found, counts = [Generation(Skip("served from a cache"))], {}
    else:
        found = read_output(first(record, "response"))
    for item in found:
        # The proxy puts the name that the client asked for into the response, in place of the model's own.
        if isinstance(item, Generation) and group and item.model == group:
            item.model, item.requested_model = first(record, "model") or group, group
    return completed(
        found,
        app=first(record, "app") or first(metadata, *_ALIASES) or group,
        team=first(metadata, "user_api_key_team_alias", "user_api_key_team_id"),
        host=first(record, "api_base", "custom_llm_provider"),
        has_tools=has_tools(embedded(first(record, "model_parameters"))) or None,
        request=embedded(first(record, "messages")) or first(record, "proxy_server_request"),
        time=first(record, "startTime"),
        model=first(record, "model") or group,
        key=first(record, "id", "request_id"),
        **counts,
    )


LITELLM = Format(("call_type", "model_group"), _is_litellm, _read_litellm)


def _read_new_api(record: Record) -> Iterable[Generation | Skip]:
    outcome = _NEW_API_OUTCOMES.get(as_count(first(record, "type")))
    if outcome is None:
        return [NOT_A_GENERATION]
    asked, other = first(record, "model_name"), embedded(first(record, "other"))
    channel = as_count(first(record, "channel", "channel_id"))
    counts: dict[str, Any] = tokens(record)
    return [
        Generation(
            outcome,
            app=first(record, "token_name"),
            team=first(record, "username"),
            host=first(record, "channel_name") or (f"channel {channel}" if channel else None),
            model=first(other, "upstream_model_name") or asked,
            requested_model=asked,
            **counts,
        )
    ]


NEW_API = Format(
    ("quota",),
    lambda record: has(record, "token_name") and has(record, "model_name") and not has(record, "response"),
    _read_new_api,
)


def _caller(arn: object) -> str | None:
    """The role or user, without the session, which differs from call to call."""
    kind, *path = str(arn).split("/")
    return None if not path else path[0] if kind.endswith("assumed-role") else path[-1]


def _read_bedrock(record: Record) -> Iterable[Generation | Skip]:
    model, sent, received = (first(record, name) for name in ("modelId", "input", "output"))
    if any(kind in str(model).rpartition("/")[2] for kind in _OTHER_MODELS):
        return [NOT_A_GENERATION]
    return completed(
        [Generation(FAILED)]
        if first(record, "errorCode")
        else read_output(embedded(dig(received, "outputBodyJson"))),
        app=first(first(record, "requestMetadata"), "app", "application")
        or _caller(dig(record, "identity", "arn")),
        team=first(first(record, "requestMetadata"), *names.USUAL["team"]),
        host=first(record, "region") and f"Bedrock {first(record, 'region')}",
        request=dig(sent, "inputBodyJson"),
        time=first(record, "timestamp"),
        model=model,
        key=first(record, "requestId"),
        **tokens(sent) | tokens(received),
    )


BEDROCK = Format(
    ("schemaType",), lambda record: first(record, "schemaType") == "ModelInvocationLog", _read_bedrock
)


def _is_batch_result(record: Record) -> bool:
    return any(
        isinstance(embedded(first(record, name)), dict) for name in ("response", "result", "body", "error")
    )


def _read_batch_result(record: Record) -> Iterable[Generation | Skip]:
    status = dig(record, "response", "status_code") or dig(record, "result", "type") or 200
    body = embedded(
        dig(record, "response", "body") or dig(record, "result", "message") or first(record, "response")
    )
    if is_set(first(record, "error")) or not str(status).startswith(("2", "succeeded")):
        return [described(FAILED, body)]
    if body is None or first(body, "object") == "list":  # The batch's input, or embeddings.
        return [NOT_A_GENERATION]
    return read_output(body)


BATCH = Format(("custom_id",), _is_batch_result, _read_batch_result)


_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL"),
    *("CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_OWNERS = ("projectId", "htmlPath", "bookmarked")


# Of a trace, only the calls of a model count: their parents repeat them.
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
