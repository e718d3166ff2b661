"""What is sent to an app, what comes back, and what every target can do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, runtime_checkable

ProtocolName = Literal["openai", "responses", "azure", "anthropic", "gemini", "ollama", "dify"]


@dataclass(frozen=True)
class Query:
    """One user message, which starts a new conversation."""

    text: str
    max_tokens: int = 400
    temperature: float | None = None
    """A wish, which the app may ignore. None leaves the app's own setting."""
    logprobs: bool = False
    """Ask for the likeliest first tokens too, where the protocol has them."""
    system: str | None = None
    """A system prompt for this query alone. An app without a system role gets it before `text`."""

    @property
    def wishes(self) -> tuple[str, ...]:
        """The optional parameters that are set."""
        values = {"temperature": self.temperature, "logprobs": self.logprobs or None, "system": self.system}
        return tuple(name for name, value in values.items() if value is not None)

    def folded(self) -> "Query":
        """For an app without a system role."""
        return (
            self if self.system is None else replace(self, system=None, text=f"{self.system}\n\n{self.text}")
        )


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
    failed: bool = False
    """The request itself failed, unlike an empty or filtered reply, so a resumed run sends it again."""
    dropped: tuple[str, ...] = ()
    """Parameters that the app lacks or rejected. With `temperature` here, sampling was not controlled."""
    absent: bool = False
    """The transcript or sheet being replayed lacks this query. No request was spent on it."""


@runtime_checkable
class Target(Protocol):
    @property
    def name(self) -> str:
        """What reports call the app. It holds no secret."""

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        """One exchange a query, in order. The app's failures are exchanges, not exceptions."""


Receiver = Callable[[int, Exchange], None]


class BaseTarget(ABC):
    """A target that hands over each exchange as it ends, so that a killed run loses no paid reply."""

    name: str

    @abstractmethod
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        """Call `receive` once for each query with its index, in any order and from any thread."""

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        found: dict[int, Exchange] = {}
        self.deliver(queries, found.__setitem__)
        return [found[index] for index in range(len(queries))]


def why_unusable(exchanges: Iterable[Exchange]) -> str:
    """What went wrong, as a clause to follow a colon: what ended the run, or else the commonest problems."""
    unusable = [exchange for exchange in exchanges if exchange.text is None]
    for exchange in unusable:
        if exchange.fatal and exchange.problem:
            return exchange.problem
    counts = Counter(exchange.problem or "no reply" for exchange in unusable)
    if len(counts) < 2:
        return next(iter(counts), "no query failed")
    clauses = [f"{problem} ({count} of {len(unusable)})" for problem, count in counts.most_common(3)]
    return "; ".join(clauses)
