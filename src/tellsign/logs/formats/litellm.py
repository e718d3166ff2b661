"""LiteLLM's StandardLoggingPayload, and rows of its spend logs."""

from collections.abc import Iterable

from tellsign.logs.formats.endings import tokens
from tellsign.logs.formats.messages import has_tools
from tellsign.logs.formats.outputs import read_output
from tellsign.logs.json_values import embedded
from tellsign.logs.values import (
    FAILED,
    NOT_A_GENERATION,
    Format,
    Generation,
    Record,
    Skip,
    completed,
    first,
    is_set,
)

_OTHER_CALLS = ("embedding", "image", "transcription", "speech", "moderation", "rerank")
_ALIASES = ("user_api_key_app_alias", "user_api_key_alias", "user_api_key_team_alias")


def _matches(record: Record) -> bool:
    return first(record, "call_type", "model_group") is not None


def _read(record: Record) -> Iterable[Generation | Skip]:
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


FORMAT = Format(("call_type", "model_group"), _matches, _read)
