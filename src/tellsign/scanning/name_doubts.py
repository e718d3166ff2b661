"""Logged names and styles that do not pair up, within an app or between apps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tellsign.arrays import Floats
from tellsign.names import parse_model, same_model
from tellsign.scanning.history import ScoredReplies
from tellsign.scanning.result import AppScan, NameDoubt
from tellsign.scanning.spool import Spool
from tellsign.scanning.style.kernels import Kernels
from tellsign.scanning.style.series import ReplySeries, joined

_FEWEST_REPLIES, _SAMPLE = 30, 80
_LEAST_LENGTH = 300
"""Replies of fewer characters read alike from many models."""
_NEAR = 0.08
"""The effect size in the projection that parts pairs which may write alike from pairs which may not."""
_MOST_Z_SCORE = 1.5
_MOST_PAIRS = 40
"""Of each kind."""


@dataclass(frozen=True, eq=False)
class NamedCentroid:
    """The mean projected style of an app's replies under one name. It only picks the pairs to compare."""

    app: str
    model: str
    mean: Floats
    variance: float
    size: int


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
