"""Computed prompt starts, kept for later queries, edits of the prompt and other fingerprints."""

from collections.abc import Sequence

from tellsign.local.engine.attention import Span
from tellsign.local.tokens import Tokens, common_length

# Borrowing a handful of template tokens would cost more in split products than it saves.
_WORTH_BORROWING = 16


class StartStore:
    """Drops the least recently used starts once they take more than `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._starts: dict[Tokens, list[Span]] = {}
        self._memory: dict[Tokens, dict[int, int]] = {}

    def longest(self, tokens: Tokens) -> list[Span]:
        """Views of as much of the beginning of `tokens` as is stored."""
        if tokens in self._starts:
            self._starts[tokens] = self._starts.pop(tokens)
            return list(self._starts[tokens])
        nearest = max(self._starts, key=lambda known: common_length(known, tokens), default=())
        wanted = common_length(nearest, tokens)
        if wanted < _WORTH_BORROWING:
            return []
        spans = []
        for span in self._starts[nearest]:
            if wanted > 0:
                spans.append(span.first(min(wanted, span.length)))
            wanted -= span.length
        return spans

    def keep(self, tokens: Tokens, spans: Sequence[Span]) -> None:
        if tokens in self._starts:
            return
        self._starts[tokens] = list(spans)
        self._memory[tokens] = dict(_allocation(span) for span in spans)
        while self.size > self._capacity and len(self._starts) > 1:
            oldest = next(iter(self._starts))
            del self._starts[oldest], self._memory[oldest]

    @property
    def size(self) -> int:
        """Bytes held. Memory that several starts view counts once."""
        return sum({key: size for memory in self._memory.values() for key, size in memory.items()}.values())


def _allocation(span: Span) -> tuple[int, int]:
    storages = [tensor.untyped_storage() for tensor in (*span.keys.values(), *span.values.values())]
    sizes = {storage.data_ptr(): storage.nbytes() for storage in storages}
    return storages[0].data_ptr(), sum(sizes.values())
