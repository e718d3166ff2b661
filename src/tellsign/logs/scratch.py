"""What the reader must remember of a long log: the rows that it has seen, and spans that wait for others."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from tellsign.logs.sources import Place
from tellsign.logs.values import Fragment, Record, SpanLink

_RECENT = 50_000
"""Digests in a set, where each takes eight times the room that it does in an array."""
_MOST_DESCENDANTS = 1000


class Seen:
    """Tells repeats by their digests, in eight bytes a row."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._earlier = np.zeros(1, np.int64)

    def are_new(self, keys: Sequence[tuple[object, ...] | None]) -> list[bool]:
        """Whether each key comes for the first time. None always does."""
        try:
            digests = list(map(hash, keys))  # Texts hash to 64 bits under a secret seed.
        except TypeError:
            digests = list(map(_digest, keys))
        asked, recent = np.array(digests, np.int64), self._recent
        is_earlier = self._earlier.take(self._earlier.searchsorted(asked), mode="clip") == asked
        found = []
        for key, digest, is_old in zip(keys, digests, is_earlier.tolist(), strict=True):
            found.append(key is None or not (is_old or digest in recent))
            recent.add(digest)
        if len(recent) > max(_RECENT, len(self._earlier) // 20):
            self._earlier = np.append(self._earlier, np.sort(np.fromiter(recent, np.int64)))
            self._earlier.sort(kind="stable")  # It merges two runs in one pass.
            recent.clear()
        return found


def _digest(key: object) -> int:
    try:
        return hash(key)
    except TypeError:
        return hash(repr(key))


class Scratch:
    """Holds spans in a private temporary database, which moves to disk past 32 MB."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)
        self._store.executescript(
            "PRAGMA cache_size=-32768; PRAGMA journal_mode=OFF;"
            "CREATE TABLE fragments (key TEXT, content TEXT);"
            "CREATE TABLE links (parent TEXT, key TEXT, model TEXT, PRIMARY KEY (parent, key)) WITHOUT ROWID"
        )

    def keep(self, fragment: Fragment, place: Place) -> None:
        """Hold part of a record until all logs are read."""
        content = json.dumps([place, fragment.record], default=str)
        self._store.execute("INSERT INTO fragments VALUES (?, ?)", (ascii(fragment.key), content))

    def link(self, link: SpanLink) -> None:
        """Remember a span's parent."""
        row = ascii(link.parent), ascii(link.key), None if link.model is None else json.dumps(link.model)
        self._store.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", row)

    def kept(self) -> Iterator[tuple[Place, list[Record], list[str]]]:
        """The fragments of each key, with the models that were called below its span.

        Keys keep the order in which they first came, except that spans with others below them come last.
        """
        rows = self._store.execute(
            """SELECT key, key IN (SELECT parent FROM links) AS is_parent, content,
            min(rowid) OVER (PARTITION BY key) AS start FROM fragments ORDER BY is_parent, start, rowid"""
        )
        for (key, is_parent), group in groupby(rows, key=lambda row: row[:2]):
            contents = [json.loads(row[2]) for row in group]
            below = self._models_below(key) if is_parent else []
            yield Place(*contents[0][0]), [record for _, record in contents], below

    def _models_below(self, key: str) -> list[str]:
        rows = self._store.execute(
            """WITH RECURSIVE below(key, model) AS (
                VALUES (:key, NULL)
                UNION SELECT links.key, links.model FROM links JOIN below ON parent = below.key LIMIT :most
            ) SELECT DISTINCT model FROM below WHERE model NOT NULL AND key != :key""",
            {"key": key, "most": _MOST_DESCENDANTS},
        )
        return [json.loads(model) for (model,) in rows]

    def close(self) -> None:
        """Delete the database."""
        self._store.close()
