"""What a model knows. Which obscure years it gets right, and which wrong ones it gives, are its own."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from tellsign.evidence.hypotheses import Belief, Observation
from tellsign.evidence.knowledge.questions import facts_in, question, read_years
from tellsign.evidence.knowledge.recall import AnswerModel, Untelling
from tellsign.evidence.table import DECLINED, Fact, Run, Table
from tellsign.targets import Exchange, Query

FACTS_A_MESSAGE = 12
_MOST_FACTS = 30
_AFTER_SILENCE = (FACTS_A_MESSAGE, 4, 1)
"""Facts in the next message, by how many messages in a row brought no year. A small model manages few."""

_answer_model = lru_cache(maxsize=2)(AnswerModel)


@lru_cache(maxsize=4096)
def _reading(message: str, reply: str, table: Table) -> Run | None:
    """Every round looks at all replies so far, so each is parsed once."""
    if not (facts := facts_in(message, table)):
        return None
    years = read_years(reply, facts)
    return {fact.name: years.get(fact.name, DECLINED) for fact in facts if fact.year}


def _next_size(last: Run) -> int:
    """An app that works through a message but declines much of it is asked more at once."""
    years = list(last.values())
    if not any(years[len(years) // 2 :]):
        return min(len(years), FACTS_A_MESSAGE)
    return min(FACTS_A_MESSAGE * len(years) // sum(map(bool, years)), 3 * len(years), _MOST_FACTS)


class Knowledge:
    """Evidence from the years that an app gives."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @property
    def model(self) -> AnswerModel:
        """Built on first use, and kept for the next app."""
        return _answer_model(self._table)

    def readings(self, exchanges: Sequence[Exchange]) -> list[Run]:
        """For each of our messages among the exchanges, the year given for each of its facts."""
        found = (_reading(exchange.query.text, exchange.text or "", self._table) for exchange in exchanges)
        return [reading for reading in found if reading is not None]

    def years(self, exchanges: Sequence[Exchange]) -> Run:
        """The first year given for each fact that was asked."""
        found: dict[str, int] = {}
        for reading in self.readings(exchanges):
            found |= {name: found.get(name) or year for name, year in reading.items()}
        return found

    def next_question(self, exchanges: Sequence[Exchange], belief: Belief) -> Query | None:
        """The message that should settle most. None once the app has shown that it gives no years."""
        readings = self.readings(exchanges)
        answered = [any(reading.values()) for reading in readings]
        silences = answered[::-1].index(True) if any(answered) else len(answered)
        if silences >= len(_AFTER_SILENCE):
            return None
        waiting = self.telling_facts(belief, self.years(exchanges))
        size = _next_size(readings[-1]) if readings and not silences else _AFTER_SILENCE[silences]
        return question(waiting[:size]) if waiting else None

    def questions(self, belief: Belief, count: int) -> list[Query]:
        """Messages that are all chosen before any is answered."""
        facts = self.telling_facts(belief, {})[: count * FACTS_A_MESSAGE]
        return [question(facts[at : at + FACTS_A_MESSAGE]) for at in range(0, len(facts), FACTS_A_MESSAGE)]

    def telling_facts(self, belief: Belief, asked: Run) -> list[Fact]:
        """Those not yet asked, in order of the information that their years are expected to give."""
        gains = self.model.gains(asked, belief.chances)
        return sorted((f for f in self._table.facts if f.name not in asked), key=lambda f: -gains[f.name])

    def untelling(self, exchanges: Sequence[Exchange]) -> Untelling | None:
        """Why the app's years say nothing of its model, if that is so."""
        years = self.years(exchanges)
        return self.model.untelling(years) if any(years.values()) else None

    def knows_as_much(self, exchanges: Sequence[Exchange], model: int) -> bool:
        """Whether the app's years are right as often as those of a model on record, for the same facts."""
        recall = self.model.recall
        cells = recall.cells(self.years(exchanges))
        theirs = recall.by_fact(recall.own[model] * recall.right)[recall.fact_of[cells]]
        return bool(recall.right[cells].sum() >= theirs.sum())

    def observe(self, exchanges: Sequence[Exchange]) -> Observation | None:
        """None if no year was asked for."""
        if not (years := self.years(exchanges)):
            return None
        if not any(years.values()):
            sentence = f"The app gave no year for any of the {len(years)} things that it was asked about."
            flat = np.zeros((len(self._table.records), 1))
            return Observation("knowledge", flat, lambda _: sentence, names=False)
        likelihood = self.model.likelihood(years)
        against = None if self.model.untelling(years) else likelihood
        return Observation("knowledge", likelihood, partial(self._describe, years), against=against)

    def _describe(self, years: Run, leader: int) -> str:
        recall, name = self.model.recall, self._table.records[leader].name
        cells = recall.cells(years)
        right = int(recall.right[cells].sum())
        opening = (
            f"The app gave a year for {len(cells)} of {len(years)} obscure things, {right} of them right"
        )
        if untelling := self.model.untelling(years):
            cause = "a search tool" if untelling == "looked up" else "blind guessing"
            return f"{opening}. That fits {cause} better than any model's memory."
        shared = cells[recall.own[leader, cells] > 0]
        comparable = np.count_nonzero(recall.answered[leader, recall.fact_of[cells]])
        sentence = f"{opening}. It agrees with {name} on {len(shared)} of the {comparable} that both answered"
        if not len(wrong := shared[recall.right[shared] == 0]):
            return f"{sentence}."
        rarest = wrong[np.count_nonzero(recall.own[:, wrong], axis=0).argmin()]
        fact, others = self._table.facts[recall.fact_of[rarest]], np.count_nonzero(recall.own[:, rarest]) - 1
        return (
            f"{sentence}, mistakes included ({len(wrong)}): both date {fact.thing} to "
            f"{recall.year_of[rarest]}, not {fact.year}, as did {others or 'none'} of the other models."
        )
