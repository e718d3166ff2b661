"""Holds a sample of each app's calls against the tokenizers, and dates each change to the request."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tellsign.arrays import Indices
from tellsign.evidence.tokenizers.logged import MOST_CALLS, Call, CountedCalls, label_calls, read_counts
from tellsign.evidence.tokenizers.vocabularies import Counts, Vocabularies
from tellsign.scanning.counts.change_points import change_points, turning_point
from tellsign.scanning.intake.spool import Spool, SystemPrompts
from tellsign.scanning.intake.traffic import Traffic
from tellsign.scanning.style.series import thinned

_NAMES, _CALLS_A_NAME = 10, 20
"""A name that the even sample all but misses gets a small one of its own."""
_PROBES, _ROUNDS = 100, 3
"""Each round narrows a change down to a hundredth of the calls that were left."""


@dataclass(eq=False)
class AppCounts:
    """An index is the place of a reply among the app's, in order of time."""

    even: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    """The indices of the even sample."""
    names: dict[str | None, tuple[Indices, CountedCalls]] = field(default_factory=dict)
    """The sampled calls under each logged name, and what they show."""
    cuts: list[int] = field(default_factory=list)
    """The first index after each change of tokenizer."""

    @property
    def kinds(self) -> dict[tuple[str | None, int], int]:
        """A number for each name's matches, by their places. Those that may be one tokenizer share it."""
        seen: list[set[str]] = []
        kinds = {}
        for name, (_, found) in self.names.items():
            for place, match in enumerate(found.matches):
                same = (kind for kind, own in enumerate(seen) if not own.isdisjoint(match.tokenizers))
                kinds[name, place] = next(same, len(seen))
                seen.append(set(match.tokenizers))
        return kinds

    def series(self) -> tuple[Indices, Indices]:
        """The indices of the even sample that one tokenizer explains, and the kind of each."""
        kinds = self.kinds
        known = {
            index: kinds[name, label]
            for name, (indices, found) in self.names.items()
            for index, label in zip(indices.tolist(), found.labels.tolist(), strict=True)
            if label >= 0
        }
        indices = np.array([index for index in self.even.tolist() if index in known], np.intp)
        return indices, np.array([known[index] for index in indices.tolist()], np.intp)


def count_apps(
    spool: Spool, systems: SystemPrompts, traffic: Mapping[str, Traffic], vocabularies: Vocabularies
) -> dict[str, AppCounts]:
    """All apps together, because a vocabulary takes longer to load than to use."""
    found = {app: AppCounts() for app in traffic}
    samples: dict[tuple[str, str | None], dict[int, Call]] = defaultdict(dict)
    for app in (app for app in spool.apps if traffic[app].prompt_tokens or traffic[app].reply_tokens):
        rows, names = spool.rows(app), spool.names(app)
        indices = found[app].even = thinned(np.arange(len(rows)), MOST_CALLS)
        for name in sorted(names, key=names.__getitem__, reverse=True)[:_NAMES]:
            if names[name] * len(found[app].even) < _CALLS_A_NAME * len(rows):
                own = np.flatnonzero(np.isin(rows, spool.rows(app, name)))
                indices = np.union1d(indices, thinned(own, _CALLS_A_NAME))
        for index, (logged, call) in zip(indices.tolist(), spool.calls(rows[indices], systems), strict=True):
            samples[app, logged][index] = call
    calls = {key: list(own.values()) for key, own in samples.items()}
    for (app, logged), counted in read_counts(calls, vocabularies).items():
        found[app].names[logged] = np.array(list(samples[app, logged]), np.intp), counted
    gaps = [gap for app, own in found.items() for gap in _gaps(app, own)]
    _narrow(gaps, spool, systems, vocabularies)
    for gap in gaps:
        gap.counts.cuts.append(gap.first)
    return found


@dataclass(eq=False)
class _Gap:
    """A change lies after the index `last`, and no later than `first`."""

    app: str
    counts: AppCounts
    last: int
    first: int
    before: Indices
    after: Indices
    """Like `before`, the kinds of the period on that side."""

    def narrow(self, indices: Indices, calls: list[tuple[str | None, Call]], tokens: Counts) -> None:
        kinds, known = self.counts.kinds, {}
        for index, (name, call) in zip(indices.tolist(), calls, strict=True):
            matches = self.counts.names[name][1].matches if name in self.counts.names else ()
            if (label := int(label_calls(matches, [call], tokens)[0])) >= 0:
                known[index] = kinds[name, label]
        place = turning_point(np.array(list(known.values())), self.before, self.after)
        self.last, self.first = [self.last, *known, self.first][place : place + 2]


def _gaps(app: str, counts: AppCounts) -> list[_Gap]:
    indices, kinds = counts.series()
    cuts = change_points(kinds)
    periods = np.split(kinds, cuts)
    return [
        _Gap(app, counts, int(indices[cut - 1]), int(indices[cut]), periods[place], periods[place + 1])
        for place, cut in enumerate(cuts)
    ]


def _narrow(gaps: list[_Gap], spool: Spool, systems: SystemPrompts, vocabularies: Vocabularies) -> None:
    """Counts the calls that the sample passed over, under the tokenizers that were found."""
    for _ in range(_ROUNDS):
        between = {gap: np.setdiff1d(np.arange(gap.last + 1, gap.first), gap.counts.even) for gap in gaps}
        if not (probes := {gap: thinned(own, _PROBES) for gap, own in between.items() if len(own)}):
            return
        calls = {gap: spool.calls(spool.rows(gap.app)[indices], systems) for gap, indices in probes.items()}
        matches = (
            match for gap in probes for _, found in gap.counts.names.values() for match in found.matches
        )
        names = {tokenizer for match in matches for _, tokenizer, *_ in match.remainders}
        texts = {text for own in calls.values() for _, call in own for text in call.texts}
        tokens = vocabularies.count(texts, sorted(names))
        for gap, indices in probes.items():
            gap.narrow(indices, calls[gap], tokens)
        gaps = [gap for gap in probes if len(between[gap]) > _PROBES]
