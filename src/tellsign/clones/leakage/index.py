"""Many prompts, looked up by their words and pairs of words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tellsign.arrays import Indices
from tellsign.clones.leakage.background import key, pairs
from tellsign.clones.leakage.matching import Heard, Hearing, spoken_languages
from tellsign.clones.leakage.wording import Wording, surprise
from tellsign.clones.prompts import without_variables
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.terms import WordLists, lists_for
from tellsign.files import tidy_prompt
from tellsign.progress import Progress, silent

_RARE = 3.0  # Zipf scale.


def keys_of(prompt: Prompt) -> tuple[WordLists, set[int]]:
    """The keys of its pairs and its words."""
    text = without_variables(tidy_prompt(prompt.text))
    lists = lists_for(text)
    terms = lists.terms(text)
    return lists, {key(*pair) for pair in set(pairs(terms))} | {key(term.stem) for term in terms}


class PromptIndex:
    def __init__(self, prompts: Sequence[Prompt], groups: Indices, progress: Progress = silent) -> None:
        """No two of the prompts have the same text. Near-copies share their number in `groups`."""
        self.prompts, self.groups = prompts, groups
        self._own: list[NDArray[np.uint32]] = []
        self.lists: Counter[WordLists] = Counter()
        for prompt in prompts:
            progress("Reading the prompts", len(self._own), len(prompts))
            lists, keys = keys_of(prompt)
            self.lists[lists] += 1
            self._own.append(np.fromiter(keys, np.uint32, len(keys)))
        progress("Reading the prompts", len(prompts), len(prompts))
        self._sizes = np.array([len(own) for own in self._own])
        order = np.argsort(keys_in_order := np.concatenate(self._own))
        self._keys, self._holders = (
            keys_in_order[order],
            np.repeat(np.arange(len(prompts)), self._sizes)[order],
        )

    def likeliest(self, heard: Sequence[Heard], count: int) -> list[int]:
        """The prompts that hold most of the replies' unusual pairs and rare words, for their length."""
        weights: dict[int, float] = {}
        spoken = spoken_languages(heard)
        for lists in [lists for lists in self.lists if set(lists.languages) & set(spoken)] or self.lists:
            rows = Hearing(heard, lists).replies.values()
            found = list({pair for terms in rows for pair in pairs(terms)})
            weights |= zip(
                (key(*pair) for pair in found), surprise(found, lists.languages).tolist(), strict=True
            )
            weights |= {
                key(t.stem): _RARE - t.frequency for terms in rows for t in terms if t.frequency < _RARE
            }
        which, holders = self._holding(np.fromiter(weights, np.uint32, len(weights)))
        shares = np.fromiter(weights.values(), float)[which] / np.bincount(which)[which] ** 0.5
        totals = np.bincount(holders, shares, len(self.prompts)) / (self._sizes + 200) ** 0.25
        return [int(number) for number in np.argsort(-totals, kind="stable")[:count] if totals[number] > 0]

    def wording(self, number: int, better: Sequence[int] = ()) -> Wording:
        """Without what two other groups share with it, or one that explains the app `better`."""
        own, count = self._own[number], int(self.groups.max()) + 1
        which, holders = self._holding(own)
        which, groups = np.divmod(np.unique(which * count + self.groups[holders]), count)
        votes = (groups != self.groups[number]) * (1 + np.isin(groups, self.groups[list(better)]))
        return Wording(self.prompts[number], set(own[np.bincount(which, votes, len(own)) > 1].tolist()))

    def _holding(self, keys: NDArray[np.uint32]) -> tuple[Indices, Indices]:
        """Each match as the place of its key in `keys`, and the number of the prompt that holds it."""
        starts = np.searchsorted(self._keys, keys)
        counts = np.searchsorted(self._keys, keys, side="right") - starts
        which = np.repeat(np.arange(len(keys)), counts)
        return which, self._holders[(starts - counts.cumsum() + counts)[which] + np.arange(len(which))]
