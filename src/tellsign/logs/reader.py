"""Logs in, replies out."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

from tellsign.errors import InputError
from tellsign.files import StrPath, Unreadable, reading
from tellsign.logs import names
from tellsign.logs.fields import Fields, NamedResponse
from tellsign.logs.formats import chats
from tellsign.logs.formats.messages import OpenConversations
from tellsign.logs.formats.opentelemetry import join_span
from tellsign.logs.hints import RowCount, advice
from tellsign.logs.read_ahead import ahead
from tellsign.logs.record import Reply
from tellsign.logs.replies import ReplyMaker
from tellsign.logs.scratch import Scratch
from tellsign.logs.shapes import HEADER_NAMES, RowShape, records_in, shape_of
from tellsign.logs.sources import LogFile, Place, file_rows, open_files
from tellsign.logs.values import Fragment, Generation, Record, Skip, SpanLink, TurnRow
from tellsign.tables.header import Columns, NoHeader

_Items = Iterable[Generation | TurnRow | Skip]


def read_replies(
    paths: StrPath | Iterable[StrPath],
    *,
    fields: Mapping[str, str] | None = None,
    skipped: Counter[str] | None = None,
    strict_times: bool = False,
    textless: bool = False,
    context: bool = True,
) -> Iterator[Reply]:
    """Stream each generation in the files, folders or archives once. The path "-" is standard input.

    `fields` maps a field of `Reply` to the log's own name for it. Rows that hold no usable reply are
    counted in `skipped`, by reason. A time or a cost that cannot be read is None, or with `strict_times`
    an error.
    With `textless`, a request that left no usable text is also yielded, with an empty `response`.
    Without `context`, system prompts and histories are left out, which is faster.
    """
    named, skipped = Fields(fields), Counter() if skipped is None else skipped
    with closing(Scratch()) as scratch:
        maker = ReplyMaker(
            scratch, skipped, named.date_order, strict_times=strict_times, textless=textless, context=context
        )
        reader = _LogReader(named, skipped, scratch, maker)
        replies = reader.read([paths] if isinstance(paths, str | os.PathLike) else list(paths))
        yield from (replace(reply, **named.ignored) for reply in replies) if named.ignored else replies


class _LogReader:
    def __init__(self, fields: Fields, skipped: Counter[str], scratch: Scratch, maker: ReplyMaker) -> None:
        self._fields, self._skipped, self._scratch, self._maker = fields, skipped, scratch, maker
        self._named = None if fields.response is None else NamedResponse(fields)
        self._field_name = fields.response or "response"
        # A table of turns has `assistant` in its cells.
        usual = [name for name in (*names.RESPONSE, *chats.COLUMNS) if name != "assistant"]
        wanted = [fields.response, fields.response.partition(".")[0]] if fields.response else usual
        self._columns = Columns(wanted, (*HEADER_NAMES, *filter(None, fields.named.values())))
        self._conversations = OpenConversations()

    def read(self, paths: list[StrPath]) -> Iterator[Reply]:
        total = RowCount()
        for path in paths:
            tally = RowCount()
            for file in open_files(path, self._skipped):
                with reading(file.path):
                    yield from self._read_file(file, tally)
            if not tally.is_understood:
                cause = f": {tally.complaint(self._field_name)}" if tally.examples else ""
                raise InputError(f"{path} holds no logs in a known format{cause}.")
            total.add(tally)
        for place, fragments, below in self._scratch.kept():
            with reading(place.file):
                record = join_span(fragments, below)
                yield from self._replies(record, self._items(record), place, total)
        yield from self._maker.finish()
        if total.requests:
            self._fields.check_all_seen()
        elif paths:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self._skipped.most_common())
            raise InputError(
                f"No model's reply or request is in {', '.join(map(str, paths[:3]))}; skipped: {reasons}. "
                f"If there are some, {advice(total.examples)}."
            )

    def _read_file(self, file: LogFile, of_path: RowCount) -> Iterator[Reply]:
        tally, place, self._conversations = RowCount(), file.place, OpenConversations()
        try:
            for row, items in ahead(map(self._if_simple, ahead(file_rows(file, self._columns)))):
                tally.rows += 1
                if items is not None:
                    yield from self._replies(row, items, place, tally)
                else:
                    yield from self._read_row(row, place, tally)
        except NoHeader as fault:
            if file.is_named:
                raise Unreadable(f"{fault}; {advice(fault.sample)}") from fault
            tally.examples = fault.sample
        of_path.add(tally)
        if tally.is_understood:
            return
        if not file.is_named:
            self._skipped["file without replies"] += 1
        elif not tally.rows:
            raise InputError(f"{file.path} is empty: it has no rows.")
        else:
            raise Unreadable(tally.complaint(self._field_name))

    def _items(self, record: Record, shape: RowShape | None = None) -> _Items:
        shape = shape or shape_of(tuple(record))
        return self._named.read(record, shape) if self._named else shape.read(record)

    def _if_simple(self, row: Any) -> tuple[Any, _Items | None]:
        is_simple = type(row) is dict and (shape := shape_of(tuple(row))).is_simple
        return row, self._items(row, shape) if is_simple else None

    def _read_row(self, row: Any, place: Place, tally: RowCount) -> Iterator[Reply]:
        for record in records_in(row, self._fields.has_response):
            if isinstance(record, Skip):
                self._skipped[record.reason] += 1
                tally.note(record, None, is_request=False)
            elif isinstance(record, SpanLink):
                self._scratch.link(record)
            elif isinstance(record, Fragment):
                self._scratch.keep(record, place)
                tally.others += 1
            else:
                yield from self._replies(record, self._items(record), place, tally)

    def _replies(self, record: Record, items: _Items, place: Place, tally: RowCount) -> list[Reply]:
        replies: list[Reply] = []
        for item in items:
            found = self._conversations.follow(item) if isinstance(item, TurnRow) else item
            if not isinstance(found, Generation):
                self._skipped[found.reason] += 1
                tally.note(found, record, is_request=False)
                continue
            for name in self._fields.named:
                setattr(found, name, self._fields.look_up(name, record, place))
            replies += self._maker.add(found)
            if isinstance(found.text, Skip):
                tally.note(found.text, record, is_request=True)
            else:
                tally.texts += 1
                tally.requests += 1
        return replies
