"""What each app's requests add up to, whether or not their text was logged."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from tellsign.errors import InputError
from tellsign.logs import Reply
from tellsign.scanning.intake.window import EARLIEST_DATE

MAX_APPS = 20_000
MAX_NAMES = 5_000
UNNAMED = "default"
_MOST_LABELS = 50
"""Of the teams and the hosts of one app."""


@dataclass(slots=True)
class Traffic:
    requests: int = 0
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    names: Counter[str] = field(default_factory=Counter)
    """The requests that were served under each model name, or that asked for it."""
    requested: set[str] = field(default_factory=set)
    """The names that requests asked for and were served under another."""
    served: set[str] = field(default_factory=set)
    """The names under which something was written."""
    teams: Counter[str] = field(default_factory=Counter)
    hosts: Counter[str] = field(default_factory=Counter)
    cost: float | None = None

    @property
    def aliases(self) -> set[str]:
        """The names that only ever stood for others. A failed request may be logged under one."""
        return self.requested - self.served

    def add(self, reply: Reply) -> None:
        self.requests += reply.requests
        if reply.requested_model:
            self.requested.add(reply.requested_model)
        if reply.model and (reply.response or reply.reply_tokens):
            self.served.add(reply.model)
        if reply.team or reply.host:
            _tally(self.teams, reply.team)
            _tally(self.hosts, reply.host)
        self._add_amounts(reply)
        if (time := reply.time) and time >= EARLIEST_DATE:
            if self.first_seen is None or time < self.first_seen:
                self.first_seen = time
            if self.last_seen is None or time > self.last_seen:
                self.last_seen = time

    def _add_amounts(self, reply: Reply) -> None:
        if reply.cost:  # Gateways log 0 for a model whose price they do not know.
            self.cost = (self.cost or 0) + reply.cost
        if reply.prompt_tokens is not None:
            self.prompt_tokens = (self.prompt_tokens or 0) + reply.prompt_tokens
        if reply.reply_tokens is not None:
            self.reply_tokens = (self.reply_tokens or 0) + reply.reply_tokens


def _tally(counts: Counter[str], label: str | None) -> None:
    if label and (label in counts or len(counts) < _MOST_LABELS):
        counts[label] += 1


class TrafficCount:
    def __init__(self) -> None:
        self.apps: dict[str, Traffic] = {}
        self.names: set[str] = set()

    def record(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        """Counts every request, and passes on those that have text."""
        for reply in replies:
            app = reply.app or UNNAMED
            traffic = self.apps.get(app) or self._open(app)
            traffic.add(reply)
            for name in (reply.model, reply.requested_model):
                if name:
                    traffic.names[name] += reply.requests
                    if name not in self.names:
                        self._learn(name)
            if reply.response:
                yield reply

    def _open(self, app: str) -> Traffic:
        if len(self.apps) == MAX_APPS:
            raise InputError(
                f"The logs name more than the limit of {MAX_APPS:,} apps; if that field holds "
                "conversation ids, name another with --field app=NAME."
            )
        return self.apps.setdefault(app, Traffic())

    def _learn(self, name: str) -> None:
        if len(self.names) == MAX_NAMES:
            raise InputError(
                f"The logs name more than the limit of {MAX_NAMES:,} models; if that field holds "
                "something else, name the right one with --field model=NAME."
            )
        self.names.add(name)
