"""The part of an app's replies and requests that is compared.

System prompts are reduced to hashes at once, so that their text can reach no file and no output.
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache

import numpy as np

from tellsign.text import near_duplicates, own_prose, without_boilerplate

_PROMPT_CHARACTERS = 800
_START, _END = 6000, 1500
LONGEST_REPLY = _START + _END
_SENTENCE_END = re.compile(r"[\n。]|[.!?] ")
_NUMBER = re.compile(r"\d+")
_MOST_SENTENCES = 400
_NEARLY_ALL = 0.85


def distinct_prose(replies: Sequence[str]) -> dict[int, str]:
    """The model's own words in each reply, by its place. Repeats and replies without any are left out."""
    texts = without_boilerplate([own_prose(reply) for reply in replies])
    firsts = near_duplicates(texts)
    return {place: text for place, text in enumerate(texts) if text and firsts[place] == place}


def shortened(reply: str) -> str:
    """No more than is ever read. Envelopes come off first, and the end stays so that a footer is seen."""
    if len(reply) <= LONGEST_REPLY:
        return reply
    text = own_prose(reply)
    return text if len(text) <= LONGEST_REPLY else text[:_START] + text[-_END:]


def excerpt(prompt: str) -> str:
    """Both ends, since a question may stand before the documents that an app adds, or after them."""
    half = _PROMPT_CHARACTERS // 2
    return prompt if len(prompt) <= _PROMPT_CHARACTERS else f"{prompt[:half]} {prompt[-half:]}"


@lru_cache(maxsize=256)
def sentence_hashes(system: str) -> bytes:
    """Numbers are left out: a date or an order number that an app fills in is no new instruction."""
    sentences = [part.strip() for part in _SENTENCE_END.split(_NUMBER.sub("", system))]
    if len(sentences) > _MOST_SENTENCES:  # Instructions stand before or after the documents that apps add.
        del sentences[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
    hashes = {
        zlib.crc32(sentence.rstrip(".!?").encode(errors="replace")) for sentence in sentences if sentence
    }
    return np.array(sorted(hashes), np.uint32).tobytes()


def unpack(hashes: bytes) -> list[int]:
    """The numbers in what `sentence_hashes` gave."""
    found: list[int] = np.frombuffer(hashes, np.uint32).tolist()
    return found


def set_apart(ones: Sequence[Collection[Hashable]], others: Sequence[Collection[Hashable]]) -> bool:
    """Whether nearly all requests of one group carry something that nearly none of the other do."""
    one, other = (Counter(mark for marks in group for mark in marks) for group in (ones, others))
    shares = ((one[mark] / len(ones), other[mark] / len(others)) for mark in one | other)
    return any(max(pair) >= _NEARLY_ALL and min(pair) <= 1 - _NEARLY_ALL for pair in shares)
