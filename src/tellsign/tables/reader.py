"""The rows of CSV in any dialect, of Parquet, and of workbooks, which a process of their own loads.

A sheet is loaded as a full rectangle, so one stray cell far out asks for gigabytes, and the parser ends
its process when it does not get them. No look at the file foresees that for every kind of workbook.
"""

import csv
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

from tellsign.base.files import (
    RECORD_CHARACTERS,
    SHEET_CELLS,
    WORKBOOK_BYTES,
    WORKBOOK_MEMORY,
    StrPath,
    Unreadable,
    check_expansion,
    read_text,
    reading,
)
from tellsign.tables.header import TITLE_ROWS, Cells, Columns, NoHeader, Row, under_header

_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,100}[=+\-@＝＋－＠])|^(?=\s)""")
"""Where a formula can start. In some locales a spreadsheet splits cells at semicolons, whatever the file."""
_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\x1f"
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
    return best if len(tops[best][headers[best][1]]) > 1 else _ONE_COLUMN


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


PARQUET, WORKBOOK = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How such files begin."""

_BATCH_ROWS = 16
"""Rows may share one stored text of the greatest length, and a batch is unpacked before it can be weighed."""


def parquet_rows(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    """The rows as plain values. A file that unpacks past the limit is refused."""
    import pyarrow as arrow
    from pyarrow import parquet

    packed, unpacked = stream.seek(0, io.SEEK_END), 0
    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), packed)
        schema = arrow.schema(field.with_type(_plain(field.type)) for field in file.schema_arrow)
        is_plain = schema == file.schema_arrow
        for batch in file.iter_batches(batch_size=_BATCH_ROWS, use_threads=False):
            rows = batch if is_plain else batch.cast(schema, safe=False)
            unpacked += rows.nbytes
            check_expansion(unpacked, packed)
            yield from rows.to_pylist()
    except MemoryError:
        raise
    except (arrow.ArrowException, OSError, OverflowError) as error:
        raise Unreadable("the Parquet file is damaged or cut short") from error


def _plain(kind: Any) -> Any:
    """Python's datetime has no nanoseconds, and a category weighs what its text does."""
    import pyarrow as arrow

    if arrow.types.is_timestamp(kind):
        return arrow.timestamp("us")
    return kind.value_type if arrow.types.is_dictionary(kind) else kind


_LOADER = Path(__file__).with_name("workbook_loader.py")
_TOO_LARGE = (
    f"a sheet is too large (the limits are {SHEET_CELLS:,} cells and {WORKBOOK_MEMORY >> 30} GiB of memory); "
    "delete stray cells far from the table, or save it as CSV"
)


def workbook_rows(stream: IO[bytes], columns: Columns) -> Iterator[Row]:
    """The rows of every sheet that has a header."""
    faults, sheets = [], 0
    with tempfile.TemporaryFile() as loaded:
        _load(_contents(stream), loaded)
        for _, rows in groupby(map(json.loads, loaded), key=lambda row: row[0]):
            sheets += 1
            try:
                yield from under_header(((number, cells) for _, number, cells in rows), columns)
            except NoHeader as fault:
                faults.append(fault)
    if len(faults) == sheets:
        raise faults[0] if faults else NoHeader(columns.first, [])


def _contents(stream: IO[bytes]) -> bytes:
    size = 0
    if stream.read(2) == b"PK":
        with zipfile.ZipFile(stream) as archive:
            size = sum(member.file_size for member in archive.infolist())
    stream.seek(0)
    data = stream.read(WORKBOOK_BYTES + 1)
    if max(size, len(data)) > WORKBOOK_BYTES:
        raise Unreadable(f"it unpacks to over the limit of {WORKBOOK_BYTES:,} bytes; save it as CSV")
    return data


def _load(data: bytes, loaded: IO[bytes]) -> None:
    limits = map(str, (WORKBOOK_MEMORY, SHEET_CELLS, WORKBOOK_BYTES))
    command = [sys.executable, "-P", str(_LOADER), *limits]
    done = subprocess.run(command, input=data, stdout=loaded, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()
        if not cause or any(
            sign in cause for sign in ("MemoryError", "memory allocation", "capacity overflow")
        ):
            raise Unreadable(_TOO_LARGE)
        raise Unreadable(f"it is not a readable workbook ({cause.splitlines()[-1][:200]})")
    loaded.seek(0)


def read_table(path: StrPath, columns: Sequence[str]) -> Iterator[Row]:
    """The rows of a CSV file or a workbook, under the header that names most of `columns`.

    Names are trimmed and in lower case, with `_` for spaces. Raises `MissingColumn` if no row names any.
    """
    with reading(path), Path(path).open("rb") as stream:
        if stream.peek(4).startswith(WORKBOOK):
            yield from workbook_rows(stream, Columns(columns))
        else:
            text = read_text(path, limit=RECORD_CHARACTERS)
            yield from csv_rows(io.StringIO(text), text, Columns(columns))
