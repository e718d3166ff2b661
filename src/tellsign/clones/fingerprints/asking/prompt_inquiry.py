"""One fingerprint against one app: round after round of its marks, until the rule decides."""

import sys

from tellsign.clones.fingerprints.asking.answers import OPENING_TOKENS, REPLY_TOKENS, Answers, Series
from tellsign.clones.fingerprints.asking.model_inquiry import ModelInquiry
from tellsign.clones.fingerprints.asking.subjects import Subject
from tellsign.clones.fingerprints.check import Check, Observation, Standing, was_asked
from tellsign.clones.fingerprints.judging.prompt_fit import PromptFit, prompt_fit
from tellsign.clones.fingerprints.judging.rule import Rule, rule_for

_MOST_REPLIES = 100
"""The calibration covers no longer check."""


class PromptInquiry:
    def __init__(self, subject: Subject, answers: Answers, model: ModelInquiry, rule: Rule) -> None:
        self.subject, self.model = subject, model
        self.rounds = 0
        self.promise = 0.0
        """The latest score, of a round or of a screening."""
        self._dropped_on: PromptFit | None = None
        """The screening on which it was given up as hopeless, which is less than being cleared."""
        self._answers, self._rule, self._words = answers, rule, subject.fingerprint.words
        self.marks = Series(subject.marks, answers, REPLY_TOKENS if self._words else OPENING_TOKENS)
        self._fit: PromptFit | None = None
        self.steps: list[Standing] = []

    def screen(self, *, may_drop: bool) -> None:
        """Weigh all the replies so far, whoever asked for them. They can drop a pairing, but not accuse."""
        self.marks.read(sys.maxsize)
        fit = self._weigh()
        self.promise = fit.score
        self._dropped_on = fit if may_drop and self._rule.clears(fit) else None

    def ask(self) -> None:
        """One more round. Surplus replies to shared queries wait their turn, as calibration assumes."""
        self.marks.read(self.rounds)
        self.marks.ask(1)
        self.rounds += 1
        if self.marks.sufficient:
            self._fit = fit = self._weigh()
            self.promise = fit.score
            self.steps.append(Standing(self._requests, fit.score, self._rule.accusing[fit.reach].threshold))

    @property
    def settled(self) -> bool:
        used_up = self.rounds and (self.rounds + 1) * len(self.marks.exchanges) > _MOST_REPLIES
        return bool(self.foreign or self.accused or self.no_copy or self.marks.dried_up or used_up)

    @property
    def is_promising(self) -> bool:
        return bool(self.steps) and self.promise > self.steps[-1].threshold / 2

    @property
    def foreign(self) -> bool:
        return self._rule.is_foreign(self.model.misfit)

    @property
    def accused(self) -> bool:
        return self._fit is not None and self._rule.accuses(self._fit)

    @property
    def no_copy(self) -> bool:
        """As far as the marks go. That holds only if the app runs the fingerprint's model."""
        fit = self._dropped_on or self._fit
        return fit is not None and self._rule.clears(fit)

    def result(self) -> Check:
        fit, rule, misfit = self._fit, self._rule, self.model.misfit
        name, model = self.subject.name, self.subject.fingerprint.model.name
        if self._answers.thought:
            return Check(name, model, "unclear", self._requests)
        finding = rule.finding(self._dropped_on or fit, misfit, may_clear=self.model.is_complete)
        return Check(
            fingerprint=name,
            model=model,
            finding="dropped" if self._dropped_on and finding == "different" else finding,
            queries=self._requests,
            replies=self.marks.replies,
            sufficient=fit is not None and misfit is not None,
            steps=tuple(self.steps),
            fit=fit,
            calibration=rule.accusing[fit.reach] if fit else None,
            clearing_threshold=rule.clearing[fit.reach] if fit else None,
            model_misfit=misfit,
            repeats_itself=self.marks.sample.repeats_itself,
            passes_alone=fit is not None and rule_for().accuses(fit),
            no_copy=self.no_copy,
            model_doubted=self.model.is_complete and misfit is not None and misfit > rule.doubtful,
        )

    def observations(self) -> tuple[Observation, ...]:
        return tuple(
            Observation(
                control=series is not self.marks,
                number=query + 1,
                query=exchange.query.text,
                opening=series.openings.read(query, exchange.text or "")[1],
                problem=exchange.problem,
                cause=exchange.cause,
            )
            for series in (self.model.series, self.marks)
            for query, exchanges in enumerate(series.exchanges)
            for exchange in exchanges
        )

    def _weigh(self) -> PromptFit:
        return prompt_fit(self.marks.openings, self._words, self.marks.sample, self.marks.answers)

    @property
    def _requests(self) -> int:
        return sum(sum(map(was_asked, each)) for each in self.marks.exchanges + self.model.series.exchanges)
