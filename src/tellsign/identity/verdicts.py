"""From the probabilities of style to a verdict, which steps back from version to family to unknown."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tellsign.base.arrays import Indices, Mask, Reals
from tellsign.base.errors import InputError
from tellsign.evidence.hypotheses import RELATIVE, SAME, STRANGER
from tellsign.evidence.style.classifier import FEWEST_REPLIES, LEAST_FOR_VERSION
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.catalogue import HUMAN
from tellsign.identity.reference import Reference
from tellsign.identity.result import Candidate, FamilyCandidate, Identification
from tellsign.names import KnownModels


def wanted_models(reference: Reference, names: Iterable[str] | str | None) -> dict[str, str] | None:
    """The models named, each with its family. Any usual spelling works, and commas part a string."""
    if names is None:
        return None
    wanted = {name.strip() for name in (names.split(",") if isinstance(names, str) else names)} - {""}
    if not wanted:
        raise InputError("The list of candidates is empty.", argument="candidates")
    families = reference.all_families
    known, chosen = KnownModels(families), set[str]()
    for name in sorted(wanted):
        if not (found := known.matching(name)):
            raise InputError(f"The reference has no model or family {name!r}; {_hint(name, known, families)}")
        chosen.update(found)
    return {model: family for model, family in families.items() if model in chosen}


def choose_models(reference: Reference, wanted: Mapping[str, str] | None) -> Mask | None:
    """A mask of the wanted models among those whose style is known."""
    return None if wanted is None else np.array([model.name in wanted for model in reference.models])


def _hint(name: str, known: KnownModels, families: dict[str, str]) -> str:
    if (family := known.resolve(name).family) in families.values():
        return f"give its family, {family}, or enroll it."
    close = difflib.get_close_matches(name.casefold(), sorted({*families, *families.values()}), 1)
    return f"did you mean {close[0]}?" if close else "`tellsign models` lists those it has."


def _lacking_language(reference: Reference, chosen: Mask, language: str) -> list[str]:
    """The candidates that could not be recognised in `language`. A whole family needs one member that can."""
    named = [model for model, wanted in zip(reference.models, chosen, strict=True) if wanted]
    covered = {model.family for model in named if language in model.languages}
    whole = covered - {m.family for m, wanted in zip(reference.models, chosen, strict=True) if not wanted}
    return [model.name for model in named if language not in model.languages and model.family not in whole]


_UNBACKED = 0.4
_MATCHED = 0.95
"""A match with a profile leaves room for a relative that writes just the same."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """What the replies of one language show.

    Only the style classifier's probabilities were checked on unseen apps. Whatever else speaks for a model
    can reorder the ranking, but lifts nothing above `_UNBACKED`, which is below every threshold. The
    exception is a neural classifier that reaches its own threshold: it may choose the version within the
    family that style shows, and any model whose profile the replies match.
    """

    probabilities: Reals
    """(models, hypotheses), from the style classifier."""
    matched: Indices
    """The models whose profiles the replies match."""
    language: int
    replies: int
    distinct: int
    words: int
    foreign: bool
    """Most of the text is not prose in a language of the reference."""
    fused: Reals | None = None
    """`probabilities` with the opinions of further classifiers."""
    is_backed: bool = False
    """The likeliest model of `fused` reaches the threshold of a calibrated classifier."""


def _needs_match(reference: Reference, language: int) -> Mask:
    """The models that were learnt from too little to be named by their probability alone."""
    if not reference.catalogue.languages[language].portable:
        return np.ones(len(reference.models), np.bool_)
    centroids = reference.spaces[language].centroids
    return np.isin(np.arange(len(reference.models)), centroids.models[centroids.enrolled])


def deciding(reference: Reference, measured: Measurement) -> Reals:
    """(models, hypotheses): the probabilities that are shown, and held against the thresholds."""
    style = measured.probabilities
    found = style.copy() if measured.fused is None else _within(reference, measured, measured.fused)
    trust = np.where(_needs_match(reference, measured.language), _UNBACKED, 1.0)
    trust[measured.matched] = _MATCHED
    return _scaled(found, trust)


def _within(reference: Reference, measured: Measurement, fused: Reals) -> Reals:
    found, style = fused.copy(), measured.probabilities
    if measured.is_backed and fused[:, SAME].argmax() in measured.matched:
        return found
    excess = (fused[:, SAME] - np.maximum(style[:, SAME], _UNBACKED)).clip(0) * (not measured.is_backed)
    found[:, SAME] -= excess
    found[:, RELATIVE] += excess
    shares = np.maximum(reference.by_family(style), _UNBACKED) / (reference.by_family(fused) + 1e-12)
    return _scaled(found, np.append(shares.clip(max=1), 1)[reference.family_numbers])


def _scaled(probabilities: Reals, shares: Reals) -> Reals:
    """Each model keeps its share, and the rest goes to strangers."""
    found = probabilities * shares[:, None]
    found[:, STRANGER] += (probabilities - found).sum(axis=1)
    return found


def _ruled_out(reference: Reference, measured: Measurement) -> tuple[str, ...]:
    """The families less likely than the true one all but ever was on left-out sources."""
    space, unproven = reference.spaces[measured.language], _needs_match(reference, measured.language)
    # The floors were set without enrolled models, which can draw all probability away from the true family.
    proven = measured.probabilities * ~unproven[:, None]
    families = reference.by_family(proven)
    # Text that is unlike every known family says little against any one of them.
    if len(measured.matched) or families.sum() <= proven[:, STRANGER].sum():
        return ()
    families /= families.sum()
    floors = np.zeros(len(families) + 1)
    for model, kin in zip(space.centroids.models.tolist(), space.centroids.kin.tolist(), strict=True):
        if kin < len(space.calibration.floors):
            floors[reference.family_numbers[model]] = space.calibration.floors[kin]
    floors[reference.family_numbers[unproven]] = 0
    return tuple(reference.families[number] for number in np.flatnonzero(families < floors[:-1]))


LISTED = 10
_MIN_WORDS = 40
_SURELY_OUTSIDE = 0.95
_UNCHECKED = (
    "The probabilities only give an order, as they were never checked on a second source with enough "
    "families. `tellsign models` says what the reference lacks."
)
_COMPARE = (
    "`tellsign compare` can hold the replies against a model that you can ask. It needs no reference, and "
    "works in any language."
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
        result = replace(result, ruled_out=_ruled_out(reference, measured))
    return result


def _ranked(reference: Reference, measured: Measurement, chosen: Mask | None) -> Identification:
    probabilities = deciding(reference, measured)
    calibration = reference.spaces[measured.language].calibration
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
    if chosen is not None and (lacking := _lacking_language(reference, chosen, language)):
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
        reason = f"The replies are in the style of {model.model}."
        kin = None if model.family == NO_FAMILY else model.family
        return replace(result, verdict="model", reason=reason, model=model.model, family=kin)
    if result.families and family.probability >= threshold:
        reason = f"The replies are in the style of the {family.family} family, but no one version stands out."
        return replace(result, verdict="family", reason=reason, family=family.family)
    return None


def _unnamed(
    reference: Reference, measured: Measurement, chosen: Mask | None, result: Identification
) -> Identification:
    family, threshold = _best_family(result), result.threshold or 1
    result = replace(result, notes=(_COMPARE,))
    more = "; more replies, on other topics, may settle it" if measured.distinct < 20 else ""
    best = int(measured.probabilities[:, SAME].argmax())
    if _needs_match(reference, measured.language)[best] and best not in measured.matched:
        nearest = f"The replies are nearest to {reference.models[best].name}"
        if best not in reference.spaces[measured.language].profiles.models:
            reason = f"{nearest}, but the reference has too little data in {result.language} to name a model."
            return replace(result, reason=reason, notes=(_UNCHECKED, _COMPARE))
        if measured.probabilities[best, SAME] >= threshold or measured.distinct < FEWEST_REPLIES:
            doubt = "do not match those it was learnt from closely enough to rule out another model"
            return replace(result, reason=f"{nearest}, but {doubt}{more}.")
    nearest = f"the nearest is {family.family}"
    outside = _outside(reference, deciding(reference, replace(measured, fused=None)), chosen)
    # Doubt that is spread over many families would add up against any short list.
    if measured.distinct >= FEWEST_REPLIES and outside >= (0.5 if chosen is None else _SURELY_OUTSIDE):
        scope = "the families in the reference" if chosen is None else "the candidates"
        return replace(
            result, verdict="unknown", reason=f"The replies match none of {scope} well: {nearest}."
        )
    return replace(result, reason=f"No family stands out enough to be named: {nearest}{more}.")
