"""HAR captures. Only bodies, the host and the path are read: the rest can hold credentials."""

import base64
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from tellsign.logs.formats.messages import last_prompt
from tellsign.logs.formats.streams import assemble
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import FAILED, NO_TEXT, NOT_A_GENERATION, Record, Skip, Wrapper, dig, first

# A conversation's id would make each chat an app of its own, and a token must not be shown.
_ID_IN_PATH = re.compile(r"(?<=/)(?:\d+|[\da-f-]{12,}|(?=[^/]*\d)[^/]*[^\W_]{12}[^/]*)(?=/|$)")


def _matches(row: Record) -> bool:
    return isinstance(dig(row, "request", "url"), str) and isinstance(dig(row, "response", "content"), dict)


def _unwrap(entry: Record) -> Iterator[Record | Skip]:
    body = _body(entry)
    if isinstance(body, Skip):
        yield body
        return
    request = embedded(dig(entry, "request", "postData", "text"))
    yield body | {
        "app": _endpoint(entry["request"]["url"]),
        "time": entry.get("startedDateTime"),
        "prompt": last_prompt(request) if isinstance(request, dict) else None,
        "model": first(body, "model", "modelVersion") or first(request, "model"),
    }


def _body(entry: Record) -> Record | Skip:
    content, status = entry["response"]["content"], entry["response"].get("status", 200)
    is_stream = "event-stream" in str(content.get("mimeType"))
    if entry["request"].get("method", "POST") != "POST" and not is_stream:
        return NOT_A_GENERATION
    if not str(status).startswith("2"):
        return FAILED
    text = _text(content)
    if not text.strip():
        return NO_TEXT
    body = embedded(text)
    return body if isinstance(body, dict) else assemble(body)


def _text(content: Record) -> str:
    text: Any = content.get("text")
    if not isinstance(text, str):
        return ""
    try:
        return base64.b64decode(text).decode("utf-8-sig") if content.get("encoding") == "base64" else text
    except ValueError:
        return ""


def _endpoint(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    path = re.split("[;:]", parts.path[:500])[0]
    return parts.netloc.rpartition("@")[2] + _ID_IN_PATH.sub("*", path)


WRAPPER = Wrapper(_matches, _unwrap)
