"""What some replies show, and how much of it may count towards a name.

Only the style classifier's probabilities were checked on apps that it had not seen. Whatever else speaks for
a model, be it a further classifier or a likeness to one app's replies, can reorder the ranking, but lifts
nothing above `_UNBACKED`, which is below every threshold. The exception is a neural classifier that is surer
than its calibration asks: it may choose the version within the family that style shows, and any model whose
profile the replies match.
"""

from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.identity.reference.reference import Reference
from tellsign.identity.style.calibration import RELATIVE, SAME, STRANGER

_UNBACKED = 0.4
_MATCHED = 0.95
"""A match with a profile leaves room for a relative that writes just the same."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """What the replies of one language show."""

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


def needs_match(reference: Reference, language: int) -> Mask:
    """The models that were learnt from too little to be named by their probability alone."""
    if not reference.catalogue.languages[language].portable:
        return np.ones(len(reference.models), np.bool_)
    styles = reference.spaces[language].styles
    return np.isin(np.arange(len(reference.models)), styles.models[styles.enrolled])


def deciding(reference: Reference, measured: Measurement) -> Reals:
    """(models, hypotheses): the probabilities that are shown, and held against the thresholds."""
    style = measured.probabilities
    found = style.copy() if measured.fused is None else _within(reference, measured, measured.fused)
    trust = np.where(needs_match(reference, measured.language), _UNBACKED, 1.0)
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


def ruled_out(reference: Reference, measured: Measurement) -> tuple[str, ...]:
    """The families less likely than the true one all but ever was on left-out sources."""
    space, unproven = reference.spaces[measured.language], needs_match(reference, measured.language)
    # The floors were set without enrolled models, which can draw all probability away from the true family.
    proven = measured.probabilities * ~unproven[:, None]
    families = reference.by_family(proven)
    # Text that is unlike every known family says little against any one of them.
    if len(measured.matched) or families.sum() <= proven[:, STRANGER].sum():
        return ()
    families /= families.sum()
    floors = np.zeros(len(families) + 1)
    for model, kin in zip(space.styles.models.tolist(), space.styles.kin.tolist(), strict=True):
        if kin < len(space.calibration.floors):
            floors[reference.family_numbers[model]] = space.calibration.floors[kin]
    floors[reference.family_numbers[unproven]] = 0
    return tuple(reference.families[number] for number in np.flatnonzero(families < floors[:-1]))
