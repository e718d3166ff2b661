"""Replies held on disk, so that apps can be judged one at a time and in order, however the log is sorted."""

import sys
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate, count, islice, repeat
from math import inf
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from tellsign.base.arrays import Indices
from tellsign.base.errors import InputError
from tellsign.evidence.tokenizers.logged import LONGEST_TEXT, Call
from tellsign.logs.formats.messages import Turns
from tellsign.logs.record import Reply, ReplyBatch
from tellsign.logs.values import converted
from tellsign.scanning.intake import EARLIEST_DATE, app_names
from tellsign.scanning.style.series import LONGEST_REPLY, Entry, excerpt, sentence_hashes, shortened

_HELD_BYTES = 32 << 20
"""Of distinct system prompts, whose tokens may have to be counted. They never go to disk."""
_LATEST = datetime.max.replace(microsecond=0, tzinfo=UTC).timestamp()
_AS_LOGGED = ("capped", "has_tools", "prompt_tokens", "reply_tokens", "reasoning_tokens")


class _Stored(msgspec.Struct, array_like=True, gc=False):
    """A reply in the file: first what style needs, then what bears on its token counts."""

    model: str | None
    text: str
    prompt: str
    instructions: bytes
    system: int | None = None
    """The number of its system prompt. None unless the request is kept whole."""
    history: Turns = ()
    trimmed: bool = False
    capped: bool = False
    has_tools: bool = False
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    reasoning_tokens: int | None = None


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_Stored).decode


class Extract(NamedTuple):
    """What style needs of one app's replies, for a spool on another machine."""

    app: str
    times: list[float]
    replies: list[_Stored]


@contextmanager
def spooled(batches: Iterable[ReplyBatch] = ()) -> Iterator["Spool"]:
    """A spool of the replies that have text, in a private temporary file."""
    with _writing():
        file = tempfile.TemporaryFile()  # noqa: SIM115  Closed below, outside `_writing`.
    with file:
        spool = Spool(file)
        for batch in batches:
            spool.add(batch)
        yield spool


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot keep the log in a temporary file ({error.strerror})"
        raise InputError(f"{cause}; point TMPDIR at free space.") from error


