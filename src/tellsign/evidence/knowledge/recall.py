"""How likely each year is as the answer of a known model, of a relative of it, and of a stranger.

A mixture of conditional logit models. Each component is a *regime*: one set of weights for how far an app
follows the record of one model, called its anchor. A model at temperature 0 repeats even its guesses; under
a persona it may keep only what it knows; a relative shares part of that. An app stays in one regime
throughout, so its answers show which, and a guess weighs little unless the app is seen to repeat guesses.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Literal

import numpy as np
from scipy.special import logsumexp, softmax

from tellsign.base.arrays import Floats, Indices, Mask, Reals
from tellsign.evidence.hypotheses import HYPOTHESES, STRANGER
from tellsign.evidence.table import DECLINED, NO_FAMILY, SHIPPED, Record, Run, Table

Untelling = Literal["looked up", "guessed"]

_PEER_WIDTH = 0.08
"""Models whose shares of right answers differ by about this much are each other's peers."""
_GUESS_WIDTHS = np.array([4.0, 40.0])
"""Years by which a new guess lies from those on record."""
_LOOKED_UP = (0.5, 0.9)
"""Shares of the facts that an app with a search tool finds."""
_UNTELLING = 0.06
"""The prior that an app's answers show nothing of its model: they are looked up, made up or misread."""
TEMPER = 0.8
"""Answers are less independent than a regime takes them to be, so each counts for this much."""
_RIVALS = 200
"""The likeliest pairs of a model and a regime, which alone steer the choice of facts."""
_RARE = 1 / 12
"""A mistake is rare if at most this share of the models make it."""
_ALIKE = 0.175


@dataclass(frozen=True)
class Regime:
    """How far an app follows the record of its anchor."""

    hypothesis: int
    prior: float
    """Among the regimes of its hypothesis."""
    weights: tuple[float, ...]
    """One for each of `Recall.features`."""


@cache
def shipped_regimes() -> tuple[Regime, ...]:
    """Fitted by `data/evidence/fit_regimes.py`."""
    stored = json.loads((SHIPPED / "regimes.json").read_bytes())
    return tuple(Regime(each["hypothesis"], each["prior"], tuple(each["weights"])) for each in stored)


def _closeness(gaps: Floats) -> Floats:
    """Of models whose abilities lie so far apart."""
    return np.asarray(np.exp(-((gaps / _PEER_WIDTH) ** 2) / 2) + 0.02, np.float32)


