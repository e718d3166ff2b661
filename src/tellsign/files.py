"""Reading users' small text files, and writing outputs whole or not at all."""

import os
import secrets
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from tellsign.errors import InputError

StrPath = str | os.PathLike[str]

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes) -> tuple[str, str] | None:
    """The encoding, and the text with plain line ends and no byte order mark."""
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # Ranked by encoding: valid UTF-8 with a few emoji looks messier than its misreading does.
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        return None
    return match.encoding, str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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
        raise InputError(f"{path} is not a text file; save it as UTF-8.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def tidy_prompt(text: str) -> str:
    """Undo what editors and spreadsheets do unseen to a prompt, as a model would read it differently."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\r\n", "\n").strip()


def check_output(path: StrPath, *, overwrite: bool) -> None:
    """Refuse an output that cannot be written. Call it before long work, not after."""
    path = Path(path)
    is_empty_folder = path.is_dir() and not any(path.iterdir())
    if path.exists() and not is_empty_folder and not overwrite:
        raise InputError(f"{path} already exists; choose another name, or replace it with --force.")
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