class Spool:
    """A row is the number of a reply, in the order of the log. All are added before any is looked up."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets, self._times = file, array("q", [0]), array("d")
        self._groups = array("i")
        """For each row, the number of its app and logged name."""
        self._numbers = defaultdict[tuple[str, str | None], int](count().__next__)
        self._latest: dict[str, datetime] = {}
        self._systems: list[str | None] = [None]
        self._system_numbers: dict[str | None, int] = {None: 0}
        self._system_bytes = 0

    def add(self, batch: ReplyBatch) -> None:
        """Keep those of the replies that have text."""
        batch = batch.where(batch["response"])
        if not len(batch):
            return
        apps, texts, trimmed = app_names(batch), batch["response"], batch["trimmed"]
        if max(map(len, texts)) > LONGEST_REPLY:
            trimmed = [was or len(text) > LONGEST_REPLY for was, text in zip(trimmed, texts, strict=True)]
            texts = list(map(shortened, texts))
        prompts, systems, histories = self._requests(batch)
        instructions = converted(lambda system: sentence_hashes(system) if system else b"", batch["system"])
        rest = (batch[name] for name in _AS_LOGGED)
        stored = map(
            _Stored, batch["model"], texts, prompts, instructions, systems, histories, trimmed, *rest
        )
        self._write(zip(apps, batch["model"], strict=True), self._seconds(apps, batch["time"]), stored)

    def add_extract(self, extract: Extract) -> None:
        """Keep the replies that another spool gave out."""
        self._write(((extract.app, reply.model) for reply in extract.replies), extract.times, extract.replies)

    def _requests(self, batch: ReplyBatch) -> Iterable[Iterable[Any]]:
        """The prompts, system prompts and histories. They stay whole only if their tokens can be counted."""
        if not any(batch["prompt"]):
            return repeat(""), repeat(None), repeat(())
        columns = (batch[name] for name in ("prompt", "system", "history", "prompt_tokens"))
        return zip(*map(self._request, *columns), strict=True)

    def _request(
        self, prompt: str | None, system: str | None, history: Turns, tokens: int | None
    ) -> tuple[str, int | None, Turns]:
        if not prompt or not tokens or len(prompt) + sum([len(said) for _, said in history]) > LONGEST_TEXT:
            return excerpt(prompt or ""), None, ()
        if system not in self._system_numbers and self._system_bytes < _HELD_BYTES:
            self._system_numbers[system] = len(self._systems)
            self._systems.append(system)
            self._system_bytes += sys.getsizeof(system)
        return prompt, self._system_numbers.get(system), history

    def _seconds(self, apps: Sequence[str], times: Sequence[datetime | None]) -> list[float]:
        """A row without a time stays beside its app's row before it."""
        if len(known := list(filter(None, times))) == len(times):
            self._latest.update(zip(apps, known, strict=True))
            return list(map(datetime.timestamp, known))
        seconds = []
        for app, time in zip(apps, times, strict=True):
            if time:
                self._latest[app] = time
            seconds.append(self._latest[app].timestamp() if app in self._latest else -inf)
        return seconds

    def _write(
        self, groups: Iterable[tuple[str, str | None]], seconds: list[float], replies: Iterable[_Stored]
    ) -> None:
        encoded = list(map(_encode, replies))
        self._groups.extend(map(self._numbers.__getitem__, groups))
        self._times.fromlist(seconds)
        self._offsets.extend(islice(accumulate(map(len, encoded), initial=self._offsets[-1]), 1, None))
        with _writing():
            self._file.write(b"".join(encoded))
            self._file.flush()

    @cached_property
    def _index(self) -> dict[str, tuple[Indices, dict[str | None, int]]]:
        """Each app's rows in order, and the numbers of its logged names."""
        names: dict[str, dict[str | None, int]] = defaultdict(dict)
        for (app, model), number in self._numbers.items():
            names[app][model] = number
        places = {app: place for place, app in enumerate(names)}
        apps = np.array([places[app] for app, _ in self._numbers], np.uint16)[np.asarray(self._groups)]
        parts = np.split(np.argsort(apps, kind="stable"), np.cumsum(np.bincount(apps))[:-1])
        times = np.asarray(self._times)
        return {
            app: (parts[n][np.argsort(times[parts[n]], kind="stable")], names[app])
            for app, n in places.items()
        }

    @cached_property
    def _sizes(self) -> Indices:
        return np.bincount(self._groups)

    @cached_property
    def apps(self) -> Counter[str]:
        """How many replies each app has."""
        return Counter({app: len(rows) for app, (rows, _) in sorted(self._index.items())})

    def rows(self, app: str, model: str | None = None) -> Indices:
        """An app's rows, or those logged under `model`, by time and then by place in the log."""
        rows, numbers = self._index.get(app, (np.empty(0, np.intp), {}))
        return rows[np.asarray(self._groups)[rows] == numbers.get(model, -1)] if model else rows

    def names(self, app: str) -> dict[str, int]:
        """How many of an app's replies were logged under each model name."""
        numbers = self._index[app][1] if app in self._index else {}
        return {name: int(self._sizes[numbers[name]]) for name in sorted(filter(None, numbers))}

    def _read(self, rows: Indices) -> Iterator[_Stored]:
        for row in rows.tolist():
            self._file.seek(self._offsets[row])
            yield _decode(self._file.read(self._offsets[row + 1] - self._offsets[row]))

    def entries(self, rows: Indices) -> list[Entry]:
        """What style needs of these rows."""
        return [Entry(r.text, excerpt(r.prompt), r.instructions, r.model) for r in self._read(rows)]

    def extract(self, app: str) -> Extract:
        """An app's replies, without their histories and counts."""
        rows = self.rows(app)
        replies = [_Stored(e.model, e.text, e.prompt, e.instructions) for e in self.entries(rows)]
        return Extract(app, np.asarray(self._times)[rows].tolist(), replies)

    def calls(self, rows: Indices) -> list[tuple[str | None, Call]]:
        """Each row's logged name, and its counts with their texts."""
        found = []
        for stored in self._read(rows):
            reply = Reply(
                stored.text,
                prompt=None if stored.system is None else stored.prompt,
                system=self._systems[stored.system or 0],
                history=stored.history,
                trimmed=stored.trimmed,
                **{name: getattr(stored, name) for name in _AS_LOGGED},
            )
            found.append((stored.model, Call.of(reply)))
        return found

    def time(self, row: int) -> datetime | None:
        """The date of a row, if it has one."""
        seconds = min(self._times[row], _LATEST)
        return datetime.fromtimestamp(seconds, UTC) if seconds >= EARLIEST_DATE.timestamp() else None
