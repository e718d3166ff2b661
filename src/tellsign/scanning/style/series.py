"""An app's distinct replies in order, and what explains a difference between two groups of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tellsign.arrays import Indices
from tellsign.scanning.style.classifier import Finding, shipped_classifier, shipped_projection
from tellsign.scanning.style.features import Features, count_features
from tellsign.scanning.style.kernels import MOST_COMPARED, Kernels, Split
from tellsign.scanning.style.prose import set_apart, unpack
from tellsign.text import without_boilerplate

Cause = Literal["model", "instructions", "topic", "unclear"]

SMALLEST_GROUP = 10
SMALLEST_MIXTURE = 3 * SMALLEST_GROUP
_PROMPTED_SHARE = 0.8
_NEAR_MISS = -1.5
"""A score from here to 0 is too low for a swap, and too high to put the change down to the topic."""
_CLEAR_SUBJECT_GAP = 2.5
_CLEAR_STYLE_EFFECT = 0.06
_SECLUSION_COST, _SEVERAL_CONVERSATIONS, _PLAIN_GAP = 10, 25, 3


class Entry(NamedTuple):
    """One reply, with what style needs of its request."""

    text: str
    prompt: str
    instructions: bytes
    """The `sentence_hashes` of the system prompt."""
    model: str | None


@dataclass(frozen=True)
class Difference:
    """Why two groups of replies differ, and the classifier's score for two models."""

    cause: Cause | None
    """None if the groups differ no more than one model's replies often do."""
    score: float


class ReplySeries:
    """Places are indices into `entries`, whose texts are the model's own prose."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.has_prompts = sum(bool(entry.prompt) for entry in entries) > _PROMPTED_SHARE * len(entries)

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def features(self) -> Features:
        """Counted on first use, since a short series is never searched."""
        prompts = [entry.prompt for entry in self.entries] if self.has_prompts else None
        return Features.of([entry.text for entry in self.entries], prompts, shipped_projection())

    def score(self, finding: Finding, kernels: Kernels, split: Split) -> float:
        """Above 0 if two models wrote the two sides, going by the classifier."""
        statistics = kernels.statistics(split)
        score = float(shipped_classifier(finding, has_prompts=self.has_prompts)(statistics))
        if finding == "swap":
            return score - _conversation_cost(kernels, split)
        if self._has_few_prompts:
            # That one prompt gets two kinds of reply shows little: an open one leaves the subject to chance.
            unprompted = shipped_classifier(finding, has_prompts=False)
            return min(score, float(unprompted(statistics[: len(unprompted.lowest)])))
        return score

    @cached_property
    def _has_few_prompts(self) -> bool:
        return self.has_prompts and len({entry.prompt for entry in self.entries}) < SMALLEST_MIXTURE

    def difference(self, finding: Finding, ones: Indices, others: Indices) -> Difference:
        """Compares two groups of places, and puts any difference down to its likeliest cause."""
        places, split = joined(ones, others)
        kernels = Kernels(self.features[places])
        score = self.score(finding, kernels, split)
        if score > _NEAR_MISS and (bare := self._without_own_boilerplate(places, split)):
            kernels = Kernels(bare)
            score = min(score, self.score(finding, kernels, split))
        if score <= 0 and kernels.style_effect(split) < _CLEAR_STYLE_EFFECT:
            return Difference(None, score)
        if self._instructions_differ(places[~split], places[split]):
            return Difference("instructions", score)
        is_new_subject = kernels.subject_gap(split) >= _CLEAR_SUBJECT_GAP
        # Prompts that plainly differ can ask for any change of style. The replies' words are weaker proof.
        if is_new_subject and self.has_prompts:
            return Difference("unclear" if score > 0 else "topic", score)
        if score > 0:
            return Difference("model", score)
        return Difference("unclear" if score > _NEAR_MISS else "topic" if is_new_subject else None, score)

    def _instructions_differ(self, ones: Indices, others: Indices) -> bool:
        return set_apart(*([unpack(self.entries[n].instructions) for n in group] for group in (ones, others)))

    def texts(self, places: Indices) -> list[str]:
        """A footer that only these replies carry is too rare to have been taken off the whole series."""
        texts = [self.entries[place].text for place in places]
        return texts if len(places) == len(self) else without_boilerplate(texts)

    def _without_own_boilerplate(self, places: Indices, split: Split) -> Features | None:
        texts = [*self.texts(places[~split]), *self.texts(places[split])]
        if texts == [self.entries[place].text for place in places]:
            return None
        counts = count_features(texts)
        return replace(self.features[places], counts=counts, projected=shipped_projection()(counts))


def _conversation_cost(kernels: Kernels, split: Split) -> float:
    """A model imitates its own earlier turns, so a long conversation has a style of its own.

    Periods that keep to their own subjects may be a few such conversations, and must show more, unless they
    are long and differ plainly even between unrelated replies.
    """
    is_long = min(split.sum(), (~split).sum()) >= _SEVERAL_CONVERSATIONS
    if is_long and kernels.distant_gap(split) >= _PLAIN_GAP:
        return 0
    return _SECLUSION_COST * max(kernels.seclusion(split), 0)


def thinned(places: Indices, most: int) -> Indices:
    """One at random from each of `most` stretches: a fixed stride could miss a router that takes turns."""
    if len(places) <= most:
        return places
    edges = np.linspace(0, len(places), most + 1).astype(np.intp)
    return places[np.random.default_rng(0).integers(edges[:-1], edges[1:])]


def joined(ones: Indices, others: Indices) -> tuple[Indices, Split]:
    """As many of both groups as can be compared. The larger group gives way first."""
    room = max(MOST_COMPARED - min(len(ones), len(others)), MOST_COMPARED // 2)
    ones, others = thinned(ones, room), thinned(others, room)
    return np.concatenate([ones, others]), np.arange(len(ones) + len(others)) >= len(ones)
