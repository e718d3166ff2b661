"""Transcripts, which record a live app and replay it: a header line, then one JSON line an exchange."""

import hashlib
import json
import os
import secrets
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, ValidationError
from typing_extensions import override

from tellsign.base.errors import InputError
from tellsign.base.files import check_output, read_text, refuse_newer, write_file
from tellsign.targets.answer import UNUSABLE
from tellsign.targets.exchange import (
    BaseTarget,
    Exchange,
    Metadata,
    Query,
    Receiver,
    Target,
    deliver_from,
    unsent,
)


class Ledger:
    """A file of paid replies that grows a line at a time, and that several runs may share."""

    def __init__(self, path: Path, *, private: bool) -> None:
        self._path = path
        self._private = private
        self._writing = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait until no other run is paying into this file. A killed run lets go by itself."""
        check_output(self._path, overwrite=True)
        real = self._path.resolve()
        lock = FileLock(real.with_name(f".{real.name}.lock"))
        with self._as_input_error():
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def settle(self, lines: Iterable[str]) -> None:
        """Make the file hold just `lines`, so that the next one does not join a torn or re-encoded end."""
        data = "".join(f"{line}\n" for line in lines).encode()
        with self._as_input_error():
            if data == (self._path.read_bytes() if self._path.exists() else b""):
                return
        write_file(self._path, data, overwrite=True, private=self._private)

    def append(self, line: str) -> None:
        """On the disk when this returns. Any thread may call it."""
        with self._as_input_error(), self._writing, self._path.open("ab") as file:
            file.write(f"{line}\n".encode())
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from error


_VERSION = 3
_MAX_BYTES = 256 << 20

_Asking = tuple[Query, int]
"""A query, its system prompt replaced by a digest, and how often the run had asked it before."""


@dataclass(frozen=True)
class Settings:
    """What the user chose for a target."""

    model: str | None = None
    system: str | None = None
    temperature: float | None = None


class _Stamp(BaseModel):
    format: Literal["tellsign-transcript"]
    version: int


class _TranscriptHeader(_Stamp):
    target: str
    salt: str
    identity: str
    settings: Settings | None = None
    """From version 3 on. The system prompt is given as its digest."""

    @classmethod
    def new(cls, target: str, identity: object, settings: Settings) -> "_TranscriptHeader":
        salt = secrets.token_hex(16)
        header = cls(format="tellsign-transcript", version=_VERSION, target=target, salt=salt, identity="")
        header.identity = header.digest(identity)
        header.settings = replace(settings, system=settings.system and header.digest(settings.system))
        return header

    def digest(self, value: object) -> str:
        return hashlib.sha256(json.dumps([self.salt, value]).encode()).hexdigest()

    def line(self) -> str:
        """In today's version, whose lines are those of earlier ones with more fields."""
        return self.model_copy(update={"version": _VERSION}).model_dump_json(exclude_none=True)


class _TranscriptLine(BaseModel):
    """`prompt`, `response` and `time` are named as in a plain log. Version 1 lacks those with a default."""

    time: AwareDatetime
    prompt: str
    response: str | None
    repeat: int
    max_tokens: int
    temperature: float | None
    logprobs: bool
    system_digest: str | None
    problem: str | None
    first_logprobs: tuple[tuple[str, float], ...]
    claimed_model: str | None
    dropped: tuple[str, ...]
    failed: bool
    fatal: bool
    number: int = 0
    """The query's place in its run. Lines are written in the order in which replies arrive."""
    history: tuple[tuple[str, str], ...] = ()
    thinking: bool = True
    cause: str | None = None
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    cached: bool = False
    thought: bool = False
    cut: bool = False
    """This and the rest came with version 3."""
    cap: int | None = None
    reasoning_tokens: int | None = None
    metadata: Metadata = Metadata()

    @classmethod
    def of(cls, asking: _Asking, number: int, exchange: Exchange) -> "_TranscriptLine":
        query, repeat = asking
        return cls(
            time=exchange.time,
            prompt=query.text,
            response=exchange.text,
            repeat=repeat,
            number=number,
            max_tokens=query.max_tokens,
            temperature=query.temperature,
            logprobs=query.logprobs,
            system_digest=query.system,
            history=query.history,
            thinking=exchange.query.thinking,
            **{name: getattr(exchange, name) for name in _SHARED},
        )

    @property
    def query(self) -> Query:
        settings = self.max_tokens, self.temperature, self.logprobs
        return Query(self.prompt, *settings, self.system_digest, self.history, self.thinking)

    @property
    def asking(self) -> _Asking:
        return _as_matched(self.query), self.repeat

    def exchange(self, query: Query) -> Exchange:
        fields = {name: getattr(self, name) for name in _SHARED}
        # Version 1 did not keep our words apart from the app's.
        fields["cause"] = self.cause or (self.problem if self.problem in UNUSABLE else None)
        return Exchange(query, self.response, replayed=self.time.astimezone(UTC), requests=0, **fields)

    def line(self) -> str:
        """ASCII, so that no reply can break a line or move a terminal's cursor."""
        return json.dumps(self.model_dump(mode="json"))


_SHARED = (
    *("problem", "cause", "failed", "fatal", "dropped", "first_logprobs", "claimed_model"),
    *("prompt_tokens", "reply_tokens", "cached", "thought", "cut", "cap", "reasoning_tokens", "metadata"),
)


def _as_matched(query: Query) -> Query:
    """Wishes that a check has gained or lost between releases play no part in finding a paid reply."""
    return replace(query, thinking=True, logprobs=False)


