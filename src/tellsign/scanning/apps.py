"""All that a scan finds out about an app short of the policy, and the names that styles put in doubt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import pairwise
from typing import Literal

import numpy as np

from tellsign.base.arrays import Floats
from tellsign.base.wording import listed
from tellsign.identity import Identification, Reference, Verdict
from tellsign.identity.counts import with_counts
from tellsign.names import KnownModels, families_in, parse_model, same_model
from tellsign.scanning.counts import AppCounts, CountedApp
from tellsign.scanning.history import History, ScoredReplies, declares_swap
from tellsign.scanning.intake import Traffic
from tellsign.scanning.result import AppScan, LoggedModel, NameDoubt, Period, Swap, Writer
from tellsign.scanning.spool import Spool
from tellsign.scanning.style.kernels import Kernels
from tellsign.scanning.style.series import ReplySeries, joined

_CLAIMS = 50
_LEAST_SAMPLE_OF_A_NAME = 100
FEWEST_REPLIES = 10
Status = Literal["consistent", "contradicted", "unchecked"]


@dataclass(frozen=True, eq=False)
class NamedCentroid:
    """The mean projected style of an app's replies under one name. It only picks the pairs to compare."""

    app: str
    model: str
    mean: Floats
    variance: float
    size: int


@dataclass(frozen=True)
class Examined:
    """An app's result, with what a policy and the comparison of names still need of it."""

    app: AppScan
    writers: list[Writer]
    """Of the periods, of other languages, and any that is certain under one logged name."""
    hints: list[Writer]
    """Of stretches and logged names. Each is one more chance of a mistake, so they only stand in doubt."""
    centroids: list[NamedCentroid]
    counted: CountedApp = field(default_factory=lambda: CountedApp(AppCounts(), ()))


