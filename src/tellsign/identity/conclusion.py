"""Joins style to what an app knows and counts. Style breaks ties, and names a model where they cannot.

A mismatch is an accusation, so it takes evidence against the name, and never just a lack of evidence for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tellsign.evidence.assessment import FAMILY_THRESHOLD, VERSION_THRESHOLD, Assessment, Expectation
from tellsign.evidence.hypotheses import HYPOTHESES, SAME, STRANGER, Observation
from tellsign.evidence.table import NO_FAMILY, Table
from tellsign.identity.catalogue import HUMAN, KnownModel
from tellsign.identity.result import Candidate, FamilyCandidate, Identification
from tellsign.identity.stylometry import Stylometry
from tellsign.identity.verdicts import LISTED, rounded
from tellsign.invisible_traces import weighted_sum
from tellsign.names import KnownModels, covers, families_in, parse_model
from tellsign.targets import Exchange

_ODDS_AGAINST = 100
"""How much likelier than the expected version the named one must be, to count against it."""
_ODDS_AGAINST_FAMILY = 500
"""As strict as the highest floor for ruling a family out, in whose place it stands."""
_LEAST_FOR_RELEASES = 0.9
_LONGEST_RANKING = 10


def check_style(name: str, result: Identification, models: Sequence[KnownModel]) -> Expectation:
    """`result` is the verdict of style alone."""
    known = KnownModels({model.name: model.family for model in models})
    family, version = known.resolve(name)
    # Only models with replies in this language could have been recognised.
    readable = [model for model in models if result.language in model.languages]
    meant = {model.name for model in readable}.intersection(known.matching(name))

    if version and result.model in meant:
        return Expectation(name, "match", f"The replies are in the style of {result.model}.", "version")
    if family is None:
        return _undecided(
            name, _why_no_family(name, is_known=version is not None and bool(known.matching(name)))
        )
    if result.family and _vendors(result.family) == _vendors(family):
        if version is None and covers(name, family):
            return Expectation(
                name, "match", f"The replies are in the style of the {family} family.", "family"
            )
        return _check_version(name, result, meant if version else set())
    if all(model.family != family for model in models):
        return _undecided(name, f"The reference has no model of the {family} family.")
    if result.language and all(model.family != family for model in readable):
        return _undecided(name, f"The reference has no replies in this language from the {family} family.")
    return _check_other_family(name, result, family, is_known=bool(meant))


def _undecided(name: str, why: str) -> Expectation:
    return Expectation(name, "undecided", f"{why} `tellsign compare` can settle it against the official API.")


def _why_no_family(name: str, *, is_known: bool) -> str:
    if bases := sorted(families_in(name)):
        return f"{name} is derived from {' and '.join(bases)}, and need not write like its base."
    if is_known:
        return f"The text does not single out {name}, which belongs to no family."
    return f"{name} is no model or family that Tellsign knows, so check its spelling."


def _vendors(family: str) -> str:
    """A model enrolled without a family is a family of its own, though its name may say whose it is."""
    return parse_model(family).family or family


def _is_far_behind(names: set[str], ranking: Mapping[str, float], odds: float = _ODDS_AGAINST) -> bool:
    chance = sum(ranking.get(name, 0) for name in names)
    if unlisted := len(names - ranking.keys()):
        # A full ranking ends with the likeliest of the rest. A short one holds only the caller's candidates.
        is_full = len(ranking) == _LONGEST_RANKING
        chance += unlisted * min(ranking.values()) if is_full else 1 - sum(ranking.values())
    return max(ranking.values()) >= odds * chance


def _check_version(name: str, result: Identification, meant: set[str]) -> Expectation:
    """The family fits. `meant` holds the models of the reference that the name stands for."""
    ranking = {candidate.model: candidate.probability for candidate in result.candidates}
    together = sum(ranking.get(model, 0) for model in meant)
    if len(meant) > 1 and together >= max(result.threshold or 1, _LEAST_FOR_RELEASES):
        return Expectation(name, "match", f"The replies are in the style of {name}.", "version")
    if meant and result.model and _is_another(name, result.model) and _is_far_behind(meant, ranking):
        reason = f"The family fits, but the replies are in the style of {result.model}, not of {name}."
        return Expectation(name, "mismatch", reason, "version")
    doubt = (
        f"the text does not show whether it is {name}" if meant else f"the reference cannot recognise {name}"
    )
    reason = f"The replies are in the style of the {_vendors(result.family or '')} family, but {doubt}."
    return replace(_undecided(name, reason), settled="family")


def _is_another(name: str, model: str) -> bool:
    """An alias may stand for the model. Names that only the reference knows stand for themselves."""
    return covers(name, model) is False or not (families_in(name) or families_in(model))


def _check_other_family(name: str, result: Identification, family: str, *, is_known: bool) -> Expectation:
    ranking = {candidate.family: candidate.probability for candidate in result.families}
    if result.ruled_out:
        is_out = family in result.ruled_out and next(iter(ranking), HUMAN) != HUMAN
    else:  # The reference has no measured rule, or it was too unsure to use it.
        is_out = result.family is not None and _is_far_behind({family}, ranking, _ODDS_AGAINST_FAMILY)
    if not is_out or _may_be_of(result.model, result.family, family):
        named = result.model or (result.family and f"the {result.family} family")
        shown = f"They are nearest to {named}." if named else result.reason
        return _undecided(name, f"The replies neither bear {name} out nor rule it out. {shown}")
    if result.family:
        reason = f"The replies are in the style of the {result.family} family, not of the {family} family."
        return Expectation(name, "mismatch", reason, "family")
    if not is_known:  # A new version may write unlike all earlier ones.
        why = f"The replies are unlike the {family} models of the reference, but it lacks {name} itself."
        return _undecided(name, why)
    reason = f"The replies rule out the {family} family, though they do not show which model wrote them."
    return Expectation(name, "mismatch", reason, "family")


def _may_be_of(model: str | None, its_family: str | None, family: str) -> bool:
    """A fine-tune of the family, or a model that was enrolled under a name which tells no family."""
    if model is None:
        return False
    return family in families_in(model) or (its_family == model and not families_in(model))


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
