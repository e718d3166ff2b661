"""Takes records out of their envelopes and finds their format, or else a hint at their reply field."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import log1p
from typing import Any

from tellsign.base.wording import bare_name
from tellsign.logs import names
from tellsign.logs.formats import FORMATS, WRAPPERS, chats
from tellsign.logs.formats.chats import conversation_of
from tellsign.logs.formats.messages import message_text, role
from tellsign.logs.formats.plain import Plain, each_item
from tellsign.logs.formats.responses import is_body, read_body
from tellsign.logs.json_files import LINE_WITH_JSON
from tellsign.logs.values import (
    AMOUNTS,
    FAILED,
    NOT_JSON,
    NOT_TEXT,
    UNRECOGNISED,
    Format,
    Fragment,
    Generation,
    Record,
    Skip,
    SpanLink,
    TurnRow,
    embedded,
    first,
    has,
    objects,
    spellings,
)

REPLY_LIKE = re.compile(
    r"resp|repl[yi]|answer|out|complet|assistant|bot|generat|result|predict|(?<![a-z])(?:ai|llm)", re.I
)
_NOT_A_REPLY = re.compile(
    r"prompt|question|query|input|request|system|instruction|user|human|customer|error|exception|stack|title"
    r"|history|context|header|description|reason|think|thought|tool|agent$|name$|^(?:app|model)",
    re.I,
)
_PROSE = re.compile(r"(?:[^\W\d]++[,.:;!?'’]?\s){3}[^\W\d]|[^\x00-\u2dff]{8}")
_HINT_DEPTH = 6
_EXAMPLES = 40


def _texts(value: Any, path: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    """The path of each text that could be a reply, the text, and whether it is a list of turns."""
    value = embedded(value)
    if isinstance(value, str):
        yield path, value, False
    elif not depth:
        return
    elif path and is_body(value):
        yield from (
            (path, g.text, False)
            for g in read_body(value)
            if isinstance(g, Generation) and isinstance(g.text, str)
        )
    elif isinstance(value, dict) and role(value) in (None, "assistant"):
        for key, inner in value.items():
            if REPLY_LIKE.search(key) or not _NOT_A_REPLY.search(key):
                yield from _texts(inner, f"{path}.{key}" if path else key, depth - 1)
    elif isinstance(value, list) and value:
        yield from _list_texts(value, path, depth)


def _list_texts(items: list[Any], path: str, depth: int) -> Iterator[tuple[str, str, bool]]:
    turns = chats.turns_in(items)
    if any(role(turn) or first(turn, *names.ROLE) for turn in turns):
        yield path, " ".join(message_text(turn) for turn in turns if role(turn) in (None, "assistant")), True
    elif isinstance(items[0], dict):
        yield from _texts(items[0], f"{path}.*", depth - 1)
    else:
        place = min(1, len(items) - 1)  # Of bare texts, the first is likely to be the user's.
        yield from _texts(items[place], f"{path}.{place}", depth - 1)


def _is_prose(text: str) -> bool:
    return bool(_PROSE.search(text, 0, 500))


def _has_prose(record: Record) -> bool:
    """Whether any field that could be a reply holds running text."""
    return any(_is_prose(text) for _, text, _ in _texts(record, "", _HINT_DEPTH))


def _has_other_reply(record: Record) -> bool:
    """Whether a field with a name like a reply's holds words, outside any list of turns."""
    found = _texts(record, "", _HINT_DEPTH)
    return any(REPLY_LIKE.search(path) and " " in text and not is_turns for path, text, is_turns in found)


def advice(examples: Iterable[Record]) -> str:
    """How to name the reply's field, with the likeliest path in these rows."""
    scores: Counter[str] = Counter()
    for record in examples:
        for path, text, _ in _texts(record, "", _HINT_DEPTH):
            if any(map(str.isalpha, text[:200])):
                weight = (4 if _is_prose(text) else 1) * (2 if REPLY_LIKE.search(path) else 1)
                scores[path] += round(10 * weight * log1p(len(text)))
    if not scores:
        return "name the field that holds the replies with the field setting response=NAME"
    option = shlex.quote(f"response={shown(scores.most_common(1)[0][0], 120)}")
    return f"name the field that holds the replies, most likely with the field setting {option}"