@dataclass(frozen=True)
class _Transcript:
    header: _TranscriptHeader
    latest: dict[_Asking, _TranscriptLine]
    whole_lines: list[str]
    """As they stand below the header, without one that a kill tore."""


def _read_transcript(path: Path) -> _Transcript:
    first, *rest = _text(path).split("\n")
    header, latest, whole = _header(first, path), {}, []
    for number, text in enumerate(rest, 2):
        if not text.strip():
            continue
        try:
            line = _TranscriptLine.model_validate_json(text)
        except ValidationError:
            if number > len(rest):
                break
            raise InputError(f"Line {number} of the transcript {path} is damaged.") from None
        latest[line.asking] = line
        whole.append(text)
    return _Transcript(header, latest, whole)


def _text(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.")
    return read_text(path, limit=_MAX_BYTES).lstrip()


def _header(text: str, path: Path) -> _TranscriptHeader:
    try:
        refuse_newer(path, _Stamp.model_validate_json(text).version, _VERSION)
        return _TranscriptHeader.model_validate_json(text)
    except ValidationError:
        raise InputError(f"{path} is not a Tellsign transcript.") from None


class Replay(BaseTarget):
    """Gives the k-th asking of a query the k-th recorded exchange, and contacts no app."""

    def __init__(self, path: Path) -> None:
        self._transcript = _read_transcript(path)
        self._asked: Counter[Query] = Counter()
        self.name = self._transcript.header.target

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            if line := self._transcript.latest.get(self._next_asking(query)):
                receive(index, line.exchange(query))
            else:
                receive(index, unsent(query, "the transcript does not hold this query", absent=True))

    @override
    def recorded(self) -> tuple[Query, ...] | None:
        lines = [line for line in self._transcript.latest.values() if line.system_digest is None]
        # An unanswered asking stays if a repeat of it was answered, which could not be reached otherwise.
        answered = sorted((line for line in lines if line.response is not None), key=lambda line: line.repeat)
        last = dict(line.asking for line in answered)
        kept = [line for line in lines if line.repeat <= last.get(line.asking[0], -1)]
        return tuple(line.query for line in sorted(kept, key=lambda line: line.number))

    def _next_asking(self, query: Query) -> _Asking:
        system = None if query.system is None else self._transcript.header.digest(query.system)
        stored = _as_matched(replace(query, system=system))
        self._asked[stored] += 1
        return stored, self._asked[stored] - 1


def transcript_seed(path: Path) -> int:
    """A random number that a transcript keeps, so that a resumed run draws the same questions."""
    return int.from_bytes(hashlib.sha256(_read_transcript(path).header.salt.encode()).digest()[:8])


def recorded_model(path: Path) -> str | None:
    """The model that a transcript's app was asked for, or else the one that it most often reported."""
    transcript = _read_transcript(path)
    claims = Counter(line.claimed_model for line in transcript.latest.values() if line.claimed_model)
    chosen = transcript.header.settings and transcript.header.settings.model
    return chosen or next((name for name, _ in claims.most_common(1)), None)


def other_setting(path: Path, system: str | None, temperature: float | None) -> str | None:
    """The argument with which a transcript was recorded otherwise. Old ones tell only the temperature."""
    transcript = _read_transcript(path)
    if (settings := transcript.header.settings) is None:
        used = {line.temperature for line in transcript.latest.values()}
        return (
            "temperature" if temperature is not None and used - {None} and temperature not in used else None
        )
    if settings.system != (system and transcript.header.digest(system)):
        return "system"
    return None if settings.temperature == temperature else "temperature"


class Recording(Replay):
    """Replays what another run paid for, whether earlier or at this moment, and asks the app the rest."""

    def __init__(self, path: Path, target: Target, identity: object, settings: Settings) -> None:
        self._ledger = Ledger(path, private=True)
        with self._ledger.held():
            if not path.exists() or (path.is_file() and not path.stat().st_size):
                self._ledger.settle([_TranscriptHeader.new(target.name, identity, settings).line()])
            super().__init__(path)
            size = path.stat().st_size
        header = self._transcript.header
        if header.identity != header.digest(identity):
            raise InputError(
                f"{path} records another target, model, system prompt or temperature; name a new one."
            )
        self.name = target.name
        self._path = path
        self._target = target
        self._size = size
        """Of the file as this run knows it. Any other means that another run has written."""
        self._is_settled = False

    @override
    def recorded(self) -> None:
        return None

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        with self._ledger.held():
            if not self._path.is_file() or self._path.stat().st_size != self._size:
                self._read_again()
            first = self._asked.total()
            askings = [self._next_asking(query) for query in queries]
            new = []
            for index, asking in enumerate(askings):
                line = self._transcript.latest.get(asking)
                if line is None or line.failed or line.fatal:
                    new.append(index)
                else:
                    receive(index, line.exchange(queries[index]))
            if not new:
                return
            if not self._is_settled:
                self._ledger.settle([self._transcript.header.line(), *self._transcript.whole_lines])
                self._is_settled = True

            def record(place: int, exchange: Exchange) -> None:
                index = new[place]
                if not exchange.absent:
                    self._ledger.append(_TranscriptLine.of(askings[index], first + index, exchange).line())
                receive(index, exchange)

            deliver_from(self._target, [queries[index] for index in new], record)
            self._size = self._path.stat().st_size

    def _read_again(self) -> None:
        transcript = _read_transcript(self._path)
        if transcript.header.identity != self._transcript.header.identity:
            raise InputError(f"The transcript {self._path} was replaced during the run.")
        self._transcript, self._size, self._is_settled = transcript, self._path.stat().st_size, False
