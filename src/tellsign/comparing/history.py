"""The history file: one JSON line a run, each with its format and version."""

import json
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tellsign.comparing.result import Comparison, PastRun
from tellsign.errors import InputError
from tellsign.files import check_output, read_text
from tellsign.versions import refuse_newer

_FORMAT = "tellsign-history"
_VERSION = 1
_MOST_BYTES = 64 << 20
_RUN = TypeAdapter(PastRun)


def read_history(path: Path) -> tuple[PastRun, ...]:
    """Call it before the run, so that a file that cannot be used costs no requests."""
    check_output(path, overwrite=True)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return ()
    lines = enumerate(read_text(path, limit=_MOST_BYTES).split("\n"), 1)
    return tuple(_run(line, f"Line {number} of {path}") for number, line in lines if line.strip())


def _run(line: str, place: str) -> PastRun:
    try:
        record = json.loads(line)
        if record["format"] == _FORMAT:
            refuse_newer(place, record["version"], _VERSION)
            return _RUN.validate_python(record)
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InputError(f"{place} is not a result of `tellsign compare --history`.")


def append_run(path: Path, result: Comparison) -> PastRun:
    nearest, now = result.nearest, datetime.now(UTC).replace(microsecond=0)
    run = PastRun(now, result.target, nearest.candidate, result.verdict, nearest.separation, result.reason)
    whole = to_jsonable_python(result, exclude={"history", "specimens"})
    line = json.dumps({"format": _FORMAT, "version": _VERSION, **to_jsonable_python(run), **whole})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            # An editor may have dropped the last line's end.
            file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + f"{line}\n".encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return run
