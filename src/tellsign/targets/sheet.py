"""Sheets, for an app that is asked by hand: a row a query, with the columns id, note, query and reply."""

import csv
import hashlib
import io
import re
import tempfile
import warnings
import zipfile
from abc import abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from typing_extensions import override

from tellsign.base.errors import InputError
from tellsign.base.files import check_output, decode, refuse_newer, write_file
from tellsign.tables import MissingColumn, find_delimiter, read_table, starts_formula
from tellsign.tables.header import column_name
from tellsign.targets.answer import Answer
from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import BaseTarget, Query, Receiver, Target, unsent

_COLUMNS = ("id", "note", "query", "reply")

_VERSION = 1
_MAX_BYTES = 16 << 20
# Rows are matched by id, since spreadsheets alter text. The id carries the format's version.
_ID = re.compile(r"v(\d{1,4})-[0-9a-f]{12}")
_HOW = "Send each query in a new chat, and paste the answer inside its reply cell."


@dataclass(frozen=True)
class _SheetRow:
    id: str
    query: str
    reply: str
    number: int = field(compare=False)


def _id_of(query: Query) -> str:
    return f"v{_VERSION}-{hashlib.sha256(query.folded().text.encode(errors='replace')).hexdigest()[:12]}"


def _new_rows(queries: Iterable[Query]) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for query in queries:
        text, notes = query.folded().text, [] if rows else [_HOW]
        if starts_formula(text):
            text = f"'{text}"
            notes.append("Leave out the query's first apostrophe, if you see it.")
        rows.append({"id": _id_of(query), "note": " ".join(notes), "query": text})
    return rows


def _as_csv(rows: Iterable[Sequence[str]], delimiter: str = ",") -> str:
    text = io.StringIO()
    # Quoting everything keeps a query in one cell where the spreadsheet splits at semicolons too.
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _read_sheet(path: Path) -> list[_SheetRow]:
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES:,} bytes.")
    no_sheet = InputError(f"{path} has no columns id and reply; start from a sheet made by export:NAME.csv.")
    try:
        table = list(read_table(path, ["id", "reply"]))
    except MissingColumn:
        raise no_sheet from None
    if table and not any("id" in row.cells for row in table):
        raise no_sheet
    rows = []
    for row in table:
        key = _ID.fullmatch(row.cells.get("id", "").strip().lower())
        query, reply = (_as_typed(row.cells.get(name, "").strip()) for name in ("query", "reply"))
        if row.stray or (reply and not key):
            raise InputError(
                f"Row {row.number} of {path} has text outside a query's reply cell; "
                "keep the ids, and paste each reply inside one cell."
            )
        if key:
            refuse_newer(path, int(key[1]), _VERSION)
            rows.append(_SheetRow(key[0], query, reply, row.number))
    return rows


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and starts_formula(cell[1:]) else cell


_Rows = list[dict[str, str]]
_NEEDED = ("id", "query", "reply")
# How far beside and below the queries a worksheet is searched: mere formatting may reach its very end.
_WIDEST, _BELOW = 100, 1000


class _Unfit(Exception):
    """Why this file cannot take more rows."""


def _add_rows(path: Path, held: list[_SheetRow], rows: _Rows) -> None:
    """The file is replaced only by one that was read back with all that it `held`."""
    try:
        data = path.read_bytes()
        depth = max((row.number for row in held), default=0) + _BELOW
        grown = _grown_workbook(data, rows, depth) if zipfile.is_zipfile(path) else _grown_csv(data, rows)
        with tempfile.TemporaryDirectory() as folder:
            (trial := Path(folder) / path.name).write_bytes(grown)
            found = _read_sheet(trial)
        if Counter(held) - Counter(found) or len(found) != len(held) + len(rows):
            raise _Unfit("that would alter a cell, such as one that holds a formula")
    except OSError as error:
        raise InputError(f"Cannot add queries to {path}: {error.strerror}.") from error
    except (_Unfit, csv.Error) as error:
        raise InputError(
            f'Cannot add queries to {path}, as {error}; save it as "CSV UTF-8" and run again with that.'
        ) from error
    write_file(path.resolve(), grown, overwrite=True, private=True)


