"""The tokenizers under which the counts of logged calls, less the tokens of their texts, leave one remainder.

The remainder is what a chat template, a hidden prompt or an end marker adds. It is constant among calls of
one setting on one host. A merely similar tokenizer leaves remainders that are close, and often equal, so a
fit is judged by how much worse every other tokenizer does, against how often it is itself off by one.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import bdtrc

from tellsign.base.arrays import Indices, Mask, Reals
from tellsign.evidence.table import Table
from tellsign.evidence.tokenizers.probing import ESTIMATORS, LABELS, TWINS, UNPUBLISHED, named, tokenizers_of
from tellsign.evidence.tokenizers.vocabularies import Counts, Vocabularies
from tellsign.logs import Reply
from tellsign.targets import Exchange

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


_FEWEST_CALLS = 5
MOST_CALLS = 120
"""Enough to show a tenth of another model's."""
LONGEST_TEXT = 20_000
"""Characters of a request or a reply that is counted."""
UNEXPLAINED, AMBIGUOUS = -1, -2
_SHORT = 200
_NAMES = 20
_Key = TypeVar("_Key", bound=Hashable)


class Side(NamedTuple):
    """The request or the reply of a call, with its logged count."""

    texts: tuple[str, ...]
    tokens: int
    setting: int
    """Calls of one setting have the same template around their texts."""


def _request(
    system: str | None,
    history: Iterable[tuple[str, str]],
    prompt: str | None,
    tokens: int | None,
    tools: bool,
) -> Side | None:
    sent = tuple(filter(None, (system, *(text for _, text in history), prompt)))
    if prompt and tokens and sum(map(len, sent)) <= LONGEST_TEXT:
        return Side(sent, tokens, len(sent) << 2 | bool(system) << 1 | tools)
    return None


def _reply(text: str, tokens: int | None, reasoning: int | None, is_cut: bool) -> Side | None:
    """A cut reply has no end marker, and so is a setting of its own."""
    written = (tokens or 0) - (reasoning or 0)
    return Side((text,), written, is_cut) if written > 0 and 0 < len(text) <= LONGEST_TEXT else None


class Call(NamedTuple):
    """A logged call. A side is None if its count or its whole text is missing."""

    request: Side | None
    reply: Side | None
    has_tools: bool = False

    @classmethod
    def of(cls, logged: Reply) -> Self:
        """Reasoning is taken off the reply's count. That of the prompt includes cached tokens already."""
        request = _request(
            logged.system, logged.history, logged.prompt, logged.prompt_tokens, logged.has_tools
        )
        reply = _reply(logged.response, logged.reply_tokens, logged.reasoning_tokens, logged.capped)
        return cls(request, None if logged.trimmed else reply, logged.has_tools)

    @classmethod
    def of_exchange(cls, exchange: Exchange) -> Self:
        """The same for a query that was just sent."""
        query, text = exchange.query, (exchange.text or "").strip()
        request = _request(query.system, query.history, query.text, exchange.prompt_tokens, False)
        return cls(request, _reply(text, exchange.reply_tokens, exchange.reasoning_tokens, exchange.cut))

    @property
    def texts(self) -> tuple[str, ...]:
        """All that is counted."""
        return tuple(text for side in self[:2] if side for text in side.texts)


@dataclass(frozen=True)
class Match:
    """A tokenizer that the counts of some calls fit exactly."""

    tokenizers: tuple[str, ...]
    """Several, if the texts do not tell them apart."""
    remainders: tuple[tuple[int, str, int, float], ...]
    """The side, tokenizer, setting and remainder of the calls that fit."""
    is_distinct: bool
    """No other tokenizer comes near, so one that was not tried is unlikely to."""
    tried: frozenset[str]
    is_unlike_estimate: bool = False
    """Most calls were billed for more than their reply's text, and not by the usual recipe for a prompt."""

    @property
    def may_be_estimate(self) -> bool:
        """Whether gateways estimate any model's counts with it."""
        return not ESTIMATORS.isdisjoint(self.tokenizers)

    def fits(self, table: Table, name: str) -> bool | None:
        """Whether a model of this name has the tokenizer. None if that is not known, or not sure."""
        own = tokenizers_of(table, name)
        if not own.isdisjoint(self.tokenizers):
            return True
        return False if own and (own <= self.tried or self.is_distinct) else None

    def support(self, call: Call, counts: Counts) -> float:
        """The call's counts that fit, less those that should and do not. Minus infinity if none fits."""
        fitting: dict[int, bool] = {}
        for place, tokenizer, setting, remainder in self.remainders:
            side = (call.request, call.reply)[place]
            if side and side.setting == setting:
                fitting[place] = fitting.get(place) or _remainder(side, counts[tokenizer]) == remainder
        return 2 * sum(fitting.values()) - len(fitting) if any(fitting.values()) else -np.inf


@dataclass(frozen=True, eq=False)
class CountedCalls:
    """The tokenizers among some calls."""

    matches: tuple[Match, ...]
    """The commonest first."""
    labels: Indices
    """For each call the place of its match, or UNEXPLAINED, or AMBIGUOUS if it fits several."""

    def calls_of(self, match: Match) -> Indices:
        """The places of the calls that fit this match alone."""
        return np.flatnonzero(self.labels == self.matches.index(match))

    def describe(self, match: Match) -> str:
        """A sentence that a person can check against the log."""
        sides = " and ".join(sorted({("prompt", "reply")[place] for place, *_ in match.remainders}))
        return (
            f"The {sides} counts of {len(self.calls_of(match))} of {len(self.labels)} calls fit the "
            f"tokenizer of {named(match.tokenizers)} exactly."
        )


