"""An app's distinct replies in order, and what explains a difference between two groups of them.

System prompts are reduced to hashes at once, so that their text can reach no file and no output.
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from tellsign.base.arrays import Floats, Indices
from tellsign.scanning.style.kernels import (
    MOST_COMPARED,
    Features,
    Kernels,
    Projection,
    Split,
    count_features,
)
from tellsign.text import near_duplicates, own_prose, without_boilerplate

_PROMPT_CHARACTERS = 800
_START, _END = 6000, 1500
LONGEST_REPLY = _START + _END
_SENTENCE_END = re.compile(r"[\n。]|[.!?] ")
_NUMBER = re.compile(r"\d+")
_MOST_SENTENCES = 400
_NEARLY_ALL = 0.85


def distinct_prose(replies: Sequence[str]) -> dict[int, str]:
    """The model's own words in each reply, by its place. Repeats and replies without any are left out."""
    texts = without_boilerplate([own_prose(reply) for reply in replies])
    firsts = near_duplicates(texts)
    return {place: text for place, text in enumerate(texts) if text and firsts[place] == place}


def shortened(reply: str) -> str:
    """No more than is ever read. Envelopes come off first, and the end stays so that a footer is seen."""
    if len(reply) <= LONGEST_REPLY:
        return reply
    text = own_prose(reply)
    return text if len(text) <= LONGEST_REPLY else text[:_START] + text[-_END:]


def excerpt(prompt: str) -> str:
    """Both ends, since a question may stand before the documents that an app adds, or after them."""
    half = _PROMPT_CHARACTERS // 2
    return prompt if len(prompt) <= _PROMPT_CHARACTERS else f"{prompt[:half]} {prompt[-half:]}"


@lru_cache(maxsize=256)
def sentence_hashes(system: str) -> bytes:
    """Numbers are left out: a date or an order number that an app fills in is no new instruction."""
    sentences = [part.strip() for part in _SENTENCE_END.split(_NUMBER.sub("", system))]
    if len(sentences) > _MOST_SENTENCES:  # Instructions stand before or after the documents that apps add.
        del sentences[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
    hashes = {
        zlib.crc32(sentence.rstrip(".!?").encode(errors="replace")) for sentence in sentences if sentence
    }
    return np.array(sorted(hashes), np.uint32).tobytes()


def unpack(hashes: bytes) -> list[int]:
    """The numbers in what `sentence_hashes` gave."""
    found: list[int] = np.frombuffer(hashes, np.uint32).tolist()
    return found


def set_apart(ones: Sequence[Collection[Hashable]], others: Sequence[Collection[Hashable]]) -> bool:
    """Whether nearly all requests of one group carry something that nearly none of the other do."""
    one, other = (Counter(mark for marks in group for mark in marks) for group in (ones, others))
    shares = ((one[mark] / len(ones), other[mark] / len(others)) for mark in one | other)
    return any(max(pair) >= _NEARLY_ALL and min(pair) <= 1 - _NEARLY_ALL for pair in shares)


WEIGHTS = Path(__file__).with_name("weights.safetensors")
THRESHOLD_SIZES = (50, 80)
Finding = Literal["swap", "mixture"]


@dataclass(frozen=True, eq=False)
class SplitClassifier:
    """A network with one hidden layer, which weighs the statistics of a split."""

    lowest: Floats
    highest: Floats
    """The range of each statistic in training. Beyond it a network would only guess."""
    inner: Floats
    inner_bias: Floats
    outer: Floats
    thresholds: Floats
    """What keeps false alarms rare, for few replies and for many."""

    def __call__(self, statistics: Floats) -> Floats:
        """Log-odds of two models, less the threshold. Above 0 is a finding."""
        hidden = np.tanh(statistics.clip(self.lowest, self.highest) @ self.inner + self.inner_bias)
        threshold = np.interp(statistics[..., 0], np.log(THRESHOLD_SIZES), self.thresholds)
        return np.asarray(hidden @ self.outer - threshold)


@cache
def _part(name: str) -> dict[str, Floats]:
    arrays = load_file(WEIGHTS).items()
    return {key.partition(".")[2]: array for key, array in arrays if key.partition(".")[0] == name}


@cache
def shipped_projection() -> Projection:
    """The projection that the shipped classifiers were fitted with."""
    return Projection(
        _part("projection")["ngrams"].astype(np.int32), _part("projection")["weights"].astype(np.float32)
    )


def _shipped_classifier(finding: Finding, *, has_prompts: bool) -> SplitClassifier:
    """There is one for swaps and one for mixtures, each with and without prompts."""
    return SplitClassifier(**_part(f"{finding} with prompts" if has_prompts else finding))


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
        score = float(_shipped_classifier(finding, has_prompts=self.has_prompts)(statistics))
        if finding == "swap":
            return score - _conversation_cost(kernels, split)
        if self._has_few_prompts:
            # That one prompt gets two kinds of reply shows little: an open one leaves the subject to chance.
            unprompted = _shipped_classifier(finding, has_prompts=False)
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
