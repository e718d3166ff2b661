"""Why a request failed, and what that means for the rest of the run."""

import threading
from dataclasses import replace
from enum import Enum, auto

from tellsign.targets.exchange import Exchange, Query

_STRIKES = 6


class Kind(Enum):
    """What a failure means for the next request."""

    REJECTED = auto()
    """The app turned down this query; another may pass."""
    PASSING = auto()
    """Worth retrying."""
    MISFIT = auto()
    """Not what an app of this description does. Before any answer, the description must be wrong."""
    FATAL = auto()


class Failure(Exception):
    """`cause` is in our own words. Whatever the app sent, even a header or a field's name, goes in `quote`.

    The quote may hold secrets until it is redacted, so `str` and `repr` leave it out.
    """

    def __init__(
        self, kind: Kind, cause: str, quote: str = "", *, status: int = 0, retry_after: float | None = None
    ) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.cause = cause
        self.quote = quote
        self.status = status
        self.retry_after = retry_after


class Unreachable(Failure):
    """The host, or the model behind it, is not there. That passes only if the app has answered before."""


class Health:
    """Decides when asking again has become pointless."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.answers = 0
        self._cause = self._quote = ""
        self._strikes = 0
        self._lock = threading.Lock()

    def answered(self) -> None:
        """Note a success, which ends a series of failures."""
        with self._lock:
            self.answers += 1
            self._strikes = 0

    def failed(self, query: Query, kind: Kind, cause: str, quote: str = "") -> Exchange:
        """Note a failure and give its exchange, which is fatal if the run has now stopped."""
        with self._lock:
            # A firewall in front of a working app may block any number of queries.
            self._strikes += kind is not Kind.REJECTED or not self.answers
            if kind is Kind.FATAL or (kind is Kind.MISFIT and not self.answers):
                self.stop(cause, quote)
            elif self._strikes >= _STRIKES:
                self.stop(f"{_STRIKES} queries in a row failed, the last because {cause}", quote)
        if self.stopped.is_set():
            return replace(self.given_up(query), requests=1)
        return _failed(query, cause, quote)

    def stop(self, cause: str, quote: str = "") -> None:
        """End the run. The first cause is the one that stays."""
        after = f"after {self.answers} answer{'s' * (self.answers > 1)}, " if self.answers else ""
        if not self._cause:
            self._cause, self._quote = after + cause, quote
        self.stopped.set()

    def given_up(self, query: Query) -> Exchange:
        """The exchange of a query that is not sent, as the run has stopped."""
        return replace(_failed(query, self._cause, self._quote), fatal=True, requests=0)


def _failed(query: Query, cause: str, quote: str) -> Exchange:
    return Exchange(query, None, f"{cause}: {quote}" if quote else cause, cause=cause, failed=True)
