"""The verdict from prose. These writers give no years, which takes three requests to find out."""

import random
from functools import cache
from itertools import islice

import numpy as np
import pytest

from tellsign import compare
from tellsign.comparing.style import everyday_questions, looks, p_value, pair_up
from tests.comparing.writers import CHINESE, LATIN, Writer


@pytest.mark.parametrize("letters", [LATIN, CHINESE], ids=["latin", "chinese"])
def test_one_model_is_same_and_another_is_different_early(letters):
    same = compare(Writer("a", 1, letters=letters), Writer("a", 2, letters=letters), seed=0)
    other = compare(Writer("b", 1, letters=letters), Writer("a", 2, letters=letters), seed=0)
    assert (same.verdict, same.match) == ("same", same.candidates[0].candidate)
    assert (other.verdict, other.match, other.queries) == ("different", None, 2 * (3 + 12))


@pytest.mark.parametrize("repeats", [1, 3])
def test_p_values_of_one_endpoint_against_itself_are_uniform(repeats):
    writer, chances = Writer("a", words=30), []
    for _ in range(100):
        answers = [
            [[writer(f"topic{q}") for _ in range(repeats)] for _ in "ab"] for q in range(12 // repeats)
        ]
        chances.append(p_value(pair_up(answers)))
    assert np.mean(np.array(chances) <= 0.05) <= 0.1
    assert 0.4 < np.mean(chances) < 0.6


@pytest.mark.parametrize("drift", [0.12, 0.28], ids=["too small for a swap", "in every reply"])
def test_a_slight_difference_is_measured_and_neither_accuses_nor_clears(drift):
    result = compare(Writer("a", 1, drift=drift), Writer("a", 2), seed=0, budget=160, full=True)
    assert (result.verdict, result.candidates[0].distinguishable) == ("inconclusive", True)
    assert "measurably not identical" in result.reason


@pytest.mark.parametrize("budget", [1, 2, 4, 8])
def test_a_test_that_failed_to_reject_is_not_sameness(budget):
    result = compare(Writer("a", 1), Writer("a", 2), budget=budget, seed=0)
    assert (result.verdict, result.queries) == ("inconclusive", 2 * budget)


def test_agreeing_on_one_word_answers_is_not_sameness():
    def answer(question):
        return str(sum(question.encode()))

    assert compare(answer, answer, seed=0).verdict == "inconclusive"


def test_a_share_of_swapped_requests_does_not_pass():
    rng, real, cheap = random.Random(0), Writer("a", 1), Writer("b", 1)
    for seed in range(3):
        result = compare(lambda q: (cheap if rng.random() < 0.4 else real)(q), Writer("a", 2), seed=seed)
        assert result.verdict != "same"


@pytest.mark.parametrize(("model", "verdict"), [("a", "inconclusive"), ("b", "different")])
def test_a_cache_is_a_sign_and_not_a_difference(model, verdict):
    result = compare(cache(Writer(model, 1)), Writer("a", 2), seed=0)
    assert result.verdict == verdict
    assert [sign.side for sign in result.signs if sign.kind == "cache"] == [result.target]


def test_one_reply_a_question_clears_nobody():
    def greedy(question):
        return Writer("a", question)(question)

    result = compare(greedy, greedy, seed=0)
    assert (result.verdict, result.nearest.alike) == ("inconclusive", True)
    assert "a sibling version can look the same" in result.reason


@pytest.mark.parametrize("characters", [300, 600])
def test_replies_that_were_cut_short_are_no_other_model(characters):
    writer = Writer("a", 1, words=220)
    result = compare(lambda q: writer(q)[:characters], Writer("a", 2, words=220), seed=0)
    assert result.verdict != "different"
    assert [sign.side for sign in result.signs if sign.kind == "cut"] == [result.target]


def test_models_with_the_same_habits_but_other_answers_are_different():
    def model(name):
        fixed, free = cache(lambda q: Writer("a", f"{name} {q}", words=25)(q)), Writer("a", name, words=85)
        return lambda question: f"{free(question)} {fixed(question)}"

    assert compare(model("small"), model("large"), seed=0).verdict == "different"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"{text}\n\nServed by the gateway. Top up your balance at any time on the billing page.",
        lambda text: f'{{"answer": {text!r}}}'.replace("'", '"'),
        lambda text: f"<think>The user wants something, so let me see what.</think>{text}",
    ],
    ids=["footer", "envelope", "reasoning"],
)
def test_what_a_relay_puts_around_replies_is_no_difference(wrap):
    writer = Writer("a", 1)
    assert compare(lambda q: wrap(writer(q)), Writer("a", 2), seed=0).verdict == "same"


@pytest.mark.parametrize("both", [False, True])
def test_one_notice_for_every_question_is_no_verdict(both):
    def notice(_):
        return "This service is being moved to a new address. Please read the notice in the console. " * 5

    assert compare(notice, notice if both else Writer("a"), seed=0).verdict == "inconclusive"


def test_a_line_up_names_the_match_or_none_and_stops_asking_the_others():
    result = compare(Writer("b", 9), [Writer(model, 1) for model in "abc"], seed=0)
    assert (result.verdict, result.match) == ("same", result.candidates[1].candidate)
    assert result.candidates[0].pairs == 12 < result.candidates[1].pairs
    assert compare(Writer("d", 9), [Writer(model, 1) for model in "abc"], seed=0).verdict == "different"


def test_twin_candidates_are_not_chosen_between():
    result = compare(Writer("a", 1), [Writer("a", 2), Writer("a", 3)], seed=0)
    assert (result.verdict, result.match) == ("inconclusive", None)
    assert "may be one model" in result.reason


def test_questions_vary_with_the_seed_alone():
    first, again, other = (list(islice(everyday_questions(seed), 200)) for seed in (1, 1, 2))
    assert first == again
    assert len(set(first)) == 200
    assert len(set(first) & set(other)) < 10
    assert not any("{" in question for question in first)


def test_looks_rise_to_the_budget():
    for budget in range(1, 1001):
        sizes = looks(budget)
        assert sizes == sorted(set(sizes))
        assert sizes[-1] == budget
