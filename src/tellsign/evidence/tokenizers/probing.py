"""The tokenizers on record, the models that share each, and three probes that find that of a live app.

Three messages differ only in a text to be copied. The differences between their prompt tokens cancel any
hidden prompt, and fit one tokenizer. A relay can recount those. It cannot move the place where `max_tokens`
cuts the copy, which is that many of the real model's tokens long.
"""

import json
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tellsign.base.arrays import Reals
from tellsign.evidence.hypotheses import HYPOTHESES, RELATIVE, SAME, STRANGER, Observation
from tellsign.evidence.table import NO_FAMILY, SHIPPED, Table
from tellsign.names import families_in, same_model
from tellsign.targets import Exchange, Query

REGISTRY: dict[str, Any] = tomllib.loads((SHIPPED / "tokenizers.toml").read_text(encoding="utf-8"))
_ENTRIES = REGISTRY["tokenizers"].items()
LABELS: dict[str, str] = {name: entry["label"] for name, entry in _ENTRIES}
ESTIMATORS = frozenset(name for name, entry in _ENTRIES if entry.get("estimator"))
"""Gateways estimate the counts of any model with these."""
UNPUBLISHED = frozenset(name for name, entry in _ENTRIES if entry.get("unpublished"))
"""No other vendor can build on these."""
TWINS: dict[str, str] = {name: entry["twin"] for name, entry in _ENTRIES if "twin" in entry}
"""The estimator that counts most English text as a tokenizer does."""


@dataclass(frozen=True)
class Lineage:
    """The models that share a tokenizer. They need not come from one vendor."""

    tokenizer: str
    families: tuple[str, ...]


def named(tokenizers: Collection[str]) -> str:
    """For a sentence that speaks of "the tokenizer of ..."."""
    return " or ".join(LABELS.get(name, name) for name in tokenizers)


def lineage_of(table: Table, tokenizers: Collection[str]) -> Lineage:
    """The families that use any of these tokenizers."""
    users = (record.family for record in table.records if not set(tokenizers).isdisjoint(record.tokenizers))
    return Lineage(named(tokenizers), tuple(own for own in dict.fromkeys(users) if own != NO_FAMILY))


def tokenizers_of(table: Table, name: str) -> frozenset[str | None]:
    """Those that a model of this name may have. None is one that is not on record. Empty if nothing is known.

    An alias or a new version may have any of its family's, or of a family that its own has borrowed from.
    """
    family, _, models = table.meaning(name)
    records = [r for r in table.records if r.name in models and (r.name == name or same_model(name, r.name))]
    if records:
        return frozenset(each for record in records for each in record.tokenizers)
    own = _used_by(table, {family, *families_in(name)})
    return own | (_used_by(table, lineage_of(table, list(filter(None, own))).families) - {None})


def _used_by(table: Table, families: Collection[str | None]) -> frozenset[str | None]:
    return frozenset(
        each for record in table.records if record.family in families for each in record.tokenizers
    )


# What the counts of an app are, as prior probabilities.
_TRUE, _ESTIMATED, _FORGED, _UNSTEADY = 0.7, 0.04, 0.0005, 0.17
"""The model's own; one given estimator's; one given other tokenizer's; or of none, as with retrieved text."""
_MISTAKEN = _FORGED / 50
"""Nobody forges counts that belie the promised model, so against that one only a mistake can cause them."""
_CAP = 32
_CAP_SLACK = range(-2, 2)
"""A reply's opening marker may count towards the cap, and a word that is cut in two may count once more."""
_CAP_OBEYED = 0.8
_CHANCE_FIT = 0.12
"""That a cut fits a given tokenizer by chance."""
_SURE = 0.97
_UNRECORDED = (None,)


@cache
def _texts() -> tuple[str, dict[str, str]]:
    probes = tomllib.loads((SHIPPED / "probes.toml").read_text(encoding="utf-8"))
    return probes["request"], probes["texts"]


@cache
def _shipped_counts() -> dict[str, dict[str, tuple[int, list[int]]]]:
    """By tokenizer and probe: the tokens of its message, and of each start of its text."""
    stored = json.loads((SHIPPED / "counts.json").read_bytes())
    return {name: {p: (c["message"], c["prefixes"]) for p, c in own.items()} for name, own in stored.items()}


def probes() -> dict[str, Query]:
    """The messages, by their ids."""
    request, texts = _texts()
    return {
        probe: Query(request + text, _CAP, temperature=0, thinking=False) for probe, text in texts.items()
    }


