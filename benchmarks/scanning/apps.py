"""Apps of known make-up, built from corpus replies that the reference was not trained on."""

import random
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from tellsign.logs import Reply

SIZE = 200
MINORITY = 60
LEFT_OUT = {
    "dev": ("sycon", "slopscore", "misguided", "biblebench"),
    "test": ("sycobench", "personality_freeflow", "personality_values", "legal_qa", "multivac"),
}
"""The two splits leave out different sources, and judge on opposite halves of the other sources' prompts."""


@dataclass(frozen=True)
class App:
    kind: str
    is_new_source: bool
    rows: list[int]
    families: tuple[str, ...]
    """Majority then minority, or before then after."""
    models: tuple[str, ...]
    change: int | None = None


def is_held_out(reply: Reply, split: str) -> bool:
    return reply.source in LEFT_OUT[split] or zlib.crc32(str(reply.prompt_id).encode()) % 2 == (
        split == "dev"
    )


class Maker:
    def __init__(self, replies: Sequence[Reply], known: dict[str, str], split: str, seed: int) -> None:
        """`known` maps the reference's models to their families."""
        self.replies, self.split, self.random = replies, split, random.Random(seed)
        self.family = {reply.model: reply.family for reply in replies}
        families = set(known.values()) - {"other", "human"}
        self.cells = defaultdict(list)
        for row in {reply.response: row for row, reply in enumerate(replies)}.values():
            if replies[row].family in families:
                self.cells[replies[row].source, replies[row].model].append(row)

    def apps(self, count: int) -> Iterator[App]:
        for is_new in (False, True):
            for make in (
                self.steady,
                self.sorted_prompts,
                self.topic_change,
                self.two_topics,
                self.mixture,
                self.swap,
            ):
                yield from (make(is_new) for _ in range(count))

    def _cells(self, is_new: bool, least: int) -> list[tuple[str, str]]:
        chosen = (cell for cell, rows in self.cells.items() if len(rows) >= least)
        return sorted(cell for cell in chosen if (cell[0] in LEFT_OUT[self.split]) == is_new)

    def _pick(self, pairs: list[tuple[tuple[str, str], ...]]) -> tuple[tuple[str, str], ...]:
        """Sources first, so that the largest source does not decide the figure."""
        sources = self.random.choice(sorted({tuple(cell[0] for cell in pair) for pair in pairs}))
        return self.random.choice([pair for pair in pairs if tuple(cell[0] for cell in pair) == sources])

    def _draw(self, cell: tuple[str, str], count: int) -> list[int]:
        return self.random.sample(self.cells[cell], min(count, len(self.cells[cell])))

    def _app(self, kind, is_new, rows, cells, change=None) -> App:
        models = tuple(model for _, model in cells)
        return App(kind, is_new, rows, tuple(self.family[model] for model in models), models, change)

    def steady(self, is_new: bool) -> App:
        cells = self._pick([(cell,) for cell in self._cells(is_new, 100)])
        return self._app("steady", is_new, self._draw(cells[0], SIZE), cells)

    def sorted_prompts(self, is_new: bool) -> App:
        app = self.steady(is_new)
        rows = sorted(app.rows, key=lambda row: self.replies[row].prompt or "")
        return App("sorted by prompt", is_new, rows, app.families, app.models)

    def _two_sources(self, is_new: bool) -> tuple[tuple[str, str], ...]:
        others = self._cells(False, 50) + (self._cells(True, 50) if is_new else [])
        pairs = [(a, b) for a in self._cells(is_new, 50) for b in others if a[1] == b[1] and a[0] != b[0]]
        return tuple(self.random.sample(self._pick(pairs), 2))

    def topic_change(self, is_new: bool) -> App:
        cells = self._two_sources(is_new)
        return self._app("topic change", is_new, [r for c in cells for r in self._draw(c, SIZE // 2)], cells)

    def two_topics(self, is_new: bool) -> App:
        cells = self._two_sources(is_new)
        rows = self._draw(cells[0], SIZE - MINORITY) + self._draw(cells[1], MINORITY)
        return self._app("two topics mixed", is_new, self.random.sample(rows, len(rows)), cells)

    def _two_families(self, is_new: bool, first: int, second: int) -> tuple[list[int], tuple]:
        pairs = [
            (a, b)
            for a, b in permutations(self._cells(is_new, min(first, second)), 2)
            if a[0] == b[0]
            and self.family[a[1]] != self.family[b[1]]
            and len(self.cells[a]) >= first
            and len(self.cells[b]) >= second
        ]
        cells = self._pick(pairs)
        return self._draw(cells[0], first) + self._draw(cells[1], second), cells

    def mixture(self, is_new: bool) -> App:
        rows, cells = self._two_families(is_new, SIZE - MINORITY, MINORITY)
        return self._app("mixture", is_new, self.random.sample(rows, SIZE), cells)

    def swap(self, is_new: bool) -> App:
        change = self.random.randint(80, 120)
        rows, cells = self._two_families(is_new, change, SIZE - change)
        return self._app("swap", is_new, rows, cells, change)
