"""From probabilities to a verdict, which steps back from version to family to unknown."""

from dataclasses import replace

import numpy as np

from tellsign.arrays import Mask, Reals
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.judging.candidates import lacking_language
from tellsign.identity.judging.measurement import Measurement, deciding, needs_match, ruled_out
from tellsign.identity.judging.result import Candidate, FamilyCandidate, Identification
from tellsign.identity.reference.labels import HUMAN
from tellsign.identity.reference.reference import Reference
from tellsign.identity.style.calibration import LEAST_FOR_VERSION, RELATIVE, SAME, STRANGER
from tellsign.identity.style.profiles import FEWEST_REPLIES

LISTED = 10
_MIN_WORDS = 40
_SURELY_OUTSIDE = 0.95
_UNCHECKED = (
    "The probabilities only give an order, as they were never checked on a second source with enough "
    "families. `tellsign models` says what the reference lacks."
)
_COMPARE = (
    "To check the replies against a model that you can ask, run "
    "`tellsign compare --replies LOG --against TARGET`. It needs no reference, and works in any language."
)


def unread(reference: Reference, replies: int, *, is_foreign: bool) -> Identification:
    """The result where there is nothing to rank."""
    if not replies:
        return Identification("inconclusive", None, None, "There are no replies to judge.", 0)
    if is_foreign:
        return Identification("inconclusive", None, None, _not_prose(reference), replies, notes=(_COMPARE,))
    reason = (
        "The replies hold no prose of a model's own: only reasoning, data, or one notice in place of every "
        "answer."
    )
    return Identification("inconclusive", None, None, reason, replies)


def decide(reference: Reference, measured: Measurement, chosen: Mask | None) -> Identification:
    """Candidates change no probability: they shorten the lists, and nothing outside them is named."""
    result = _ranked(reference, measured, chosen)
    if obstacle := _obstacle(reference, measured, chosen):
        return replace(result, reason=obstacle, notes=(_COMPARE,) * (measured.foreign or chosen is not None))
    if _by_people(reference, measured):
        reason = "The text reads more like a person's than like that of any model in the reference."
        return replace(result, verdict="unknown", reason=reason)
    result = _named(result) or _unnamed(reference, measured, chosen, result)
    if measured.distinct >= FEWEST_REPLIES:
        result = replace(result, ruled_out=ruled_out(reference, measured))
    return result


def _ranked(reference: Reference, measured: Measurement, chosen: Mask | None) -> Identification:
    probabilities, calibration = (
        deciding(reference, measured),
        reference.spaces[measured.language].calibration,
    )
    by_model, by_family = probabilities[:, SAME], reference.by_family(probabilities)
    listed = LISTED if chosen is None else None
    return Identification(
        verdict="inconclusive",
        model=None,
        family=None,
        reason="",
        replies=measured.replies,
        candidates=tuple(
            Candidate(
                reference.models[number].name, reference.models[number].family, rounded(by_model[number])
            )
            for number in np.argsort(-by_model, kind="stable")[:listed]
            if (by_model[number] > 0 if chosen is None else chosen[number])
        ),
        families=tuple(
            FamilyCandidate(reference.families[number], rounded(by_family[number]))
            for number in np.argsort(-by_family, kind="stable")[:listed]
            if (by_family[number] > 0 if chosen is None else number in reference.family_numbers[chosen])
        ),
        unknown_probability=rounded(_outside(reference, probabilities, chosen)),
        threshold=calibration.threshold if chosen is None else calibration.threshold_among_candidates,
        distinct_replies=measured.distinct,
        language=None if measured.foreign else reference.catalogue.languages[measured.language].name,
        reference_date=reference.catalogue.trained,
    )


def _outside(reference: Reference, probabilities: Reals, chosen: Mask | None) -> float:
    """The probability that the writer is of no known family, or of none that has a candidate."""
    total = float(probabilities[:, STRANGER].sum())
    if chosen is None:
        return total
    families = reference.family_numbers
    related = np.isin(families, families[chosen & (families >= 0)]) | chosen
    return total + float(probabilities[~related][:, [SAME, RELATIVE]].sum())


