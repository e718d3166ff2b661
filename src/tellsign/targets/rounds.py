"""Asks one app in rounds, within one budget, and knows when there is no point in another round."""

from collections.abc import Callable, Sequence

from tellsign.errors import InputError
from tellsign.progress import Progress, silent
from tellsign.targets.exchange import Exchange, Query, Target, recorded_queries, why_unusable
from tellsign.targets.sheet import Waiting, add_to_sheet, is_sheet

Plan = Callable[[Sequence[Exchange]], Sequence[Query]]
"""Gives the next round's queries, from the exchanges so far. None of them ends the run."""


class Rounds:
    """The queries that one run has put to one app."""

    def __init__(self, app: Target, budget: int, progress: Progress = silent) -> None:
        if budget < 1:
            raise InputError("The budget must be at least 1 request.")
        self.app, self.budget = app, budget
        self.exchanges: list[Exchange] = []
        """Without the queries that a transcript lacks, or that wait in a sheet."""
        self.waiting: Waiting | None = None
        self._progress = progress
        self._unanswered: list[Query] = []
        self._stuck = False

    @property
    def left(self) -> int:
        """How many more queries are worth sending."""
        return 0 if self._stuck else self.budget - len(self.exchanges)

    def run(self, plan: Plan) -> None:
        """Ask until the plan has no more queries, the budget is spent or the app cannot be asked."""
        while self.left and (queries := plan(self.exchanges)):
            self._progress("Asking the app", len(self.exchanges), self.budget)
            self.ask(queries)
        self._progress("Asking the app", len(self.exchanges), len(self.exchanges))

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        """One round, cut to what is left of the budget."""
        exported = is_sheet(self.app) and recorded_queries(self.app) is None
        found = self.app.ask(queries[: self.left])
        self._unanswered = [each.query for each in found if each.absent or exported]
        answered = [each for each in found if not (each.absent or exported)]
        self.exchanges += answered
        # The next queries may depend on these replies, so a sheet's round has to be whole.
        self._stuck |= (
            bool(self._unanswered)
            or any(each.fatal for each in found)
            or (len(found) > 1 and all(each.text is None for each in found))
        )
        return answered

    def request_more(self) -> None:
        """For a run that ends undecided: gives the open queries rows, if the app is a sheet."""
        if self._unanswered:
            self.waiting = add_to_sheet(self.app, self._unanswered)

    def trouble(self) -> str | None:
        """Why the app could not be asked to the end, in a sentence that holds none of its words."""
        usable = sum(exchange.text is not None for exchange in self.exchanges)
        if self.waiting:
            return f"{'More answers are needed. ' if usable else ''}{self.waiting.sentence()}"
        if self._unanswered:
            return f"The transcript lacks {len(self._unanswered)} of the questions; ask the app itself."
        if self.exchanges and not usable:
            return f"The app gave no usable reply: {why_unusable(self.exchanges)}."
        if self._stuck or 2 * usable < len(self.exchanges):
            cause = why_unusable(self.exchanges)
            return f"Only {usable} of {len(self.exchanges)} replies could be used: {cause}."
        return None