def is_probe(text: str) -> bool:
    """Whether a message is one of these."""
    return text.startswith(_texts()[0])


def _answers(exchanges: Sequence[Exchange]) -> dict[str, Exchange]:
    ids = {query.text: probe for probe, query in probes().items()}
    return {ids[e.query.text]: e for e in exchanges if e.query.text in ids and not (e.failed or e.absent)}


def prompt_counts(exchanges: Sequence[Exchange]) -> dict[str, int]:
    """The prompt tokens of each probe. Empty unless all were counted."""
    counts = {probe: e.prompt_tokens for probe, e in _answers(exchanges).items() if e.prompt_tokens}
    return counts if len(counts) == len(probes()) else {}


def same_tokenizer(one: Mapping[str, int], other: Mapping[str, int]) -> bool:
    """Whether two sets of counts differ only by a constant, as a hidden prompt adds."""
    return bool(one) and one.keys() == other.keys() and len({one[p] - other[p] for p in one}) == 1


def _cuts(exchanges: Sequence[Exchange]) -> dict[str, tuple[int, int]]:
    """For each probe that was faithfully copied until the cap: the characters written, and the cap."""
    found = {}
    for probe, exchange in _answers(exchanges).items():
        copy, text = (exchange.text or "").rstrip("\ufffd"), _texts()[1][probe]
        is_copy = 0 < len(copy) < len(text) and text.startswith(copy)
        if is_copy and exchange.cut and exchange.cap and not exchange.thought:
            found[probe] = len(copy), exchange.cap
    return found


