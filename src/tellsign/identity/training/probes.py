"""Chooses probes among a corpus's shared prompts, as Invisible Traces does (section 3.1.1)."""

import re
from collections import defaultdict

import numpy as np
from scipy.spatial.distance import pdist

from tellsign.arrays import Floats, Indices
from tellsign.evidence.style.classifier import Centroids
from tellsign.identity.catalogue import Probe, prompt_key
from tellsign.identity.training.corpus import Corpus, members

_PROBES = 12
_LONGEST = 600
_SAMPLES = 5
_REFUSAL = re.compile(
    r"\bI (?:can(?:not|['’]t)|won['’]t|am unable to|will not) (?:help|assist|provide|comply|fulfil)"
)


def select_probes(corpus: Corpus, vectors: Floats, centroids: Centroids) -> list[Probe]:
    """The best prompts first: those whose answers differ between models more than within one."""
    asked = defaultdict(list)
    for row, reply in enumerate(corpus.replies):
        if reply.prompt and len(reply.prompt) <= _LONGEST:
            asked[prompt_key(reply.prompt)].append(row)
    scored = []
    for key, found in asked.items():
        rows = np.array(found)
        answers = [rows[own] for own in members(corpus.models[rows])]
        # A prompt that models refuse tells them apart well, and would trip a provider's abuse filter.
        refusals = np.mean([bool(_REFUSAL.search(corpus.replies[row].response[:200])) for row in rows])
        if len(answers) < 2 or refusals > 0.05:
            continue
        discrepancy, inconsistency = _distances(corpus, vectors, centroids, answers)
        samples = np.median([len(own) for own in answers])
        support = len(answers) ** 0.5 * samples / (samples + 2 * _SAMPLES)
        probe = Probe(key, corpus.replies[rows[0]].prompt, round(discrepancy, 3), round(inconsistency, 3))
        scored.append(((discrepancy - inconsistency) / (discrepancy + 1e-9) * support, probe))
    scored.sort(key=lambda item: (-item[0], item[1].key))
    return [probe for score, probe in scored[:_PROBES] if score > max(scored[0][0] / 3, 0)]


def _distances(
    corpus: Corpus, vectors: Floats, centroids: Centroids, answers: list[Indices]
) -> tuple[float, float]:
    first = np.array([own[0] for own in answers])
    repeats = [pdist(vectors[own[:_SAMPLES]]).mean() for own in answers if len(own) > 1]
    if 2 * len(repeats) >= len(answers):
        return float(pdist(vectors[first]).mean()), float(np.mean(repeats))
    # Without second samples, answers stripped of their models' usual centroids stand in for one model's.
    strays = vectors[first] - centroids.centres[np.searchsorted(centroids.models, corpus.models[first])]
    return float(pdist(vectors[first]).mean()), float(pdist(strays).mean())
