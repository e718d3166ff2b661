"""From the paths that a user gives to byte streams: files, folders, zip archives, gzip and stdin."""

import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from tellsign.files import StrPath, Unreadable, check_expansion, reading

HEAD_BYTES = 1 << 20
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


class Place(NamedTuple):
    file: str
    """Without the suffixes of its format. Other dots stay, as in llama-3.1-8b."""
    folder: str


@dataclass(frozen=True)
class LogFile:
    path: PurePath
    stream: IO[bytes]
    """Unpacked, at its start, and seekable."""
    is_named: bool
    """Given by the user, not found in a folder or archive."""

    @property
    def suffix(self) -> str:
        return _suffix(self.path)

    @property
    def place(self) -> Place:
        return Place(_ENDING.sub("", self.path.name), Path(self.path).absolute().parent.name)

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
