"""The one record that every log format is read into, singly or in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from itertools import compress
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Reply:
    """One answer of a model, with what its log says of the request."""

    response: str
    """Empty only for a request without usable text, which `read_replies` yields on demand."""
    app: str | None = None
    prompt: str | None = None
    time: datetime | None = None
    model: str | None = None
    """The label in a training corpus. In a log it is only a claim."""
    family: str | None = None
    source: str | None = None
    prompt_id: str | None = None
    lang: str | None = None
    system: str | None = field(default=None, repr=False)
    """The system prompt, where the log has it. It may be a secret, so it is never printed."""
    history: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The turns before `prompt`, as ("user" or "assistant", text)."""
    prompt_tokens: int | None = None
    """With cached tokens, whether or not the log counts them apart."""
    reply_tokens: int | None = None
    """With reasoning."""
    requested_model: str | None = None
    """The name that the client asked for, where the log has one that differs from `model`."""
    reasoning_tokens: int | None = None
    """The part of `reply_tokens` that was reasoning, where the log says."""
    team: str | None = None
    """Whoever owns the app or its key."""
    host: str | None = None
    """Who served the model: a provider's name, or the host name of its URL."""
    cost: float | None = None
    """In the log's own currency."""
    requests: int = 1
    """More for a row of totals. 0 for a span that only sums up other calls."""
    capped: bool = False
    """Whether the log says that a limit on tokens ended the reply."""
    trimmed: bool = field(default=False, compare=False)
    """Whether `response` is not all that was logged or written: reasoning was cut, or a logger cut it."""
    has_tools: bool = False
    """Whether the log shows tools, their results or attachments in the call. They use tokens, too."""


_FIELDS = tuple(each.name for each in fields(Reply))


@dataclass(frozen=True)
class ReplyBatch:
    """Consecutive replies as a column for each field of `Reply`: far cheaper than an object a row."""

    columns: dict[str, Sequence[Any]]

    @classmethod
    def of(cls, replies: Sequence[Reply]) -> Self:
        """The columns of these replies."""
        return cls({name: [getattr(reply, name) for reply in replies] for name in _FIELDS})

    def __len__(self) -> int:
        return len(self["response"])

    def __getitem__(self, field: str) -> Sequence[Any]:
        return self.columns[field]

    def __iter__(self) -> Iterator[Reply]:
        return map(Reply, *(self[name] for name in _FIELDS))

    def where(self, is_kept: Sequence[object]) -> "ReplyBatch":
        """The replies at whose place `is_kept` is true."""
        if all(is_kept):
            return self
        return ReplyBatch({name: list(compress(column, is_kept)) for name, column in self.columns.items()})