class Recall:
    """A table's answers as arrays over cells. A cell is one year for one fact, or any other year for it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.places = {fact.name: place for place, fact in enumerate(table.facts)}
        runs = [(model, run) for model, record in enumerate(table.records) for run in record.runs]
        owners = np.array([model for model, _ in runs])
        years = np.array([[run.get(fact.name, -1) for fact in table.facts] for _, run in runs])
        truth = np.array([fact.year for fact in table.facts])
        # A cell's key is its fact and year in one number. The year 0 stands for any other.
        facts = np.arange(len(truth)) * 10_000
        self._keys = np.unique(facts + np.vstack([years.clip(0), truth, 0 * truth]))
        self.fact_of: Indices = self._keys // 10_000
        self.year_of: Indices = self._keys % 10_000
        self.starts: Indices = np.searchsorted(self._keys, facts)
        self.right: Floats = (self.year_of == truth[self.fact_of]).astype(np.float32)
        self._given = np.zeros((len(table.records), len(self._keys)), np.float32)
        """(models, cells): how many of a model's runs gave that year."""
        rows, columns = np.nonzero(years > DECLINED)
        np.add.at(self._given, (owners[rows], np.searchsorted(self._keys, (facts + years)[rows, columns])), 1)
        self._asked = np.zeros((len(table.records), len(truth)), np.float32)
        np.add.at(self._asked, owners, years >= DECLINED)
        self.own: Floats = self._given / self._asked.clip(1)[:, self.fact_of]
        """(models, cells): the share of a model's runs that gave that year."""
        self.answered: Floats = self.by_fact(self.own)

    def cells(self, years: Run) -> Indices:
        """Where the years lie. Facts that were declined, or that the table lacks, are left out."""
        given = [(self.places[name], year) for name, year in years.items() if year and name in self.places]
        facts, keys = np.array([(f, f * 10_000 + year) for f, year in given], np.intp).reshape(-1, 2).T
        found = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[found] == keys, found, self.starts[facts])

    def by_fact(self, values: Floats) -> Floats:
        """Sums the last axis over the cells of each fact."""
        return np.add.reduceat(values, self.starts, axis=-1)

    @cached_property
    def guesses(self) -> Floats:
        """(cells,): the chance of each year as a blind guess, from a density of all years given."""
        found, weights = np.zeros(len(self._keys), np.float32), self.own.sum(axis=0) + self.right
        for start, end in zip(self.starts, [*self.starts[1:], len(found)], strict=True):
            years, shares = self.year_of[start + 1 : end], np.sqrt(weights[start + 1 : end])
            gaps = np.abs(years[:, None] - years)[..., None]
            density = (np.exp(-gaps / _GUESS_WIDTHS) / (2 * _GUESS_WIDTHS)).mean(axis=2)
            found[start + 1 : end] = density @ shares / shares.sum()
            found[start] = 1 - found[start + 1 : end].sum()
        return found

    @cached_property
    def _kinship(self) -> Floats:
        families = np.array([record.family for record in self.table.records])
        kin = (families[:, None] == families) & (families != NO_FAMILY)
        np.fill_diagonal(kin, True)
        return np.asarray(kin, np.float32)

    @cached_property
    def ability(self) -> Floats:
        """(models,): how much more often than the others each is right."""
        asked, right = self._asked > 0, self.by_fact(self.own * self.right)
        usual = right.sum(axis=0) / asked.sum(axis=0).clip(1)
        found: Floats = (((right - usual) * asked).sum(axis=1) / asked.sum(axis=1).clip(1)).astype(np.float32)
        return found

    def _pooled(self, weights: Floats, otherwise: Floats, strength: float) -> Floats:
        """(rows, cells): what the weighted models answer, shrunk towards `otherwise`."""
        answers = (weights @ self.answered)[:, self.fact_of]
        return np.asarray((weights @ self.own + strength * otherwise) / (answers + strength), np.float32)

    @cached_property
    def peers(self) -> Floats:
        """(models, cells): what models of other families answer that know about as much."""
        near = _closeness(self.ability[:, None] - self.ability)
        return self._pooled(np.asarray(near * (1 - self._kinship), np.float32), self.guesses, 3)

    @cached_property
    def _affinity(self) -> Floats:
        """(models, models): higher the more mistakes two models of one family share."""
        wrong = self.own * (1 - self.right)
        both = self.by_fact(wrong) @ self.by_fact(wrong).T
        shared = (wrong @ wrong.T / (both + 10)) ** 2 * (self._kinship - np.eye(len(both), dtype=np.float32))
        return np.asarray(4 * shared, np.float32)

    @cached_property
    def _siblings(self) -> Floats:
        """(models, cells): what the model's family answers."""
        return self._pooled(self._affinity, self.peers, 0.5)

    def beside(self, record: Record) -> "Recall":
        """With one more model, as the last, and only the facts that it was asked."""
        facts = tuple(fact for fact in self.table.facts if any(fact.name in run for run in record.runs))
        found = Recall(Table(facts, (*self.table.records, record)))
        # What all the facts show of the others still holds.
        found.ability[:-1], found._affinity[:-1, :-1] = self.ability, self._affinity
        return found

    @cached_property
    def look_alikes(self) -> Mask:
        """(models, models): siblings that share many rare mistakes, as versions built on one base do.

        With reasoning turned on or off, a model may answer more like one of these than like its own record.
        """
        wrong = (self.own > 0) * (1 - self.right)
        rare = (wrong * (wrong.sum(axis=0) <= _RARE * len(wrong))).astype(np.float32)
        counts = rare.sum(axis=1)
        found: Mask = rare @ rare.T / (np.minimum(counts[:, None], counts) + 10) * self._kinship >= _ALIKE
        return found

    @cached_property
    def _context(self) -> tuple[Floats, Floats, Floats, Floats]:
        """By cell, the logs of what peers and what siblings answer. By fact, mistakes and refusals."""
        peers, mistaken = np.log(self.peers), self.by_fact(self.own * (1 - self.right))
        return peers, np.log(self._siblings) - peers, mistaken, (self._asked > 0) - self.answered

    def features(self, models: slice = slice(None), cells: Indices | slice = slice(None)) -> Floats:
        """(features, models, cells)."""
        peers, family, mistaken, declined = (each[models] for each in self._context)
        own, peers, family = self.own[models][:, cells], peers[:, cells], family[:, cells]
        right, facts = self.right[cells], self.fact_of[cells]
        wrong = own * (1 - right)
        found = [
            peers,
            np.log(self.guesses[cells]),
            family,
            right,
            own * right,
            wrong,
            own * peers,
            own * family,
            # An answer that came twice is no guess.
            own * (self._given[models][:, cells] > 1),
            # Where the anchor was wrong or silent, the right year is less likely than among its peers.
            right * mistaken[:, facts],
            right * declined[:, facts],
            wrong * self.ability[models, None],
        ]
        return np.stack(np.broadcast_arrays(*found), dtype=np.float32)

    @cached_property
    def untelling(self) -> Floats:
        """(kinds, cells): the answers of apps that look things up, and last of one that makes them up."""
        ablest = self._pooled(
            (self.ability >= np.quantile(self.ability, 0.8))[None] * np.float32(1), self.guesses, 3
        )
        return np.vstack([*(share * self.right + (1 - share) * ablest for share in _LOOKED_UP), self.guesses])


