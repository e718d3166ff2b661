"""The JSON of one response or stream: parsed, searched by JSONPath, or taken apart into values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

import jsonpath_rfc9535 as jsonpath

from tellsign.base.responses import server_events
from tellsign.targets.answer import WEB_PAGE, is_web_page
from tellsign.targets.exchange import Metadata
from tellsign.targets.failure import Failure, Kind
from tellsign.targets.template import map_strings
from tellsign.text import UNSPACED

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
    """A response's JSON. Methods take JSONPaths, and give the matches of all of them."""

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
        """Raises Failure for a web page, and for a body that is not of the format."""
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
        """Only the first match, to search further in."""
        return Documents(tuple(self.find(*paths)[:1]))

    def strings(self, *paths: str) -> list[str]:
        """The matches that are text, and not empty."""
        return [value for value in self.find(*paths) if isinstance(value, str) and value]

    def text(self, *paths: str) -> str:
        """The matches joined, as the pieces of a stream are."""
        return "".join(self.strings(*paths))

    def last(self, *paths: str) -> str | None:
        """The last match that is text."""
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
        """Like `find`, but without a match it raises a Failure that shows the response's shape."""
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


EACH = "[*]"
Place = tuple[int, str]
"""A label's place: the step of the list whose items it tells apart, and its path inside an item."""


def vocabulary(listed: str) -> frozenset[str]:
    """Words to look for among those of a name."""
    return frozenset(listed.split())


_DEEPEST = 24
_KIND = re.compile(r"(.*type|event|kind|role|phase|channel|author|sender|from|op|action|target|msg)", re.I)
_STATE = re.compile(r"(status|state|stage|step|node|name|source|category|mode|p|path)", re.I)
_LABEL = re.compile(r"[\w.:/-]{1,48}")
_RIVALS = ("choices", "candidates")
_REASONING = vocabulary("reasoning reason think thinking thought thoughts analysis commentary cot")
_ASIDES = _REASONING | vocabulary(
    "status progress typing loading info notice debug log logs trace error warning ping pong heartbeat "
    "ack tool tools function search source sources citation citations reference references document "
    "documents docs context retriever suggestion suggestions suggested follow followup followups related "
    "title disclaimer user human system prompt input question query run usage"
)
_ENDS = vocabulary("done end ended finish finished complete completed final stop eos last")


@cache
def words(name: str) -> frozenset[str]:
    """Of a name in any case style. "in_progress" is one word, as it marks the reply itself."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("in_progress", "inprogress")
    return frozenset(re.findall(r"[a-z]+", spaced))


def is_prose(text: str) -> bool:
    """Whether it has several words."""
    return re.search(rf"[^\W\d]\W?\s+\W{{0,2}}[^\W\d]|[{UNSPACED}]{{3}}", text) is not None


def is_html(text: str) -> bool:
    """Whether a server has rendered it already."""
    return re.match(r"\s*(<|&lt;)(p|div|h\d|ul|ol|span|pre|table|blockquote)\b", text) is not None


def _label_words(place: Place, label: object) -> frozenset[str]:
    return words(place[1].rpartition(".")[2] if label is True else str(label))


@dataclass(frozen=True)
class Leaf:
    """One value."""

    steps: tuple[str, ...]
    """Its JSONPath, with `EACH` for lists of like items and for the events of a stream."""
    labels: Mapping[Place, object]
    value: Any
    owner: object = None
    """The nearest id around it."""
    event: int = 0
    """The number of the stream's event that brought it."""

    @property
    def name(self) -> str:
        """Its innermost key, passing over places in lists."""
        return next(
            (step.strip('.[]"') for step in reversed(self.steps) if step[1] not in "*-0123456789"), ""
        )

    @property
    def kinds(self) -> dict[Place, object]:
        """The labels that say what kind of thing it is in, as against what state that is in."""
        found = self.labels.items()
        return {place: label for place, label in found if _KIND.fullmatch(place[1].rpartition(".")[2])}

    @property
    def asides(self) -> dict[Place, object]:
        """The labels that mark it as reasoning, status, a source or the user's own words."""
        return {place: label for place, label in self.labels.items() if _label_words(place, label) & _ASIDES}

    @property
    def is_aside(self) -> bool:
        """Whether a label or its path marks it as something other than the reply."""
        return bool(self.asides or words(" ".join(self.steps)) & _ASIDES)

    @property
    def is_reasoning(self) -> bool:
        """Whether it is text that a label or its path marks as reasoning."""
        marks = [words(" ".join(self.steps)), *(_label_words(*label) for label in self.labels.items())]
        return isinstance(self.value, str) and any(found & (_REASONING - {"reason"}) for found in marks)

    @property
    def is_turn(self) -> bool:
        """It is in a list whose items each have a speaker."""
        speakers = (step for step, path in self.labels if words(path) & {"role", "sender", "author", "from"})
        return any(step > 0 for step in speakers)


