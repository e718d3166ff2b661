"""Why a request failed, and what that means for the rest of the run."""

import threading
from enum import Enum, auto

from tellsign.targets.exchange import Exchange, Query

_STRIKES = 6


class Kind(Enum):
    REJECTED = auto()
    """The app turned down this query; another may pass."""
    PASSING = auto()
    """Worth retrying."""
    MISFIT = auto()
    """Not what an app of this description does. Before any answer, the description must be wrong."""
    FATAL = auto()


class Failure(Exception):
    """The reason may hold secrets until it is redacted, so `str` and `repr` leave it out."""

    def __init__(self, kind: Kind, reason: str, *, retry_after: float | None = None) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.reason = reason
        self.retry_after = retry_after


class Health:
    """Decides when asking again has become pointless."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.answers = 0
        self._cause = ""
        self._strikes = 0
        self._lock = threading.Lock()

    def answered(self) -> None:
        with self._lock:
            self.answers += 1
            self._strikes = 0

    def failed(self, query: Query, kind: Kind, problem: str) -> Exchange:
        with self._lock:
            # A firewall in front of a working app may block any number of queries.
            self._strikes += kind is not Kind.REJECTED or not self.answers
            if kind is Kind.FATAL or (kind is Kind.MISFIT and not self.answers):
                self.stop(problem)
            elif self._strikes >= _STRIKES:
                self.stop(f"{_STRIKES} queries in a row failed, the last because {problem}")
        return self.given_up(query) if self.stopped.is_set() else Exchange(query, None, problem, failed=True)

    def stop(self, cause: str) -> None:
        after = f"after {self.answers} answer{'s' * (self.answers > 1)}, " if self.answers else ""
        self._cause = self._cause or after + cause
        self.stopped.set()

    def given_up(self, query: Query) -> Exchange:
        return Exchange(query, None, self._cause, fatal=True, failed=True)