def read_counts(
    groups: Mapping[_Key, Sequence[Call]], vocabularies: Vocabularies
) -> dict[_Key, CountedCalls]:
    """The tokenizers of each group that has enough counted calls. One group has one logged name."""
    groups = {
        key: calls for key, calls in groups.items() if len({c for c in calls if c.texts}) >= _FEWEST_CALLS
    }
    if not groups:
        return {}
    texts = {text for calls in groups.values() for call in calls for text in call.texts}
    counts = vocabularies.count(texts, [name for name in LABELS if name not in UNPUBLISHED])
    # Claude's take twenty times as long, and on a long text they are far from any other that fits it.
    texts = {
        text
        for calls in groups.values()
        for call, label in zip(calls, match_calls(calls, counts).labels, strict=True)
        if label == UNEXPLAINED or sum(map(len, call.texts)) < _SHORT
        for text in call.texts
    }
    counts |= vocabularies.count(texts, sorted(UNPUBLISHED))
    return {key: match_calls(calls, counts) for key, calls in groups.items()}


def match_calls(calls: Sequence[Call], counts: Counts) -> CountedCalls:
    """Each side is fitted by itself. If they give the same calls two tokenizers, neither stays."""
    matches: list[Match] = []
    for found in (match for place in range(2) for match in _side_matches(calls, place, counts)):
        same = [each for each in matches if not set(each.tokenizers).isdisjoint(found.tokenizers)]
        if not same:
            matches.append(found)
        elif len(same) == 1:
            matches[matches.index(same[0])] = _joined(same[0], found)
    labels = label_calls(matches, calls, counts)
    own = {
        match: {calls[n] for n in np.flatnonzero(labels == place).tolist()}
        for place, match in enumerate(matches)
    }
    kept = sorted((match for match in matches if len(own[match]) >= FEWEST_OWN), key=lambda m: -len(own[m]))
    kept = [
        replace(match, is_unlike_estimate=_is_unlike_estimate(match, own[match], counts)) for match in kept
    ]
    return CountedCalls(tuple(kept), label_calls(kept, calls, counts))


def label_calls(matches: Sequence[Match], calls: Iterable[Call], counts: Counts) -> Indices:
    """The `labels` of any calls whose texts are counted."""
    labels = []
    for call in calls:
        support = [match.support(call, counts) for match in matches]
        if (most := max(support, default=-np.inf)) == -np.inf:
            labels.append(UNEXPLAINED)
        else:
            labels.append(AMBIGUOUS if support.count(most) > 1 else support.index(most))
    return np.array(labels, np.intp)


def _remainder(side: Side, counts: Mapping[str, int]) -> float:
    return side.tokens - sum(counts.get(text, np.nan) for text in side.texts)


def _side_matches(calls: Sequence[Call], place: int, counts: Counts) -> Iterable[Match]:
    """A text that recurs counts once, for it leaves the same remainder under every tokenizer."""
    sides = list(dict.fromkeys(filter(None, ((call.request, call.reply)[place] for call in calls))))
    if not sides or not counts:
        return
    names = list(counts)
    remainders: Reals = np.array([[_remainder(side, counts[name]) for side in sides] for name in names])
    lengths = np.nanmin(np.array([side.tokens for side in sides]) - remainders, axis=0)
    for fit in fits(remainders, lengths, np.array([side.setting for side in sides])):
        best = names[fit.tokenizer]
        usual = tuple((place, best, *each) for each in sorted(fit.remainders))
        yield Match(_with_twins(names, fit.tied), usual, fit.is_distinct, frozenset(names))


def _with_twins(names: Sequence[str], tied: Mask) -> tuple[str, ...]:
    """A twin that is not at hand cannot be ruled out."""
    found = {name for name, is_tied in zip(names, tied, strict=True) if is_tied}
    return tuple(sorted(found | ({TWINS[name] for name in found & TWINS.keys()} - set(names))))


def _joined(one: Match, other: Match) -> Match:
    return replace(
        one,
        tokenizers=tuple(name for name in one.tokenizers if name in other.tokenizers),
        remainders=one.remainders + other.remainders,
        is_distinct=one.is_distinct or other.is_distinct,
    )


def _is_unlike_estimate(match: Match, calls: set[Call], counts: Counts) -> bool:
    """An estimate knows of no end marker or hidden reasoning. It frames prompts as OpenAI's cookbook does."""
    own = counts[match.remainders[0][1]]
    unlike = [
        _remainder(reply, own) > 0
        and not (request and _remainder(request, own) == 4 * len(request.texts) + 3)
        for request, reply, has_tools in calls
        if reply and not has_tools
    ]
    return sum(unlike) > len(calls) / 2


class CallSample:
    """Equally likely calls of each of the first logged names."""

    def __init__(self) -> None:
        self.calls: dict[str | None, list[Call]] = {}
        self.replies: dict[str | None, list[str]] = {}
        """The text of each of `calls`, whether or not it can be counted."""
        self.seen = Counter[str | None]()
        self._chance = random.Random(0)

    def add(self, reply: Reply) -> None:
        """Keep the call, perhaps in place of an earlier one."""
        self.seen[name := reply.model] += 1
        if name in self.calls or len(self.calls) < _NAMES:
            place = self.seen[name] - 1
            if place < MOST_CALLS or (place := self._chance.randrange(place + 1)) < MOST_CALLS:
                self.calls.setdefault(name, [])[place : place + 1] = [Call.of(reply)]
                self.replies.setdefault(name, [])[place : place + 1] = [reply.response[:LONGEST_TEXT]]

    def watch(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        """The same replies, sampled as they pass."""
        for reply in replies:
            self.add(reply)
            yield reply
