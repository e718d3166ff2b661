"""Logs of known make-up, built from corpus replies."""

import random
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from benchmarks.scanning.corpus import PLAIN
from tellsign.evidence.style.ngrams import character_kernel

HONEST = ("steady", "in conversations", "new topic", "new kind of work", "two kinds of work")
"""One model wrote all replies. A kind of work is another source of the corpus."""
_LEAST = 70


@dataclass(frozen=True)
class MadeLog:
    kind: str
    source: str
    rows: list[int]
    second: list[bool]
    """For each reply, whether it is of the second model, topic or kind of work."""


class LogMaker:
    """Each method gives two lists of rows, or None if the source has no replies for such a log."""

    def __init__(self, replies, seed):
        self.replies, self.random = replies, random.Random(seed)
        self.cells = defaultdict(lambda: defaultdict(list))
        distinct = {(reply.source, reply.model, reply.response): row for row, reply in enumerate(replies)}
        for (source, model, _), row in distinct.items():
            self.cells[source][model].append(row)
        self.axes = {}
        self.family = {reply.model: reply.family for reply in replies}

    def make(self, kind, source, size=100, minority=0.3):
        is_mixed = kind in ("mixture", "two kinds of work")
        second = round(size * (minority if is_mixed else self.random.uniform(0.3, 0.7)))
        if kind not in HONEST:
            parts = self._two_models(kind, source, size - second, second)
        elif "work" in kind:
            parts = self._two_sources(source, size - second, second)
        else:
            parts = self._one_model(kind, source, size, second / size)
        if parts is None:
            return None
        if kind == "in conversations" or (not is_mixed and kind != "steady" and self.random.random() < 0.3):
            parts = [self._in_conversations(part) for part in parts]
        pairs = [(row, number == 1) for number, part in enumerate(parts) for row in part]
        if is_mixed:
            self.random.shuffle(pairs)
        return MadeLog(kind, source, [row for row, _ in pairs], [is_second for _, is_second in pairs])

    def _models(self, source, least):
        return sorted(model for model, rows in self.cells[source].items() if len(rows) >= least)

    def _in_conversations(self, rows):
        order = {self.replies[row].prompt_id: self.random.random() for row in rows}
        return sorted(rows, key=lambda row: (order[self.replies[row].prompt_id], row))

    def _one_model(self, kind, source, size, share):
        if not (models := self._models(source, min(size, _LEAST))):
            return None
        rows = self.cells[source][self.random.choice(models)]
        rows = self.random.sample(rows, min(size, len(rows)))
        if kind != "new topic":
            return rows, []
        rows, cut = sorted(rows, key=self._topics(source)), round(len(rows) * share)
        return [self.random.sample(half, len(half)) for half in (rows[:cut], rows[cut:])]

    def _topics(self, source):
        """A row's place on one of the main axes along which the source's prompts differ."""
        if source not in self.axes:
            prompts = {
                self.replies[row].prompt_id: row for rows in self.cells[source].values() for row in rows
            }
            likeness = character_kernel(
                [f"{name} {self.replies[row].prompt}"[:300] for name, row in prompts.items()]
            )
            centring = np.eye(len(prompts)) - 1 / len(prompts)
            axes = np.linalg.eigh(centring @ likeness @ centring)[1][:, -3:]
            self.axes[source] = dict(zip(prompts, np.hstack([axes, -axes]), strict=True))
        axis = self.random.randrange(6)
        return lambda row: self.axes[source][self.replies[row].prompt_id][axis]

    def _two_sources(self, source, first, second):
        others = [s for s in self.cells if s != source and s.endswith(PLAIN) == source.endswith(PLAIN)]
        models = set(self._models(source, first))
        shared = {other: sorted(models.intersection(self._models(other, second))) for other in others}
        if not (others := [other for other in others if shared[other]]):
            return None
        model = self.random.choice(shared[other := self.random.choice(others)])
        return [self.random.sample(self.cells[s][model], n) for s, n in ((source, first), (other, second))]

    def _two_models(self, kind, source, first, second):
        pairs = [
            (one, other)
            for one in self._models(source, first)
            for other in self._models(source, second)
            if one != other and (self.family[one] == self.family[other]) == (kind == "swap of versions")
        ]
        if not pairs:
            return None
        ones, others = (self.cells[source][model] for model in self.random.choice(pairs))
        if kind == "swap and new topic":
            topic = self._topics(source)
            halves = sorted(ones, key=topic)[:first], sorted(others, key=topic)[-second:]
            return [self.random.sample(half, len(half)) for half in halves]
        ones = self.random.sample(ones, first)
        # Real users seldom ask the same thing twice, so in most logs the second model gets other prompts.
        asked = {self.replies[row].prompt for row in ones}
        asked = asked if self.random.random() < 0.7 else set()
        others = sorted(others, key=lambda row: (self.replies[row].prompt in asked, self.random.random()))
        return ones, self.random.sample(others[:second], second)
