"""When a request may leave, and when it is sent again. One clock serves all workers, so a wait holds all."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import httpx2
import stamina

from tellsign.targets.documents import Documents
from tellsign.targets.failure import Failure, Health, Kind, Unreachable
from tellsign.targets.limits import Limits
from tellsign.targets.transport import Request, Send

Result = TypeVar("Result")

_FIRST_GUESS = 0.5
_LONGEST_GUESS = 8.0

# Without a handler, Python would print every retry to stderr.
logging.getLogger("stamina").addHandler(logging.NullHandler())


class Pacer:
    """Keeps one app's requests within the limits of a run."""

    def __init__(self, limits: Limits, health: Health) -> None:
        self._limits = limits
        self._health = health
        self._lock = threading.RLock()
        self._next_turn = 0.0
        self._held_until = 0.0
        self._held = 0.0
        self._guess = _FIRST_GUESS

    def retrying(self, attempt: Callable[[], Result]) -> Result:
        """Repeats `attempt` after a passing failure."""
        retry = stamina.RetryingCaller(
            attempts=self._limits.retries + 1, timeout=None, wait_initial=0.25, wait_jitter=0.25, wait_max=8
        )
        return retry(lambda error: isinstance(error, Failure) and error.kind is Kind.PASSING, attempt)

    def paced(self, send: Send) -> Send:
        """`send`, with each request waiting for its turn and sitting out a rate limit."""

        def send_in_turn(request: Request, cookies: httpx2.Cookies) -> Documents:
            while True:
                self._await_turn()
                try:
                    documents = send(request, cookies)
                except Failure as failure:
                    if not self._sit_out(failure):
                        raise
                else:
                    self._guess = _FIRST_GUESS
                    return documents

        return send_in_turn

    def _await_turn(self) -> None:
        while not self._health.stopped.is_set():
            with self._lock:
                now = time.monotonic()
                delay = max(self._next_turn, self._held_until) - now
                if delay <= 0:
                    self._next_turn = now + 1 / self._limits.rate
                    return
            self._health.stopped.wait(delay)
        raise Failure(Kind.FATAL, "the run has stopped")

    def _sit_out(self, failure: Failure) -> bool:
        """Whether to send again without counting a retry.

        A rate limit that names no wait may last a minute, which the retries would not outlast.
        """
        if isinstance(failure, Unreachable) and not self._health.answers:
            failure.kind = Kind.FATAL
        elif failure.retry_after is not None:
            self._hold(failure.retry_after, failure)
        elif failure.status == 429 and failure.kind is Kind.PASSING and self._limits.retries:
            with self._lock:
                if time.monotonic() >= self._held_until:  # Requests refused together share one wait.
                    self._hold(self._guess, failure)
                    self._guess = min(2 * self._guess, _LONGEST_GUESS)
            return True
        return False

    def _hold(self, seconds: float, failure: Failure) -> None:
        with self._lock:
            now = time.monotonic()
            added = max(0.0, now + seconds - max(now, self._held_until))
            if self._held + added > self._limits.max_wait:
                limit = f"the run's limit of {self._limits.max_wait:g} s (--max-wait)"
                cause = f"the wait that the app asks for would pass {limit} after {failure.cause}"
                raise Failure(Kind.FATAL, cause, f"{failure.quote} ({seconds:.0f} s)")
            self._held += added
            self._held_until = max(self._held_until, now + seconds)
