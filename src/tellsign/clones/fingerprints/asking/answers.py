"""One budget of requests to one app. Fingerprints that hold the same query share its replies."""

from collections import defaultdict
from collections.abc import Sequence

from tellsign.clones.fingerprints.judging.sample import Sample
from tellsign.clones.fingerprints.openings import Openings
from tellsign.progress import Progress
from tellsign.targets import Exchange, Query, Target

OPENING_TOKENS = 10
"""Enough for a tree, and to tell a repeated reply from a fresh one."""
REPLY_TOKENS = 48
"""For a fingerprint that listens for words too."""

_CHARACTERS_A_TOKEN = 6


class Answers:
    def __init__(self, target: Target, budget: int, progress: Progress) -> None:
        self.sent: list[Exchange] = []
        self._target, self._budget, self._progress = target, budget, progress
        self._by_query: dict[Query, list[Exchange]] = defaultdict(list)

    @property
    def spent(self) -> bool:
        """The budget is used up, or asking on is pointless."""
        return len(self.sent) >= self._budget or self.thought or any(each.fatal for each in self.sent)

    @property
    def thought(self) -> bool:
        """The model is in its thinking mode, which no table describes, even where it skips the thinking."""
        return any(exchange.thought for exchange in self.sent)

    def top_up(self, queries: Sequence[Query], times: int) -> None:
        """Ask until each query has been asked `times` times, as far as the budget goes."""
        due = [query for turn in range(times) for query in queries if len(self._by_query[query]) <= turn]
        if due and not self.spent:
            self._progress("Asking the app", len(self.sent), self._budget)
            due = due[: self._budget - len(self.sent)]
            exchanges = self._target.ask(due)
            for query, exchange in zip(due, exchanges, strict=True):
                self._by_query[query].append(exchange)
            self.sent += [exchange for exchange in exchanges if not exchange.absent]

    def first(self, query: Query, times: int) -> list[Exchange]:
        return self._by_query[query][:times]


class Series:
    """A table's queries, each asked as often as the others."""

    def __init__(self, openings: Openings, answers: Answers, tokens: int) -> None:
        self.openings, self._answers = openings, answers
        # Echoes of a prompt given with --system are evidence, so they must not be redacted.
        self.queries = [
            Query(text, tokens, thinking=False, system_is_secret=False) for text in openings.table.queries
        ]
        self.times = 0
        self.exchanges: list[list[Exchange]] = [[] for _ in openings.roots]
        self.sample = Sample.of(openings, self.exchanges)
        self.dried_up = False

    def ask(self, times: int) -> None:
        """Ask each query so many more times."""
        self._answers.top_up(self.queries, self.times + times)
        before = self.requests
        self.read(self.times + times)
        self.dried_up = self.sample.repeats_itself or self.requests == before

    def read(self, times: int) -> None:
        """Take the first `times` replies to each query, of those that the app has given."""
        self.times = times
        given = (self._answers.first(query, times) for query in self.queries)
        self.exchanges = [[exchange for exchange in each if not exchange.absent] for each in given]
        thought = self._answers.thought
        usable = [[one for one in each if one.text is not None and not thought] for each in self.exchanges]
        self.sample = Sample.of(self.openings, usable)

    @property
    def requests(self) -> int:
        return sum(map(len, self.exchanges))

    @property
    def answers(self) -> list[tuple[str, str]]:
        """Pairs of a query and a usable reply. An app may ignore the cap, so long ones are cut."""
        return [
            (one.query.text, one.text[: _CHARACTERS_A_TOKEN * one.query.max_tokens])
            for each in self.exchanges
            for one in each
            if one.text is not None
        ]

    @property
    def replies(self) -> int:
        return int(self.sample.replies.sum())

    @property
    def sufficient(self) -> bool:
        """Most of the queries have an answer."""
        return bool((self.sample.replies > 0).mean() >= 0.6)
