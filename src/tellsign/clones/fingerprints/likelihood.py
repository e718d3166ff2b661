"""The arithmetic that the clone test and the model test share."""

import numpy as np
from scipy.special import gammaln

from tellsign.arrays import Mask, Reals


def mixture(
    counts: Reals, probabilities: Reals, groups: Reals, doubt: float, without: Mask | None = None
) -> Reals:
    """(samples, groups): the log-likelihood of each group of nodes under some prompt of a set.

    `counts` is (samples, nodes, outcomes), `probabilities` (prompts, nodes, outcomes) and `groups`
    (nodes, groups). `doubt` is the chance of a token that none of the prompts explains.
    `without` is (samples, prompts): true to leave out the prompt that a sample was simulated from.
    """
    logs = np.log((1 - doubt) * probabilities + doubt / probabilities.shape[-1])
    by_node = counts.transpose(1, 0, 2) @ logs.transpose(1, 2, 0)
    by_group = np.tensordot(by_node, groups, (0, 0)).astype(np.float32)
    if without is None:
        without = np.zeros(by_group.shape[:2], dtype=bool)
    by_group[without] = -np.inf
    best = by_group.max(1)
    return np.asarray(best + np.log(np.exp(by_group - best[:, None]).sum(1) / (~without).sum(1)[:, None]))


def best_sampler(counts: Reals, by_sampler: Reals, groups: Reals, doubt: float) -> int:
    """The index of the sampler under which a panel best explains one sample's counts."""
    return int(np.argmax([mixture(counts[None], each, groups, doubt).sum() for each in by_sampler]))


def dirichlet(counts: Reals, prior: Reals) -> Reals:
    """(samples, nodes): the log-likelihood when each node has its own distribution, drawn from `prior`."""
    total = gammaln(prior.sum(-1)) - gammaln(prior.sum(-1) + counts.sum(-1))
    return np.asarray(total + (gammaln(prior + counts) - gammaln(prior)).sum(-1))


def balance(ratios: Reals, prior: float, cap: float) -> Reals:
    """From -1 to 1: how one-sided the capped log ratios are. `prior` keeps thin evidence near 0.

    The ratios are tied together by the suspect's one prompt, so their sum would overstate the case.
    """
    capped = ratios.clip(-cap, cap)
    return np.asarray(capped.sum(-1) / (np.abs(capped).sum(-1) + prior))
