"""Batch results from OpenAI and Anthropic."""

from tellsign.logs.formats.bodies import is_body, read_body
from tellsign.logs.values import FAILED, NOT_A_GENERATION, Format, Found, Record, dig


def _matches(record: Record) -> bool:
    has_body = any(isinstance(record.get(key), dict) for key in ("response", "result", "body", "error"))
    return "custom_id" in record and has_body


def _read(record: Record) -> Found:
    status = dig(record, "response", "status_code") or dig(record, "result", "type")
    if record.get("error") or status not in (None, 200, "succeeded"):
        return iter([FAILED])
    body = dig(record, "response", "body") or dig(record, "result", "message") or record.get("response") or {}
    return read_body(body) if is_body(body) else iter([NOT_A_GENERATION])


FORMAT = Format(_matches, _read)
