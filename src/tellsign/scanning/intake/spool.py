"""Replies held on disk, so that apps can be judged one at a time and in order, however the log is sorted."""

import json
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import numpy as np

from tellsign.arrays import Indices
from tellsign.errors import InputError
from tellsign.evidence.tokenizers.logged import LONGEST_TEXT, Call
from tellsign.logs import Reply
from tellsign.scanning.intake.traffic import UNNAMED
from tellsign.scanning.intake.window import EARLIEST_DATE
from tellsign.scanning.style.instructions import sentence_hashes
from tellsign.scanning.style.prose import excerpt, shortened
from tellsign.scanning.style.series import Entry

Row = tuple[str | float | bytes | None, ...]
_FOR_STYLE = "app TEXT, time REAL, model TEXT, text TEXT, prompt TEXT, instructions BLOB"
_FOR_COUNTS = "prompt_tokens INT, reply_tokens INT, reasoning_tokens INT, system INT, history TEXT, flags INT"
_UNCOUNTED = (None,) * 6
_HELD_BYTES = 32 << 20


class SystemPrompts:
    """The first distinct system prompts, whose tokens may have to be counted. They stay in memory alone."""

    def __init__(self) -> None:
        self.texts: list[str | None] = [None]
        self._numbers: dict[str | None, int] = {None: 0}
        self._bytes = 0

    def number(self, system: str | None) -> int | None:
        """Its place in `texts`; None if there is no room for it."""
        if system not in self._numbers and self._bytes < _HELD_BYTES:
            self._numbers[system] = len(self.texts)
            self.texts.append(system)
            self._bytes += sys.getsizeof(system)
        return self._numbers.get(system)


def as_rows(replies: Iterable[Reply], systems: SystemPrompts | None = None) -> Iterator[Row]:
    """Without `systems`, only what style needs is kept."""
    latest: dict[str, float] = {}
    for reply in replies:
        app = reply.app or UNNAMED
        if reply.time:
            latest[app] = reply.time.timestamp()
        text, prompt, history = shortened(reply.response), reply.prompt or "", reply.history
        size = len(prompt) + (sum(len(said) for _, said in history) if history else 0)
        is_whole = systems is not None and reply.prompt_tokens and size <= LONGEST_TEXT
        yield (
            app,
            latest.get(app),  # A row without a time stays beside the one before it.
            reply.model,
            text,
            prompt if is_whole else excerpt(prompt),
            sentence_hashes(reply.system) if reply.system else b"",
            reply.prompt_tokens,
            reply.reply_tokens,
            reply.reasoning_tokens,
            systems.number(reply.system) if systems and is_whole else None,
            json.dumps(history) if history and is_whole else None,
            (reply.trimmed or text is not reply.response) | reply.capped << 1 | reply.has_tools << 2,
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
            f"""PRAGMA journal_mode=OFF; PRAGMA page_size=16384; PRAGMA cache_size=-4096;
            CREATE TABLE replies ({_FOR_STYLE}, {_FOR_COUNTS})"""
        )
        store.executemany("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        store.execute("CREATE INDEX by_app ON replies (app, model, time)")
        self.apps = Counter[str](dict(store.execute("SELECT app, count(*) FROM replies GROUP BY app")))

    def extract(self, app: str) -> list[Row]:
        """What style needs of an app, to be spooled elsewhere."""
        query = (
            "SELECT app, time, model, text, prompt, instructions FROM replies WHERE app = ? ORDER BY rowid"
        )
        found = self._store.execute(query, (app,))
        return [(*start, excerpt(prompt), hashes, *_UNCOUNTED) for *start, prompt, hashes in found]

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
        found = (self._store.execute(query, (row,)).fetchone() for row in rows.tolist())
        return [Entry(text, excerpt(prompt), *rest) for text, prompt, *rest in found]

    def calls(self, rows: Indices, systems: SystemPrompts) -> list[tuple[str | None, Call]]:
        """Each row's logged name, and its counts with their texts."""
        query = """SELECT model, text, prompt, prompt_tokens, reply_tokens, reasoning_tokens, system, history,
            flags FROM replies WHERE rowid = ?"""
        found = []
        for row in rows.tolist():
            model, text, prompt, sent, written, thought, system, history, flags = self._store.execute(
                query, (row,)
            ).fetchone()
            reply = Reply(
                text,
                prompt=None if system is None else prompt,
                system=systems.texts[system or 0],
                history=json.loads(history or "[]"),
                prompt_tokens=sent,
                reply_tokens=written,
                reasoning_tokens=thought,
                trimmed=bool(flags & 1),
                capped=bool(flags & 2),
                has_tools=bool(flags & 4),
            )
            found.append((model, Call.of(reply)))
        return found

    def time(self, row: int) -> datetime | None:
        (time,) = self._store.execute("SELECT time FROM replies WHERE rowid = ?", (int(row),)).fetchone()
        return datetime.fromtimestamp(time, UTC) if time and time >= EARLIEST_DATE.timestamp() else None
