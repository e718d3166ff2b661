"""Which model wrote these replies?"""

from tellsign.identity.catalogue import Catalogue, KnownModel
from tellsign.identity.evidence import Evidence
from tellsign.identity.readings import Readings
from tellsign.identity.reference import Reference
from tellsign.identity.result import Candidate, FamilyCandidate, Habit, Identification, Step, Verdict
from tellsign.identity.training import train

__all__ = [
    "Candidate",
    "Catalogue",
    "Evidence",
    "FamilyCandidate",
    "Habit",
    "Identification",
    "KnownModel",
    "Readings",
    "Reference",
    "Step",
    "Verdict",
    "train",
]
