"""Finds the tokenizers under which logged counts, less the tokens of their texts, leave one remainder.

The remainder is what a chat template, a hidden prompt or an end marker adds. It is constant among calls of
one setting on one host. A merely similar tokenizer leaves remainders that are close, and often equal, so a
fit is judged by how much worse every other tokenizer does, against how often it is itself off by one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from tellsign.arrays import Indices, Mask, Reals

FEWEST_OWN = 3
"""Calls that only one tokenizer explains, for it to be there."""
_SIGNIFICANT, _SIGNIFICANT_BESIDE = 6.0, 4.0
"""The surprise, in nats, from which equal remainders are no accident. Less, once the log has proved exact."""
_TOKENS_A_STEP = 8
"""Two tokenizers drift apart like a random walk, with a step of one in so many tokens."""
_FARTHEST = 6
"""The most that one call counts against a tokenizer, in tokens."""
_LEAD, _LEAD_A_SLIP = 2, 4
"""The tokens by which another must miss to be ruled out, and the more for each call that is off by one."""
_STRAYS, _FAR = 0.1, 1 / 3
"""Shares of a fit's calls: few, and many."""
_MOST_TIED, _MOST_CLUSTERS = 3, 6


@dataclass(frozen=True, eq=False)
class Fit:
    """Calls whose counts one tokenizer explains."""

    tokenizer: int
    tied: Mask
    """The tokenizers that cannot be told from it on these texts, itself included."""
    remainders: frozenset[tuple[int, float]]
    """Each with its setting."""
    is_distinct: bool
    """It is hardly ever off by one, and every other tokenizer gets many of its calls wrong."""


@dataclass(frozen=True, eq=False)
class _Cluster:
    """Calls of one setting with one remainder."""

    calls: Indices
    surprise: float
    misses: Reals
    """(tokenizers, calls): how far each call is from the usual remainder under each tokenizer."""
    usual: Reals
    below: int
    above: int
    """Like `below`, the other calls that are off by one on that side."""

    @property
    def slips(self) -> int:
        return self.below + self.above


def fits(remainders: Reals, lengths: Reals, settings: Indices) -> list[Fit]:
    """The fit of most calls, and any other beside it.

    `remainders` is (tokenizers, calls), with NaN where a text was not counted. The texts are distinct, and
    `lengths` are their tokens, roughly.
    """
    by_setting = (np.flatnonzero(settings == setting) for setting in np.unique(settings))
    clusters = [cluster for calls in by_setting for cluster in _clusters(remainders, lengths, calls)]
    found: list[Fit] = []
    while clusters:
        commonest = int(np.argmax(sum(len(each.calls) * _tied([each]) for each in clusters)))
        own = [each for each in clusters if _tied([each])[commonest]]
        clusters = [each for each in clusters if each not in own]
        tied, misses = _tied(own), np.hstack([each.misses for each in own])
        most, least = (len(tied), _SIGNIFICANT_BESIDE) if found else (_MOST_TIED, _SIGNIFICANT)
        # A second host moves remainders one way. A merely similar tokenizer scatters them both ways.
        is_scattered = sum(min(each.below, each.above) for each in own) > _STRAYS * misses.shape[1]
        if (
            is_scattered
            or tied.sum() > min(most, len(tied) / 2)
            or sum(each.surprise for each in own) < least
        ):
            # What a loose fit leaves over was picked by it, and would show patterns of its making.
            clusters = [] if any(each.slips for each in own) else clusters
            continue
        best = int(misses.sum(axis=1).argmin())
        usual = frozenset((int(settings[each.calls[0]]), float(each.usual[best])) for each in own)
        is_far = np.delete(misses > 0, best, axis=0).mean(axis=1).min() >= _FAR
        is_exact = sum(each.slips for each in own) <= _STRAYS * misses.shape[1]
        found.append(Fit(best, tied, usual, bool(is_far and is_exact)))
    return found


def _tied(clusters: list[_Cluster]) -> Mask:
    misses = np.hstack([each.misses for each in clusters])
    behind = misses - misses[misses.sum(axis=1).argmin()]
    lead = _LEAD + _LEAD_A_SLIP * sum(each.slips for each in clusters)
    tied: Mask = (behind.sum(axis=1) < lead) | ((behind > 0).sum(axis=1) < _LEAD)
    return tied


def _clusters(remainders: Reals, lengths: Reals, calls: Indices) -> list[_Cluster]:
    """From the smallest up, as a call that another tokenizer plainly explains is no fault of this one."""
    found: list[_Cluster] = []
    for tokenizer, members, others in reversed(list(_peaks(remainders, calls))):
        plain = (each for each in found if len(each.calls) >= FEWEST_OWN and not _tied([each])[tokenizer])
        others = np.setdiff1d(others, [call for each in plain for call in each.calls])
        usual = np.array([_commonest(row)[0] for row in remainders[:, members]])
        misses = np.fmin(np.abs(remainders[:, members] - usual[:, None]), _FARTHEST)
        below, above = (int(np.sum(remainders[tokenizer, others] == usual[tokenizer] + n)) for n in (-1, 1))
        cluster = _Cluster(
            members, _surprise(misses, lengths[members], len(others)), misses, usual, below, above
        )
        # If a larger cluster is an accident, so are those among what it left over.
        found = [*found, cluster] if cluster.surprise >= 1 else []
    return found


def _surprise(misses: Reals, lengths: Reals, others: int) -> float:
    """That a wrong tokenizer leaves one remainder on so many texts. Any of the calls could have set it.

    Its chance on one text is what the texts' length suggests, or less if most tokenizers fare worse on them.
    """
    members = len(lengths)
    by_rivals = np.median((misses == 0).sum(axis=1)) / (members + 1)
    chance = min(np.mean((1 + lengths / _TOKENS_A_STEP) ** -0.5), max(by_rivals, 1 / (members + 1)))
    tail = bdtrc(members - 2, members + others - 1, chance) * (members + others) / members
    return -float(np.log(max(tail, 1e-300)))


def _peaks(remainders: Reals, calls: Indices) -> Iterator[tuple[int, Indices, Indices]]:
    """A tokenizer, the calls that leave one remainder under it, and the other calls, which are split next.

    It looks one step ahead. Of two tokenizers' calls, a third that lies between them may fit the most.
    """
    for _ in range(_MOST_CLUSTERS):
        if len(calls) < 2:
            return
        rows = enumerate(remainders[:, calls])
        tokenizers, peaks = zip(*((n, row == v) for n, row in rows for v in _commonest(row)[:2]), strict=True)
        fitting = np.array(peaks, float)
        sizes = fitting.sum(axis=1)
        covered = (sizes[:, None] + sizes - fitting @ fitting.T).max(axis=1)
        best = int(np.argmax(2 * covered + sizes))
        if sizes[best] < 2:
            return
        yield tokenizers[best], calls[peaks[best]], calls[~peaks[best]]
        calls = calls[~peaks[best]]


def _commonest(values: Reals) -> Reals:
    distinct, counts = np.unique(values, return_counts=True, equal_nan=False)
    return distinct[np.argsort(-counts, kind="stable")]
