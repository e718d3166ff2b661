"""One score for how far an app's replies lean to a prompt and its edits, and away from other prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np

from tellsign.arrays import Reals
from tellsign.clones.fingerprints.format import Words
from tellsign.clones.fingerprints.judging.sample import Sample
from tellsign.clones.fingerprints.likelihood import balance, best_sampler, dirichlet, mixture
from tellsign.clones.fingerprints.openings import SAMPLERS, Openings
from tellsign.clones.fingerprints.words import overlap

Reach = Literal["words", "openings", "first token"]
"""How much of the replies could be read. Each has a calibration of its own."""

_OPENINGS_WEIGHT = 0.2
_TERSE = 40
"""Characters. Replies that are mostly shorter have too few words to go by."""
_DOUBT = 0.06
_CAP = 4.0
_PRIOR, _PRIOR_A_QUERY = 20.0, 1.5
_FIRMNESS = 3.0
"""Of the Dirichlet prior for a prompt that the panel lacks."""


@dataclass(frozen=True)
class PromptFit:
    score: float
    openings: float
    """From -1, for replies that open as under other prompts, to 1."""
    words: float | None
    """From 0, for replies that share no word with the prompt, to 1."""
    reach: Reach
    temperature: float


def prompt_fit(
    openings: Openings, words: Words | None, sample: Sample, answers: Sequence[tuple[str, str]]
) -> PromptFit:
    """`answers` are the pairs of a query and a reply in which words are sought."""
    lean, alone, temperature = _leans(openings, sample)
    if words is None or not answers or median(len(reply) for _, reply in answers) < _TERSE:
        return PromptFit(alone, lean, None, "openings" if sample.depth > 1 else "first token", temperature)
    shared = overlap(words, answers)
    return PromptFit(shared + _OPENINGS_WEIGHT * lean, lean, shared, "words", temperature)


def _leans(openings: Openings, sample: Sample) -> tuple[float, float, float]:
    """That of the openings, the score where they must decide alone, and the likeliest temperature."""
    table, counts, groups = openings.table, sample.counts[None], _groups(openings, sample.depth)
    by_sampler = openings.probabilities
    sampler = best_sampler(sample.counts, by_sampler, groups, _DOUBT / 2)
    own, copies = (by_sampler[sampler][rows] for rows in (table.rows("own"), table.rows("own", "edit")))
    others = by_sampler[sampler][table.rows("lookalike", "unrelated")]

    def unlisted(like: Reals, share: float) -> Reals:
        """By node: the likelihood under a prompt that the panel lacks, partly `like` some that it has."""
        return dirichlet(counts, _FIRMNESS * (share * like.mean(0) + (1 - share) * others.mean(0)) + 0.02)

    def lead(ratios: Reals) -> float:
        # The paper's few pairs could never outweigh the usual prior.
        return float(balance(ratios, min(_PRIOR, _PRIOR_A_QUERY * len(openings.roots)), _CAP)[0])

    rival = mixture(counts, others, groups, _DOUBT)
    # First tokens form a few groups of many replies each, which an unlisted prompt would always explain.
    if sample.depth > 1:
        # A real competitor has habits that no generated one has, some like the prompt's by chance.
        rival = np.logaddexp(rival, unlisted(copies, 0.5) @ groups) - np.log(2)
    edited, exact = (lead(mixture(counts, each, groups, _DOUBT) - rival) for each in (copies, own))
    # An exact copy also fits the prompt to within chance, where a near competitor has firm deviations.
    closeness = lead(mixture(counts, own, np.eye(len(groups)), 0.01) - unlisted(own, 0.7))
    return max(edited, exact), max(edited, exact + closeness), SAMPLERS[sampler][0]


def _groups(openings: Openings, depth: int) -> Reals:
    """(nodes, groups). Nodes after the same words move together with the prompt, whatever the query."""
    if depth == 1:
        return np.eye(len(openings.paths))[:, openings.roots]
    numbers = {path: number for number, path in enumerate(dict.fromkeys(openings.paths))}
    return np.eye(len(numbers))[[numbers[path] for path in openings.paths]]
