"""HAR captures. Only bodies, the host and the path are read: the rest can hold credentials."""

import base64
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from tellsign.logs.formats.outputs import assemble, chunks, merged
from tellsign.logs.values import (
    FAILED,
    NO_TEXT,
    NOT_A_GENERATION,
    Record,
    Skip,
    Wrapper,
    dig,
    embedded,
    first,
    has,
    objects,
)

# A conversation's id would make each chat an app of its own, and a token must not be shown.
_ID_IN_PATH = re.compile(r"(?<=/)(?:\d+|[\da-f-]{12,}|(?=[^/]*\d)[^/]*[^\W_]{12}[^/]*)(?=/|$)")


def _matches(row: Record) -> bool:
    content = embedded(dig(row, "response", "content"))
    return isinstance(dig(row, "request", "url"), str) and isinstance(content, dict)


def _unwrap(entry: Record) -> Iterator[Record | Skip]:
    request = embedded(dig(entry, "request", "postData", "text"))
    request = request if isinstance(request, dict) else None
    body = _body(entry)
    if isinstance(body, Skip):
        if body is NOT_A_GENERATION or not has(request, "model", "messages", "contents"):
            yield body
            return
        body = {"response": None, "error": body is FAILED}
    yield body | {
        "app": _endpoint(dig(entry, "request", "url")),
        "time": first(entry, "startedDateTime"),
        "request_body": request,
        "request_model": first(request, "model"),
    }


def _body(entry: Record) -> Record | Skip:
    content = embedded(dig(entry, "response", "content"))
    is_stream = "event-stream" in str(content.get("mimeType"))
    if dig(entry, "request", "method") not in (None, "POST") and not is_stream:
        return NOT_A_GENERATION
    if not str(dig(entry, "response", "status") or 200).startswith("2"):
        return FAILED
    text = _text(content)
    if not text.strip():
        return NO_TEXT
    if isinstance(body := embedded(text), dict):
        return body
    if stream := objects(body) or chunks(text):
        return assemble(stream) or merged(stream)
    return {"stream": text} if str(content.get("mimeType")).startswith("text/plain") else NOT_A_GENERATION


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


HAR = Wrapper(("request",), _matches, _unwrap)