def shown(name: str, length: int = 40) -> str:
    """A name from a log, short and without control characters."""
    return repr(name)[1:-1][:length]


@dataclass
class RowCount:
    """What the rows of a file gave, from which it follows whether the file was understood."""

    rows: int = 0
    texts: int = 0
    requests: int = 0
    """With text or without."""
    others: int = 0
    """Rows of a known kind that are no requests."""
    examples: list[Record] = field(default_factory=list)
    """Some rows in which no reply was found."""
    hides_replies: bool = False
    """Whether a request has prose in a field that was not read."""

    def note(self, skip: Skip, record: Record | None, *, is_request: bool) -> None:
        """Count a row that gave no text, and keep it as an example if it may hide some."""
        self.requests += is_request
        if skip is not UNRECOGNISED and skip is not NOT_TEXT:
            self.others += not is_request and skip is not NOT_JSON
        elif record is not None and not self.texts:
            is_telling = is_request and not self.hides_replies and _has_prose(record)
            self.hides_replies |= is_telling
            if is_telling or len(self.examples) < _EXAMPLES:
                self.examples.append(record)

    def add(self, other: "RowCount") -> None:
        """Take in the counts of another file."""
        self.rows += other.rows
        self.texts += other.texts
        self.requests += other.requests
        self.others += other.others
        if not self.examples or (other.hides_replies and not self.hides_replies):
            self.examples = other.examples
        self.hides_replies |= other.hides_replies

    @property
    def is_understood(self) -> bool:
        """Whether there were replies, or else rows of a known kind that hide none."""
        return bool(self.texts or ((self.requests or self.others) and not self.hides_replies))

    def complaint(self, field_name: str) -> str:
        """Worded to follow "Cannot read FILE:"."""
        if not self.examples:
            return f"it has no `{field_name}` field; {advice([])}"
        names = ", ".join(map(shown, list(self.examples[0])[:12]))
        way_out = ", or say that it has none with the field setting response=" if self.hides_replies else ""
        cause = f"it has no text in a `{field_name}` field (its first row has {names})"
        return f"{cause}; {advice(self.examples)}{way_out}"


HEADER_NAMES = (
    *names.RESPONSE,
    *(name for usual in names.USUAL.values() for name in usual),
    *(mark for wrapper in WRAPPERS for mark in wrapper.marks),
    *(mark for log_format in FORMATS for mark in log_format.marks),
    *names.ROLE,
    *names.REQUEST,
    *chats.COLUMNS,
)
_CARRIERS = (
    "message",
    "jsonPayload",
    "textPayload",
    "log",
    "_source",
    "_raw",
    "line",
    "record",
    "event",
    "payload",
    "data",
    "result",
    "body",
    "fields",
    "extra",
    "hits",
)
"""Where CloudWatch, Cloud Logging, Docker, Elasticsearch, Splunk, Loki and loggers keep the record itself."""
_INHERITED = {bare_name(name) for field in ("app", "model", "system", "team") for name in names.USUAL[field]}
_DEPTH = 12
Records = Iterator[Record | Fragment | SpanLink | Skip]


