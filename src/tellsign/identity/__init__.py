"""Which model wrote these replies?"""

from typing import TYPE_CHECKING

import lazy_loader

from tellsign.evidence.assessment import Expectation
from tellsign.evidence.style.readings import Readings
from tellsign.identity.catalogue import Catalogue, KnownModel
from tellsign.identity.enrolment import Enrolment, enroll
from tellsign.identity.identification import identify
from tellsign.identity.reference import Reference, models
from tellsign.identity.result import (
    Candidate,
    FamilyCandidate,
    Habit,
    Identification,
    Step,
    Verdict,
)
from tellsign.identity.stylometry import Evidence

if TYPE_CHECKING:
    from tellsign.identity.training import train

__all__ = [
    "Candidate",
    "Catalogue",
    "Enrolment",
    "Evidence",
    "Expectation",
    "FamilyCandidate",
    "Habit",
    "Identification",
    "KnownModel",
    "Readings",
    "Reference",
    "Step",
    "Verdict",
    "enroll",
    "identify",
    "models",
    "train",
]

# Training takes a while to import, and reading a log needs none of it.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"training": ["train"]})
