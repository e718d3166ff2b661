"""Asks the reference who wrote a group of replies."""

from collections.abc import Sequence
from typing import Literal

from tellsign.identity import Evidence, Identification, Readings, Reference
from tellsign.scanning.result import Writer

MOST_NAMED = 100
"""A verdict stops improving after some dozens of replies."""
_CERTAIN = 0.9
_FEWEST_FOR_CERTAINTY = 10


def identify_texts(texts: Sequence[str], reference: Reference) -> Identification:
    return identify_readings(reference.read_prose(texts), reference)


def identify_readings(readings: Readings, reference: Reference) -> Identification:
    evidence = Evidence(reference)
    evidence.add(readings)
    return evidence.result()


def as_writer(found: Identification, share: float, logged_as: tuple[str, ...] = ()) -> Writer:
    nearest = found.families[0] if found.families and found.distinct_replies else None
    return Writer(
        found.verdict,
        found.model,
        found.family,
        nearest=nearest.family if nearest else None,
        probability=nearest.probability if nearest else 0.0,
        share=round(float(share), 3),
        certain=_certain(found),
        ruled_out=found.ruled_out if found.distinct_replies >= _FEWEST_FOR_CERTAINTY else (),
        logged_as=logged_as,
    )


def _certain(found: Identification) -> Literal["model", "family"] | None:
    if found.distinct_replies < _FEWEST_FOR_CERTAINTY:
        return None
    if found.model and found.candidates[0].probability >= _CERTAIN:
        return "model"
    return "family" if found.family and found.families[0].probability >= _CERTAIN else None
