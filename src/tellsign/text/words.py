"""Words in any script, text with its ids, numbers and names masked, and the hashes of n-grams."""

import re
from collections.abc import Callable

import numpy as np
from pydantic_core import SchemaValidator, core_schema

from tellsign.base.arrays import Hashes

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""The scripts that put no spaces between words, as ranges for a character class of `re` or `regex`.

They are Thai, Lao, Burmese, Khmer, Japanese and Chinese. Two of their characters count as one word.
"""

WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]++(?:['’-][^\W_{UNSPACED}]++)*+")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_DIGIT = re.compile(r"\d")
_ID = re.compile(r"(?<![A-Za-z\d_-])[A-Za-z_-]*+\d(?:[A-Za-z\d_-]|[.,:/](?=\d))*+")
_NAME = r"[A-ZÀ-ÞА-Я][^\W\dA-ZÀ-ÞА-Я][\w'’-]*+"
_NAMES = re.compile(rf" (?<=[\w,:] ){_NAME}(?: {_NAME}){{0,2}}+")


def is_unspaced(word: str) -> bool:
    """Whether a match of `WORD` is one character of a script without spaces."""
    return len(word) == 1 and bool(_UNSPACED_CHARACTER.match(word))


def has_unspaced(text: str) -> bool:
    """Whether any character is of a script without spaces."""
    return not text.isascii() and bool(_UNSPACED_CHARACTER.search(text))


def length_in_words(text: str) -> float:
    """Comparable across scripts: two characters of one without spaces count as a word."""
    unspaced = 0 if text.isascii() else len(_UNSPACED_CHARACTER.findall(text))
    return len(WORD.findall(text)) - unspaced / 2


def masked_word(word: str) -> str:
    """Any word with a digit in it becomes "0"."""
    return word if word.isalpha() or not _DIGIT.search(word) else "0"


def masked(text: str, *, names: bool = True) -> str:
    """Equal for "Ticket A-17 for Anna" and "Ticket B-204 for Ben Lee"."""
    if _DIGIT.search(text):
        text = _ID.sub("0", text)
    return _NAMES.sub(" X", text) if names else text


def searcher(pattern: str) -> Callable[[str], bool]:
    """Pydantic's patterns run on Rust's engine, which looks for many words in one pass. `re` does not.

    Nothing is found in a text that holds half a surrogate pair.
    """
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


def mix(values: Hashes, salt: int) -> Hashes:
    """Hashes of the values. References and shipped weights store them, so they must never change."""
    mixed = (values + np.uint32(salt * 0x632BE5AB & 0xFFFFFFFF)) * np.uint32(0x9E3779B1)
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(0x85EBCA6B)
    return mixed


def ngram_hashes(symbols: Hashes, salt: int, longest: int) -> list[Hashes]:
    """For each n from 1 to `longest`, a hash of every n symbols in a row."""
    found = [symbols + np.uint32(salt)]
    for start in range(1, longest):
        found.append(mix(found[-1][:-1], salt) + symbols[start:])
    return found
