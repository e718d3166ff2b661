"""From the paths that a user gives to rows: files, folders, archives and stdin, each told by its bytes."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from tellsign.base.errors import InputError
from tellsign.base.files import (
    ENCODING_ADVICE,
    RECORD_CHARACTERS,
    StrPath,
    Unreadable,
    check_expansion,
    decode,
    reading,
    too_long,
)
from tellsign.logs.json_files import LINE_WITH_JSON, json_lines, json_records, lines
from tellsign.tables.header import Columns, Row
from tellsign.tables.reader import PARQUET, WORKBOOK, csv_rows, find_delimiter, parquet_rows, workbook_rows

_HEAD_BYTES = 1 << 20
_SUFFIXES = {
    ".json",
    ".jsonl",
    ".ndjson",
    ".har",
    ".log",
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".txt",
}
_ENDING = re.compile(
    rf"(?:(?:{'|'.join(map(re.escape, _SUFFIXES))}|\.md)(?:[._-]\d+)*)?(?:\.gz)?$", re.IGNORECASE
)
_OTHER_PACKINGS = re.compile(
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]", re.DOTALL
)
_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson", ".har"}
_REPLY_SEPARATOR = "%%%"


class Place(NamedTuple):
    """Where a log lies, for users who name an app after its file or folder."""

    file: str
    """Without the suffixes of its format. Other dots stay, as in llama-3.1-8b."""
    folder: str


@dataclass(frozen=True)
class LogFile:
    """An open log, which may be a member of an archive."""

    path: PurePath
    stream: IO[bytes]
    """Unpacked, at its start, and seekable."""
    is_named: bool
    """Given by the user, not found in a folder or archive."""

    @property
    def suffix(self) -> str:
        """The one that tells the format, past those of compression and rotation (app.jsonl.2.gz)."""
        return _suffix(self.path)

    @property
    def place(self) -> Place:
        """The names that `@file` and `@folder` stand for."""
        return Place(_ENDING.sub("", self.path.name), Path(self.path).absolute().parent.name)

    def head(self, size: int = _HEAD_BYTES) -> bytes:
        """The first bytes. The stream stays at its start."""
        return _head(self.stream, size)


def _suffix(path: PurePath) -> str:
    telling = (s for s in reversed(path.suffixes) if s.lower() != ".gz" and s.strip(".-_0123456789"))
    return next(telling, "").lower()


def _head(stream: IO[bytes], size: int) -> bytes:
    head = stream.read(size)
    stream.seek(0)
    return head


class _Gunzip(gzip.GzipFile):
    def __init__(self, packed: IO[bytes]) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._packed = packed

    def read(self, size: Any = -1) -> bytes:
        data = super().read(size)
        check_expansion(self.tell(), self._packed.tell())
        return data


def open_files(path: StrPath, skipped: Counter[str]) -> Iterator[LogFile]:
    """Each log under `path`, open until the next one is asked for."""
    if os.fspath(path) == "-":
        with reading(PurePath("standard input")):
            yield from _unpack(PurePath("standard input"), sys.stdin.buffer, skipped, is_named=True)
        return
    path = Path(path)
    with reading(path):
        files = _walk(path, skipped) if path.is_dir() else [path]
    for file in files:
        with reading(file), file.open("rb") as stream:
            yield from _unpack(file, stream, skipped, is_named=file == path)


def _walk(folder: Path, skipped: Counter[str]) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise Unreadable(f"{error.filename}: {error.strerror}")

    found = (Path(parent, name) for parent, _, names in os.walk(folder, onerror=refuse) for name in names)
    logs = [file for file in found if _is_log(file.relative_to(folder), skipped) and file.is_file()]
    return sorted(logs, key=_natural_order)


def _natural_order(path: PurePath) -> list[str]:
    """part-2 before part-10: in a log without times, file order is the timeline."""
    return [run.zfill(24) if run.isdigit() else run for run in re.split(r"(\d+)", str(path))]


def _is_log(path: PurePath, skipped: Counter[str]) -> bool:
    if any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts):
        return False
    if _suffix(path) in _SUFFIXES or path.suffix.lower() == ".gz":  # Cloud exports are named 000000.gz.
        return True
    skipped["file of another kind"] += 1
    return False


def _unpack(path: PurePath, stream: IO[bytes], skipped: Counter[str], *, is_named: bool) -> Iterator[LogFile]:
    with ExitStack() as stack:
        if not stream.seekable() or stream.tell():
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            spool.seek(0)
            stream = spool
        if _head(stream, 2) == _GZIP:
            stream = stack.enter_context(io.BufferedReader(_Gunzip(stream), 1 << 16))
        if _OTHER_PACKINGS.match(_head(stream, 512)):
            raise Unreadable("only zip and gzip are unpacked; unpack it first")
        if is_named and _head(stream, 4) == _ZIP:
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if not {"xl/workbook.xml", "xl/workbook.bin", "mimetype"} & set(archive.namelist()):
                yield from _members(path, archive, stream.seek(0, io.SEEK_END), skipped)
                return
            stream.seek(0)
        yield LogFile(path, stream, is_named)


def _members(path: PurePath, archive: zipfile.ZipFile, size: int, skipped: Counter[str]) -> Iterator[LogFile]:
    members = archive.infolist()
    # Many small members, or members that share their bytes, each pass a check of their own.
    check_expansion(sum(member.file_size for member in members), size)
    for member in sorted(members, key=lambda member: _natural_order(PurePath(member.filename))):
        if member.is_dir() or not _is_log(PurePath(member.filename), skipped):
            continue
        check_expansion(member.file_size, member.compress_size)
        try:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise NotImplementedError  # Python unpacks the other methods without a bound.
            stream = archive.open(member)
        except RuntimeError as error:
            raise Unreadable(
                "the archive is encrypted or packed by a rare method; unpack it first"
            ) from error
        with stream:
            yield from _unpack(path / member.filename.lstrip("/"), stream, skipped, is_named=False)


def read_rows(path: StrPath, *, column: str | Sequence[str] = "prompt") -> Iterator[dict[str, Any]]:
    """The rows of a table in any supported container. Its header names `column`, or one of several.

    Names from a CSV or xlsx header are trimmed and in lower case, with `_` for spaces.
    """
    columns = Columns([column] if isinstance(column, str) else list(column))
    for file in open_files(path, Counter()):
        with reading(file.path):
            for row in file_rows(file, columns):
                if not isinstance(row, dict):
                    raise InputError(
                        f"{file.path} is not a table with a `{columns.first}` column throughout."
                    )
                yield row


def file_rows(file: LogFile, columns: Columns) -> Iterator[Any]:
    """Rows, or strings from a text file."""
    head = file.head()
    if head.startswith(PARQUET):
        return parquet_rows(file.stream)
    if head.startswith(WORKBOOK):
        return (row.cells for row in workbook_rows(file.stream, columns))
    encoding, start = _decode(head)
    text = io.TextIOWrapper(file.stream, encoding)
    if not start.strip() and len(head) < _HEAD_BYTES:
        return iter(())
    if file.suffix == ".txt" and _STARTS_AS_JSON.match(start) and not _is_json_log(start, columns):
        return _text_replies(text)  # A reply may itself be JSON.
    if file.suffix in _JSON_SUFFIXES or _STARTS_AS_JSON.match(start):
        return json_records(text, start, is_lines=file.suffix in {".jsonl", ".ndjson", ".log"})
    if file.suffix in {".txt", ".md"} and find_delimiter(start, list(columns.wanted)) != "\t":
        return _text_replies(text)  # With tabs it is a spreadsheet's "Unicode text".
    delimiter = find_delimiter(start, columns)
    is_table = delimiter == "\t" or (delimiter is not None and file.suffix in {".csv", ".tsv"})
    if not is_table and LINE_WITH_JSON.search(start):  # A server's messages, with JSON among them.
        return json_lines(text)
    return map(_whole_cells, csv_rows(lines(text), start, columns))


def _whole_cells(row: Row) -> dict[str, str]:
    if row.stray:
        raise Unreadable(
            f"row {row.number:,} has more cells than the header; quote cells that hold the delimiter"
        )
    return row.cells


def _is_json_log(start: str, columns: Columns) -> bool:
    return columns.are_among(re.findall(r'"([\w .@-]{1,40})"\s*:', start[:50_000])) or bool(
        re.match(r'\s*\{.*\}\s*\n\{"', start)
    )


def _decode(head: bytes) -> tuple[str, str]:
    """The encoding of a file, and the text that it starts with."""
    if len(head) == _HEAD_BYTES:  # Do not judge the encoding by half a character.
        head = head[: next((end for end in range(len(head), 0, -4) if head[end - 4 : end].isascii()), None)]
    encoding, start = decode(head) or ("", "\0")
    if "\0" in start[:100]:
        raise Unreadable(f"it is not a log in a known format or encoding; {ENCODING_ADVICE}")
    return "utf-8-sig" if encoding == "utf-8" else encoding, start


def _text_replies(text: io.TextIOBase) -> Iterator[str]:
    reply = io.StringIO()
    for line in lines(text):
        if line.strip() == _REPLY_SEPARATOR:
            yield reply.getvalue()
            reply = io.StringIO()
        elif reply.write(line) and reply.tell() > RECORD_CHARACTERS:
            raise too_long("a reply")
    if reply.getvalue().strip():
        yield reply.getvalue()
