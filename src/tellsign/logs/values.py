"""What a format reader gives out, and look-ups that tolerate any shape and spelling of a record."""

import ast
import gc
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

import msgspec
from dateutil import parser

from tellsign.base.files import NESTING, Unreadable
from tellsign.base.wording import bare_name

DECODER = json.JSONDecoder(strict=False)
"""Python's parser also takes NaN, raw line breaks in strings and half an emoji, but is three times slower."""
parse_json = msgspec.json.Decoder().decode

_OPENING = re.compile(r"""\s*+(?:\{\s*+["'}]|\[\s*+[\[{"'\]])""")
_PYTHON = re.compile(r"[\s\[]*+\{'")
_PYTHON_CHARACTERS = 1 << 20
Record = dict[str, Any]
_Value = TypeVar("_Value")
COUNTS = ("prompt_tokens", "reply_tokens", "reasoning_tokens")
"""The fields of a generation that count tokens."""
AMOUNTS = (*COUNTS, "cost")
"""Those that add up, and so belong to only one of the replies that a request gives."""
_OWN = frozenset(("model", "key", *COUNTS))
_NOTHING = {"", "none", "null", "false", "0", "0.0", "nan", "no", "n/a", "-", "{}", "[]"}


def is_too_deep(*values: Any) -> bool:
    """Whether any of these JSON values is nested beyond the limit."""
    level = list(values)
    for _ in range(NESTING):
        if not (level := gc.get_referents(*level)):  # The items of all lists and objects, in one call.
            return False
    return any(isinstance(item, dict | list) for item in level)


def embedded(value: Any) -> Any:
    """The object or list that a string holds; any other value as it is."""
    if type(value) is not str or not _OPENING.match(value):
        return value
    try:
        parsed = _parsed(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return value if is_too_deep(parsed) else parsed


def _parsed(text: str) -> Any:
    if _PYTHON.match(text) and len(text) < _PYTHON_CHARACTERS:  # As pandas writes a cell to CSV.
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text.strip())))
    try:
        return parse_json(text)
    except ValueError:
        return DECODER.decode(text)


@dataclass(frozen=True, slots=True)
class Skip:
    """Why a row gives no reply, in the words that users see."""

    reason: str


class Generation(msgspec.Struct, gc=False):
    """One request to a model, as its log has it. Each layer around the response adds what it knows."""

    text: str | Skip
    """The reply before cleaning, or why there is none."""
    app: Any = None
    prompt: Any = None
    time: Any = None
    model: Any = None
    requested_model: Any = None
    request: Any = None
    """The body or the messages that were sent, which hold whatever of the context is not given here."""
    system: Any = None
    history: Any = None
    prompt_tokens: Any = None
    reply_tokens: Any = None
    reasoning_tokens: Any = None
    team: Any = None
    host: Any = None
    cost: Any = None
    requests: Any = None
    capped: Any = None
    has_tools: Any = None
    family: Any = None
    source: Any = None
    prompt_id: Any = None
    lang: Any = None
    key: Any = None
    """Two generations with the same text and key are one. Without a key, none is a repeat."""
    has_id: bool = True
    """False where the key is only a time, which tells nothing apart once the text is missing too."""
    piece_of: Any = None
    """The id of the response, in logs that give each of its blocks or chunks a row."""


@dataclass(frozen=True, slots=True)
class TurnRow:
    """A row that is one turn of a conversation, and so needs the rows before it."""

    conversation: Any
    role: str
    """user, system or assistant; or model, for a row that says which model answers from here on."""
    said: str | Generation


@dataclass(frozen=True, slots=True)
class Fragment:
    """Part of a record. The other parts have the same key, and may be anywhere in the logs."""

    key: str
    record: Record


@dataclass(frozen=True, slots=True)
class SpanLink:
    """Where a span stands in its trace. The keys are those of fragments."""

    key: str
    parent: str
    model: str | None
    """None unless the span is a call of a model; empty if it does not say which."""


Found = Iterator[Generation | Skip]


@dataclass(frozen=True)
class Format:
    """A kind of record: how to recognise it, and how to read it."""

    marks: tuple[str, ...]
    """Only a record with one of these names is shown to `matches`."""
    matches: Callable[[Record], bool]
    read: Callable[[Record], Iterable[Generation | TurnRow | Skip]]


@dataclass(frozen=True)
class Wrapper:
    """A shape that holds records rather than being one."""

    marks: tuple[str, ...]
    matches: Callable[[Record], bool]
    unwrap: Callable[[Record], Iterable[Record | Fragment | SpanLink | Skip]]


FILTERED = Skip("stopped by a filter")
FAILED = Skip("failed request")
BROKEN_OFF = Skip("broken off by an error")
NOT_JSON = Skip("not valid JSON")
NO_TEXT = Skip("no reply text")
NOT_TEXT = Skip("reply is not text")
NOT_A_GENERATION = Skip("not a model's reply")
UNRECOGNISED = Skip("no reply field")


@lru_cache(maxsize=512)
def spellings(keys: tuple[str, ...]) -> dict[str, str]:
    """A record's keys by their bare names."""
    return {bare_name(key): key for key in reversed(keys)}


