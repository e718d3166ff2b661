"""Do the replies to the control queries come from the fingerprint's model, under any prompt?"""

import numpy as np

from tellsign.arrays import Mask, Reals
from tellsign.clones.fingerprints.judging.sample import Sample
from tellsign.clones.fingerprints.likelihood import balance, best_sampler, dirichlet, mixture
from tellsign.clones.fingerprints.openings import OTHER, SAMPLERS, Openings

_DOUBT = 0.01
_PRIOR, _CAP = 5.0, 3.0
_RUNS = 4


def misfit(openings: Openings, sample: Sample) -> float:
    """How much worse the replies fit the panel than its prompts fit each other. The same model gives 0."""
    # Enough heat explains any reply. So only what servers use is allowed, and little if replies never vary.
    hottest = 0.45 if sample.repeats_itself else 1.0
    by_sampler = openings.probabilities[[temperature <= hottest for temperature, _ in SAMPLERS]]
    each_node = np.eye(len(openings.paths))
    known = by_sampler[best_sampler(sample.counts, by_sampler, each_node, _DOUBT)]
    # Another model finds much the same tokens plausible, but has firm preferences of its own
    # among them: a Dirichlet prior, weak, around a flattened copy of this model's.
    flat = np.sqrt(openings.at(0.7).mean(0))
    flat[:, OTHER] += 0.15
    stranger = 2 * flat / flat.sum(-1, keepdims=True)

    def score(counts: Reals, without: Mask | None = None) -> float:
        ratios = dirichlet(counts, stranger) - mixture(counts, known, each_node, _DOUBT, without)
        return float(balance(ratios, _PRIOR, _CAP).mean())

    makers = np.repeat(np.arange(len(known)), _RUNS)
    # Seeded, so that a transcript is always judged the same.
    simulated = openings.simulate(known[makers], sample.replies, np.random.default_rng(0))
    simulated[:, openings.depths >= sample.depth] = 0
    return score(sample.counts[None]) - score(simulated, makers[:, None] == np.arange(len(known)))
