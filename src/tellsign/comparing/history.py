"""The history file: one JSON line a run, each with its format and version. Its runs are pooled."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from tellsign.base.errors import InputError
from tellsign.base.files import check_output, read_text, refuse_newer
from tellsign.comparing.answers import FALSE_ALARMS
from tellsign.comparing.result import Comparison, PastRun
from tellsign.comparing.verdict import some_requests
from tellsign.stats.sequential import SHARES, Share, pooled

_FORMAT = "tellsign-history"
_VERSION = 2
_MOST_BYTES = 64 << 20
_RUN = TypeAdapter(PastRun)
_OPENING = json.dumps({"format": _FORMAT})[:-1]


def read_history(path: Path) -> tuple[PastRun, ...]:
    """Call it before the run, so that a file that cannot be used costs no requests."""
    check_output(path, overwrite=True)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return ()
    lines = enumerate(read_text(path, limit=_MOST_BYTES).split("\n"), 1)
    return tuple(filter(None, (_run(line.strip(), f"Line {number} of {path}") for number, line in lines)))


def _run(line: str, place: str) -> PastRun | None:
    """None for a blank line, and for one that a kill or a full disk tore."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        if _OPENING.startswith(line[: len(_OPENING)]):
            return None
    else:
        with suppress(ValueError, TypeError, KeyError):
            if record["format"] == _FORMAT:
                refuse_newer(place, record["version"], _VERSION)
                return _RUN.validate_python(record)
    raise InputError(f"{place} is not a run in a history of comparisons.", argument="history")


def with_history(result: Comparison, past: Sequence[PastRun], path: Path, *, is_new: bool) -> Comparison:
    """`result` after pooling, with its run added to the file. One that was only replayed `is_new` no more."""
    if not is_new:
        note = f"The suspect was sent no request, so nothing was added to {path}."
        return replace(result, history=tuple(past), notes=(*result.notes, note))
    nearest, now = result.nearest, datetime.now(UTC).replace(microsecond=0)
    run = PastRun(
        now, result.target, nearest.candidate, result.verdict, nearest.separation, "", curve=nearest.curve
    )
    result = _pooled(result, [*past, run])
    run = replace(run, verdict=result.verdict, reason=result.reason, swapped_share=nearest.swapped_share)
    try:
        _append(path, run, result)
    except OSError as error:
        result = replace(result, notes=(*result.notes, f"Cannot add this run to {path}: {error.strerror}."))
    return replace(result, history=(*past, run))


def _pooled(result: Comparison, runs: Sequence[PastRun]) -> Comparison:
    """Over the runs of the same two sides since the last finding, which has been reported already."""
    own = [run for run in runs if (run.target, run.candidate) == (runs[-1].target, runs[-1].candidate)]
    since = list(takewhile(lambda run: run.verdict != "different", reversed(own)))[::-1]
    since = [run for run in since if len(run.curve) == len(SHARES)]
    if len(since) < 2 or since[-1] is not runs[-1]:
        return result
    curves = [np.array(run.curve) for run in since]
    chance, start = pooled(curves)
    if chance > FALSE_ALARMS:
        return result
    share = Share.of(np.sum(curves[start:], axis=0))
    reason = (
        f"{some_requests(share)} are not answered by {runs[-1].candidate}. No one run shows that, but the "
        f"{len(since) - start} runs since {since[start].time:%Y-%m-%d} do together."
    )
    return replace(result, verdict="different", match=None, reason=reason, swapped_share=share)


def _append(path: Path, run: PastRun, result: Comparison) -> None:
    whole = to_jsonable_python(result, exclude={"history", "specimens"})
    line = json.dumps({"format": _FORMAT, "version": _VERSION, **whole, **to_jsonable_python(run)})
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        # An editor may have dropped the last line's end.
        file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + f"{line}\n".encode())
