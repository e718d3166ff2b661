"""What the reader must remember of a long log, in bounded memory."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby

from tellsign.logs.sources import Place
from tellsign.logs.values import Fragment, Record, SpanLink

_DIGESTS_IN_MEMORY = 1_200_000
"""About 75 MB, and just short of where a set doubles."""
_MOST_DESCENDANTS = 1000


class Scratch:
    """Spills into a private temporary database, which itself moves to disk past 32 MB."""

    def __init__(self) -> None:
        self._digests: set[int] = set()
        self._store = sqlite3.connect("", check_same_thread=False)
        self._store.executescript(
            "PRAGMA cache_size=-32768; PRAGMA journal_mode=OFF;"
            "CREATE TABLE seen (digest INTEGER PRIMARY KEY);"
            "CREATE TABLE fragments (key TEXT, content TEXT);"
            "CREATE TABLE links (parent TEXT, key TEXT, model TEXT, PRIMARY KEY (parent, key)) WITHOUT ROWID"
        )

    def is_new(self, *key: object) -> bool:
        """Whether this key comes for the first time."""
        try:
            digest = hash(key)  # Texts hash to 64 bits under a secret seed.
        except TypeError:
            digest = hash(repr(key))
        if digest in self._digests:
            return False
        if len(self._digests) < _DIGESTS_IN_MEMORY:
            self._digests.add(digest)
            return True
        return self._store.execute("INSERT OR IGNORE INTO seen VALUES (?)", (digest,)).rowcount == 1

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
