"""Joins style to what an app knows and counts. Style breaks ties, and names a model where they cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tellsign.evidence.assessment import FAMILY_THRESHOLD, VERSION_THRESHOLD, Assessment, Expectation
from tellsign.evidence.hypotheses import HYPOTHESES, SAME, STRANGER, Observation
from tellsign.evidence.table import NO_FAMILY, Table
from tellsign.identity.result import Candidate, FamilyCandidate, Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.identity.verdicts import LISTED, rounded
from tellsign.invisible_traces import weighted_sum
from tellsign.targets import Exchange

_TIE_BREAK = 2
"""Style that is sure of a family, or of a version, makes it this much likelier again."""
_ODDS_TO_RULE_OUT = 1000
_COMPARE = "`tellsign compare` can settle it against the official API."


@dataclass(frozen=True)
class Style:
    """Style as one kind of evidence. `result` is its own verdict."""

    table: Table
    stylometry: Stylometry
    result: Identification

    def observe(self, _: Sequence[Exchange]) -> Observation | None:
        """None if there was no prose to read."""
        if not self.result.replies:
            return None
        models, families = self.stylometry.probabilities()
        likelihood = np.zeros((len(self.table.records), HYPOTHESES))
        for place, (model, family) in enumerate(self.table.families.items()):
            likelihood[place, :STRANGER] = np.log1p(_TIE_BREAK * families.get(family, 0))
            likelihood[place, SAME] += np.log1p(_TIE_BREAK * models.get(model, 0))
        return Observation("style", likelihood, lambda _: self.result.reason, names=False)


def conclude(
    found: Assessment, style: Style, wanted: Mapping[str, str] | None, alpha: float | None
) -> Identification:
    """`wanted` holds the caller's candidates with their families. No other model is listed or named."""
    result = style.result
    has_hint = any(each.kind == "metadata" and each.likelihood.any() for each in found.observations)
    if (found.is_measured or (has_hint and not result.family)) and not _style_says_more(found, result):
        result = _measured(found, style, wanted, alpha)
    result = replace(result, evidence=found.summaries, lineage=found.lineage)
    return replace(result, next_step=_next_step(found, result))


def _style_says_more(found: Assessment, style: Identification) -> bool:
    """It names what the years and counts leave open, and they have nothing against that."""
    name = style.model or style.family
    if name is None or found.model or (found.family and not style.model):
        return False
    is_other = found.family and style.family in found.belief.families and style.family != found.family
    return not is_other and all(found.odds_against(own) <= 1 for own in (name, style.family) if own)


def _measured(
    found: Assessment, style: Style, wanted: Mapping[str, str] | None, alpha: float | None
) -> Identification:
    models, families = found.belief.models, found.belief.families
    kin = {model.name: model.family for model in style.stylometry.reference.models} | found.table.families
    if alpha is not None:
        dynamic = style.stylometry.probabilities(alone=True)
        models, families = (
            {name: weighted_sum(one.get(name, 0.0), other.get(name, 0.0), alpha) for name in one | other}
            for one, other in zip((models, families), dynamic, strict=True)
        )
    if wanted is not None:
        models = {name: chance for name, chance in models.items() if name in wanted}
        families = {name: chance for name, chance in families.items() if name in wanted.values()}
    family = found.family if families.get(found.family or "", 0) >= FAMILY_THRESHOLD else None
    model = (
        found.model
        if models.get(found.model or "", 0) >= VERSION_THRESHOLD and family == found.family
        else None
    )
    unknown = 1 - sum(families.values()) - sum(p for name, p in models.items() if kin[name] == NO_FAMILY)
    result = replace(
        style.result,
        verdict="model" if model else "family" if family else "inconclusive",
        model=model,
        family=family,
        candidates=tuple(Candidate(name, kin[name], rounded(models[name])) for name in _best(models)),
        families=tuple(FamilyCandidate(name, rounded(families[name])) for name in _best(families)),
        unknown_probability=rounded(max(unknown, 0)),
        threshold=FAMILY_THRESHOLD,
        ruled_out=tuple(sorted(f for f in found.belief.families if found.rules_out(f, _ODDS_TO_RULE_OUT))),
        notes=(),
        habits=(),
        steps=(),
    )
    if wanted is not None and found.family and found.family not in wanted.values():
        return replace(result, verdict="unknown", reason=f"It is none of the candidates. {found.reason()}")
    return replace(result, reason=_reason(found, result, alpha))


def _best(chances: Mapping[str, float]) -> list[str]:
    return sorted((name for name in chances if chances[name] > 0), key=lambda name: -chances[name])[:LISTED]


def _reason(found: Assessment, result: Identification, alpha: float | None) -> str:
    if result.model:
        return found.reason()
    if found.model:
        why = (
            "that is no candidate" if alpha is None else f"with an alpha of {alpha:g} that weighs too little"
        )
        return f"{found.reason()} But {why}."
    if result.family:
        return f"{found.reason()} No one version stands out enough, and it may be one that is not on record."
    if untelling := found.knowledge.untelling(found.exchanges):
        does = "look facts up" if untelling == "looked up" else "guess at every year"
        why = f"The app seems to {does}, so its answers show nothing of its model."
    elif not any(found.knowledge.years(found.exchanges).values()):
        why = "The app gave no years, and those are what tells models apart."
    elif (result.unknown_probability or 0) >= 0.5:
        why = "Its answers fit no family on record well."
    else:
        why = "No family stands out enough to be named."
    return f"{why} {found.reason()}" if found.lineage or found.family else why


def _next_step(found: Assessment, result: Identification) -> str | None:
    if result.model or not found.exchanges:
        return None
    if (untelling := found.knowledge.untelling(found.exchanges)) == "looked up":
        return "Turn the app's search off if you can, and run this again."
    if untelling or not any(found.knowledge.years(found.exchanges).values()):
        return (
            "Add twenty or more of its ordinary replies from a log, or hold those against a model that you "
            "suspect with `tellsign compare`."
        )
    if found.belief.chances[:, SAME].sum() >= 0.5:
        return f"Ask more with a larger budget. Or {_COMPARE}"
    return "If you can reach a model that you suspect, `tellsign enroll` it and run this again."


def joined(found: Assessment, by_style: Expectation) -> Expectation:
    """The answer from all the evidence. Style decides only what the rest leaves open and does not oppose."""
    measured, odds = found.check(by_style.name), found.odds_against(by_style.name)
    if measured.outcome != "undecided":
        return measured
    is_opposed = odds > 1 if by_style.outcome == "match" else odds < 1
    if not found.is_measured or (by_style.outcome != "undecided" and not is_opposed):
        return by_style
    return replace(measured, reason=f"{measured.reason} {_COMPARE}")
