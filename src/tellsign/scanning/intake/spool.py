"""Replies held on disk, so that apps can be judged one at a time and in order, however the log is sorted."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from tellsign.arrays import Indices
from tellsign.errors import InputError
from tellsign.logs import Reply
from tellsign.scanning.intake.traffic import UNNAMED
from tellsign.scanning.intake.window import EARLIEST_DATE
from tellsign.scanning.style.instructions import sentence_hashes
from tellsign.scanning.style.prose import excerpt, shortened
from tellsign.scanning.style.series import Entry

Row = tuple[
    str, float | None, str | None, str, str, bytes, int | None, int | None, int | None, str | None, int
]
"""App, time, logged model, text, prompt, the hashes of the system prompt, counts, host and flags."""


class LoggedCall(NamedTuple):
    """One call, with all that bears on whether its token counts can be held against its texts."""

    reply: str
    prompt: str
    model: str | None
    prompt_tokens: int | None
    reply_tokens: int | None
    reasoning_tokens: int | None
    host: str | None
    instructions: bytes
    """The `sentence_hashes` of the system prompt; empty if the log has none."""
    reply_is_partial: bool
    """Something was cut from the text after it was written: by the logger, the reader or the spool."""
    prompt_is_partial: bool
    capped: bool
    has_tools: bool
    has_earlier_turns: bool


_FLAGS = 5
"""The last fields of a `LoggedCall`, which are stored as the bits of one number."""


def as_rows(replies: Iterable[Reply]) -> Iterator[Row]:
    latest: dict[str, float] = {}
    for reply in replies:
        app = reply.app or UNNAMED
        if reply.time:
            latest[app] = reply.time.timestamp()
        prompt = excerpt(reply.prompt).encode(errors="replace").decode() if reply.prompt else ""
        instructions = sentence_hashes(reply.system) if reply.system else b""
        text = shortened(reply.response)
        flags = (
            (reply.trimmed or text is not reply.response)
            | (prompt != (reply.prompt or "")) << 1
            | reply.capped << 2
            | reply.has_tools << 3
            | bool(reply.history) << 4
        )
        yield (
            app,
            latest.get(app),  # A row without a time stays beside the one before it.
            reply.model,
            text,
            prompt,
            instructions,
            reply.prompt_tokens,
            reply.reply_tokens,
            reply.reasoning_tokens,
            reply.host,
            flags,
        )


@contextmanager
def spooled(rows: Iterable[Row]) -> Iterator["Spool"]:
    try:
        with closing(sqlite3.connect("")) as store:  # A private temporary file, unlinked at once.
            yield Spool(store, rows)
    except sqlite3.OperationalError as error:
        raise InputError(
            f"Cannot keep the log in a temporary file ({error}); point TMPDIR at free space."
        ) from error


class Spool:
    def __init__(self, store: sqlite3.Connection, rows: Iterable[Row]) -> None:
        self._store = store
        store.executescript(
            """PRAGMA journal_mode=OFF; PRAGMA page_size=16384; PRAGMA cache_size=-32768;
            CREATE TABLE replies
            (app TEXT, time REAL, model TEXT, text TEXT, prompt TEXT, instructions BLOB,
            prompt_tokens INT, reply_tokens INT, reasoning_tokens INT, host TEXT, flags INT)"""
        )
        store.executemany("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        store.execute("CREATE INDEX by_app ON replies (app, model, time)")
        self.apps = Counter[str](dict(store.execute("SELECT app, count(*) FROM replies GROUP BY app")))

    def extract(self, app: str) -> list[Row]:
        """All that is held of an app, to be spooled elsewhere."""
        return self._store.execute("SELECT * FROM replies WHERE app = ? ORDER BY rowid", (app,)).fetchall()

    def rows(self, app: str, model: str | None = None) -> Indices:
        """An app's rows, or those logged under `model`, by time and then by place in the log."""
        query = f"SELECT rowid FROM replies WHERE app = :app{' AND model = :model' if model else ''}"
        found = self._store.execute(f"{query} ORDER BY time, rowid", {"app": app, "model": model})
        return np.fromiter((row for (row,) in found), np.intp)

    def names(self, app: str) -> dict[str, int]:
        """How many of an app's replies were logged under each model name."""
        query = "SELECT model, count(*) FROM replies WHERE app = ? AND model NOT NULL GROUP BY model"
        return dict(self._store.execute(query, (app,)))

    def entries(self, rows: Indices) -> list[Entry]:
        query = "SELECT text, prompt, instructions, model FROM replies WHERE rowid = ?"
        return [Entry(*self._store.execute(query, (row,)).fetchone()) for row in rows.tolist()]

    def calls(self, rows: Indices) -> list[LoggedCall]:
        query = """SELECT text, prompt, model, prompt_tokens, reply_tokens, reasoning_tokens, host,
            instructions, flags FROM replies WHERE rowid = ?"""
        found = (self._store.execute(query, (row,)).fetchone() for row in rows.tolist())
        return [
            LoggedCall._make((*fields, *(bool(flags >> bit & 1) for bit in range(_FLAGS))))
            for *fields, flags in found
        ]

    def time(self, row: int) -> datetime | None:
        (time,) = self._store.execute("SELECT time FROM replies WHERE rowid = ?", (int(row),)).fetchone()
        return datetime.fromtimestamp(time, UTC) if time and time >= EARLIEST_DATE.timestamp() else None
