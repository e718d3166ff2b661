"""From the paths that a user gives to byte streams: files, folders, zip archives, gzip and stdin."""

import csv
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.logs.limits import Unreadable, check_expansion

HEAD_BYTES = 1 << 20
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".har", ".log", ".csv", ".tsv", ".xlsx", ".parquet", ".txt"}
_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    path: PurePath
    stream: IO[bytes]
    """Unpacked, at its start, and seekable."""
    is_named: bool
    """Given by the user, not found in a folder or archive."""

    @property
    def suffix(self) -> str:
        return _suffix(self.path)

    def head(self, size: int = HEAD_BYTES) -> bytes:
        return _head(self.stream, size)


def _suffix(path: PurePath) -> str:
    """The suffix that tells the format, past those of compression and rotation (app.jsonl.2.gz)."""
    telling = (s for s in reversed(path.suffixes) if s.lower() != ".gz" and s.strip(".-_0123456789"))
    return next(telling, "").lower()


def _head(stream: IO[bytes], size: int) -> bytes:
    head = stream.read(size)
    stream.seek(0)
    return head


@contextmanager
def reading(path: PurePath) -> Iterator[None]:
    """Turn any failure to read `path` into one sentence."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: its text encoding is mixed; save it as UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: the compressed data is damaged or cut short.") from error
    except (Unreadable, csv.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from error


class _Gunzip(gzip.GzipFile):
    def __init__(self, packed: IO[bytes]) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._packed = packed

    def read(self, size: Any = -1) -> bytes:
        data = super().read(size)
        check_expansion(self.tell(), self._packed.tell())
        return data


def open_sources(path: StrPath, skipped: Counter[str]) -> Iterator[Source]:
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
    if _suffix(path) in _SUFFIXES:
        return True
    skipped["file of another kind"] += 1
    return False


def _unpack(path: PurePath, stream: IO[bytes], skipped: Counter[str], *, is_named: bool) -> Iterator[Source]:
    with ExitStack() as stack:
        if not stream.seekable() or stream.tell():
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            spool.seek(0)
            stream = spool
        if _head(stream, 2) == _GZIP:
            stream = stack.enter_context(io.BufferedReader(_Gunzip(stream), 1 << 16))
        if is_named and _head(stream, 4) == _ZIP:
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if not {"xl/workbook.xml", "mimetype"} & set(archive.namelist()):
                yield from _members(path, archive, skipped)
                return
            stream.seek(0)
        yield Source(path, stream, is_named)


def _members(path: PurePath, archive: zipfile.ZipFile, skipped: Counter[str]) -> Iterator[Source]:
    for member in sorted(archive.infolist(), key=lambda member: _natural_order(PurePath(member.filename))):
        if member.is_dir() or not _is_log(PurePath(member.filename), skipped):
            continue
        check_expansion(member.file_size, member.compress_size)
        try:
            stream = archive.open(member)
        except RuntimeError as error:
            raise Unreadable("the archive is encrypted or packed by an unknown method; unpack it") from error
        with stream:
            yield from _unpack(path / member.filename.lstrip("/"), stream, skipped, is_named=False)
