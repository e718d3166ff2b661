"""Takes records out of what pages, batches, collectors and tables put around them."""

from collections.abc import Callable, Iterator
from typing import Any

from tellsign.logs import names
from tellsign.logs.formats import chats
from tellsign.logs.formats.turns import conversation_of
from tellsign.logs.hints import REPLY_LIKE
from tellsign.logs.json_rows import LINE_WITH_JSON
from tellsign.logs.json_values import embedded
from tellsign.logs.shapes import shape_of
from tellsign.logs.values import UNRECOGNISED, Fragment, Record, Skip, SpanLink, first, has, objects
from tellsign.tables.header import bare_name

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


def records(row: Any, is_named: Callable[[Record], bool], depth: int = _DEPTH) -> Records:
    """The records in a row. `is_named` tells one that has the response field that the user named."""
    if isinstance(row, str):
        parsed = embedded(row) if depth < _DEPTH else row
        is_record = isinstance(parsed, dict) and _is_known(parsed, is_named)
        yield from records(parsed, is_named, depth) if is_record else [{"response": row}]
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
            yield from records(item, is_named, depth - 1)


def _unwrap(row: Record, is_named: Callable[[Record], bool], depth: int) -> Records:
    shape = shape_of(tuple(row))
    if wrapper := next((wrapper for wrapper in shape.wrappers if wrapper.matches(row)), None):
        yield from wrapper.unwrap(row)
    elif is_named(row) or shape.plain.responses or shape.format_of(row):
        yield row
    elif carried := _carried(row, is_named):
        yield from records(carried, is_named, depth - 1)
    elif (items := _listed(row)) is not None:
        around = {key: value for key, value in row.items() if bare_name(key) in _INHERITED}
        if chats.is_chat(chats.turns_in(items[:5])) and conversation_of(objects(items)[0]) is None:
            around["conversation_id"] = conversation_of(row) or first(row, "id")
        for item in items:
            for record in records(item, is_named, depth - 1):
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
