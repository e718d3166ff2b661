"""A Python function as the app."""

from collections.abc import Callable, Sequence

from tellsign.targets.answer import Answer
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver
from tellsign.targets.failure import Health, Kind
from tellsign.targets.redaction import Redactor


class FunctionTarget(BaseTarget):
    """Calls the function one query at a time in the caller's thread, as a browser driver needs."""

    def __init__(self, function: Callable[[str], str | None]) -> None:
        self.name = getattr(function, "__qualname__", type(function).__qualname__)
        self._function = function
        self._health = Health()

    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        for index, query in enumerate(queries):
            receive(
                index, self._health.given_up(query) if self._health.stopped.is_set() else self._call(query)
            )

    def _call(self, query: Query) -> Exchange:
        try:
            reply = self._function(query.folded().text)
        except Exception as error:  # noqa: BLE001 - whatever the user's code raises is the app's failure.
            # The message is left out: it may hold a key that only the function knows.
            return self._health.failed(query, Kind.REJECTED, f"the function raised {type(error).__name__}")
        if not isinstance(reply, str | None):
            return self._health.failed(
                query, Kind.MISFIT, f"the function returned {type(reply).__name__}, not str"
            )
        self._health.answered()
        return Answer(reply or "").exchange(query, Redactor(), query.wishes)
