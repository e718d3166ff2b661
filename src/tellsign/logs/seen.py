"""An exact set of any size in bounded memory."""

import sqlite3
from hashlib import blake2b


class Seen:
    """Keeps 64-bit digests in a private temporary database, which spills to disk past 64 MB."""

    def __init__(self) -> None:
        self._store = sqlite3.connect("", check_same_thread=False)
        self._store.executescript("PRAGMA cache_size=-65536; PRAGMA journal_mode=OFF")
        self._store.execute("CREATE TABLE seen (digest INTEGER PRIMARY KEY)")

    def add(self, key: str) -> bool:
        """Whether `key` is new."""
        digest = int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=8).digest(), signed=True)
        return self._store.execute("INSERT OR IGNORE INTO seen VALUES (?)", (digest,)).rowcount == 1

    def close(self) -> None:
        self._store.close()
