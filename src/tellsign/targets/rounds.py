"""Asks one app in rounds, within one budget, and knows when there is no point in another round."""

from collections.abc import Callable, Sequence

from tellsign.base.errors import InputError
from tellsign.base.progress import Progress, silent
from tellsign.targets.exchange import Exchange, Query, Target, recorded_queries, why_unusable
from tellsign.targets.sheet import Waiting, add_to_sheet, is_sheet

Plan = Callable[[Sequence[Exchange]], Sequence[Query]]
"""Gives the next round's queries, from the exchanges so far. None of them ends the run."""


class Rounds:
    """The queries that one run has put to one app. `stage` is what `progress` calls the asking."""

    def __init__(
        self, app: Target, budget: int, progress: Progress = silent, *, stage: str = "Asking the app"
    ) -> None:
        if budget < 1:
            raise InputError("The budget must be at least 1 request.", argument="budget")
        self.app, self.budget = app, budget
        self.exchanges: list[Exchange] = []
        """Without the queries that a transcript lacks, or that wait in a sheet."""
        self.waiting: Waiting | None = None
        self._progress, self._stage = progress, stage
        self._unanswered: list[Query] = []
        self._stuck = False

    @property
    def left(self) -> int:
        """How many more queries are worth sending."""
        return 0 if self._stuck else self.budget - len(self.exchanges)

    @property
    def is_export(self) -> bool:
        """Whether the app is a new sheet, which takes one round of queries and answers none."""
        return is_sheet(self.app) and recorded_queries(self.app) is None

    @property
    def has_stopped(self) -> bool:
        """Whether the app itself ended the run, as with a spent quota."""
        return any(exchange.fatal for exchange in self.exchanges)

    def run(
        self, plan: Plan, heard: Callable[[list[Exchange]], None] | None = None, *, patient: bool = False
    ) -> None:
        """Ask until the plan has no more queries, the budget is spent or the app cannot be asked.

        `heard` gets each round's exchanges, those of the last included. `patient` is that of `ask`.
        """
        while self.left and (queries := plan(self.exchanges)):
            self._progress(self._stage, len(self.exchanges), self.budget)
            answered = self.ask(queries, patient=patient)
            if heard:
                heard(answered)
        self._progress(self._stage, len(self.exchanges), len(self.exchanges))

    def ask(self, queries: Sequence[Query], *, patient: bool = False) -> list[Exchange]:
        """One round, cut to what is left of the budget.

        A round of several queries without any usable reply ends the run, unless the caller is `patient`: it
        reads more than the replies, such as their token counts, and knows by itself when to give up.
        """
        if not (queries := queries[: self.left]):
            return []
        found, exported = self.app.ask(queries), self.is_export
        self._unanswered = [each.query for each in found if each.absent or exported]
        answered = [each for each in found if not (each.absent or exported)]
        self.exchanges += answered
        # The next queries may depend on these replies, so a sheet's round has to be whole.
        self._stuck |= (
            bool(self._unanswered)
            or any(each.fatal for each in found)
            or (not patient and len(found) > 1 and all(each.text is None for each in found))
        )
        return answered

    def request_more(self) -> None:
        """For a run that ends undecided: gives the open queries rows, if the app is a sheet."""
        if self._unanswered:
            self.waiting = add_to_sheet(self.app, self._unanswered)

    def trouble(self, *, quote: bool = False, name: str | None = None) -> str | None:
        """Why the app could not be asked to the end, in a sentence. None if it could.

        It holds none of the app's words, unless `quote` allows them: never where a query is secret. `name`
        tells the app from others of the same run.
        """
        usable = sum(exchange.text is not None for exchange in self.exchanges)
        if self.waiting:
            return f"{'More answers are needed. ' if usable else ''}{self.waiting.sentence()}"
        if self._unanswered:
            lacking = len(self._unanswered)
            return f"{name or 'The transcript'} lacks {lacking} of the questions; ask the app itself."
        cause = why_unusable(self.exchanges, quote)
        if self.exchanges and not usable:
            return f"{name or 'The app'} gave no usable reply: {cause}."
        if self._stuck or 2 * usable < len(self.exchanges):
            whose = f" of {name}" if name else ""
            return f"Only {usable} of {len(self.exchanges)} replies{whose} could be used: {cause}."
        return None