@lru_cache(maxsize=8192)
def present(keys: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """Those of `names` that are among `keys`, as they are spelt there."""
    spelt = spellings(keys)
    return tuple(spelt[name] for name in map(bare_name, names) if name in spelt)


def first(record: Any, *names: str) -> Any:
    """The first of `names` that holds something. Zero and false are something."""
    if type(record) is dict or (type(record) is str and type(record := embedded(record)) is dict):
        for key in present(tuple(record), names):
            if (value := record[key]) is not None and value != "" and value == value:
                return value
    return None


def firsts(records: Sequence[Any], *names: str) -> list[Any]:
    """`first` of each record. One look at all their keys shows if none has any of the names."""
    if set(map(type, records)) == {dict} and not present(tuple(set(chain.from_iterable(records))), names):
        return [None] * len(records)
    return [first(record, *names) for record in records]


def converted(convert: Callable[[Any], _Value], values: Sequence[Any]) -> list[_Value]:
    """`convert` of each value, worked out once for each distinct one."""
    if values and values[-1] == values[0] and values.count(values[0]) == len(values):
        return [convert(values[0])] * len(values)
    try:
        distinct = dict.fromkeys(values)
    except TypeError:  # Lists and objects are no keys.
        return list(map(convert, values))
    table = dict(zip(distinct, map(convert, distinct), strict=True))
    return list(map(table.__getitem__, values))


def has(record: Any, *names: str) -> bool:
    """Whether the record has one of `names`, even if it holds nothing."""
    return type(record) is dict and bool(present(tuple(record), names))


def dig(value: Any, *path: str) -> Any:
    """What lies at the end of a path of names, each looked up as by `first`."""
    for name in path:
        value = first(value, name)
    return value


def objects(value: Any) -> list[Record]:
    """The objects in a list, also if the list is JSON in a string."""
    value = embedded(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_set(value: Any) -> bool:
    """Truth, also of a value that a table has turned into text."""
    return bool(value) and str(value).strip().lower() not in _NOTHING


def completed(found: Iterable[Generation | Skip], **known: Any) -> Found:
    """Add what the record around a response knows.

    The response's own id, counts and model are kept. The record's model is then the one that was asked for.
    """
    for item in found:
        if isinstance(item, Generation):
            for name, value in known.items():
                if value is not None and (name not in _OWN or getattr(item, name) in (None, 0)):
                    setattr(item, name, value)
            if item.requested_model in (None, item.model):
                item.requested_model = known.get("model")
            for name in AMOUNTS:  # Several choices share one count.
                known.pop(name, None)
        yield item


_NUMBER = re.compile(r"\d+([.,]\d+)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b")
_LATEST_SECONDS = 1e11
"""The year 5138. Larger numbers count milliseconds, microseconds or nanoseconds."""


def parse_time(value: Any, date_order: str | None) -> datetime | None:
    """A time with a zone; UTC where the log gives none."""
    if type(value) is int and 0 <= value < _LATEST_SECONDS:
        return datetime.fromtimestamp(value, UTC)
    if type(value) is str and value[4:5] == "-":  # Most logs write ISO 8601.
        try:
            return _in_utc(datetime.fromisoformat(value))
        except (ValueError, OverflowError):
            pass
    if isinstance(value, dict) and len(value) == 1:  # Such as MongoDB's {"$date": ...}.
        return parse_time(next(iter(value.values())), date_order)
    if value is None or value != value or (isinstance(value, str) and not value.strip()):
        return None
    try:
        return _in_utc(_moment(value.strip() if isinstance(value, str) else value, date_order))
    except (ValueError, TypeError, ArithmeticError, OSError):
        advice = "use ISO 8601, or go by the order of rows with the field setting time="
        raise Unreadable(f"{str(value)[:40]!r} is not a time; {advice}") from None


def date_order_of(values: Iterable[Any]) -> str | None:
    """Whether a column puts the day or the month first, if its dates show that."""
    dates = filter(None, (_YEAR_LAST.match(value.strip()) for value in values if isinstance(value, str)))
    orders = {("day-first", "month-first")[at] for date in dates for at in (0, 1) if int(date[at + 1]) > 12}
    return orders.pop() if len(orders) == 1 else None


def _in_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


def _moment(value: Any, date_order: str | None) -> datetime:
    if isinstance(value, date):
        return datetime.fromisoformat(value.isoformat())
    if not isinstance(value, str):
        return _from_epoch(float(value))
    if _NUMBER.fullmatch(value) and not (len(value) in (8, 14) and value.startswith("20")):
        return _from_epoch(float(value.replace(",", ".")))
    with suppress(ValueError):
        return datetime.fromisoformat(value)
    return _spelt_out(value, date_order)


def _from_epoch(count: float) -> datetime:
    scale = next((scale for scale in (1, 1e3, 1e6) if count / scale < _LATEST_SECONDS), 1e9)
    return datetime.fromtimestamp(count / scale, UTC)


def _spelt_out(text: str, date_order: str | None) -> datetime:
    year_last = _YEAR_LAST.match(text)
    if year_last and date_order is None:
        one, other = int(year_last[1]), int(year_last[2])
        if one != other and max(one, other) <= 12:
            advice = "add the field setting dates=day-first or dates=month-first"
            raise Unreadable(f"the date {text[:40]!r} can be read in two ways; {advice}")
    day_first = bool(year_last) and date_order == "day-first"
    moment: datetime = parser.parse(text[:80], dayfirst=day_first, default=datetime(1, 1, 1))
    if moment.year == 1:
        raise ValueError("no year")
    return moment