class RowShape:
    """The formats that a row with these keys could be in."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        bare = spellings(keys).keys()
        self.plain = Plain(keys)
        self.wrappers = [w for w in WRAPPERS if not bare.isdisjoint(map(bare_name, w.marks))]
        self._formats = [f for f in FORMATS if not bare.isdisjoint(map(bare_name, f.marks))]
        self.dotted = [key for key in keys if "." in key]

    def plain_among(self, rows: Sequence[Record], places: list[int]) -> list[int]:
        """Of the places of rows that have this shape, those where `plain` can read the row as it stands."""
        if not self.plain.responses or self.dotted:
            return []
        for matches in [each.matches for each in self._formats] + [each.matches for each in self.wrappers]:
            places = [place for place in places if not matches(rows[place])]
        return places

    def format_of(self, record: Record) -> Format | None:
        """The first format that claims the record."""
        for log_format in self._formats:
            if log_format.matches(record):
                return log_format
        return None

    def read(self, record: Record) -> Iterable[Generation | TurnRow | Skip]:
        """What a record gives: by its format, else as a plain row, else by the turns in it."""
        if self._formats and (log_format := self.format_of(record)):
            return self._filled(log_format.read(record), record)
        if self.plain.responses:  # Beside a response, messages are only its history.
            return each_item(self.plain.read([record])[0])
        if (found := list(chats.find(record))) and not self._hides_reply(record, found[0][0]):
            return self.read_chats(found, record)
        return self.unread(record)

    def read_chats(self, found: list[chats.Chat], record: Record) -> Iterable[Generation | TurnRow | Skip]:
        """The replies in the record's chats, with the app and time that it gives for all."""
        of_one_reply = ("prompt", "request", "history", "requested_model", *AMOUNTS)
        return self._filled(chats.read(found), record, *of_one_reply)

    def unread(self, record: Record) -> Iterable[Generation | Skip]:
        """A row without a reply is still a request if it names a model, or an app and a prompt."""
        for found in self.plain.read_value(UNRECOGNISED, record):
            if isinstance(found, Generation) and _is_request(found):
                yield found
            else:
                yield FAILED if isinstance(found, Generation) and found.text is FAILED else UNRECOGNISED

    def _hides_reply(self, record: Record, turns: list[Record]) -> bool:
        """Whether the reply stands under a name that is not known, among the turns or after them."""
        is_open = role(turns[-1]) != "assistant" or "prompt" in self.plain.fields(record)
        return chats.has_strangers(turns) or (is_open and _has_other_reply(record))

    def _filled(
        self, found: Iterable[Generation | TurnRow | Skip], record: Record, *left_out: str
    ) -> Iterator[Generation | TurnRow | Skip]:
        """What a format does not know may stand in the record under a usual name."""
        known = self.plain.fields(record)
        for name in ("key", *left_out):
            known.pop(name, None)
        if first(record, "input", "inputs") is known.get("prompt"):  # The format has read it as the request.
            known.pop("prompt", None)
        for item in found:
            if isinstance(generation := item.said if isinstance(item, TurnRow) else item, Generation):
                for name, value in known.items():
                    if getattr(generation, name) is None:
                        setattr(generation, name, value)
            yield item


def _is_request(found: Generation) -> bool:
    return bool(
        found.model or found.requested_model or first(found.request, "model") or (found.app and found.prompt)
    )


@lru_cache(maxsize=512)
def shape_of(keys: tuple[str, ...]) -> RowShape:
    """Worked out once for all rows with these keys."""
    return RowShape(keys)


def records_in(row: Any, is_named: Callable[[Record], bool], depth: int = _DEPTH) -> Records:
    """The records in a row. `is_named` tells one that has the response field that the user named."""
    if isinstance(row, str):
        parsed = embedded(row) if depth < _DEPTH else row
        is_record = isinstance(parsed, dict) and _is_known(parsed, is_named)
        yield from records_in(parsed, is_named, depth) if is_record else [{"response": row}]
    elif not depth or not isinstance(row, dict | list):
        yield row if isinstance(row, Skip) else UNRECOGNISED
    elif isinstance(row, dict):
        yield from _unwrap(_nested(row), is_named, depth)
    elif chats.is_chat(chats.turns_in(row)):
        yield {"messages": row}
    elif row and all(isinstance(cell, dict) and {"field", "value"} == cell.keys() for cell in row):
        yield from _unwrap(
            {str(cell["field"]): cell["value"] for cell in row}, is_named, depth
        )  # Logs Insights
    else:
        for item in row:
            yield from records_in(item, is_named, depth - 1)