class Tokenizers:
    """Evidence from token counts, and from where a cap cuts a reply."""

    def __init__(self, table: Table) -> None:
        self._table = table
        shipped = {name: {p: c[0] for p, c in own.items()} for name, own in _shipped_counts().items()}
        self._counts = shipped | {record.name: record.counts for record in table.records if record.counts}
        self._names: list[str | None] = [*self._counts, None]

    def next_probes(self, exchanges: Sequence[Exchange]) -> list[Query]:
        """Those that are still worth sending to this app."""
        sent = {exchange.query.text for exchange in exchanges}
        waiting = [query for query in probes().values() if query.text not in sent]
        answered = [exchange for exchange in exchanges if exchange.text is not None]
        if any(e.prompt_tokens for e in exchanges) or _cuts(exchanges):
            return waiting
        # Without counts, one probe shows whether the app copies and heeds the cap.
        is_untried = len(waiting) == len(probes())
        return waiting[:1] if is_untried and (not answered or any(e.cap for e in answered)) else []

    def matching(self, counts: Mapping[str, int]) -> list[str]:
        """The tokenizers that give these counts."""
        return [name for name, own in self._counts.items() if same_tokenizer(counts, own)]

    def overhead(self, exchanges: Sequence[Exchange]) -> int | None:
        """The prompt tokens beyond those of a message: the chat template and any hidden prompt."""
        counts = prompt_counts(exchanges)
        shipped = (self._counts[name] for name in self.matching(counts) if name in LABELS)
        return next((counts[probe] - own[probe] for own in shipped for probe in own), None)

    def _fitting(self, probe: str, length: int, cap: int) -> set[str]:
        shipped = _shipped_counts().items()
        return {name for name, own in shipped if own[probe][1][length] - cap in _CAP_SLACK}

    def _fitting_all(self, exchanges: Sequence[Exchange]) -> set[str]:
        return set(_shipped_counts()).intersection(
            *(self._fitting(p, *c) for p, c in _cuts(exchanges).items())
        )

    def _is_recounted(self, exchanges: Sequence[Exchange]) -> bool:
        """Every cut fits a tokenizer which the counts do not."""
        fitting = self._fitting_all(exchanges) if len(_cuts(exchanges)) == len(probes()) else set()
        return bool(fitting) and fitting.isdisjoint(self.matching(prompt_counts(exchanges)))

    def _likelihood(self, exchanges: Sequence[Exchange], forged: float = _FORGED) -> Reals:
        """For each tokenizer, and last for one that is not on record."""
        found = np.ones(len(self._names))
        if (counts := prompt_counts(exchanges)) and not self._is_recounted(exchanges):
            matched = self.matching(counts)
            found *= _ESTIMATED if ESTIMATORS.intersection(matched) else forged if matched else _UNSTEADY
            found += _TRUE * np.array([name in (matched or _UNRECORDED) for name in self._names])
        if fitting := [self._fitting(probe, *cut) for probe, cut in _cuts(exchanges).items()]:
            # Against a cap that was not heeded, or a tokenizer of which no cuts are on record.
            for place, name in enumerate(_shipped_counts()):
                odds = np.prod([0.95 / _CHANCE_FIT if name in own else 0.05 for own in fitting])
                found[place] *= _CAP_OBEYED * odds + 1 - _CAP_OBEYED
        return found

    def _priors(self) -> Reals:
        """(models, hypotheses, tokenizers). Most relatives keep theirs, and many strangers borrow one."""
        records = self._table.records
        own = np.array([[name in record.tokenizers for name in self._names] for record in records], float)
        own /= own.sum(axis=1, keepdims=True).clip(1)
        families = np.array([record.family for record in records])
        kin = (families[:, None] == families) @ own > 0
        public = np.array([name not in UNPUBLISHED and name is not None for name in self._names])
        lent = public * own.sum(axis=0)
        new = np.eye(len(self._names))[-1]
        found = np.empty((len(records), HYPOTHESES, len(self._names)))
        found[:, SAME] = own
        found[:, RELATIVE] = 0.75 * own + 0.15 * kin / kin.sum(axis=1, keepdims=True).clip(1) + 0.1 * new
        found[:, STRANGER] = 0.15 * own * public + 0.3 * lent / lent.sum()
        found[:, STRANGER, -1] = 1 - found[:, STRANGER].sum(axis=1)
        return found

    def shown(self, exchanges: Sequence[Exchange]) -> str | None:
        """The tokenizer that the probes show beyond what an estimate could."""
        likelihood = self._likelihood(exchanges)
        best = int(likelihood.argmax())
        # Enrolled models may share one.
        is_sure = likelihood[likelihood == likelihood[best]].sum() >= _SURE * likelihood.sum()
        return self._names[best] if is_sure and likelihood[best] > likelihood[-1] else None

    def lineage(self, exchanges: Sequence[Exchange], family: str | None = None) -> Lineage | None:
        """Counts that may be estimates give one only if they fit the `family` that other evidence named."""
        shown = self.shown(exchanges)
        for name in [shown] if shown else self.matching(prompt_counts(exchanges)):
            found = lineage_of(self._table, [name])
            if shown or family in found.families:
                return found
        return None

    def observe(self, exchanges: Sequence[Exchange]) -> Observation | None:
        """None if the probes brought neither counts nor cuts."""
        if not (prompt_counts(exchanges) or _cuts(exchanges)):
            return None
        priors, sentence = self._priors(), self._describe(exchanges)
        likelihood, against = (np.log(priors @ self._likelihood(exchanges, p)) for p in (_FORGED, _MISTAKEN))
        return Observation(
            "tokenizer", likelihood, lambda _: sentence, against=against if self.shown(exchanges) else None
        )

    def _describe(self, exchanges: Sequence[Exchange]) -> str:
        counts, cuts, sentences = prompt_counts(exchanges), _cuts(exchanges), []
        matched = self.matching(counts)
        fitting = self._fitting_all(exchanges)
        if counts:
            numbers = [counts[probe] for probe in probes()]
            opening = f"Three test messages took {', '.join(map(str, numbers))} prompt tokens"
            if matched:
                more = self.overhead(exchanges)
                beside = f", plus {more} for the template and any hidden prompt" if more else ""
                sentences.append(f"{opening}: exactly what the tokenizer of {named(matched)} counts{beside}.")
            else:
                why = "it is another, or the app estimates, adds retrieved text or changes hosts"
                sentences.append(f"{opening}, which fits no tokenizer on record: {why}.")
        if cuts:
            lengths = ", ".join(str(length) for length, _ in cuts.values())
            fit = f"the tokenizer of {named(sorted(fitting))}" if fitting else "no tokenizer on record"
            sentences.append(f"The token cap cut its copies after {lengths} characters, which fits {fit}.")
        if matched and self._is_recounted(exchanges):
            sentences.append("A cut cannot be recounted, so the counts are not the model's own.")
        elif ESTIMATORS.intersection(matched) and not self.shown(exchanges):
            sentences.append("Gateways estimate any model's tokens with that one, so it accuses nobody.")
        return " ".join(sentences)
