"""CSV, whichever delimiter the user's spreadsheet chose."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from tellsign.files import RECORD_CHARACTERS, Unreadable
from tellsign.tables.header import TITLE_ROWS, Cells, Columns, Row, under_header

_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,100}[=+\-@＝＋－＠])|^(?=\s)""")
"""Where a formula can start. In some locales a spreadsheet splits cells at semicolons, whatever the file."""
_DELIMITERS = ",;\t|"
ONE_COLUMN = "\x1f"
"""A delimiter that text does not hold. Where the locale's is a semicolon, commas are saved without quotes."""


def _first_rows(start: str, delimiter: str) -> list[Cells]:
    rows: list[Cells] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(start[:50_000]), delimiter=delimiter, skipinitialspace=True)
        rows.extend(islice((row for row in reader if any(map(str.strip, row))), TITLE_ROWS))
    return rows


def find_delimiter(start: str, columns: Columns | Sequence[str]) -> str | None:
    """The delimiter that gives the best header, if any. Prose in cells misleads a statistical sniffer."""
    columns = columns if isinstance(columns, Columns) else Columns(columns)
    tops = {delimiter: _first_rows(start, delimiter) for delimiter in _DELIMITERS}
    headers = {delimiter: found for delimiter, top in tops.items() if (found := columns.header(top))}
    if not headers:
        return None
    # A lone name is a title if, under some delimiter, a wider header follows it.
    titles = {place - 1 for delimiter, (_, place) in headers.items() if len(tops[delimiter][place]) > 1}
    best = max(
        headers, key=lambda d: (len(tops[d][headers[d][1]]) > 1 or headers[d][1] not in titles, headers[d])
    )
    return best if len(tops[best][headers[best][1]]) > 1 else ONE_COLUMN


def csv_rows(lines: Iterable[str], start: str, columns: Columns) -> Iterator[Row]:
    """`start` is how the lines begin."""
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    delimiter = find_delimiter(start, columns)
    reader = csv.reader(
        lines,
        delimiter=delimiter or max(_DELIMITERS, key=start.partition("\n")[0].count),
        strict=delimiter is not None,
        skipinitialspace=True,
    )
    try:
        yield from under_header(enumerate(reader, 1), columns)
    except csv.Error as error:
        raise Unreadable(
            f"the CSV is broken at line {reader.line_num:,} ({error}); check its quotes"
        ) from error


def starts_formula(cell: str) -> bool:
    """Whether a spreadsheet might run the cell, unless an apostrophe stands before it."""
    return bool(_FORMULA.match(cell))


def as_safe_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """A file that Excel reads as UTF-8, with an apostrophe before any text that it would run as a formula."""
    text = io.StringIO()
    cells = ([_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue().encode("utf-8-sig", errors="replace")
