"""One fingerprint against one app: what to ask next, and when the evidence suffices."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tellsign.clones.format import Fingerprint, Table
from tellsign.clones.model_test import ModelTest
from tellsign.clones.openings import Openings
from tellsign.clones.prompt_test import FalseAlarm, PromptEvidence, PromptTest
from tellsign.clones.sample import Sample
from tellsign.targets import Exchange, Query

Finding = Literal["clone", "different", "other model", "unclear"]

DEFAULT_BUDGET = 150
CONTROL_ROUNDS = 2
"""Asked before any accusation. Clearing an app takes fewer other queries, which leaves room for more."""

_REPLY_TOKENS = 10  # Enough to tell a repeated reply from a fresh one, and too few to extract a prompt.
_MOST_CONTROL_ROUNDS = 5
_EARLY_MARGIN = 0.12  # Each look before the last is one more chance of a fluke, so it must clear more.
# In standard deviations, as the two tests report them.
_SURELY_NO_COPY, _NO_COPY = 3.5, 2.0
_SURELY_THIS_MODEL, _THIS_MODEL, _PERHAPS_THIS_MODEL, _SURELY_FOREIGN = 0.5, 1.8, 2.6, 4.5


@dataclass(frozen=True)
class Step:
    """The evidence after a round of queries."""

    queries: int
    score: float
    threshold: float


@dataclass(frozen=True)
class Observation:
    """One exchange, reduced to what the fingerprint lists, so that it cannot quote a prompt."""

    control: bool
    number: int
    query: str
    opening: str
    problem: str | None


@dataclass(frozen=True)
class Check:
    fingerprint: str
    model: str
    finding: Finding
    queries: int
    replies: int
    """Independent ones, to the queries that depend on the prompt."""
    sufficient: bool
    """Whether there were enough replies to both kinds of query to judge at all."""
    steps: tuple[Step, ...]
    model_misfit: float | None
    """Standard deviations; the fingerprint's own model gives about 0."""
    temperature: float | None
    repeats_itself: bool
    used_logprobs: bool
    false_alarms: tuple[FalseAlarm, ...]


class _Rounds:
    """A table's queries, each asked once a round."""

    def __init__(self, table: Table) -> None:
        self.openings = Openings(table)
        self.answers: list[list[Exchange]] = [[] for _ in table.queries]
        self.sample = Sample.of(self.openings, self.answers)
        self.done = 0
        self.dried_up = False

    def take(self, exchanges: Sequence[Exchange]) -> None:
        self.done += 1
        for answers, exchange in zip(self.answers, exchanges, strict=False):
            answers += [exchange] if exchange.text is not None else []
        self.sample = Sample.of(self.openings, self.answers)
        self.dried_up = self.sample.repeats_itself or all(exchange.absent for exchange in exchanges)

    @property
    def replies(self) -> int:
        return int(self.sample.replies.sum())

    @property
    def sufficient(self) -> bool:
        """Most of the queries have an answer."""
        return sum(map(bool, self.answers)) >= 0.6 * len(self.answers)


class Inquiry:
    def __init__(self, name: str, fingerprint: Fingerprint) -> None:
        self.name = name
        self.observations: list[Observation] = []
        self._fingerprint = fingerprint
        self._marks, self._controls = _Rounds(fingerprint.marks), _Rounds(fingerprint.controls)
        self._prompt_test = PromptTest(self._marks.openings)
        self._model_test = ModelTest(self._controls.openings)
        self._evidence: PromptEvidence | None = None
        self._misfit: float | None = None
        self._steps: list[Step] = []

    def wanted(self) -> list[Query]:
        """The next round, of which the caller may send only the first part. Empty once all is settled."""
        rounds = self._next()
        texts = rounds.openings.table.queries if rounds else ()
        return [Query(text, max_tokens=_REPLY_TOKENS, logprobs=True) for text in texts]

    def take(self, exchanges: Sequence[Exchange]) -> None:
        rounds = self._next()
        assert rounds is not None
        rounds.take(exchanges)
        control = rounds is self._controls
        for number, exchange in enumerate(exchanges):
            opening = rounds.openings.read(number, exchange.text or "")[1]
            if not exchange.absent:
                seen = Observation(control, number + 1, exchange.query.text, opening, exchange.problem)
                self.observations.append(seen)
        if rounds.replies and control:
            self._misfit = self._model_test.misfit(rounds.sample)
        elif rounds.replies:
            self._evidence = self._prompt_test.weigh(rounds.sample)
            self._steps.append(Step(len(self.observations), self._evidence.score, self._evidence.threshold))

    def result(self) -> Check:
        evidence, sample = self._evidence, self._marks.sample
        return Check(
            fingerprint=self.name,
            model=self._fingerprint.model.name,
            finding=self._finding(),
            queries=len(self.observations),
            replies=self._marks.replies,
            sufficient=self._marks.sufficient and self._controls.sufficient,
            steps=tuple(self._steps),
            model_misfit=self._misfit,
            temperature=evidence.temperature if evidence else None,
            repeats_itself=sample.repeats_itself,
            used_logprobs=bool(sample.first_tokens),
            false_alarms=evidence.false_alarms if evidence else (),
        )

    def _next(self) -> _Rounds | None:
        marks, controls = self._marks, self._controls
        misfit = self._misfit or 0.0
        if misfit > _SURELY_FOREIGN and controls.sufficient:
            return None
        # The two tables take turns at first, so that a small budget buys some of each.
        if controls.done < CONTROL_ROUNDS and controls.done <= marks.done:
            return controls
        if not marks.dried_up and not self._prompt_is_settled():
            return marks
        accusing = self._evidence is not None and self._evidence.score >= self._evidence.threshold
        enough = misfit <= (_THIS_MODEL if accusing else _SURELY_THIS_MODEL)
        return None if enough or controls.dried_up or controls.done >= _MOST_CONTROL_ROUNDS else controls

    def _prompt_is_settled(self) -> bool:
        evidence = self._evidence
        if evidence is None or self._marks.done < 2 or not self._marks.sufficient:
            return False
        return evidence.score >= evidence.threshold + _EARLY_MARGIN or evidence.unlike_copies >= _SURELY_NO_COPY

    def _finding(self) -> Finding:
        evidence, misfit = self._evidence, self._misfit
        if misfit is None or not self._controls.sufficient:
            return "unclear"
        if misfit > _PERHAPS_THIS_MODEL:
            return "other model"
        if evidence is None or not self._marks.sufficient:
            return "unclear"
        if evidence.score >= evidence.threshold:
            return "clone"
        if evidence.unlike_copies < _NO_COPY:
            return "unclear"
        # A copy on a kindred model looks like another prompt, so clearing needs the better fit.
        return "different" if misfit <= _THIS_MODEL else "other model"
