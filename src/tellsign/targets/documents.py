"""The JSON of one response: one document, or one for each event of a stream."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import jsonpath_rfc9535 as jsonpath

from tellsign.events import server_events
from tellsign.targets.answer import WEB_PAGE, is_web_page
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.metadata import Metadata
from tellsign.targets.template import map_strings

Format = Literal["auto", "json", "sse", "ndjson", "text"]

compile_path = cache(jsonpath.compile)
_SERVER_EVENT = re.compile(r"\s*(data|event|id|retry|):")
# Vercel's AI SDK up to version 4 sends lines of a code and a JSON value.
_DATA_PART = re.compile(r'[0-9a-k]:["{\[]')
_PART_NAMES = {"0": "text", "g": "reasoning", "3": "error", "d": "finish"}
_VISIBLE = re.compile(r"\S")
_DONE = re.compile(r"^data: ?\[DONE\]\s*$", re.M)


@dataclass(frozen=True)
class Documents:
    items: tuple[Any, ...]
    cached: bool = False
    """The response's headers say that it is a stored one."""
    metadata: Metadata = field(default_factory=Metadata)
    events: tuple[dict[str, Any], ...] = ()
    """A stream's items again, each as an object that also has the name under which it came."""
    closed: bool = False
    """The stream ended with `[DONE]`."""
    format: Format = "auto"
    """Set where one response may not show it: for plain text, and for lines of JSON."""

    @classmethod
    def parse(cls, body: str, content_type: str, form: Format = "auto") -> "Documents":
        # Some frameworks label any string as HTML, so the label alone does not make a page.
        if is_web_page(body) or ("html" in content_type and re.match(r"\s*<(div|p|h1|a|span|main)\b", body)):
            raise Failure(Kind.MISFIT, WEB_PAGE)
        if form == "auto" and _DATA_PART.match(body):
            parts = (line.partition(":") for line in body.split("\n") if line.strip())
            return cls.stream([(_PART_NAMES.get(code, "info"), data) for code, _, data in parts])
        if form == "auto":
            form = _format_of(body, content_type)
        if form == "sse":
            return cls.stream(server_events(body), closed=_DONE.search(body) is not None)
        if form == "text":
            value = loosely(body)
            return cls((value if isinstance(value, dict) else body,), format=form)
        try:
            texts = list(_series(body)) if form == "ndjson" else [body] if body.strip() else []
            items = tuple(json.loads(text, strict=False) for text in texts)
        except (ValueError, RecursionError):
            raise Failure(Kind.MISFIT, f"the app's response is not valid {form.upper()}", body) from None
        if form == "json":
            return cls(items)
        return cls(items, events=tuple(_named("", text) for text in texts), format=form)

    @classmethod
    def stream(cls, events: Sequence[tuple[str, str]], *, closed: bool = False) -> "Documents":
        """From the name and the data of each event."""
        items = tuple(_item(*event) for event in events)
        return cls(items, events=tuple(_named(*event) for event in events), closed=closed)

    @classmethod
    def guess(cls, body: str, content_type: str) -> "Documents":
        """For a response of which nothing is known: what is neither JSON nor a stream is plain text."""
        try:
            return cls.parse(body, content_type)
        except Failure:
            return cls.parse(body, content_type, "text")

    def find(self, *paths: str) -> list[Any]:
        """Every match, null included, in the order of arrival.

        A stream is both a series of events and one list of them, which a path can filter.
        """
        each, whole = self.items, [list(self.events)] if self.events else []
        views = (whole, each) if all(path.startswith(("$[?", "$[*]")) for path in paths) else (each, whole)
        try:
            return _matches(views[0], paths) or _matches(views[1], paths)
        except jsonpath.JSONPathError as error:
            raise Failure(Kind.MISFIT, "the app's response cannot be searched", str(error)) from None

    def unpacked(self) -> "Documents":
        """With each string that holds a JSON object or array parsed, though not those within it."""

        def parsed(text: str) -> Any:
            return value if isinstance(value := loosely(text), dict | list) else text

        items, events = (tuple(map_strings(list(roots), parsed)) for roots in (self.items, self.events))
        return replace(self, items=items, events=events)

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

    def marks(self, path: str) -> bool:
        """Whether anything is set at `path`."""
        return any(mark not in (None, False, "") for mark in self.find(path))

    def require_end(self, *paths: str) -> None:
        """A stream has to say that it is complete, as a relay closes a broken one like any other."""
        if self.events and not self.closed and not any(map(self.marks, paths)):
            raise Failure(Kind.PASSING, "the stream ended before the reply did")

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


def _matches(roots: Sequence[Any], paths: Sequence[str]) -> list[Any]:
    return [node.value for root in roots for path in paths for node in compile_path(path).find(root)]


def _series(body: str) -> Iterator[str]:
    """Each JSON text of several. Some apps put no line end between them."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while start := _VISIBLE.search(body, end):
        end = decoder.raw_decode(body, start.start())[1]
        yield body[start.start() : end]


def _format_of(body: str, content_type: str) -> Format:
    """Relays mislabel their responses, so the body is believed before its label."""
    if _SERVER_EVENT.match(body):
        return "sse"
    if "ndjson" in content_type or "jsonl" in content_type:
        return "ndjson" if loosely(body.strip().partition("\n")[0]) != "{" else "json"
    if isinstance(loosely(body), dict | list):
        return "json"
    with suppress(ValueError, RecursionError):
        if body.lstrip().startswith("{") and next(_series(body)):
            return "ndjson"
    return "sse" if "event-stream" in content_type else "json"


def _named(name: str, data: str) -> dict[str, Any]:
    value = loosely(data)
    fields = {"data": value} if isinstance(value, list) else {"text": data, "data": value}
    fields = value if isinstance(value, dict) else fields
    return {"event": name} | fields if name else fields


def _item(name: str, data: str) -> Any:
    value = loosely(data)
    if name == "error":
        return {"error": value}
    return value if isinstance(value, dict | list) else data