class Choices:
    """The chance of each cell under each regime and anchor. Only what normalises them is kept in memory."""

    def __init__(self, recall: Recall, regimes: Sequence[Regime]) -> None:
        self.recall = recall
        self._weights = np.array([regime.weights for regime in regimes], np.float32)
        # A few models at a time stay in the processor's cache.
        blocks = (slice(start, start + 4) for start in range(0, len(recall.own), 4))
        logits = (np.tensordot(self._weights, recall.features(block), axes=1) for block in blocks)
        self._totals = np.concatenate([recall.by_fact(np.exp(each, out=each)) for each in logits], axis=1)
        self._log_totals = np.log(self._totals)

    def log_chances(self, cells: Indices) -> Floats:
        """(regimes, models, cells)."""
        logits = np.tensordot(self._weights, self.recall.features(cells=cells), axes=1)
        return np.asarray(logits - self._log_totals[..., self.recall.fact_of[cells]])

    def chances(self, regimes: Indices, model: int) -> Floats:
        """(regimes, cells), for one anchor. Those of one fact sum to 1."""
        odds = np.exp(self._weights[regimes] @ self.recall.features(slice(model, model + 1))[:, 0])
        return np.asarray(odds / self._totals[regimes, model][:, self.recall.fact_of])


class AnswerModel:
    """The likelihood of an app's years under each hypothesis, and which facts to ask about next."""

    def __init__(self, table: Table) -> None:
        self.recall = Recall(table)
        regimes = [regime for regime in shipped_regimes() if regime.hypothesis < HYPOTHESES]
        self._hypothesis = np.array([regime.hypothesis for regime in regimes])
        self._prior = np.log([regime.prior for regime in regimes])[:, None]
        self._choices = Choices(self.recall, regimes)
        self._fits_of = lru_cache(maxsize=8)(self._fit)

    def _entropy(self, chances: Floats) -> Floats:
        return -self.recall.by_fact(chances * np.log(chances))

    def _fits(self, cells: Indices) -> Reals:
        """(regimes, models): the log of prior times likelihood. A run asks for the same ones many times."""
        return self._fits_of(tuple(cells.tolist()))

    def _fit(self, cells: tuple[int, ...]) -> Reals:
        chances = self._choices.log_chances(np.array(cells, np.intp))
        found: Reals = self._prior + TEMPER * chances.sum(axis=2, dtype=np.float64)
        return found

    def _untelling(self, cells: Indices) -> Reals:
        found: Reals = TEMPER * np.log(self.recall.untelling[:, cells]).sum(axis=1, dtype=np.float64)
        return found + float(np.log(_UNTELLING / len(found)))

    def likelihood(self, years: Run) -> Reals:
        """(models, hypotheses), as logarithms. A fact that was declined counts for nothing."""
        cells = self.recall.cells(years)
        fits = self._fits(cells)
        own = np.stack([logsumexp(fits[self._hypothesis == h], axis=0) for h in range(HYPOTHESES)], axis=1)
        *looked_up, guessed = self._untelling(cells)
        # A model that knows much does not guess at everything. A stranger may be of any size.
        gap = (self.recall.ability - self.recall.ability.min())[:, None] * (np.arange(HYPOTHESES) != STRANGER)
        untelling = np.logaddexp(logsumexp(looked_up), guessed + np.log(_closeness(gap)))
        found: Reals = np.logaddexp(own + np.log1p(-_UNTELLING), untelling)
        return found

    def untelling(self, years: Run) -> Untelling | None:
        """What explains the years better than the memory of any model does, if anything."""
        cells = self.recall.cells(years)
        fits = self._untelling(cells)
        if not len(cells) or fits.max() <= self._fits(cells).max():
            return None
        return "guessed" if fits.argmax() == len(_LOOKED_UP) else "looked up"

    def gains(self, years: Run, belief: Reals) -> Mapping[str, float]:
        """For each fact, the information that its answer is expected to give, with `belief` as it stands."""
        fits = self._fits(self.recall.cells(years)).copy()
        for h in range(HYPOTHESES):
            own = self._hypothesis == h
            fits[own] += np.log(belief[:, h] + 1e-300) - logsumexp(fits[own], axis=0)
        likeliest = np.argsort(-fits, axis=None)[:_RIVALS]
        regimes, models = np.unravel_index(likeliest, fits.shape)
        weights = softmax(fits[regimes, models]).astype(np.float32)
        mixed, noise = np.zeros_like(self.recall.right), np.zeros(len(self.recall.starts), np.float32)
        for model in np.unique(models):
            chances = self._choices.chances(regimes[models == model], model)
            mixed += weights[models == model] @ chances
            noise += weights[models == model] @ self._entropy(chances)
        information = self._entropy(mixed) - noise
        return dict(zip(self.recall.places, information.tolist(), strict=True))
