"""What is sent to an app, what comes back, what that cost, and what every target can do."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Literal, Protocol, runtime_checkable

Labelled = tuple[tuple[str, str], ...]
"""Pairs of a place, such as "header x-request-id" or "field message.id", and the text found there."""

_NAME = re.compile(r"(model|provider)[-_]?(name|id|slug|version|used)?$", re.I)
_NOT_THE_WRITER = re.compile(
    r"request|default|fallback|embed|rerank|guard|moderat|title|judge|image|vision|tts|draft|next", re.I
)
"""Apps also name the models that they were asked for, could fall back on, or use for side jobs."""
_ID_HEADER = re.compile(r"(request|call|generation)-?id$")
_ID_FIELDS = ("id", "responseId", "message.id", "response.id", "system_fingerprint")
_USAGE_FIELDS = ("usage", "usageMetadata")
_WRAPPER = re.compile(r"message|response|data|details|info|usage|\w*meta(data)?", re.I)
"""Deeper than these lie tool results and sources, whose fields are not about the reply."""
_DEEPEST = 3
_MOST = 24


@dataclass(frozen=True)
class Metadata:
    """All of it is untrusted text, which a relay can forge."""

    names: Labelled = ()
    """Of models and providers."""
    ids: Labelled = ()
    """Of the request and the response."""
    usage_fields: tuple[str, ...] = ()
    """The names of the counts, which differ between vendors."""
    requested: str | None = None
    """The model that the request asked for, which most APIs just repeat."""

    @classmethod
    def of(cls, headers: Mapping[str, str], documents: Iterable[object]) -> "Metadata":
        """From a response's headers, and its JSON body or the events of its stream."""
        fields = list(dict.fromkeys(field for document in documents for field in _fields(document)))
        names = [(f"header {name}", value) for name, value in headers.items() if _names_the_writer(name)]
        names += ((f"field {path}", value) for path, value in fields if value and _names_the_writer(path))
        ids = {f"header {name}": value for name, value in headers.items() if _ID_HEADER.search(name)}
        ids |= {f"field {path}": value for path, value in reversed(fields) if value and path in _ID_FIELDS}
        parts = (path.split(".") for path, _ in fields)
        counts = {part[-1] for part in parts if len(part) > 1 and part[-2] in _USAGE_FIELDS}
        return cls(tuple(names[:_MOST]), tuple(ids.items())[:_MOST], tuple(sorted(counts)[:_MOST]))

    def cleaned(self, clean: Callable[[str], str]) -> "Metadata":
        """With every text passed through `clean`."""
        names, ids = (tuple((clean(a), clean(b)) for a, b in pairs) for pairs in (self.names, self.ids))
        return Metadata(
            names, ids, tuple(map(clean, self.usage_fields)), self.requested and clean(self.requested)
        )


def _names_the_writer(place: str) -> bool:
    return bool(_NAME.search(place[-40:])) and not _NOT_THE_WRITER.search(place)