class Examiner:
    """Weighs the token counts and the style of the apps in a spool."""

    def __init__(self, spool: Spool, reference: Reference, sample: int) -> None:
        """`sample` is the most replies of an app to score."""
        self._spool, self._reference, self._sample = spool, reference, sample
        self._checker = NameChecker(reference)

    def examine(self, app: str, traffic: Traffic, counts: AppCounts) -> Examined:
        """The app's writers, periods and logged names. Counts lead where they show several models."""
        rows, replies = self._spool.rows(app), self._spool.names(app)
        history = History(self._spool, rows, self._reference, self._sample)
        counted = CountedApp.of(counts, self._spool, rows, self._reference)
        periods, changes = counted.history(self._spool, rows, self._reference, self._sample) or (
            history.periods,
            history.changes,
        )
        commonest = sorted(traffic.names, key=lambda name: (-traffic.names[name], name))[:_CLAIMS]
        claims = tuple(
            counted.checked(
                self._claim(app, name, replies.get(name, 0), traffic, history), self._reference.table
            )
            for name in commonest
        )
        # A model with too small a share to show as a mixture still shows under the name that it is logged by.
        logged = [writer for claim in claims for writer in claim.writers]
        writers = [*_writers(periods), *history.side_writers(), *(each for each in logged if each.certain)]
        stretches = history.stretch_writers()
        whole = with_counts(
            history.whole, counted.writers, self._reference.table, is_whole=counted.explains_all
        )
        found = replace(
            _overall(whole, periods, [*writers, *(each for each in stretches if each.certain)]),
            replies=self._spool.apps[app],
            claimed_models=tuple(commonest),
        )
        if not found.replies:
            found = replace(found, reason="The log has no reply text of this app.")
        swaps = (
            Swap(new.first, new.start, old.writers[0], new.writers[0], declares_swap(old, new))
            for old, new in pairwise(periods)
        )
        scanned = AppScan(
            **{each.name: getattr(found, each.name) for each in fields(found)},
            app=app,
            scored=history.sample.scored,
            mixture=next((period.writers for period in reversed(periods) if len(period.writers) > 1), ()),
            swaps=tuple(swaps),
            periods=periods,
            claims=claims,
            timeline=history.timeline(),
            changes=changes,
            requests=traffic.requests,
            prompt_tokens=traffic.prompt_tokens,
            reply_tokens=traffic.reply_tokens,
            first_seen=traffic.first_seen,
            last_seen=traffic.last_seen,
            teams=tuple(team for team, _ in traffic.teams.most_common()),
            hosts=tuple(host for host, _ in traffic.hosts.most_common()),
            cost=None if traffic.cost is None else round(traffic.cost, 10),
        )
        projected = centroids(scanned, history.sample.series)
        return Examined(scanned, writers, [*stretches, *logged], projected, counted)

    def _claim(self, app: str, name: str, replies: int, traffic: Traffic, history: History) -> LoggedModel:
        if name in traffic.aliases:
            reason = "Requests asked for this name, and were served under another."
            return LoggedModel(name, 0, "unchecked", reason, requests=traffic.names[name], is_alias=True)
        if FEWEST_REPLIES <= replies < self._spool.apps[app]:
            sample = max(_LEAST_SAMPLE_OF_A_NAME, self._sample * replies // self._spool.apps[app])
            history = History(self._spool, self._spool.rows(app, name), self._reference, sample)
        writers = tuple(_writers(history.periods)) if replies >= FEWEST_REPLIES else ()
        return LoggedModel(name, replies, *self._checker.check(name, writers), writers, traffic.names[name])


def _writers(periods: tuple[Period, ...]) -> list[Writer]:
    return [writer for period in periods for writer in period.writers]


def _overall(whole: Identification, periods: tuple[Period, ...], writers: list[Writer]) -> Identification:
    """The verdict on all replies together stands only if nothing shows a second writer."""
    named = [writer for writer in writers if writer.is_named]
    if len(_writers(periods)) > 1:
        reason = _story(periods)
    elif any(len({getattr(w, level) for w in named} - {None}) > 1 for level in ("family", "model")):
        labels = listed(dict.fromkeys(writer.label for writer in named))
        reason = f"Taken apart by language, topic or logged name, the replies show several writers: {labels}."
    else:
        return whole
    families = {writer.family for writer in writers}
    family = families.pop() if len(families) == 1 else None
    verdict: Verdict = "family" if family else "inconclusive"
    return replace(whole, verdict=verdict, model=None, family=family, reason=reason, ruled_out=())


def _story(periods: tuple[Period, ...]) -> str:
    """Says of each writer only what is known: what its counts or text show, or else what it is logged as."""
    told: set[str] = set()

    def describe(writer: Writer) -> str:
        if writer.lineage:
            return f"a model with the tokenizer of {writer.lineage.tokenizer}"
        if writer.model:
            return writer.model
        kind = f"{writer.family} model" if writer.family else "model"
        if writer.logged_as and listed(writer.logged_as) not in told:
            told.update((kind, listed(writer.logged_as)))
            return f"the {kind} logged as {listed(writer.logged_as)}"
        is_first = kind not in told and (writer.family or not told)
        told.add(kind)
        return f"{'one' if is_first else 'another'} {kind}"

    def writers_of(period: Period) -> str:
        if len(period.writers) == 1:
            return describe(period.writers[0])
        return "a mixture of " + listed(f"{describe(each)} ({each.share:.0%})" for each in period.writers)

    start = writers_of(periods[0])
    if len(periods) == 1:
        return f"The replies come from {start}."
    changes = ", then ".join(f"to {writers_of(period)} at reply {period.first:,}" for period in periods[1:])
    return f"The replies change from {start} {changes}."


class NameChecker:
    """Holds the model names in a log against what the text shows."""

    def __init__(self, reference: Reference) -> None:
        self._known = KnownModels({model.name: model.family for model in reference.models})
        self._families = set(reference.families)

    def check(self, logged: str, writers: Sequence[Writer]) -> tuple[Status, str]:
        """`writers` are those found among the replies logged under this name."""
        if not writers:
            return "unchecked", f"It takes the text of {FEWEST_REPLIES} replies to check a name."
        family, model = self._known.resolve(logged)
        if family is None or family not in self._families:
            return "unchecked", "The name is of no family in the reference."
        some = "Some of its" if len(writers) > 1 else "Its"
        for writer in writers:
            if writer.certain and not _may_be_of(writer, family):
                style = f"the style of {writer.label}, not of the {family} family"
                return "contradicted", f"{some} replies are in {style}."
            # A version that the reference lacks may write unlike all earlier ones.
            if family in writer.ruled_out and not writer.is_named and self._known.matching(logged):
                return "contradicted", f"{some} replies rule out the {family} family."
        if any(writer.family != family for writer in writers):
            return "unchecked", "The text neither bears the name out nor rules it out."
        if others := [w.model for w in writers if model and w.model and same_model(w.model, model) is False]:
            return "unchecked", f"The family fits, but the replies are closer to {others[0]} than to {model}."
        if len(writers) > 1:
            return "unchecked", "The family fits, but the replies are in more than one style."
        return "consistent", f"Its replies are in the style of the {family} family."


def _may_be_of(writer: Writer, family: str) -> bool:
    """A fine-tune of the family counts, and so does a model that was enrolled as a family of its own."""
    if writer.family is None or writer.family == writer.model:
        return not families_in(writer.label) or family in families_in(writer.label)
    return family in (writer.family, parse_model(writer.family).family)


_FEWEST_REPLIES, _SAMPLE = 30, 80
_LEAST_LENGTH = 300
"""Replies of fewer characters read alike from many models."""
_NEAR = 0.08
"""The effect size in the projection that parts pairs which may write alike from pairs which may not."""
_MOST_Z_SCORE = 1.5
_MOST_PAIRS = 40
"""Of each kind."""


def centroids(app: AppScan, series: ReplySeries) -> list[NamedCentroid]:
    """One for each of the app's logged names that has enough replies, all by one writer."""
    found = []
    for claim in app.claims:
        places = [place for place, entry in enumerate(series.entries) if entry.model == claim.model]
        if len(places) >= _FEWEST_REPLIES and len(claim.writers) == 1:
            projected = series.features.projected[places]
            variance = float(projected.var(axis=0, ddof=1).sum())
            found.append(NamedCentroid(app.app, claim.model, projected.mean(axis=0), variance, len(places)))
    return found


def name_doubts(apps: Sequence[AppScan], found: Sequence[NamedCentroid], spool: Spool) -> Iterator[NameDoubt]:
    """One name with two styles, and two names with one, within apps and between them."""
    for app in apps:
        for claim in app.claims:
            if len(claim.writers) > 1:
                reason = f"The replies that {app.app} logs as {claim.model} come from more than one model."
                yield NameDoubt("one name, two styles", (app.app,), (claim.model,), reason)
    for is_one_name, compare in ((False, _alike), (True, _unlike)):
        for one, other in _nearest_pairs(found, is_one_name=is_one_name):
            sides = [
                ScoredReplies.of(spool, spool.rows(each.app, each.model), _SAMPLE).series
                for each in (one, other)
            ]
            is_enough = min(map(len, sides)) >= _FEWEST_REPLIES
            if is_enough and (
                doubt := compare(
                    one, other, ReplySeries([*sides[0].entries, *sides[1].entries]), len(sides[0])
                )
            ):
                yield doubt


def _nearest_pairs(
    found: Sequence[NamedCentroid], *, is_one_name: bool
) -> list[tuple[NamedCentroid, NamedCentroid]]:
    """Each with its nearest of the same name, if far; or its nearest of another name, if near."""
    if len(found) < 2:
        return []
    means = np.stack([each.mean for each in found])
    variances = np.array([each.variance for each in found])
    noise, squares = variances / [each.size for each in found], (means**2).sum(axis=1)
    same, effects = cache(same_model), {}
    for row, each in enumerate(found):
        distances = squares + squares[row] - 2 * means @ means[row] - noise - noise[row]
        own = 2 * distances / (variances + variances[row] + 1e-9)
        rivals = np.argsort(own)[: 2 * _MOST_PAIRS].tolist()
        rival = next(
            (n for n in rivals if n != row and same(each.model, found[n].model) is is_one_name), None
        )
        if rival is not None and (own[rival] > _NEAR) == is_one_name:
            effects[min(row, rival), max(row, rival)] = own[rival]
    return [
        (found[one], found[other]) for one, other in sorted(effects, key=effects.__getitem__)[:_MOST_PAIRS]
    ]


def write_alike(series: ReplySeries, cut: int) -> bool:
    """Whether nothing tells the replies before `cut` from the rest, though they are long enough to."""
    places, split = joined(np.arange(cut), np.arange(cut, len(series)))
    length = np.median([len(entry.text) for entry in series.entries])
    return bool(length >= _LEAST_LENGTH) and Kernels(series.features[places]).z_score(split) <= _MOST_Z_SCORE


def _alike(one: NamedCentroid, other: NamedCentroid, series: ReplySeries, cut: int) -> NameDoubt | None:
    if not write_alike(series, cut):
        return None
    is_related = parse_model(one.model).family == parse_model(other.model).family
    reason = (
        f"The replies that {one.app} logs as {one.model} cannot be told from those that "
        f"{'it' if one.app == other.app else other.app} logs as {other.model}. "
        f"One model may be behind both names{', or these two versions write alike' if is_related else ''}."
    )
    apps = tuple(dict.fromkeys((one.app, other.app)))
    return NameDoubt("two names, one style", apps, (one.model, other.model), reason)


def _unlike(one: NamedCentroid, other: NamedCentroid, series: ReplySeries, cut: int) -> NameDoubt | None:
    if series.difference("swap", np.arange(cut), np.arange(cut, len(series))).cause != "model":
        return None
    if one.app == other.app:
        where = f"{one.app} logs {one.model} in two spellings, whose replies differ"
    else:
        where = f"{one.app} and {other.app} both log {one.model}, but their replies differ"
    has_instructions = any(entry.instructions for entry in series.entries)
    cause = "under one system prompt" if has_instructions else "or as two system prompts do; the log has none"
    reason = f"{where} as two models do, {cause}."
    return NameDoubt("one name, two styles", tuple(dict.fromkeys((one.app, other.app))), (one.model,), reason)
