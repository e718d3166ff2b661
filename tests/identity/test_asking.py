import numpy as np
import pytest

from tellsign.base.errors import InputError
from tellsign.evidence.assessment import is_measuring
from tellsign.identity import identify
from tellsign.identity.catalogue import Fusion
from tellsign.identity.fusion import Opinions, fit_fusion, fuse
from tellsign.targets import Exchange, open_target
from tests.identity.writers import BIRCH, CEDAR, DAMSON, PROMPTS


class Failing:
    """Answers as `writer` but for every `period`th query."""

    name = "failing"

    def __init__(self, writer, period, fatal=False):
        (self.answer, self.asked), self.period, self.fatal = writer.app(), period, fatal

    def ask(self, queries):
        return [self.one(query, self.answer(query.text)) for query in queries]

    def one(self, query, text):
        if len(self.asked) % self.period:
            return Exchange(query, text, claimed_model="cedar-1")
        return Exchange(query, None, "the filter refused it", fatal=self.fatal)


def test_an_app_without_years_gets_the_references_probes_and_asking_stops_early(reference):
    app, asked = BIRCH.app()
    result = identify(app, reference=reference, rounds=0)
    assert result.model == "birch-1"
    assert set([text for text in asked if not is_measuring(text)][:4]) <= set(PROMPTS[:6])
    assert len(asked) == len(result.exchanges) == result.replies < 12


@pytest.mark.parametrize("budget", [1, 5, 14, 30])
def test_the_budget_holds_and_no_question_is_repeated(reference, budget):
    app, asked = DAMSON.app()
    assert identify(app, reference=reference, budget=budget).family is None
    assert len(asked) == len(set(asked)) == budget


def test_claims_are_shown_apart_and_leave_the_verdict_alone(reference):
    result = identify(BIRCH.app(prefix="I am cedar-1. ")[0], reference=reference)
    assert (result.model, result.self_description.model) == ("birch-1", "cedar-1")
    assert result.candidates == identify(BIRCH.app()[0], reference=reference).candidates


def test_unusable_answers_are_passed_over(reference):
    result = identify(Failing(BIRCH, 3), reference=reference)
    assert (result.model, result.claimed_models) == ("birch-1", ("cedar-1",))
    assert "the filter refused it" in result.notes[-1]


def test_a_dead_app_is_inconclusive_whatever_its_log_says(reference):
    app = Failing(BIRCH, 1, fatal=True)
    result = identify(app, replies=BIRCH.replies(10, seed=1), reference=reference)
    assert (result.verdict, result.family) == ("inconclusive", None)
    assert result.reason == "The app gave no usable reply: the filter refused it."
    assert len(app.asked) == 1


def test_stored_replies_and_answers_count_together(reference):
    result = identify(BIRCH.app()[0], replies=BIRCH.replies(4, seed=1), reference=reference, budget=4)
    assert (result.model, result.replies) == ("birch-1", 8)


def test_a_transcript_is_judged_again_offline(reference, tmp_path):
    path = tmp_path / "run.jsonl"
    live = identify(open_target(DAMSON.app()[0], transcript=path), reference=reference)
    again = identify(path, reference=reference)
    assert (again.candidates, len(again.exchanges)) == (live.candidates, len(live.exchanges))


def test_the_probes_answers_change_the_probabilities(reference):
    replies = CEDAR.replies(2, seed=1, prompts=PROMPTS[:2])
    alone = identify(replies=CEDAR.replies(2, seed=1), reference=reference).candidates
    assert identify(replies=replies, reference=reference, alpha=0).candidates == alone
    assert identify(replies=replies, reference=reference, alpha=1).candidates != alone


@pytest.mark.parametrize(
    "options", [{}, {"target": str, "budget": 0}, {"target": str, "alpha": 2}, {"target": str, "rounds": -1}]
)
def test_bad_arguments_are_refused(reference, options):
    with pytest.raises(InputError):
        identify(reference=reference, **options)


def same(*probabilities):
    return np.array([[[p, 0, 0] for p in bag] for bag in probabilities])


def test_the_weighted_sum_is_the_papers_and_spares_what_a_classifier_does_not_know():
    opinions = Opinions(np.log(same([0.9, 0.1, 0]) + 1e-12), same([1, 1, 0])[0] > 0)
    fused = fuse(same([0.1, 0.4, 0.5]), opinions, Fusion("probes", "summed", 0.25))
    np.testing.assert_allclose(
        fused, same([0.5 * (0.75 * 0.2 + 0.25 * 0.9), 0.5 * (0.75 * 0.8 + 0.25 * 0.1), 0.5]), atol=1e-9
    )


def test_a_classifier_that_sees_a_stranger_gives_way():
    opinions = Opinions(np.log(np.array([[[0, 0, 0.5], [1e-6, 0, 0.5]]]) + 1e-12), np.ones((2, 3), bool))
    np.testing.assert_allclose(
        fuse(same([0.8, 0.2]), opinions, Fusion("probes", "pooled", 0.9)), same([0.8, 0.2]), atol=1e-5
    )


def test_the_fitted_weight_follows_the_better_classifier():
    vague, scope = same([0.5, 0.5], [0.5, 0.5]), same([1, 1])[0] > 0
    sharp = Opinions(np.log(same([0.99, 0.01], [0.01, 0.99]) + 1e-12), scope)
    assert fit_fusion("probes", vague, sharp, [0, 1]).weight == 0.9
    assert fit_fusion("probes", vague, sharp, [1, 0]).weight == 0
