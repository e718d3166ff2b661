"""Reading and writing files safely: encodings, limits on size, atomic writes and the versions of formats."""

import csv
import gzip
import json
import os
import re
import secrets
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tellsign.base.errors import InputError

StrPath = str | os.PathLike[str]

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# These are listed so that they are told from Windows-1252, and refused. Among themselves they are too alike.
_OTHERS = (
    *(f"cp{page}" for page in (850, 866, 874, 932, 949, 1250, 1251, 1253, 1254, 1255, 1256, 1257)),
    *("big5hkscs", "gb18030", "koi8-r", "mac-roman"),
)
# A few stray marks weigh little in the detector's statistics: UTF-8 beside one bad byte, and a Mac's quotes
# and dashes, which Windows-1252 would show as capitals inside a word.
_MISREAD = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80|[a-z\d][\xd0-\xd5]| [\xd0\xd1] ")
ENCODING_ADVICE = 'save it as UTF-8 (in Excel, as "CSV UTF-8")'


def decode(data: bytes) -> tuple[str, str] | None:
    """The encoding, and the text with plain line ends and no byte order mark.

    None unless the data is Unicode or Windows-1252.
    """
    import chardet

    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=("ascii", *_UNICODE, "cp1252", *_OTHERS),
        compat_names=False,
        no_match_encoding="utf-8",
    )
    encoding = "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])
    try:
        text = data.decode(encoding)
        # Code pages share letters, so the one that was found may give the very same text.
        if encoding not in _UNICODE and (text != data.decode(encoding := "cp1252") or _MISREAD.search(data)):
            return None
    except UnicodeError:
        return None
    return encoding, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: StrPath, *, limit: int = 1 << 20) -> str:
    """The text of a file of at most `limit` bytes, with plain line ends and no byte order mark."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    _, text = decode(data) or ("", "\0")
    if "\0" in text:
        raise InputError(f"{path} is not a text file in a known encoding; {ENCODING_ADVICE}.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def tidy_prompt(text: str) -> str:
    """Undo what editors and spreadsheets do unseen to a prompt, as a model would read it differently."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\r\n", "\n").strip()


def cache_folder() -> Path:
    """Where Tellsign keeps what it can make or fetch again. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tellsign")


def check_output(path: StrPath, *, overwrite: bool) -> None:
    """Refuse an output that cannot be written. Call it before long work, not after."""
    path = Path(path)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or replace it.", argument="overwrite")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a writable folder.")


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    """A free name beside `path`, cleared afterwards."""
    staged = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield staged
        finally:
            if staged.is_dir():
                shutil.rmtree(staged)
            else:
                staged.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_file(path: StrPath, data: bytes, *, overwrite: bool, private: bool = False) -> None:
    """Write atomically. A private file is readable by its owner alone from its first byte on."""
    check_output(path, overwrite=overwrite)
    with _staging(Path(path).resolve()) as staged:
        staged.touch(0o600 if private else 0o666, exist_ok=False)
        with staged.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)


@contextmanager
def write_folder(path: StrPath, *, overwrite: bool) -> Iterator[Path]:
    """Yield a folder to fill. Its files move to `path` on success; other files there stay."""
    check_output(path, overwrite=overwrite)
    path = Path(path).resolve()
    with _staging(path) as staged:
        staged.mkdir()
        yield staged
        if not path.exists():
            staged.rename(path)
            return
        for file in sorted(staged.iterdir()):
            file.replace(path / file.name)


RECORD_CHARACTERS = 16 << 20
NESTING = 100
_EXPANSION = 500
"""Unpacked bytes for each packed byte. Real logs reach a few dozen; deflate itself stops near 1,000."""
WORKBOOK_BYTES = 100 << 20
WORKBOOK_MEMORY = 1 << 30
SHEET_CELLS = 10_000_000
"""A sheet cannot be streamed, so its size is capped."""


class Unreadable(Exception):
    """Why a file cannot be read, worded to follow "Cannot read FILE:"."""

    error: type[InputError] = InputError


def too_long(what: str) -> Unreadable:
    """The refusal of a record that passes `RECORD_CHARACTERS`."""
    return Unreadable(f"{what} is longer than the limit of {RECORD_CHARACTERS:,} characters")


def too_deep(what: str) -> Unreadable:
    """The refusal of a record that passes `NESTING`."""
    return Unreadable(f"{what} is nested deeper than the limit of {NESTING} levels")


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a decompression bomb, by its sizes in bytes so far."""
    if unpacked > max(RECORD_CHARACTERS, _EXPANSION * packed):
        raise Unreadable(
            f"it unpacks to over {_EXPANSION} times its size; if you trust it, give it as plain text"
        )


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn any failure to read `path` into one sentence."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"Cannot read {path}: its text encoding is mixed; save it as UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: the compressed data is damaged or cut short.") from error
    except RecursionError:
        raise InputError(f"Cannot read {path}: {too_deep('a record')}.") from None
    except MemoryError:
        raise InputError(f"Cannot read {path}: it needs more memory than there is; split it.") from None
    except Unreadable as error:
        raise error.error(f"Cannot read {path}: {error}.") from error
    except (csv.Error, OSError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def refuse_newer(place: object, version: object, newest: int) -> None:
    """Call it before validating the rest, which a newer format would fail in a less helpful way."""
    if isinstance(version, int) and version > newest:
        raise InputError(f"{place} has format version {version}, which needs a newer Tellsign; upgrade it.")


def envelope(kind: str, version: int, sha256: str, body: dict[str, Any]) -> dict[str, Any]:
    """A stored file's JSON: its format, version and checksum before the body."""
    return {"format": f"tellsign-{kind}", "version": version, "sha256": sha256, **body}


def open_envelope(
    path: StrPath, kind: str, newest: int, *, made_by: str, limit: int = 1 << 20
) -> tuple[object, dict[str, Any]]:
    """The stated checksum and the body of a JSON file. No error quotes it: it may be secret."""
    try:
        body = json.loads(read_text(path, limit=limit))
    except (ValueError, RecursionError):
        raise InputError(f"{path} is damaged or not a {kind}: it is not valid JSON.") from None
    if not isinstance(body, dict) or body.pop("format", None) != f"tellsign-{kind}":
        raise InputError(f"{path} is damaged or not a {kind} made by `tellsign {made_by}`.")
    version = body.pop("version", None)
    refuse_newer(path, version, newest)
    if version not in range(1, newest + 1):
        raise altered(path)
    return body.pop("sha256", None), body


def altered(path: StrPath) -> InputError:
    """The error for a stored file that was edited or cut."""
    return InputError(f"{path} is damaged: its contents do not match its version or checksum.")