def _header(table: Iterable[Iterable[object]]) -> list[str]:
    """The columns' names, or none."""
    every = ([column_name(cell) for cell in row] for row in table)
    return next((names for names in every if set(_NEEDED) <= set(names)), [])


def _cells(rows: _Rows, names: list[str]) -> list[list[str]]:
    if not names:
        raise _Unfit("it lacks one of the columns id, query and reply")
    return [[row.get(name, "") for name in names] for row in rows]


def _grown_csv(data: bytes, rows: _Rows) -> bytes:
    encoding, plain = decode(data) or ("", "")
    if not (delimiter := find_delimiter(plain, _NEEDED)):
        raise _Unfit("it is neither CSV nor xlsx")
    names = _header(csv.reader(io.StringIO(plain), delimiter=delimiter, skipinitialspace=True))
    added = ("" if plain.endswith("\n") else "\r\n") + _as_csv(_cells(rows, names), delimiter)
    text = data.decode(encoding) + added
    if added.isascii() or encoding.startswith(("utf-16", "utf-32")):
        return text.encode(encoding)
    return text.removeprefix("\ufeff").encode("utf-8-sig")  # Excel needs the mark.


def _grown_workbook(data: bytes, rows: _Rows, depth: int) -> bytes:
    import openpyxl
    from openpyxl.utils.exceptions import IllegalCharacterError

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.namelist()
    if "xl/workbook.xml" not in parts:
        raise _Unfit("it is neither CSV nor xlsx")
    if any(part.startswith(("xl/media/", "xl/charts/", "xl/embeddings/")) for part in parts):
        raise _Unfit("its pictures or charts would be lost")
    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions that it does not know.
            book = openpyxl.load_workbook(io.BytesIO(data), rich_text=True)
    except (KeyError, TypeError, ValueError, SyntaxError) as error:
        raise _Unfit("it has parts that cannot be written back") from error
    for page in book.worksheets:
        height, width = min(page.max_row, depth), min(page.max_column, _WIDEST)
        table = list(page.iter_rows(max_row=height, max_col=width, values_only=True))
        if names := _header(table):
            break
    else:
        raise _Unfit("it lacks one of the columns id, query and reply")
    # Spreadsheets save empty rows below the table, where nobody would look for a new query.
    last = max(number for number, row in enumerate(table, 1) if any(cell is not None for cell in row))
    try:
        for number, cells in enumerate(_cells(rows, names), last + 1):
            for column, text in enumerate(cells, 1):
                page.cell(number, column, text or None)
    except IllegalCharacterError:
        raise _Unfit("a query has a character that xlsx cannot hold") from None
    book.save(grown := io.BytesIO())
    return grown.getvalue()


WORKBOOKS = (".xlsx", ".xls", ".ods")

_CELL_ERROR = re.compile(r"#[A-ZÄÖÜ¡¿/0]{3,12}[?!]|#N/A|Err:\d+")


@dataclass(frozen=True)
class Waiting:
    """The queries of a sheet that a person has yet to carry to the app."""

    path: Path
    count: int
    """Queries that wait for a reply."""
    added: int
    """Those of them that were just given a row."""

    def sentence(self) -> str:
        """What the user has to do next."""
        if not self.count:
            return f"No query waits for a reply in {self.path}."
        waits = "1 query waits" if self.count == 1 else f"{self.count} queries wait"
        new = f" ({self.added} just added at the end)" if self.added else ""
        return (
            f"{waits} for a reply in {self.path}{new}. Send each in a new chat, paste the answer into its "
            "reply cell, and run again with the sheet as the target."
        )


