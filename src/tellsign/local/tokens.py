"""Sequences of token ids."""

from collections.abc import Sequence

Tokens = tuple[int, ...]
Row = tuple[Tokens, Tokens]
"""A start that many rows share, such as a system prompt, and a short ending."""


def common_length(*rows: Sequence[int]) -> int:
    """How many tokens all the rows start with."""
    columns = enumerate(zip(*rows, strict=False))
    return next((index for index, column in columns if len(set(column)) > 1), min(map(len, rows)))


def by_start(rows: Sequence[Row]) -> dict[Tokens, list[int]]:
    """The indices of the rows that have each start."""
    found: dict[Tokens, list[int]] = {}
    for index, (start, _) in enumerate(rows):
        found.setdefault(start, []).append(index)
    return found
