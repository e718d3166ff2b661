"""Workbooks, loaded by a process of their own.

A sheet is loaded as a full rectangle, so one stray cell far out asks for gigabytes, and the parser ends
its process when it does not get them. No look at the file foresees that for every kind of workbook.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import IO

from tellsign.files import SHEET_CELLS, WORKBOOK_BYTES, WORKBOOK_MEMORY, Unreadable
from tellsign.tables.header import Columns, NoHeader, Row, under_header

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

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
