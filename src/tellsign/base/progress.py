"""Long work reports to an observer, so that the library itself never prints."""

from typing import Protocol


class Progress(Protocol):
    """An observer of long work, such as a progress bar."""

    def __call__(self, stage: str, done: int, total: int | None, /) -> None:
        """`done` of `total` steps of `stage` are finished; `total` is None when unknown."""


def silent(stage: str, done: int, total: int | None, /) -> None:
    """The default observer."""
