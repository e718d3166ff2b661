"""The sheet's format: a row for each query, under the columns id, note, query and reply."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tellsign.errors import InputError
from tellsign.tables import MissingColumn, read_table, starts_formula
from tellsign.targets.exchange import Query
from tellsign.versions import refuse_newer

COLUMNS = ("id", "note", "query", "reply")

_VERSION = 1
_MAX_BYTES = 16 << 20
# Rows are matched by id, since spreadsheets alter text. The id carries the format's version.
_ID = re.compile(r"v(\d{1,4})-[0-9a-f]{12}")
_HOW = "Send each query in a new chat, and paste the answer inside its reply cell."


@dataclass(frozen=True)
class SheetRow:
    id: str
    query: str
    reply: str
    number: int = field(compare=False)


def id_of(query: Query) -> str:
    return f"v{_VERSION}-{hashlib.sha256(query.folded().text.encode(errors='replace')).hexdigest()[:12]}"


def new_rows(queries: Iterable[Query]) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for query in queries:
        text, notes = query.folded().text, [] if rows else [_HOW]
        if starts_formula(text):
            text = f"'{text}"
            notes.append("Leave out the query's first apostrophe, if you see it.")
        rows.append({"id": id_of(query), "note": " ".join(notes), "query": text})
    return rows


def as_csv(rows: Iterable[Sequence[str]], delimiter: str = ",") -> str:
    text = io.StringIO()
    # Quoting everything keeps a query in one cell where the spreadsheet splits at semicolons too.
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def read_sheet(path: Path) -> list[SheetRow]:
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
            rows.append(SheetRow(key[0], query, reply, row.number))
    return rows


def _as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and starts_formula(cell[1:]) else cell