def _fields(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Dotted paths, each with its value if that is text."""
    if isinstance(value, list) and not path:
        for item in value:
            yield from _fields(item) if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        for key, item in value.items():
            yield ".".join((*path, key)), item if isinstance(item, str) else ""
            if len(path) < _DEEPEST and _WRAPPER.fullmatch(key[:40]):
                yield from _fields(item, (*path, key))


ProtocolName = Literal["openai", "responses", "azure", "anthropic", "gemini", "ollama", "dify"]
DEFAULT_LIMITS = {"concurrency": 4, "rate": 20, "retries": 3, "timeout": 120, "max_wait": 120}
"""Apart from `Limits`, so that the command line can show them without importing pydantic."""


@dataclass(frozen=True)
class Query:
    """One user message, in a conversation of its own."""

    text: str
    max_tokens: int = 400
    temperature: float | None = None
    """A wish, which the app may ignore. None leaves the app's own setting."""
    logprobs: bool = False
    """Ask for the likeliest first tokens too, where the protocol has them."""
    system: str | None = None
    """A system prompt for this query alone. An app without a system role gets it before `text`."""
    history: tuple[tuple[str, str], ...] = ()
    """Turns that precede `text`, as ("user" or "assistant", text). Quoted for an app that takes none."""
    thinking: bool = True
    """False wishes that the model answers without thinking first. True leaves the app's own setting."""
    system_is_secret: bool = field(default=True, compare=False)
    """False keeps the reply's echoes of the system prompt, the query's or the target's, unredacted."""

    @property
    def wishes(self) -> tuple[str, ...]:
        """The optional parameters that are set."""
        is_set = {
            "temperature": self.temperature is not None,
            "logprobs": self.logprobs,
            "system": self.system is not None,
            "history": bool(self.history),
            "thinking": not self.thinking,
        }
        return tuple(name for name in is_set if is_set[name])

    @property
    def turns(self) -> tuple[tuple[str, str], ...]:
        """The history, then this message."""
        return (*self.history, ("user", self.text))

    def without_history(self) -> "Query":
        """For an app that takes one message: the earlier turns are quoted in it."""
        if not self.history:
            return self
        text = "\n\n".join(f"{role.capitalize()}: {text}" for role, text in self.turns)
        return replace(self, history=(), text=text)

    def without_system(self) -> "Query":
        """For an app without a system role: the prompt opens the first turn."""
        if self.system is None:
            return self
        (role, first), *rest = self.turns
        opening = [("user", f"{self.system}\n\n{first}")]
        if role != "user":
            opening = [("user", self.system), (role, first)]
        *history, (_, text) = *opening, *rest
        return replace(self, system=None, history=tuple(history), text=text)

    def folded(self) -> "Query":
        """All in one message."""
        return self.without_history().without_system()


@dataclass(frozen=True)
class Exchange:
    """A query with its reply, or with the cause of there being none."""

    query: Query
    text: str | None
    """The reply without its reasoning, or None when nothing came back that may be judged."""
    problem: str | None = None
    """Why `text` is None. It may quote the app, and so whatever the app was sent."""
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
    cause: str | None = None
    """`problem` in Tellsign's own words alone, for outputs that must not show a secret query."""
    prompt_tokens: int | None = None
    """All that the model read, by the app's count, cached tokens included."""
    reply_tokens: int | None = None
    """All that the model wrote, by the app's count, reasoning included."""
    cached: bool = False
    """The server says that it served a stored reply, which is then no new sample."""
    thought: bool = False
    """The model reasoned before it replied, so `text` does not start with its first tokens."""
    replayed: datetime | None = None
    """When the app answered, if this comes from a transcript."""
    requests: int = 1
    """How many were sent for it in this run."""
    cut: bool = False
    """The app says that the token cap ended the reply."""
    cap: int | None = None
    """The token cap that was sent, which may be above the query's. None if the app takes none."""
    reasoning_tokens: int | None = None
    """The part of `reply_tokens` that the app says was reasoning."""
    metadata: Metadata = field(default_factory=Metadata)
    received: datetime = field(default_factory=partial(datetime.now, UTC), compare=False)
    """When this run got it."""
    pasted: bool = False
    """A person copied the reply into a sheet."""

    @property
    def time(self) -> datetime:
        """When the app answered."""
        return self.replayed or self.received

    def __post_init__(self) -> None:
        # A target of the user's own gives a problem, of which nobody knows what it quotes.
        if self.text is None and self.cause is None:
            object.__setattr__(self, "cause", "the app gave no usable reply")


def unsent(query: Query, cause: str, *, absent: bool = False) -> Exchange:
    """The exchange of a query that cost no request."""
    return Exchange(query, None, cause, cause=cause, absent=absent, requests=0)


@runtime_checkable
class Target(Protocol):
    """An app that can be asked. Any object with these two members is one."""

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

    def recorded(self) -> tuple[Query, ...] | None:
        """See `recorded_queries`."""
        return None

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        """One exchange a query, in order."""
        found: dict[int, Exchange] = {}
        self.deliver(queries, found.__setitem__)
        return [found[index] for index in range(len(queries))]


def deliver_from(target: Target, queries: Sequence[Query], receive: Receiver) -> None:
    """Hand over each exchange as it ends. A target that has only `ask` gets one query at a time for that."""
    if isinstance(target, BaseTarget):
        target.deliver(queries, receive)
    else:
        for index, query in enumerate(queries):
            receive(index, *target.ask([query]))


def recorded_queries(target: Target) -> tuple[Query, ...] | None:
    """The queries that a transcript or a filled sheet has replies to, in order. None for a live app.

    A transcript holds no system prompt, so queries that had one of their own are left out.
    """
    return target.recorded() if isinstance(target, BaseTarget) else None


def why_unusable(exchanges: Iterable[Exchange], quote: bool = False) -> str:
    """What went wrong, as a clause to follow a colon: what ended the run, or else the commonest causes.

    With `quote`, the app's own words are added. Never use it where a query is secret.
    """

    def why(exchange: Exchange) -> str:
        return (quote and exchange.problem) or exchange.cause or "no reply"

    unusable = [exchange for exchange in exchanges if exchange.text is None]
    if fatal := next((exchange for exchange in unusable if exchange.fatal), None):
        return why(fatal)
    counts = Counter(map(why, unusable))
    if len(counts) < 2:
        return next(iter(counts), "no query failed")
    clauses = [f"{problem} ({count} of {len(unusable)})" for problem, count in counts.most_common(3)]
    return "; ".join(clauses)


@dataclass(frozen=True)
class Usage:
    """What a run cost, and how much of it was not fresh. `+` joins two."""

    requests: int = 0
    """Sent in this run, with retries. A transcript's and a sheet's replies take none."""
    prompt_tokens: int | None = None
    """As the app counted them for this run's replies. None if it counted none."""
    reply_tokens: int | None = None
    replayed: int = 0
    """Replies that came from a transcript or a journal."""
    replayed_from: datetime | None = None
    replayed_until: datetime | None = None
    pasted: int = 0
    """Replies that a person copied into a sheet."""

    @classmethod
    def of(cls, exchanges: Iterable[Exchange]) -> "Usage":
        """Replayed replies cost neither requests nor tokens."""
        exchanges = list(exchanges)
        fresh = [exchange for exchange in exchanges if exchange.replayed is None and not exchange.absent]
        times = [exchange.replayed for exchange in exchanges if exchange.replayed and not exchange.failed]
        return cls(
            sum(exchange.requests for exchange in fresh),
            _total(exchange.prompt_tokens for exchange in fresh),
            _total(exchange.reply_tokens for exchange in fresh),
            len(times),
            min(times, default=None),
            max(times, default=None),
            sum(exchange.pasted for exchange in exchanges),
        )

    def __add__(self, other: "Usage") -> "Usage":
        ends = (self.replayed_from, self.replayed_until, other.replayed_from, other.replayed_until)
        times = [time for time in ends if time]
        return Usage(
            self.requests + other.requests,
            _total([self.prompt_tokens, other.prompt_tokens]),
            _total([self.reply_tokens, other.reply_tokens]),
            self.replayed + other.replayed,
            min(times, default=None),
            max(times, default=None),
            self.pasted + other.pasted,
        )

    def sentence(self) -> str:
        """What was sent, pasted and replayed, for a report."""
        sent = {0: "No request was sent", 1: "1 request was sent"}.get(
            self.requests, f"{self.requests:,} requests were sent"
        )
        counts = {"prompt": self.prompt_tokens, "reply": self.reply_tokens}
        if tokens := [f"{count:,} {kind}" for kind, count in counts.items() if count is not None]:
            sent += f", for {' and '.join(tokens)} tokens"
        parts = [sent] if self.requests or not self.pasted else []
        if self.pasted:
            parts.append(f"{_replies_were(self.pasted)} pasted by hand")
        if self.replayed_from and self.replayed_until:
            first, last = (f"{time:%Y-%m-%d %H:%M}" for time in (self.replayed_from, self.replayed_until))
            when = f"at {first}" if first == last else f"between {first} and {last}"
            parts.append(f"{_replies_were(self.replayed)} replayed, as recorded {when} UTC")
        return " ".join(f"{part}." for part in parts)


def _replies_were(count: int) -> str:
    return "1 reply was" if count == 1 else f"{count:,} replies were"


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