def rounded(probability: float) -> float:
    """Rounded down, so that no list sums to more than 1."""
    return float(np.floor(probability * 1e6) / 1e6)


def _not_prose(reference: Reference) -> str:
    languages = ", ".join(language.name for language in reference.catalogue.languages)
    return f"Most of the text is not prose in a language that the reference knows ({languages})."


def _obstacle(reference: Reference, measured: Measurement, chosen: Mask | None) -> str | None:
    """Why the probabilities cannot be trusted, whatever they are."""
    if measured.foreign:
        return _not_prose(reference)
    if measured.words < _MIN_WORDS:
        return f"There is too little text: {measured.words} usable words, where {_MIN_WORDS} are needed."
    language = reference.catalogue.languages[measured.language].name
    if chosen is not None and not chosen.any():
        return "The reference has no replies from any of the candidates."
    if chosen is not None and (lacking := lacking_language(reference, chosen, language)):
        return f"The reference has no replies in this language ({language}) from {', '.join(lacking[:5])}."
    return None


def _by_people(reference: Reference, measured: Measurement) -> bool:
    families = reference.by_family(measured.probabilities)
    return HUMAN in reference.families and bool(families[reference.families.index(HUMAN)] >= 0.5)


def _best_family(result: Identification) -> FamilyCandidate:
    model = result.candidates[0]
    return result.families[0] if result.families else FamilyCandidate(model.model, model.probability)


def _named(result: Identification) -> Identification | None:
    threshold, model, family = result.threshold or 1, result.candidates[0], _best_family(result)
    if model.probability >= max(threshold, LEAST_FOR_VERSION):
        reason = f"The replies are in the style of {model.model} ({percent(model.probability)})."
        kin = None if model.family == NO_FAMILY else model.family
        return replace(result, verdict="model", reason=reason, model=model.model, family=kin)
    if result.families and family.probability >= threshold:
        reason = (
            f"The replies are in the style of the {family.family} family ({percent(family.probability)}), "
            "but no one version stands out enough."
        )
        return replace(result, verdict="family", reason=reason, family=family.family)
    return None


def _unnamed(
    reference: Reference, measured: Measurement, chosen: Mask | None, result: Identification
) -> Identification:
    result, family, threshold = (
        replace(result, notes=(_COMPARE,)),
        _best_family(result),
        result.threshold or 1,
    )
    more = "; more replies, on other topics, may settle it" if measured.distinct < 20 else ""
    best = int(measured.probabilities[:, SAME].argmax())
    if needs_match(reference, measured.language)[best] and best not in measured.matched:
        nearest = f"The replies are nearest to {reference.models[best].name}"
        if best not in reference.spaces[measured.language].profiles.models:
            reason = f"{nearest}, but the reference has too little data in {result.language} to name a model."
            return replace(result, reason=reason, notes=(_UNCHECKED, _COMPARE))
        if measured.probabilities[best, SAME] >= threshold or measured.distinct < FEWEST_REPLIES:
            doubt = "do not match those it was learnt from closely enough to rule out another model"
            return replace(result, reason=f"{nearest}, but {doubt}{more}.")
    nearest = f"the nearest is {family.family} at {percent(family.probability)}"
    outside = _outside(reference, deciding(reference, replace(measured, fused=None)), chosen)
    # Doubt that is spread over many families would add up against any short list.
    if measured.distinct >= FEWEST_REPLIES and outside >= (0.5 if chosen is None else _SURELY_OUTSIDE):
        scope = "the families in the reference" if chosen is None else "the candidates"
        return replace(
            result, verdict="unknown", reason=f"The replies match none of {scope} well: {nearest}."
        )
    needed = percent(threshold)
    return replace(result, reason=f"No family reaches the {needed} needed to name it: {nearest}{more}.")


def percent(probability: float) -> str:
    return f"{int(probability * 100)}%" if probability < 0.99 else "99% or more"
