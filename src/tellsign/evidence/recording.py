"""Puts a new model on record: its counts, and its years, each asked twice to see which of them are stable."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from tellsign.evidence import tokenizers
from tellsign.evidence.hypotheses import SAME, Belief
from tellsign.evidence.knowledge import FACTS_A_MESSAGE, Knowledge
from tellsign.evidence.knowledge.questions import facts_in, question
from tellsign.evidence.table import Record, Table, years_given
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, Rounds, Target

_MESSAGES = 48
_AT_ONCE = 8
_FEWEST_YEARS = 10
_TRIED_YEARS = 4 * FACTS_A_MESSAGE


@dataclass(frozen=True)
class Recorded:
    """A new record, and what it cost."""

    record: Record | None
    """None if the model gave too few years."""
    exchanges: tuple[Exchange, ...]


def record_model(
    name: str, family: str, app: Target, table: Table, budget: int, progress: Progress
) -> Recorded:
    """Send at most `budget` requests."""
    rounds = Rounds(app, budget, progress, stage="Asking for years and counts")
    knowledge, belief, probes = Knowledge(table), Belief(table, ()), list(tokenizers.probes().values())

    def until_a_year(exchanges: Sequence[Exchange]) -> list[Query]:
        """These messages find how many facts at once the model can manage."""
        if any(knowledge.years(exchanges).values()) or rounds.left <= len(probes):
            return []
        return list(filter(None, [knowledge.next_question(exchanges, belief)]))

    rounds.run(until_a_year)
    if not any(knowledge.years(rounds.exchanges).values()):
        return Recorded(None, tuple(rounds.exchanges))
    first, size = len(rounds.exchanges), len(facts_in(rounds.exchanges[-1].query.text, table))
    each = min(_MESSAGES, rounds.left - len(probes)) // 2
    facts = knowledge.telling_facts(belief, {})[: each * size]
    # Other words and other neighbours, as an app will be asked.
    orders = facts, random.Random(0).sample(facts, len(facts))
    queries = [
        question(order[at * size : (at + 1) * size], at + turn)
        for turn, order in enumerate(orders)
        for at in range(each)
    ]
    waiting = iter([*queries, *probes])
    rounds.run(lambda _: list(islice(waiting, _AT_ONCE)), patient=True)
    answers = rounds.exchanges[first:]
    # A request that failed is no refusal.
    runs = [
        knowledge.years([e for e in part if e.text]) for part in (answers[:each], answers[each : 2 * each])
    ]
    if years_given(runs) < _FEWEST_YEARS:
        return Recorded(None, tuple(rounds.exchanges))
    counts = tokenizers.prompt_counts(answers)
    found = tokenizers.Tokenizers(table)
    if shown := found.shown(answers):
        record = Record(name, family, tuple(runs), (shown,))
    elif matching := found.matching(counts):  # Perhaps a gateway's estimate.
        record = Record(name, family, tuple(runs), (matching[0], None))
    else:
        record = Record(name, family, tuple(runs), (name if counts else None,), counts)
    return Recorded(record, tuple(rounds.exchanges))


def mostly_guesses(record: Record, table: Table) -> bool:
    """Whether it has too few right years for those alone to mark it."""
    right = sum(all(run.get(fact.name) == fact.year for run in record.runs) for fact in table.facts)
    return right < _FEWEST_YEARS


def winners(record: Record, table: Table) -> Counter[str]:
    """How often each model leads on a few messages' worth of one run, with only the other run on record."""
    found: Counter[str] = Counter()
    for kept, tried in (record.runs, record.runs[::-1]):
        grown = table.including([replace(record, runs=(kept,))])
        years, model = list(tried.items()), Knowledge(grown).model
        for at in range(0, len(years), _TRIED_YEARS):
            likelihood = model.likelihood(dict(years[at : at + _TRIED_YEARS]))
            found[grown.records[likelihood[:, SAME].argmax()].name] += 1
    return found
