"""The suspect's years against a candidate's: which facts to ask, and how likely each reply is.

First both sides get new facts, chosen so that the real model's answers will be rare ones. The rare answers
that both gave, the markers, are then asked again in other company, so that each request can be judged alone.
"""

import random
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import logsumexp

from tellsign.base.arrays import Floats, Mask, Reals
from tellsign.evidence.assessment import Assessment
from tellsign.evidence.hypotheses import CHEAPER, RELATIVE, SAME, UNLIKE_ITSELF
from tellsign.evidence.knowledge import Knowledge
from tellsign.evidence.knowledge.questions import is_question
from tellsign.evidence.knowledge.recall import TEMPER, Choices, Recall, shipped_regimes
from tellsign.evidence.table import NO_FAMILY, Fact, Record, Run, Table
from tellsign.stats.sequential import Likelihoods, Share, p_value
from tellsign.targets import Exchange

FALSE_ALARMS = 0.002
"""Well below the 1% that may really occur, since an unsteady model fits its likelihoods only roughly."""
FALSE_PASSES = 0.04
RULED_OUT = 0.3
"""`same` rules out this share of swapped requests, and every larger one."""
_MARKERS_A_MESSAGE = 14
_MOST_MARKERS = 28
_COMMON = 0.5
"""An answer that this share of the rivals give too is not worth asking again."""
_RETICENT, _EASE = 0.2, 8
"""A side that gives a year for less than this share of the facts is asked those that most models answer."""
_PERSISTENCE = np.array([0, 0.6, 0.9])
"""How often a model gives an answer again just because it gave it before."""
_PLAUSIBLE = 0.01
"""A model on record that the candidate is this likely to be is no rival."""
_SURE = 0.5
_SILENCE = 0.1
"""How likely a reply without any year is from the real model, against one that knows less."""
_LOOKED_UP = 0.01
"""The prior of each kind of app that looks the facts up."""
_RIVALS = {"on record": 0.5, "cheaper sibling": 0.25, "not on record": 0.25}


@lru_cache(maxsize=4)
def _choices(known: Recall, family: str, years: tuple[tuple[str, int], ...]) -> Choices:
    """With the candidate as the last model."""
    return Choices(known.beside(Record("", family, (dict(years),))), shipped_regimes())


