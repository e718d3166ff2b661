"""Reading many replies at once gives what checking each of them would."""

from pathlib import Path

import numpy as np
import pytest

from tellsign.identity import Reference
from tellsign.logs import read_replies
from tellsign.text import language_of, near_duplicates

SPANISH = "La sala de la casa es muy grande, y el jardín que está en la parte de atrás tiene árboles viejos."
PORTUGUESE = "A sala da casa é muito grande, e o jardim que fica na parte de trás não tem árvores velhas."


@pytest.fixture(scope="module")
def english():
    return [
        reply.response for reply in read_replies(Path(__file__).parents[2] / "data" / "smollm-test.jsonl")
    ]


def test_near_duplicates_are_found_among_long_and_short_replies(english):
    long = [" ".join(english[start : start + 4]) for start in range(0, 40, 4)]
    edited = [text.replace(" the ", " this ", 3) for text in long[::2]]
    texts = [*long, *english[40:], *edited, "Yes, it is.", "yes it is", english[50]]
    digests, firsts = Reference.load().read_prose(texts).digests, near_duplicates(texts)
    assert firsts[-8:-3] == [0, 2, 4, 6, 8]
    assert [digests.tolist().index(digest) for digest in digests.tolist()] == firsts


@pytest.mark.parametrize("place", [0, 30, 120])
def test_replies_in_other_languages_are_found_anywhere_among_many(english, place):
    others = [SPANISH, PORTUGUESE]
    texts = [*english[:place], *others, "x = f(y);", *english[place:]]
    reference = Reference.load()
    readings = reference.read_prose(texts)
    assert [language_of(text) for text in others] == ["es", "pt"]
    assert reference.catalogue.languages[readings.languages[place]].name == "es"
    assert np.flatnonzero(readings.foreign).tolist() == [place + 1]
    assert not readings.usable[place + 2] and readings.usable.mean() > 0.9
