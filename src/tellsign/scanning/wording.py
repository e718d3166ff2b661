"""Counts and lists as a sentence has them."""

from collections.abc import Iterable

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