def are_turns(series: list[Leaf]) -> bool:
    """Whether they are a conversation's messages. One to an event, they may be the pieces of a message."""
    first = series[0]
    return first.is_turn and (first.steps[0] != EACH or len({leaf.event for leaf in series}) < len(series))


def path_of(steps: tuple[str, ...], tests: tuple[tuple[Place, str, object], ...] = ()) -> str:
    """The JSONPath of `steps`, with each test of a label, by its operator, in the filter of its list."""
    written = list(steps)
    for step in {place[0] for place, _, _ in tests}:
        terms = (f"@{place[1]}{op}{_literal(label)}" for place, op, label in tests if place[0] == step)
        written[step] = f"[?{' && '.join(terms)}]"
    return "$" + "".join(written)


def leaves(documents: Documents) -> list[Leaf]:
    """In the order of arrival."""
    steps = (EACH,) if documents.events else ()
    roots = enumerate(documents.events or documents.items)
    return [replace(leaf, event=number) for number, root in roots for leaf in _walk(root, steps, {}, None)]


def end_marks(event: Mapping[str, Any]) -> list[str]:
    """Paths that find this event, if it says that the reply is over."""
    marks = []
    for leaf in _walk(event, (EACH,), {}, None):
        if leaf.steps.count(EACH) > 1 or not leaf.value or not _is_label(leaf.value):
            continue
        own, said = words(leaf.name), words(str(leaf.value))
        named = _KIND.fullmatch(leaf.name) or _STATE.fullmatch(leaf.name)
        if leaf.asides or (said if named else own) & _ASIDES - {"reason", "run"}:
            continue
        if (leaf.value is True and own & _ENDS) or (named and said & _ENDS):
            marks.append(path_of((EACH,), (((0, "".join(leaf.steps[1:])), "==", leaf.value),)))
        elif own in ({"finish", "reason"}, {"stop", "reason"}):
            marks.append(path_of(leaf.steps))
    return marks


def _walk(
    value: Any, steps: tuple[str, ...], labels: Mapping[Place, object], owner: object
) -> Iterator[Leaf]:
    if len(steps) > _DEEPEST:
        return
    if isinstance(value, dict):
        own = _labels(value, steps)
        owner = value["id"] if isinstance(value.get("id"), str) else owner
        for key, item in value.items():
            # A value is no label of itself.
            beside = {place: label for (name, place), label in own.items() if name != key}
            yield from _walk(item, (*steps, _step(key)), {**labels, **beside}, owner)
    elif isinstance(value, list):
        alike = all(isinstance(item, dict) for item in value) and "".join(steps[-1:])[1:] not in _RIVALS
        for index, item in enumerate(value):
            step = EACH if alike else "[-1]" if index and index == len(value) - 1 else f"[{index}]"
            yield from _walk(item, (*steps, step), labels, owner)
    else:
        yield Leaf(steps, labels, value, owner)


def _labels(value: dict[str, Any], steps: tuple[str, ...]) -> dict[tuple[str, Place], object]:
    """Only the items of a list can be filtered, so only they have labels."""
    if EACH not in steps:
        return {}
    scope = len(steps) - 1 - steps[::-1].index(EACH)
    found: dict[tuple[str, Place], object] = {}
    for key, item in value.items():
        inside = "".join(steps[scope + 1 :]) + _step(key)
        if isinstance(item, dict) and _KIND.fullmatch(key) and "role" in item:
            inside, item = f"{inside}.role", item["role"]
        is_flag = item is True and words(key) & (_REASONING | {"user"})
        is_named = item is not True and (_KIND.fullmatch(key) or _STATE.fullmatch(key))
        if is_flag or (is_named and _is_label(item)):
            found[key, (scope, inside)] = item
    return found


def _is_label(value: object) -> bool:
    if isinstance(value, str):
        return _LABEL.fullmatch(value) is not None
    return value is True or (type(value) is int and 0 <= value < 100)


def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key, re.A) else f"[{json.dumps(key)}]"


def _literal(label: object) -> str:
    return f"'{label}'" if isinstance(label, str) else json.dumps(label)
