"""The JSON of one response: one document, or one for each event of a stream."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import jsonpath_rfc9535 as jsonpath

from tellsign.events import server_events
from tellsign.targets.answer import WEB_PAGE, is_web_page
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.metadata import Metadata

Format = Literal["auto", "json", "sse", "ndjson", "text"]

compile_path = cache(jsonpath.compile)


@dataclass(frozen=True)
class Documents:
    items: tuple[Any, ...]
    cached: bool = False
    """The response's headers say that it is a stored one."""
    metadata: Metadata = field(default_factory=Metadata)

    @classmethod
    def parse(cls, body: str, content_type: str, form: Format = "auto") -> "Documents":
        # Some frameworks label any string as HTML, so the label alone does not make a page.
        if is_web_page(body) or ("html" in content_type and re.match(r"\s*<(div|p|h1|a|span|main)\b", body)):
            raise Failure(Kind.MISFIT, WEB_PAGE)
        if form == "auto":
            lines = "ndjson" in content_type or "jsonl" in content_type
            form = "sse" if "event-stream" in content_type else "ndjson" if lines else "json"
        if form == "sse":
            return cls(tuple(_event(*event) for event in server_events(body)))
        if form == "text":
            value = loosely(body)
            return cls((value if isinstance(value, dict) else body,))
        try:
            texts = body.split("\n") if form == "ndjson" else [body]
            return cls(tuple(json.loads(text, strict=False) for text in texts if text.strip()))
        except (ValueError, RecursionError):
            raise Failure(Kind.MISFIT, f"the app's response is not valid {form.upper()}", body) from None

    def find(self, *paths: str) -> list[Any]:
        """Every match, null included, in the order of arrival."""
        try:
            return [
                node.value for item in self.items for path in paths for node in compile_path(path).find(item)
            ]
        except jsonpath.JSONPathError as error:
            raise Failure(Kind.MISFIT, "the app's response cannot be searched", str(error)) from None

    def first(self, *paths: str) -> "Documents":
        return Documents(tuple(self.find(*paths)[:1]))

    def strings(self, *paths: str) -> list[str]:
        return [value for value in self.find(*paths) if isinstance(value, str) and value]

    def text(self, *paths: str) -> str:
        return "".join(self.strings(*paths))

    def last(self, *paths: str) -> str | None:
        return next(reversed(self.strings(*paths)), None)

    def count(self, *paths: str) -> int | None:
        """The sum over `paths` of the largest count at each, as a stream repeats its running totals."""
        found = [[n for n in self.find(path) if type(n) is int and 0 <= n < 10**9] for path in paths]
        return sum(max(counts) for counts in found if counts) if any(found) else None

    def require(self, *paths: str) -> list[Any]:
        if found := self.find(*paths):
            return found
        shapes = " then ".join(dict.fromkeys(shape(item) for item in self.items)) or "empty"
        raise Failure(Kind.MISFIT, f"the response has nothing at {paths[0]}", f"it is {shapes}")


def loosely(text: str) -> Any:
    """The JSON value in `text`, or else `text` itself."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def shape(value: object, depth: int = 4) -> str:
    """Keys and types without values, from which a user can write the right path."""
    if isinstance(value, dict):
        inner = ", ".join(f"{key}: {shape(item, depth - 1)}" for key, item in value.items()) if depth else "…"
        return f"{{{inner}}}"
    if isinstance(value, list):
        return f"[{shape(value[0], depth - 1) if value and depth else ''}]"
    return {str: "text", bool: "boolean", type(None): "null"}.get(type(value), "number")


def _event(name: str, data: str) -> Any:
    value = loosely(data)
    if name == "error":
        return {"error": value}
    return value if isinstance(value, dict | list) else data
