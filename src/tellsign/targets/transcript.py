"""Replaying a transcript, and recording a live app in one."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellsign.errors import InputError
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver, Target, deliver_from, unsent
from tellsign.targets.ledger import Ledger
from tellsign.targets.transcript_file import (
    Asking,
    Settings,
    TranscriptHeader,
    TranscriptLine,
    as_matched,
    read_transcript,
)


class Replay(BaseTarget):
    """Gives the k-th asking of a query the k-th recorded exchange, and contacts no app."""

    def __init__(self, path: Path) -> None:
        self._transcript = read_transcript(path)
        self._asked: Counter[Query] = Counter()
        self.name = self._transcript.header.target

    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            if line := self._transcript.latest.get(self._next_asking(query)):
                receive(index, line.exchange(query))
            else:
                receive(index, unsent(query, "the transcript does not hold this query", absent=True))

    def recorded(self) -> tuple[Query, ...] | None:
        lines = [line for line in self._transcript.latest.values() if line.system_digest is None]
        # An unanswered asking stays if a repeat of it was answered, which could not be reached otherwise.
        answered = sorted((line for line in lines if line.response is not None), key=lambda line: line.repeat)
        last = dict(line.asking for line in answered)
        kept = [line for line in lines if line.repeat <= last.get(line.asking[0], -1)]
        return tuple(line.query for line in sorted(kept, key=lambda line: line.number))

    def _next_asking(self, query: Query) -> Asking:
        system = None if query.system is None else self._transcript.header.digest(query.system)
        stored = as_matched(replace(query, system=system))
        self._asked[stored] += 1
        return stored, self._asked[stored] - 1


def transcript_seed(path: Path) -> int:
    """A random number that a transcript keeps, so that a resumed run draws the same questions."""
    return int.from_bytes(hashlib.sha256(read_transcript(path).header.salt.encode()).digest()[:8])


def recorded_model(path: Path) -> str | None:
    """The model that a transcript's app was asked for, or else the one that it most often reported."""
    transcript = read_transcript(path)
    claims = Counter(line.claimed_model for line in transcript.latest.values() if line.claimed_model)
    chosen = transcript.header.settings and transcript.header.settings.model
    return chosen or next((name for name, _ in claims.most_common(1)), None)


def other_setting(path: Path, system: str | None, temperature: float | None) -> str | None:
    """The option with which a transcript was recorded otherwise. Old ones tell only the temperature."""
    transcript = read_transcript(path)
    if (settings := transcript.header.settings) is None:
        used = {line.temperature for line in transcript.latest.values()}
        return (
            "--temperature" if temperature is not None and used - {None} and temperature not in used else None
        )
    if settings.system != (system and transcript.header.digest(system)):
        return "--system"
    return None if settings.temperature == temperature else "--temperature"


class Recording(Replay):
    """Replays what another run paid for, whether earlier or at this moment, and asks the app the rest."""

    def __init__(self, path: Path, target: Target, identity: object, settings: Settings) -> None:
        self._ledger = Ledger(path, private=True)
        with self._ledger.held():
            if not path.exists() or (path.is_file() and not path.stat().st_size):
                self._ledger.settle([TranscriptHeader.new(target.name, identity, settings).line()])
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

    def recorded(self) -> None:
        return None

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
                    self._ledger.append(TranscriptLine.of(askings[index], first + index, exchange).line())
                receive(index, exchange)

            deliver_from(self._target, [queries[index] for index in new], record)
            self._size = self._path.stat().st_size

    def _read_again(self) -> None:
        transcript = read_transcript(self._path)
        if transcript.header.identity != self._transcript.header.identity:
            raise InputError(f"The transcript {self._path} was replaced during the run.")
        self._transcript, self._size, self._is_settled = transcript, self._path.stat().st_size, False
