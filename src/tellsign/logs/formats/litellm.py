"""LiteLLM's StandardLoggingPayload, and rows of its spend logs."""

from tellsign.logs.formats.bodies import completed, read_output
from tellsign.logs.formats.messages import last_prompt
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import FAILED, NOT_A_GENERATION, Format, Found, Record, Skip, first

_OTHER_CALLS = ("embedding", "image", "transcription", "speech", "moderation", "rerank")
_ALIASES = ("user_api_key_app_alias", "user_api_key_alias", "user_api_key_team_alias")


def _matches(record: Record) -> bool:
    return "call_type" in record or ("startTime" in record and "response" in record)


def _read(record: Record) -> Found:
    if record.get("status") == "failure":
        return iter([FAILED])
    if str(record.get("cache_hit")).lower() == "true":
        return iter([Skip("served from a cache")])
    if any(call in str(record.get("call_type")) for call in _OTHER_CALLS):
        return iter([NOT_A_GENERATION])
    alias = first(embedded(record.get("metadata")), *_ALIASES)
    return completed(
        read_output(record.get("response")),
        app=first(record, "app") or alias or first(record, "model_group"),
        prompt=last_prompt(record.get("messages")),
        time=first(record, "startTime"),
        model=first(record, "model"),
        key=first(record, "id", "request_id"),
    )


FORMAT = Format(_matches, _read)
