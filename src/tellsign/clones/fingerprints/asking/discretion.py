"""Keeps an app's words out of a result. Once it has seen a secret query, anything it says may quote one."""

from collections.abc import Sequence
from dataclasses import replace

from tellsign.files import StrPath
from tellsign.identity import Identification, Reference, identify
from tellsign.progress import Progress
from tellsign.targets import Exchange, Metadata, Query, Target


def identify_discreetly(
    app: Target, budget: int, reference: Reference | StrPath | None, progress: Progress
) -> tuple[Identification, list[Exchange]]:
    """Which model the app runs, told without quoting it, and the exchanges that this took."""
    muted = _Muted(app)
    found = identify(muted, budget=budget, reference=reference, rounds=0, progress=progress)
    return replace(found, exchanges=(), habits=()), muted.exchanges


class _Muted:
    """Passes on the replies, but no error text and no model name, which `identify` would repeat."""

    def __init__(self, app: Target) -> None:
        self.name = app.name
        self.exchanges: list[Exchange] = []
        self._app = app

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        exchanges = self._app.ask(queries)
        self.exchanges += [exchange for exchange in exchanges if not exchange.absent]
        return [
            replace(exchange, problem=exchange.cause, claimed_model=None, metadata=Metadata())
            for exchange in exchanges
        ]
