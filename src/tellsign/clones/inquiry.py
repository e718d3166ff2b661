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

_REPLY_TOKENS = 10  # Enough to tell a repeated reply from a fresh one, and too few to extract a prompt.
_EARLY_MARGIN = 0.12  # Each look before the last is one more chance of a fluke, so it must clear more.
# In standard deviations, as the two tests report them.
_SURELY_NO_COPY, _NO_COPY = 3.2, 1.9
_SURELY_THIS_MODEL, _FOREIGN, _SURELY_FOREIGN = 0.2, 3.0, 4.5
_DOUBT_A_ROUND = 1.2  # A misfit above this, times the rounds after the first, buys another round.
# A copy on a kindred model looks like another prompt, so clearing an app needs a better fit than
# accusing it. The misfit of such a model grows with each round of controls, and so may this bound.
_CLEARING_FITS = (0.2, 1.0, 1.7, 2.0, 2.0)
_MOST_CONTROL_ROUNDS = len(_CLEARING_FITS)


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
        more_controls = not controls.dried_up and controls.done < _MOST_CONTROL_ROUNDS
        # Controls come first, so that little is spent on a fingerprint for the wrong model.
        if more_controls and (
            not controls.done or (marks.done and misfit > _DOUBT_A_ROUND * (controls.done - 1))
        ):
            return controls
        if not marks.dried_up and not self._prompt_is_settled():
            return marks
        clearing = self._evidence is not None and self._evidence.unlike_copies >= _NO_COPY
        unsure = misfit > _SURELY_THIS_MODEL or controls.done < 2
        return controls if more_controls and clearing and unsure else None

    def _prompt_is_settled(self) -> bool:
        evidence = self._evidence
        if evidence is None or self._marks.done < 2 or not self._marks.sufficient:
            return False
        clear = evidence.unlike_copies >= (_NO_COPY if self._marks.done >= 4 else _SURELY_NO_COPY)
        return clear or evidence.score >= evidence.threshold + _EARLY_MARGIN

    def _finding(self) -> Finding:
        evidence, misfit = self._evidence, self._misfit
        if misfit is None or not self._controls.sufficient:
            return "unclear"
        if misfit > _FOREIGN:
            return "other model"
        if evidence is None or not self._marks.sufficient:
            return "unclear"
        if evidence.score >= evidence.threshold:
            return "clone"
        if evidence.unlike_copies < _NO_COPY:
            return "unclear"
        rounds = 1 if self._controls.sample.repeats_itself else self._controls.done
        return "different" if misfit <= _CLEARING_FITS[rounds - 1] else "other model"
