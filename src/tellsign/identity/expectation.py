"""Whether style bears out a name: the one that the caller expects, or those that an API or a log claims.

A mismatch is an accusation, so it takes evidence against the name, and never just a lack of evidence for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tellsign.evidence.assessment import Expectation
from tellsign.identity.catalogue import HUMAN, KnownModel
from tellsign.identity.result import Identification
from tellsign.names import KnownModels, covers, families_in, parse_model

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
    """A model enrolled without --family is a family of its own, though its name may say whose it is."""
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
