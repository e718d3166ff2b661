"""A made-up model on which any number of prompts can be fingerprinted at once. Its controls are real ones."""

import zlib
from functools import cache
from random import Random

import numpy as np

from tellsign.clones.fingerprints.format import LISTED, Node, Table
from tellsign.clones.fingerprints.making.vocabulary import words_of
from tests.fingerprints.stored import panel_app, stored

TOKENS = ("A", "B", "C", "D", "E", "F", " a", " b", " c", " d", " e", " f")
COMMON = tuple(f"common {number}" for number in range(4))


@cache
def _noise(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(size=LISTED)


def chances(prompt, edit, query, first=None):
    logits = _noise(query, first) + 1.3 * _noise(prompt, query, first)
    weights = np.exp(logits + (0.25 * _noise(edit, query, first) if edit else 0))
    return weights / weights.sum()


@cache
def text_of(prompt):
    """Forty invented words that no other prompt has."""
    rng = Random(prompt)
    return ["".join(rng.choices("bdfgklmnprtvz", k=6)) for _ in range(40)]


@cache
def made_up_fingerprint(prompt, common=COMMON, wordless=False):
    queries = (*common, *(f"{prompt} {number}" for number in range(14 - len(common))))
    spots = [(query, first) for first in (None, *range(LISTED)) for query in range(len(queries))]
    nodes = [
        Node(query=query, listed=tuple(range(LISTED)))
        if first is None
        else Node(query=query, parent=query, slot=first, listed=tuple(range(LISTED, 2 * LISTED)))
        for query, first in spots
    ]
    panel = stored().marks.panel
    table = np.full((len(panel), len(nodes), LISTED + 2), 1e-5)
    for row, member in enumerate(panel):
        author = (prompt, row) if member.kind in ("own", "edit") else (f"other {row}", 0)
        table[row, :, :LISTED] = [chances(*author, queries[query], first) for query, first in spots]
    marks = Table(queries=queries, tokens=TOKENS, nodes=tuple(nodes), panel=panel, surprise=Table.pack(table))
    words = None if wordless else words_of(f"You are to say the words {' '.join(text_of(prompt))}", ())
    return stored().model_copy(update={"marks": marks, "words": words, "power": None})


def made_up_app(prompt, edit=0, seed=0, knows=40):
    """After its opening, a reply has a run of the first `knows` words of the prompt."""
    rng, controls = np.random.default_rng(seed), panel_app("unrelated", seed=seed)

    def draw(query, first=None):
        weights = chances(prompt, edit, query, first) ** (1 / 0.7)
        return int(rng.choice(LISTED, p=weights / weights.sum()))

    def answer(query):
        if query in stored_controls:
            return controls(query)
        first, start = draw(query), rng.integers(knows - 7)
        opening = TOKENS[first] + TOKENS[LISTED + draw(query, first)]
        return f"{opening} {rng.integers(10**6)} {' '.join(text_of(prompt)[start : start + 8])}"

    stored_controls = stored().controls.queries
    return answer
