"""What is sent to an app, what comes back, and what every target can do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Query:
    """One user message, which starts a new conversation."""

    text: str
    max_tokens: int = 400
    temperature: float | None = None
    """A wish, which the app may ignore. None leaves the app's own setting."""
    logprobs: bool = False
    """Ask for the likeliest first tokens too, where the protocol has them."""


@dataclass(frozen=True)
class Exchange:
    query: Query
    text: str | None
    """The reply without its reasoning, or None when nothing came back that may be judged."""
    problem: str | None = None
    """Why `text` is None."""
    first_logprobs: tuple[tuple[str, float], ...] = ()
    """Candidates for the first token of `text`, with their log-probabilities, likeliest first."""
    claimed_model: str | None = None
    fatal: bool = False
    """Asking again is pointless: the app is unreachable, the key is bad or the quota is spent."""


class Target(Protocol):
    @property
    def name(self) -> str:
        """What reports call the app. It holds no secret."""

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        """One exchange a query, in order. The app's failures are exchanges, not exceptions."""
