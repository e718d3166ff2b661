"""A reply's own prose, apart from what servers and apps put around it."""

from tellsign.text.boilerplate import Boilerplate, without_boilerplate
from tellsign.text.duplicates import near_duplicates
from tellsign.text.language import language_of
from tellsign.text.prose import answer_of, own_prose
from tellsign.text.reasoning import strip_reasoning
from tellsign.text.words import UNSPACED

__all__ = [
    "UNSPACED",
    "Boilerplate",
    "answer_of",
    "language_of",
    "near_duplicates",
    "own_prose",
    "strip_reasoning",
    "without_boilerplate",
]