class Sheet(BaseTarget):
    """A target whose queries a person carries to the app."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.path = path

    @abstractmethod
    def add(self, queries: Sequence[Query]) -> int:
        """Give a row to each query that has no empty one, and tell how many that were."""


def is_sheet(target: Target) -> bool:
    """Whether a person carries each query to the app, so that it should be asked in short rounds."""
    return isinstance(target, Sheet)


def add_to_sheet(target: Target, queries: Iterable[Query]) -> Waiting | None:
    """Make sure that `queries`, which are still unanswered, have empty rows. None if `target` is no sheet."""
    if not isinstance(target, Sheet):
        return None
    wanted = list(queries)
    return Waiting(target.path, len(wanted), target.add(wanted))


class Export(Sheet):
    """Notes each query and answers none. The sheet is whole after every round."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise InputError("The queries are exported as CSV; write export:NAME.csv.")
        if path.exists():
            raise InputError(f"{path} already exists and may hold pasted replies; choose another name.")
        check_output(path, overwrite=False)
        super().__init__(path)
        self._queries: list[Query] = []

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        self._write(queries)
        cause = f"the queries are in {self.path}; paste the replies there and run again with it as the target"
        for index, query in enumerate(queries):
            receive(index, unsent(query, cause))

    @override
    def add(self, queries: Sequence[Query]) -> int:
        lacking = _without_row(queries, map(_id_of, self._queries), _id_of)
        self._write(lacking)
        return len(lacking)

    def _write(self, queries: Sequence[Query]) -> None:
        self._queries += queries
        rows = [[row.get(name, "") for name in _COLUMNS] for row in _new_rows(self._queries)]
        write_file(self.path, _as_csv([_COLUMNS, *rows]).encode("utf-8-sig"), overwrite=True, private=True)


class Pasted(Sheet):
    """Gives out each pasted reply once."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._answered = [row for row in _read_sheet(path) if row.reply]
        if not self._answered:
            raise InputError(f"{path} has no replies yet; paste them into its reply column.")
        self._left: defaultdict[str, deque[str]] = defaultdict(deque)
        for row in self._answered:
            self._left[row.id].append(row.reply)
        self._shown: dict[str, str] = {}

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            if left := self._left[self._id(query)]:
                exchange = _answer(left.popleft()).exchange(query, Redactor(), query.wishes)
                receive(index, replace(exchange, requests=0, pasted=True))
            else:
                receive(index, unsent(query, f"{self.name} has no reply to this query", absent=True))

    @override
    def recorded(self) -> tuple[Query, ...]:
        # A spreadsheet may have altered the text of which a row's id was made.
        self._shown = {row.query: row.id for row in self._answered}
        return tuple(Query(row.query) for row in self._answered if row.query)

    @override
    def add(self, queries: Sequence[Query]) -> int:
        rows = _read_sheet(self.path)  # The user may have saved it again.
        taken = Counter(row.id for row in self._answered) - Counter(
            {k: len(v) for k, v in self._left.items()}
        )
        # A reply that is no use, such as a formula's error, has been taken too, and its query gets a new row.
        free = Counter(row.id for row in rows) - taken
        if lacking := _without_row(queries, free.elements(), self._id):
            _add_rows(self.path, rows, _new_rows(lacking))
        return len(lacking)

    def _id(self, query: Query) -> str:
        own = _id_of(query)
        return own if self._left.get(own) else self._shown.get(query.folded().text, own)


def _without_row(queries: Sequence[Query], free: Iterable[str], key: Callable[[Query], str]) -> list[Query]:
    left, lacking = Counter(free), []
    for query in queries:
        left[key(query)] -= 1
        if left[key(query)] < 0:
            lacking.append(query)
    return lacking


def _answer(cell: str) -> Answer:
    if _CELL_ERROR.fullmatch(cell):
        return Answer("", withheld="the spreadsheet took a reply for a formula; type ' before pasting it")
    return Answer(cell)