class PairedAnswers:
    """What the suspect and one candidate have answered so far."""

    def __init__(
        self, table: Table, suspect: Sequence[Exchange], candidate: Sequence[Exchange], name: str | None
    ) -> None:
        self._table, self._knowledge, self._name = table, Knowledge(table), name
        self._candidate = [exchange for exchange in candidate if exchange.text is not None]
        self.real = Assessment(table, self._candidate)
        self.theirs = self._knowledge.years(self._candidate)
        self._suspect = [e for e in suspect if e.text is not None and is_question(e.query.text)]
        self._replies = self._knowledge.readings(self._suspect)
        self.ours = self._knowledge.years(self._suspect)

    @cached_property
    def _identity(self) -> Reals:
        """(models,): how far the candidate is each model on record, by its answers or by its name."""
        return np.maximum(self.real.measured.chances[:, SAME], self._named / max(self._named.sum(), 1))

    @cached_property
    def _named(self) -> Mask:
        return np.isin(list(self._table.families), self._table.meaning(self._name or "").models)

    @cached_property
    def _own_records(self) -> Mask:
        """(models,): those that the candidate surely is. A new version may answer much as its forerunner."""
        is_new = self._table.meaning(self._name or "").is_version and not self._named.any()
        return self._named if is_new else self._named | (self._identity >= _SURE)

    @cached_property
    def _look_alikes(self) -> Mask:
        """(models,): those that are built on the same base as the candidate."""
        plausible = self._identity >= _PLAUSIBLE
        return np.asarray(self._knowledge.model.recall.look_alikes[plausible].any(axis=0) & ~plausible)

    def _shares(self, models: Mask) -> Floats:
        """(cells,): how often these models give each year."""
        recall = self._knowledge.model.recall
        given, answered = recall.own[models].sum(axis=0), recall.answered[models].sum(axis=0)
        return np.asarray(given / (answered[recall.fact_of] + 1) + 0.02, np.float32)

    @cached_property
    def _commonness(self) -> Floats:
        """(cells,): among all models that might stand in for the candidate, or among its siblings."""
        families, others = np.array(list(self._table.families.values())), self._identity < _PLAUSIBLE
        siblings = others & (families == families[self.real.measured.leader])
        return np.maximum(self._shares(others), self._shares(siblings))

    @cached_property
    def _surprise(self) -> Floats:
        """(cells,): what each year tells against those models, and against the candidate's look-alikes."""
        shares = self._commonness * self._shares(self._look_alikes) ** self._look_alikes.any()
        return np.asarray(-np.log(shares.clip(max=1)), np.float32)

    def new_facts(self, *, on_record: bool) -> list[Fact]:
        """Best first. With `on_record`, the candidate is a record, so only those that it has answered."""
        recall = self._knowledge.model.recall
        # A right answer is likelier than a wrong one to be given again.
        worth = self._surprise * (0.5 + recall.right / 2)
        if any(sum(map(bool, side.values())) < _RETICENT * len(side) for side in (self.ours, self.theirs)):
            worth *= recall.answered.mean(axis=0)[recall.fact_of] ** _EASE
        if on_record:
            cells = recall.cells(self.theirs)
            found = dict(zip(recall.fact_of[cells].tolist(), worth[cells].tolist(), strict=True))
        else:
            expected = self.real.measured.chances.sum(axis=1).astype(np.float32) @ recall.own
            found = dict(enumerate(recall.by_fact(expected * worth).tolist()))
        facts = (self._table.facts[place] for place in sorted(found, key=lambda place: -found[place]))
        return [fact for fact in facts if fact.name not in self.ours]

    @cached_property
    def markers(self) -> list[Fact]:
        """The rare answers that both sides gave, the rarest first."""
        recall = self._knowledge.model.recall
        cells = recall.cells(
            {name: year for name, year in self.ours.items() if self.theirs.get(name) == year}
        )
        # A year that no model on record gave has the cell of all other years.
        is_new = recall.year_of[cells] == 0
        order = np.argsort(-np.where(is_new, np.inf, self._surprise[cells]), kind="stable")
        rare = cells[order][(is_new | (self._commonness[cells] < _COMMON))[order]]
        return [self._table.facts[recall.fact_of[cell]] for cell in rare[:_MOST_MARKERS]]

    @property
    def has_enough_markers(self) -> bool:
        """Whether a message of them can be judged alone."""
        return len(self.markers) >= _MARKERS_A_MESSAGE

    def some_markers(self, chance: random.Random) -> list[Fact]:
        """In a new order each time, so that no cache can answer."""
        return chance.sample(self.markers, min(len(self.markers), _MARKERS_A_MESSAGE))

    @cached_property
    def requests(self) -> list[tuple[Exchange, Run, bool]]:
        """The suspect's replies that count, each with its years that do, and whether they are repeats."""
        found, first = list[tuple[Exchange, Run, bool]](), dict[str, int]()
        asked = [exchange for exchange in self._candidate if is_question(exchange.query.text)]
        controls = dict(zip((e.query.text for e in asked), self._knowledge.readings(asked), strict=True))
        for exchange, reply in zip(self._suspect, self._replies, strict=True):
            given = {name: year for name, year in reply.items() if year and self.theirs.get(name)}
            new = {name: year for name, year in given.items() if name not in first}
            # What the candidate itself does not repeat in this message is not held against the suspect.
            control = controls.get(exchange.query.text, self.theirs)
            again = {n: y for n, y in given.items() if first.get(n) == self.theirs[n] == control.get(n)}
            first |= new
            if (years := again if len(again) > len(new) else new) and not exchange.cached:
                found.append((exchange, years, years is again))
        return found

    @cached_property
    def shared(self) -> list[str]:
        """The facts that both sides gave a year for."""
        return [name for name, year in self.ours.items() if year and self.theirs.get(name)]

    @property
    def _agreeing(self) -> int:
        return sum(self.ours[name] == self.theirs[name] for name in self.shared)

    @property
    def agreement(self) -> float | None:
        """The share of the shared facts that got the same year."""
        return round(self._agreeing / len(self.shared), 3) if self.shared else None

    @cached_property
    def _lenient(self) -> Likelihoods:
        return self._likelihoods(lenient=True)

    @cached_property
    def clearing(self) -> Reals:
        """The curve on which `same` may rest."""
        return self._likelihoods(lenient=False).curve()

    @cached_property
    def accusing(self) -> Reals:
        """The curve on which an accusation may rest."""
        return self._lenient.curve()

    @cached_property
    def swapped(self) -> list[Exchange]:
        """The requests that another model probably answered, once it is shown that one did."""
        if not self.requests or p_value(self.accusing) > FALSE_ALARMS:
            return []
        chances = self._lenient.responsibilities(Share.of(self.accusing).estimate)
        return [
            exchange for (exchange, *_), chance in zip(self.requests, chances, strict=True) if chance > 0.5
        ]

    def summary(self) -> str:
        """What a person can count in the replies."""
        same = self._agreeing
        sentence = f"The two sides gave the same year for {same} of {len(self.shared)} obscure things"
        if 0 < len(self.swapped) < len(self.requests):
            return f"{sentence}, but {len(self.swapped)} of {len(self.requests)} replies were out of line."
        if self._knowledge.untelling(self._candidate) == "guessed" and 2 * same < len(self.shared):
            return f"{sentence}. The real model only guesses at them, and guesses change with the host."
        truth = {fact.name: fact.year for fact in self._table.facts}
        ours, theirs = (
            sum(side[name] == truth[name] for name in self.shared) for side in (self.ours, self.theirs)
        )
        return f"{sentence}. It was right on {ours}, and the real model on {theirs}."

    @cached_property
    def _log_chances(self) -> Floats:
        """(sources, years): each year of each request, under the sources that `_priors` lists."""
        given = tuple((name, year) for name, year in self.theirs.items() if year)
        choices = _choices(self._knowledge.model.recall, self.real.family or NO_FAMILY, given)
        cells = np.concatenate([choices.recall.cells(years) for _, years, _ in self.requests])
        looked_up = np.log(choices.recall.untelling[:-1, cells])
        return np.vstack([choices.log_chances(cells).reshape(-1, len(cells)), looked_up])

    def _likelihoods(self, *, lenient: bool) -> Likelihoods:
        """`lenient` gives the suspect the benefit of every doubt, as an accusation must.

        The real model is then also one on the same base, a near relative, or an app that looks facts up.
        Without it, those are other models, and a reply without any year may be one's.
        """
        real_prior, other_prior = self._priors(lenient=lenient)
        real, other = np.flatnonzero(real_prior), np.flatnonzero(other_prior)
        sizes = [len(years) for _, years, _ in self.requests]
        starts = np.cumsum([0, *sizes[:-1]])
        is_repeat = np.array([is_repeat for *_, is_repeat in self.requests])
        is_marker = np.array([y == self.theirs[n] for _, years, _ in self.requests for n, y in years.items()])
        kept = _PERSISTENCE[:, None, None] * np.repeat(is_repeat, sizes)
        by_year = np.log(kept * is_marker + (1 - kept) * np.exp(self._log_chances[real]))
        on_real = TEMPER * np.add.reduceat(by_year, starts, axis=2).reshape(-1, len(sizes))
        on_other = TEMPER * np.add.reduceat(self._log_chances[other], starts, axis=1).astype(np.float64)
        silences = (0, 0 if lenient else sum(not any(reply.values()) for reply in self._replies))
        states = np.tile(np.log(real_prior[real]), len(_PERSISTENCE))
        return Likelihoods(
            np.pad(on_real, [(0, 0), silences], constant_values=np.log(_SILENCE)),
            states - logsumexp(states),
            np.pad(on_other, [(0, 0), silences]),
            np.log(other_prior[other] / other_prior.sum()),
            np.pad(is_repeat, silences, constant_values=True),
        )

    def _priors(self, *, lenient: bool) -> tuple[Reals, Reals]:
        """Of the real model and of the other: over each regime with each anchor, then the search tools."""
        regimes, recall = shipped_regimes(), self._knowledge.model.recall
        kinds = np.array([regime.hypothesis for regime in regimes])[:, None]
        weights = np.array([regime.prior for regime in regimes])[:, None]
        plausible: Mask = self._identity >= _PLAUSIBLE if lenient else self._own_records
        alike = self._look_alikes & lenient
        candidate = np.eye(len(plausible) + 1)[-1]

        def anchors(models: Mask) -> Reals:
            return np.append(models / max(models.sum(), 1), 0)

        possible = np.append(self._identity * plausible, 0)
        real = (kinds == SAME) * (candidate + possible + 0.2 * anchors(alike))
        real = real + lenient * UNLIKE_ITSELF * (kinds == RELATIVE) * candidate
        rivals = anchors(~plausible & ~alike)
        other = (
            _RIVALS["on record"] * (kinds == SAME) * rivals
            + _RIVALS["cheaper sibling"] * (kinds == CHEAPER) * candidate
            + _RIVALS["not on record"] / 2 * ~np.isin(kinds, [SAME, CHEAPER]) * rivals
        )
        looked_up = np.full(len(recall.untelling) - 1, _LOOKED_UP)
        on_real = looked_up * lenient
        return np.append(weights * real, on_real), np.append(weights * other, looked_up - on_real)