def _unwrap(row: Record, is_named: Callable[[Record], bool], depth: int) -> Records:
    shape = shape_of(tuple(row))
    if wrapper := next((wrapper for wrapper in shape.wrappers if wrapper.matches(row)), None):
        yield from wrapper.unwrap(row)
    elif is_named(row) or shape.plain.responses or shape.format_of(row):
        yield row
    elif carried := _carried(row, is_named):
        yield from records_in(carried, is_named, depth - 1)
    elif (items := _listed(row)) is not None:
        around = {key: value for key, value in row.items() if bare_name(key) in _INHERITED}
        if chats.is_chat(chats.turns_in(items[:5])) and conversation_of(objects(items)[0]) is None:
            around["conversation_id"] = conversation_of(row) or first(row, "id")
        for item in items:
            for record in records_in(item, is_named, depth - 1):
                yield around | record if around and isinstance(record, dict) else record
    else:
        yield row


def _nested(row: Record) -> Record:
    """Columns such as `message.role`, which flattening a log into a table makes, also as objects again."""
    if not (dotted := shape_of(tuple(row)).dotted):
        return row
    nested = dict(row)
    made = {id(nested)}
    for key in dotted:
        if (value := row[key]) is None or value == "" or value != value or key.count(".") > _DEPTH:
            continue
        *path, last = key.split(".")
        holder = nested
        for name in path:
            if (inner := holder.get(name)) in (None, "") or inner != inner:
                holder[name] = {}
                made.add(id(holder[name]))
            if id(holder := holder[name]) not in made:
                break
        else:
            holder[last] = value
    return nested


def _is_known(record: Record, is_named: Callable[[Record], bool]) -> bool:
    shape = shape_of(tuple(record))
    return bool(is_named(record) or shape.format_of(record) or any(w.matches(record) for w in shape.wrappers))


def _carried(row: Record, is_named: Callable[[Record], bool], depth: int = 3) -> Record | None:
    """The record that a collector's row carries, with the row's other fields."""
    for name in _CARRIERS:
        inner = value = first(row, name)
        if isinstance(value, str) and (prefix := LINE_WITH_JSON.match(value)):
            inner = value[prefix.end() :]
        if not isinstance(inner := embedded(inner), dict):
            continue
        is_record = _is_known(inner, is_named) or has(
            inner, *names.RESPONSE, *chats.COLUMNS, "model", "entries", "hits"
        )
        if is_record or (depth and _carried(inner, is_named, depth - 1)):
            own = set(map(bare_name, inner)) | {bare_name(name), "status", "type", "source", "host"}
            return {key: item for key, item in row.items() if bare_name(key) not in own} | inner
    return None


def _listed(row: Record) -> list[Any] | None:
    """An envelope's list, or one of questions with their answers under any name."""
    if any(REPLY_LIKE.search(key) and isinstance(value, str) and " " in value for key, value in row.items()):
        return None
    is_record = has(row, *chats.COLUMNS, *names.USUAL["prompt"])
    for key, value in row.items():
        is_page = isinstance(value, dict) and bare_name(key) in names.ENVELOPES and not is_record
        if is_page and not has(row, *names.USUAL["model"]) and _listed(value) is not None:
            return [value]
        if not isinstance(value, list) or (not value and has(row, "model")):
            continue
        head = next(iter(value), None)
        if has(head, *names.RESPONSE) and has(head, *names.USUAL["prompt"], "user", "human"):
            return [{"prompt": first(pair, "user", "human")} | pair for pair in objects(value)]
        is_list = bare_name(key) in ("replies", "responses") or (
            bare_name(key) in names.ENVELOPES and not is_record
        )
        if is_list:
            return value
    return None
