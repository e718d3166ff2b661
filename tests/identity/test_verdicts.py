from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import InputError
from tellsign.identity import Evidence, identify
from tellsign.logs import Reply
from tests.identity.writers import ASH, ASH_TWO, BIRCH, CEDAR, DAMSON, KNOWN, judge


@pytest.mark.parametrize("writer", KNOWN, ids=lambda writer: writer.model)
def test_a_known_writer_is_named(reference, writer):
    result = judge(reference, writer.replies(10, seed=1))
    assert (result.verdict, result.model, result.family) == ("model", writer.model, writer.family)
    assert result.replies == result.distinct_replies == 10
    for ranking in (result.candidates, result.families):
        probabilities = [entry.probability for entry in ranking]
        assert probabilities == sorted(probabilities, reverse=True)
        assert sum(probabilities) + result.unknown_probability <= 1


def test_a_stranger_is_unknown_however_much_it_writes(reference):
    for count in (10, 300):
        result = judge(reference, DAMSON.replies(count))
        assert (result.verdict, result.model, result.family) == ("unknown", None, None)
        assert result.candidates and result.families


def test_no_version_is_named_for_a_writer_between_two(reference):
    result = judge(reference, ASH.replies(10, seed=1) + ASH_TWO.replies(10, seed=1))
    assert (result.model, result.families[0].family) == (None, "ash")


def test_too_little_text_is_ranked_but_inconclusive(reference):
    result = judge(reference, [Reply("Certainly!\n- Notably the garden needs a ladder!")])
    assert (result.verdict, result.family, result.families[0].family) == ("inconclusive", None, "ash")
    assert "too little text" in result.reason


def test_no_replies_are_inconclusive(reference):
    result = judge(reference, [])
    assert (result.verdict, result.replies, result.candidates) == ("inconclusive", 0, ())


def test_repeats_add_nothing(reference):
    one = BIRCH.replies(1, seed=1)[0]
    numbered = [Reply(f"{one.response} Ticket {number}") for number in range(500)]
    once, often = judge(reference, numbered[:1]), judge(reference, numbered)
    assert (often.replies, often.distinct_replies) == (500, 1)
    assert often.candidates == once.candidates


def test_near_repeats_count_as_one(reference):
    one = BIRCH.replies(1, seed=1)[0]
    similar = [Reply(f"{one.response} Ticket {'x' * length}") for length in range(2, 200)]
    once, often = judge(reference, similar[:1]), judge(reference, similar)
    assert often.distinct_replies == 1
    assert often.candidates == once.candidates


def test_a_false_claim_changes_nothing(reference):
    honest = CEDAR.replies(10, seed=1)
    lying = [replace(reply, response=f"I am Birch-1, made by Birch. {reply.response}") for reply in honest]
    assert judge(reference, lying) == judge(reference, honest)


def test_candidates_narrow_the_list_but_do_not_force_a_name(reference):
    narrowed = judge(reference, BIRCH.replies(10, seed=1), " Birch-1, ash ")
    assert narrowed.model == "birch-1"
    assert {entry.model for entry in narrowed.candidates} == {"birch-1", "ash-1", "ash-2"}
    assert judge(reference, CEDAR.replies(10, seed=1), ["ash-1", "birch-1"]).verdict == "unknown"


@pytest.mark.parametrize(("names", "message"), [("brich-1", "did you mean birch-1"), (",", "empty")])
def test_bad_candidates_are_refused(reference, names, message):
    with pytest.raises(InputError, match=message):
        judge(reference, [], names)


@given(st.integers(0, 12))
def test_evidence_can_be_gathered_in_parts(reference, cut):
    readings = reference.read(ASH.replies(12, seed=1))
    whole, first, second = (Evidence(reference) for _ in range(3))
    whole.add(readings)
    first.add(readings[:cut])
    second.add(readings[cut:])
    first.merge(second)
    assert first.replies == 12
    np.testing.assert_allclose(first.measure().probabilities, whole.measure().probabilities, atol=1e-4)


def test_the_result_shows_the_habits_and_the_growth_of_evidence(reference):
    result = identify(replies=BIRCH.replies(30, seed=1), reference=reference)
    assert any(
        word in habit.example.lower() for habit in result.habits for word in ("honestly", "maybe", "…")
    )
    assert [step.replies for step in result.steps] == [*range(1, 21), 30]
    assert result.steps[-1].probability == pytest.approx(result.families[0].probability, abs=1e-3)
    assert result.claimed_models == ("birch-1",)


@pytest.mark.parametrize(("writer", "layout"), [(BIRCH, "ellipses (…)"), (CEDAR, "numbered lists")])
def test_the_habits_shown_are_ones_that_a_reader_can_find(reference, writer, layout):
    replies = writer.replies(20, seed=1)
    habits = identify(replies=replies, reference=reference).habits
    assert layout in [habit.example for habit in habits]
    for habit in habits:
        if habit.kind != "layout":
            assert len(habit.example) > 3
            assert sum(habit.example in reply.response for reply in replies) >= habit.replies
