"""Runs one stage of a pipeline many times in a row, which keeps its code in the processor's caches."""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TypeVar

_Item = TypeVar("_Item")
_SECONDS = 0.003
"""Little can be read in this time, so it bounds memory too, however large the items are."""


def ahead(items: Iterable[_Item]) -> Iterator[_Item]:
    """The same items, fetched in bursts. An error comes after the items before it, as it would have."""
    burst: list[_Item] = []
    until = perf_counter() + _SECONDS
    try:
        for item in items:
            burst.append(item)
            if perf_counter() > until:
                ready, burst = burst, []
                yield from ready
                until = perf_counter() + _SECONDS
    except Exception:
        yield from burst
        raise
    yield from burst
