"""Counts and lists as a sentence has them, and the names of fields in any spelling."""

import re
from collections.abc import Iterable
from functools import lru_cache

_LISTED = 5


def counted(count: int, thing: str) -> str:
    """The number, with the noun in its singular or plural."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def listed(things: Iterable[str]) -> str:
    """Such as "a, b and c". A long list ends in the number of the others."""
    *first, last = names = list(things)
    if len(names) > _LISTED + 1:
        first, last = names[:_LISTED], f"{len(names) - _LISTED:,} others"
    return f"{', '.join(first)} and {last}" if first else last


@lru_cache(maxsize=4096)
def bare_name(name: object) -> str:
    """What `startTime`, `start_time` and `Start Time` have in common."""
    return re.sub(r"[\s_@\ufeff-]+", "", str(name)[:200]).lower()
