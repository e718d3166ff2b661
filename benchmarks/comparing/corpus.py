"""Endpoints that answer with a corpus's stored replies."""

import hashlib
import re
from collections import defaultdict

import pyarrow.parquet as pq

from tellsign.targets import Exchange, Query
from tellsign.targets.exchange import BaseTarget


class Stored(BaseTarget):
    """Gives each stored reply once."""

    def __init__(self, name, replies):
        self.name = name
        self._left = {question: list(texts) for question, texts in replies.items()}

    def recorded(self):
        return tuple(Query(question) for question, texts in self._left.items() for _ in texts)

    def deliver(self, queries, receive):
        for index, query in enumerate(queries):
            receive(index, Exchange(query, self._left[query.text].pop(0), claimed_model=self.name))


def half_of(model):
    return ("tuning", "report")[hashlib.sha256(model.encode()).digest()[0] % 2]


def endpoints(path, half=None):
    """Replies by (family, model, variant) and prompt. Repeated runs of one route are joined."""
    found = defaultdict(lambda: defaultdict(list))
    for row in pq.read_table(path).to_pylist():
        if row["family"] not in ("other", "human") and half in (None, half_of(row["model"])):
            variant = re.sub(r"(-16k|-r\d)+$", "", row["variant"] or "")
            found[row["family"], row["model"], variant][row["prompt_id"]].append(row["response"])
    return {key: dict(found[key]) for key in sorted(found)}
