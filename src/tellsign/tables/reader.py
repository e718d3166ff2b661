"""A small table that a user has filled in."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from tellsign.files import RECORD_CHARACTERS, StrPath, read_text, reading
from tellsign.tables import workbooks
from tellsign.tables.delimited import csv_rows
from tellsign.tables.header import Columns, Row


def read_table(path: StrPath, columns: Sequence[str]) -> Iterator[Row]:
    """The rows of a CSV file or a workbook, under the header that names most of `columns`.

    Names are trimmed and in lower case, with `_` for spaces. Raises `MissingColumn` if no row names any.
    """
    with reading(path), Path(path).open("rb") as stream:
        if stream.peek(4).startswith(workbooks.SIGNATURES):
            yield from workbooks.workbook_rows(stream, Columns(columns))
        else:
            text = read_text(path, limit=RECORD_CHARACTERS)
            yield from csv_rows(io.StringIO(text), text, Columns(columns))
