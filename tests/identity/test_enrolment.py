from dataclasses import replace

import numpy as np
import pytest

from tellsign.base.errors import InputError, TargetError
from tellsign.identity import Reference, enroll, identify
from tellsign.logs import Reply
from tellsign.targets import Exchange
from tests.identity.writers import BIRCH, CEDAR, DAMSON, KNOWN


class Quota:
    name = "quota"

    def __init__(self, requests):
        self.requests, self.answered = requests, 0
        self._replies = iter(DAMSON.replies(requests, seed=requests))

    def ask(self, queries):
        found = [next(self._replies, None) for _ in queries]
        self.answered += sum(map(bool, found))
        return [
            Exchange(q, r.response) if r else Exchange(q, None, "no quota", fatal=True)
            for q, r in zip(queries, found, strict=True)
        ]


def test_an_enrolled_model_is_named_and_the_others_still_are(reference, tmp_path):
    result = enroll("damson-1", replies=DAMSON.replies(50), family="damson", reference=reference)
    assert (result.model.replies, result.recognised, result.confused_with) == (50, 1, None)
    result.reference.save(tmp_path / "grown")
    grown = Reference.load(tmp_path / "grown")
    np.testing.assert_array_equal(grown.spaces[0].projection.levels, reference.spaces[0].projection.levels)
    for writer in (*KNOWN, DAMSON):
        assert identify(writer.app()[0], reference=grown).model == writer.model


def test_a_twin_of_a_known_model_is_reported(reference):
    twin = [Reply(reply.response) for reply in BIRCH.replies(50, seed=7)]
    result = enroll("birch-2", replies=twin, family="Birch", reference=reference)
    assert (result.model.family, result.confused_with) == ("birch", "birch-1")
    assert identify(replies=BIRCH.replies(10, seed=1), reference=result.reference).family == "birch"


def test_only_the_named_models_rows_are_taken_from_a_corpus(reference):
    result = enroll("damson-1", replies=DAMSON.replies(20) + CEDAR.replies(5), reference=reference)
    assert (result.model.replies, result.skipped) == (20, {"labelled with another model": 5})


def test_an_interrupted_run_resumes(reference, tmp_path):
    options = {"reference": reference, "budget": 40, "journal": tmp_path / "journal.jsonl"}
    # Three requests show that it gives no years, and the rest go to its style.
    with pytest.raises(TargetError, match="22 of 37 replies: no quota"):
        enroll("damson-1", Quota(25), **options)
    second = Quota(100)
    assert enroll("damson-1", second, **options).model.replies == 37
    assert second.answered == 15


@pytest.mark.parametrize(
    ("name", "replies", "message"),
    [
        ("Birch-1", DAMSON.replies(20), "already has"),
        ("a,b", DAMSON.replies(20), "no comma"),
        ("new", DAMSON.replies(8) * 4, "8 were usable"),
        ("new", [], "0 were usable"),
        ("new", (), "Give a target"),
        ("new", DAMSON.replies(20) + [replace(r, model="x") for r in DAMSON.replies(2)], "none of them new"),
    ],
)
def test_what_cannot_be_enrolled_is_refused(reference, name, replies, message):
    with pytest.raises(InputError, match=message):
        enroll(name, replies=replies, reference=reference)
