"""CSV, workbooks and Parquet as rows."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any

from tellsign.logs.limits import RECORD_CHARACTERS, SHEET_CELLS, WORKBOOK_BYTES, Unreadable

_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_TITLE_ROWS = 30
"""How far down a header is looked for."""


class NoHeader(Unreadable):
    """No row names a wanted column."""


def column_name(cell: object) -> str:
    return re.sub(r"[\s_]+", "_", str(cell).strip().lstrip("\ufeff")).lower()


def _first_rows(start: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(csv.reader(io.StringIO(start[:50_000]), delimiter=delimiter), _TITLE_ROWS))
    return rows


def _is_header(row: Sequence[Any], columns: Collection[str]) -> bool:
    return any(column_name(cell) in columns for cell in row)


def find_delimiter(start: str, columns: Collection[str]) -> str | None:
    """The delimiter that gives the earliest header, if any. Prose in cells misleads a statistical sniffer."""
    headers = (
        (number, -len(row), rank, delimiter)
        for rank, delimiter in enumerate(",;\t|")
        for number, row in enumerate(_first_rows(start, delimiter))
        if _is_header(row, columns)
    )
    return min(headers, default=(None,))[-1]


def csv_rows(lines: Iterator[str], columns: Collection[str], delimiter: str) -> Iterator[dict[str, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        yield from _under_header(reader, columns, is_delimited=True)
    except csv.Error as error:
        raise Unreadable(
            f"the CSV is broken at line {reader.line_num:,} ({error}); check its quotes"
        ) from error


def _under_header(
    rows: Iterable[Sequence[Any]], columns: Collection[str], *, is_delimited: bool
) -> Iterator[dict[str, Any]]:
    filled = ((n, row) for n, row in enumerate(rows, 1) if any(str(cell).strip() for cell in row))
    top = (row for _, row in islice(filled, _TITLE_ROWS))
    header = next((row for row in top if _is_header(row, columns)), None)
    if header is None:
        raise NoHeader(f"it has no `{next(iter(columns))}` column")
    names = [column_name(cell) for cell in header]
    if twice := [name for name in names if name in columns and names.count(name) > 1]:
        raise Unreadable(f"it has more than one `{twice[0]}` column")
    for number, row in filled:
        if is_delimited and any(cell.strip() for cell in row[len(names) :]):
            raise Unreadable(
                f"row {number:,} has more cells than the header; quote cells that hold the delimiter"
            )
        if row[1:] != header[1:] or column_name(row[0]) != names[0]:  # Joined files repeat the header.
            yield {name: cell for name, cell in zip(names, row, strict=False) if name}


def _check_size(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > WORKBOOK_BYTES:
            raise Unreadable(f"it unpacks to over the limit of {WORKBOOK_BYTES:,} bytes; save it as CSV")
        # A sheet is loaded as a full rectangle, so one stray cell far out would exhaust memory.
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                if corner := _LAST_CELL.search(sheet.read(4096)):
                    width = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(corner[1])))
                    if width * int(corner[2]) > SHEET_CELLS:
                        raise Unreadable(
                            f"a sheet spans over the limit of {SHEET_CELLS:,} cells; save it as CSV"
                        )


def workbook_rows(stream: IO[bytes], columns: Collection[str]) -> Iterator[dict[str, Any]]:
    """The rows of every sheet that has one of `columns`."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(stream):
        _check_size(stream)
    stream.seek(0)
    faults = []
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        for name in workbook.sheet_names:
            try:
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                yield from _under_header(sheet.to_python(), columns, is_delimited=False)
            except NoHeader as fault:
                faults.append(fault)
    except CalamineError as error:
        raise Unreadable(f"it is not a readable workbook ({error})") from error
    if faults and len(faults) == len(workbook.sheet_names):
        raise faults[0]


def parquet_rows(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    import pyarrow as arrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        # Python's datetime has no nanoseconds.
        schema = arrow.schema(
            field.with_type(arrow.timestamp("us")) if arrow.types.is_timestamp(field.type) else field
            for field in file.schema_arrow
        )
        for batch in file.iter_batches(batch_size=64, use_threads=False):
            yield from batch.cast(schema, safe=False).to_pylist()
    except (arrow.ArrowException, OSError, OverflowError) as error:
        raise Unreadable("the Parquet file is damaged or cut short") from error
