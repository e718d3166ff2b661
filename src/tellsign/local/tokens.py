"""Sequences of token ids."""

from collections.abc import Sequence

Tokens = tuple[int, ...]


def common_length(*rows: Sequence[int]) -> int:
    columns = enumerate(zip(*rows, strict=False))
    return next((index for index, column in columns if len(set(column)) > 1), min(map(len, rows)))
