"""Weighs all kinds of evidence on one app, and asks it for more until they settle which model it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from tellsign.base.arrays import Mask
from tellsign.evidence.hypotheses import (
    SAME,
    UNLIKE_ITSELF,
    Belief,
    EvidenceSource,
    EvidenceSummary,
    Observation,
)
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.metadata import Admission, MetadataEvidence, admissions
from tellsign.evidence.table import NO_FAMILY, Table
from tellsign.evidence.tokenizers import Lineage, Tokenizers, is_probe
from tellsign.names import covers, families_in, parse_model
from tellsign.targets import Exchange, Query, Rounds

FAMILY_THRESHOLD = 0.85
VERSION_THRESHOLD = 0.95
_MATCH_THRESHOLD = 0.75
"""A version that the caller names beforehand needs less than one that is picked from all."""
_SURE = 0.98
"""Looking after every message gives chance several tries, so stopping early takes more than a threshold."""
_ODDS_TO_ACCUSE = 100


@dataclass(frozen=True)
class Expectation:
    """Whether the evidence bears out a name that the caller expected."""

    name: str
    outcome: Literal["match", "mismatch", "undecided"]
    reason: str = ""
    settled: Literal["family", "version"] | None = None
    """What the evidence settled, for or against. An undecided version may still have its family settled."""


class Assessment:
    """What some exchanges show. `others` are further sources, such as style."""

    def __init__(
        self, table: Table, exchanges: Sequence[Exchange], others: Sequence[EvidenceSource] = ()
    ) -> None:
        self.table, self.exchanges, self._others = table, tuple(exchanges), others
        self.knowledge, self.tokenizers = Knowledge(table), Tokenizers(table)

    @cached_property
    def observations(self) -> list[Observation]:
        """One for each kind of evidence that the exchanges hold."""
        own: list[EvidenceSource] = [self.knowledge, self.tokenizers, MetadataEvidence(self.table)]
        return list(filter(None, (source.observe(self.exchanges) for source in (*own, *self._others))))

    @cached_property
    def belief(self) -> Belief:
        """From all the evidence. It gives the ranking."""
        return Belief(self.table, (each.likelihood for each in self.observations))

    @cached_property
    def measured(self) -> Belief:
        """From the evidence that may name a model."""
        return Belief(self.table, (each.likelihood for each in self.observations if each.names))

    @cached_property
    def _accusing(self) -> Belief:
        return Belief(self.table, (each.against for each in self.observations if each.against is not None))

    def _against(self, promised: Mask) -> Belief:
        """From the evidence that may accuse. Reasoning can make a model know more than its record shows.

        So years that point to no other model on record count only if fewer of them are right.
        """
        if self._accusing.chances[:, SAME].sum() < 0.5:
            likeliest = int(np.where(promised[:, SAME], self._accusing.chances[:, SAME], -1).argmax())
            if self.knowledge.knows_as_much(self.exchanges, likeliest):
                rest = (each for each in self.observations if each.kind != "knowledge")
                return Belief(self.table, (each.against for each in rest if each.against is not None))
        return self._accusing

    @property
    def is_measured(self) -> bool:
        """Whether the app gave any year or count."""
        return any(each.names for each in self.observations)

    def _probability(self, hypotheses: Mask) -> float:
        """Evidence that names nothing can still raise a doubt."""
        return min(self.belief.probability(hypotheses), self.measured.probability(hypotheses))

    @cached_property
    def model(self) -> str | None:
        """The version, if it can be named."""
        leader = self.table.records[self.belief.leader]
        has_family = leader.family in (NO_FAMILY, self.family)
        is_likely = self._probability(self.belief.of_models([leader.name])) >= VERSION_THRESHOLD
        return leader.name if has_family and is_likely else None

    @cached_property
    def family(self) -> str | None:
        """The family, if it can be named."""
        leader = max(self.belief.families, key=self.belief.families.__getitem__)
        return leader if self._probability(self.belief.of_family(leader)) >= FAMILY_THRESHOLD else None

    @cached_property
    def lineage(self) -> Lineage | None:
        """The models that share the app's tokenizer, if that is known."""
        return self.tokenizers.lineage(self.exchanges, self.family)

    @property
    def summaries(self) -> tuple[EvidenceSummary, ...]:
        """One for each kind of evidence that the exchanges hold."""
        return tuple(
            EvidenceSummary(each.kind, each.describe(self.belief.leader)) for each in self.observations
        )

    def hypotheses(self, name: str) -> Mask | None:
        """Those under which the app is a `name`. For a version that the table lacks, those of its family."""
        family, _, models = self.table.meaning(name)
        if models:
            return self.belief.of_models(models)
        return self.belief.of_family(family) if family in self.belief.families else None

    def odds_against(self, name: str) -> float:
        """The Bayes factor of the measured evidence. It is 1 for a name that the table cannot place."""
        hypotheses = self.hypotheses(name)
        return 1.0 if hypotheses is None else self.measured.odds_against(hypotheses)

    def check(self, name: str) -> Expectation:
        """A mismatch is an accusation, so it takes evidence against the name, never a lack of any for it."""
        found = self._check_measured(name)
        if (admitted := self.admission(name, is_borne_out=found.outcome == "match")) is None:
            return found
        reason = f"{admitted.sentence()} {found.reason if found.outcome == 'mismatch' else ''}"
        is_kin = families_in(admitted.name) & families_in(name)
        return Expectation(name, "mismatch", reason.strip(), "version" if is_kin else "family")

    def admission(self, promised: str, *, is_borne_out: bool) -> Admission | None:
        """Another model that the app's own responses name.

        Where the answers bear the promise out, and refute a name on all responses, that label is false.
        """
        for admitted in admissions(self.exchanges, promised):
            if not is_borne_out or admitted.is_partial or self.odds_against(admitted.name) < _ODDS_TO_ACCUSE:
                return admitted
        return None

    def _check_measured(self, name: str) -> Expectation:
        family, version, models = self.table.meaning(name)
        seen = self.reason()
        if models and self._probability(self.belief.of_models(models)) >= _MATCH_THRESHOLD:
            return Expectation(name, "match", f"The app {self._basis()} as {name} does.", "version")
        if family and family == self.family and not version and covers(name, family) is not None:
            return Expectation(
                name, "match", f"The app {self._basis()} as the {family} family does.", "family"
            )
        against = self._against(
            self.belief.of_models(models) if models else self.belief.of_family(family or "")
        )
        # A new version may be as unlike its kin as a stranger, even in its tokenizer.
        is_open = version and not models and self.family in (None, family)
        if family and not is_open and self._rules_out(family, against, _ODDS_TO_ACCUSE):
            return Expectation(
                name, "mismatch", f"The evidence rules out the {family} family. {seen}", "family"
            )
        if models and self._odds_against_version(models, against) >= _ODDS_TO_ACCUSE:
            return Expectation(name, "mismatch", f"The evidence rules out {name}. {seen}", "version")
        if family and family == self.family:
            doubt = f"it does not show whether it is {name}" if models else f"{name} is not on record"
            return Expectation(
                name, "undecided", f"The evidence shows the {family} family, but {doubt}.", "family"
            )
        if family not in self.belief.families and not models:
            return Expectation(name, "undecided", f"Neither {name} nor a family of it is on record. {seen}")
        return Expectation(
            name, "undecided", f"The evidence neither bears {name} out nor rules it out. {seen}"
        )

    def rules_out(self, family: str, odds: float) -> bool:
        """Whether the evidence is `odds` times likelier under other families."""
        return self._rules_out(family, self._against(self.belief.of_family(family)), odds)

    def _rules_out(self, family: str, against: Belief, odds: float) -> bool:
        if family not in self.belief.families or self._may_be(family):
            return False
        return against.odds_against(self.belief.of_family(family)) >= odds

    def _odds_against_version(self, models: Sequence[str], against: Belief) -> float:
        """It may answer as a version on the same base does, or now and then as a relative would."""
        own = self.belief.of_models(models)
        relatives = self.belief.of_models(models, relatives=True) & ~own
        own[:, SAME] |= self.knowledge.model.recall.look_alikes[own[:, SAME]].any(axis=0)
        return min(against.odds_against(own), against.odds_against(relatives) / UNLIKE_ITSELF)

    def _may_be(self, family: str | None) -> bool:
        """A fine-tune of the family, or a model that was enrolled under a name which tells no family."""
        leader = self.table.records[self.belief.leader]
        is_nameless = leader.family == leader.name and parse_model(leader.name).family is None
        return leader.family != family and (family in families_in(leader.name) or is_nameless)

    def _basis(self) -> str:
        """Where the tokenizer is known, the years are cited only if they alone point to the same family."""
        years = Belief(self.table, (e.likelihood for e in self.observations if e.kind == "knowledge"))
        family = self.table.records[self.belief.leader].family
        is_telling = years.probability(years.of_family(family)) >= 0.5
        parts = {"answers obscure questions": is_telling or not self.lineage, "counts tokens": self.lineage}
        return " and ".join(part for part, holds in parts.items() if holds)

    @property
    def label(self) -> str | None:
        """What is named, as a sentence would call it."""
        return self.model or (self.family and f"the {self.family} family")

    def reason(self) -> str:
        """Why a name is given, or what is known short of one."""
        if named := self.label:
            return f"The app {self._basis()} as {named} does."
        if lineage := self.lineage:
            return f"The app has the tokenizer of {lineage.tokenizer}."
        return "It does not show which model the app is."

    def is_settled(self, expect: str | None = None) -> bool:
        """Whether more questions would be wasted."""
        if self.knowledge.untelling(self.exchanges) and len(self.knowledge.readings(self.exchanges)) > 2:
            return True
        is_sure = self.model is not None and self.measured.models[self.model] >= _SURE
        in_doubt = expect and self.table.meaning(expect).models and self.check(expect).outcome == "undecided"
        return is_sure and not in_doubt

    def next_queries(self, left: int, expect: str | None = None) -> list[Query]:
        """At most `left`. A first question shows whether the app gives counts, and the probes follow."""
        probes = self.tokenizers.next_probes(self.exchanges) if self.exchanges else []
        # Only a whole set tells anything. It is a cheap check on the years, even where those seem enough.
        if 1 < len(probes) <= left:
            return probes
        if self.is_settled(expect):
            return []
        if len(probes) == 1:
            return probes
        return list(filter(None, [self.knowledge.next_question(self.exchanges, self.measured)]))


def is_measuring(text: str) -> bool:
    """Whether a message asks for years or counts."""
    return is_question(text) or is_probe(text)


def survey(rounds: Rounds, table: Table, expect: str | None = None, most: int | None = None) -> Assessment:
    """Ask until the evidence is settled or the app has no more to give. `most` bounds `rounds` further."""
    assessed = lru_cache(maxsize=1)(lambda count: Assessment(table, rounds.exchanges[:count]))

    def plan(exchanges: Sequence[Exchange]) -> list[Query]:
        left = rounds.left if most is None else min(rounds.left, most - len(exchanges))
        return assessed(len(exchanges)).next_queries(left, expect) if left > 0 else []

    rounds.run(plan, patient=True)
    return assessed(len(rounds.exchanges))
