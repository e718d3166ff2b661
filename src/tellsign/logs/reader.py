"""Logs in, replies out."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, groupby
from time import perf_counter
from typing import Any, TypeVar

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, Unreadable, reading
from tellsign.logs import names
from tellsign.logs.fields import Fields, NamedResponse
from tellsign.logs.formats import chats
from tellsign.logs.formats.messages import OpenConversations
from tellsign.logs.formats.opentelemetry import join_span
from tellsign.logs.formats.plain import RowItems
from tellsign.logs.record import Reply, ReplyBatch
from tellsign.logs.replies import ReplyMaker, clean
from tellsign.logs.scratch import Scratch
from tellsign.logs.shapes import HEADER_NAMES, RowCount, advice, records_in, shape_of
from tellsign.logs.sources import LogFile, Place, file_rows, open_files
from tellsign.logs.values import Fragment, Generation, Record, Skip, SpanLink, TurnRow
from tellsign.tables.header import Columns, NoHeader

_BATCH_SECONDS = 0.004
"""Rows are read in batches, for this long each. That bounds the memory too, however large the rows are."""
Replies = StrPath | Iterable[StrPath | Reply]
"""A string is always a path, never the text of a reply: wrap that in `Reply(text)`."""
_Row = TypeVar("_Row")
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
    options = {"strict": strict_times, "textless": textless, "context": context}
    yield from chain.from_iterable(read_batches(paths, fields, skipped, **options))


def read_batches(
    paths: StrPath | Iterable[StrPath],
    fields: Mapping[str, str] | None,
    skipped: Counter[str] | None,
    *,
    strict: bool,
    textless: bool,
    context: bool = True,
) -> Iterator[ReplyBatch]:
    """As `read_replies`, in batches of any size, for callers that need only a few of the replies whole."""
    named, skipped = Fields(fields), Counter() if skipped is None else skipped
    with closing(Scratch()) as scratch:
        maker = ReplyMaker(skipped, named.date_order, strict=strict, textless=textless, context=context)
        reader = _LogReader(named, skipped, scratch, maker)
        for batch in reader.read([paths] if isinstance(paths, str | os.PathLike) else list(paths)):
            if size := len(batch):
                yield ReplyBatch(
                    batch.columns | {name: [nothing] * size for name, nothing in named.ignored.items()}
                )


def _in_batches(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    """An error comes after the rows before it, as it would have."""
    batch: list[_Row] = []
    until = perf_counter() + _BATCH_SECONDS
    try:
        for row in rows:
            batch.append(row)
            if perf_counter() > until:
                ready, batch = batch, []
                yield ready
                until = perf_counter() + _BATCH_SECONDS
    except Exception:
        yield batch
        raise
    yield batch


def _plain_items(rows: Sequence[Any]) -> list[RowItems | None]:
    """What each plain row gives, and None for the others. Those of one shape are read together."""
    by_keys = defaultdict(list)
    for place, row in enumerate(rows):
        if type(row) is dict:
            by_keys[tuple(row)].append(place)
    found: list[RowItems | None] = [None] * len(rows)
    for keys, own in by_keys.items():
        if places := (shape := shape_of(keys)).plain_among(rows, own):
            for place, items in zip(places, shape.plain.read([rows[n] for n in places]), strict=True):
                found[place] = items
    return found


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
        self._generations: list[Generation] = []
        self._records: list[Record] = []
        """That of each generation which waits to become a reply."""

    def read(self, paths: list[StrPath]) -> Iterator[ReplyBatch]:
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
        for place, spans in groupby(self._scratch.kept(), key=lambda kept: kept[0]):
            with reading(place.file):
                for records in _in_batches(join_span(parts, below) for _, parts, below in spans):
                    for record in records:
                        self._take(record, self._items(record), total)
                    yield self._replies(place, total)
        yield ReplyBatch.of(self._maker.finish())
        if total.requests:
            self._fields.check_all_seen()
        elif paths:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in self._skipped.most_common())
            raise InputError(
                f"No model's reply or request is in {', '.join(map(str, paths[:3]))}; skipped: {reasons}. "
                f"If there are some, {advice(total.examples)}."
            )

    def _read_file(self, file: LogFile, of_path: RowCount) -> Iterator[ReplyBatch]:
        tally, place, self._conversations = RowCount(), file.place, OpenConversations()
        try:
            for rows in _in_batches(file_rows(file, self._columns)):
                tally.rows += len(rows)
                self._read_rows(rows, place, tally)
                yield self._replies(place, tally)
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

    def _items(self, record: Record) -> _Items:
        shape = shape_of(tuple(record))
        return self._named.read(record, shape) if self._named else shape.read(record)

    def _read_rows(self, rows: list[Any], place: Place, tally: RowCount) -> None:
        plain = [None] * len(rows) if self._named else _plain_items(rows)
        for row, items in zip(rows, plain, strict=True):
            if isinstance(items, Generation):
                self._generations.append(items)
                self._records.append(row)
            elif items is not None:
                self._take(row, items, tally)
            else:
                self._read_row(row, place, tally)

    def _read_row(self, row: Any, place: Place, tally: RowCount) -> None:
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
                self._take(record, self._items(record), tally)

    def _take(self, record: Record, items: _Items, tally: RowCount) -> None:
        for item in items:
            found = self._conversations.follow(item) if isinstance(item, TurnRow) else item
            if isinstance(found, Generation):
                self._generations.append(found)
                self._records.append(record)
            else:
                self._skipped[found.reason] += 1
                tally.note(found, record, is_request=False)

    def _replies(self, place: Place, tally: RowCount) -> ReplyBatch:
        """Those of the generations that wait."""
        generations, records, self._generations, self._records = self._generations, self._records, [], []
        for name in self._fields.named:
            for found, record in zip(generations, records, strict=True):
                setattr(found, name, self._fields.look_up(name, record, place))
        texts = [clean(text) if isinstance(text := found.text, str) else text for found in generations]
        causes = [(text, record) for text, record in zip(texts, records, strict=True) if type(text) is Skip]
        tally.texts += len(texts) - len(causes)
        tally.requests += len(texts) - len(causes)
        for cause, record in causes:
            tally.note(cause, record, is_request=True)
        return self._maker.add(generations, texts)


def each_reply(replies: Replies) -> Iterator[Reply]:
    """The replies in files, folders and records, in the order given."""
    for item in [replies] if isinstance(replies, str | os.PathLike | Reply) else replies:
        if isinstance(item, Reply):
            yield item
        else:
            yield from read_replies(item)
