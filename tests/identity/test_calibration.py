"""Nothing but the checked probabilities may lead to a name or rule a family out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.evidence.hypotheses import STRANGER
from tellsign.evidence.style.classifier import Bags
from tellsign.identity import Reference, enroll, identify, train
from tellsign.identity.verdicts import Measurement, decide, deciding
from tellsign.logs import Reply
from tests.identity.writers import BIRCH, CROWD, DAMSON, crowd_replies

ELM = CROWD[0]


@pytest.fixture(scope="module")
def crowd():
    return train(crowd_replies("abcd"), apps=["d"])


def measurement(reference, seed, sharpness):
    scores = np.exp(sharpness * np.random.default_rng(seed).standard_normal((len(reference.models), 3)))
    return Measurement(scores / scores.sum(), np.empty(0, np.intp), 0, 10, 10, 500, foreign=False)


def test_many_families_in_several_sources_need_no_match(crowd):
    assert crowd.catalogue.languages[0].portable and not crowd.catalogue.notes
    assert identify(replies=replace(ELM, stop="!").replies(10, seed=1), reference=crowd).family == "elm"


def test_the_figure_for_apps_is_kept_with_the_reference(crowd):
    checks = {check.left_out: check for check in crowd.catalogue.languages[0].validations}
    assert checks["apps"].family_accuracy > 0.9
    assert checks["apps"].named_right > 0.5 > 0.03 >= checks["apps"].named_wrong


def test_other_families_are_ruled_out_but_not_on_a_few_replies(crowd):
    for writer in CROWD[::3]:
        ruled_out = identify(replies=writer.replies(20, seed=1), reference=crowd).ruled_out
        assert ruled_out and writer.family not in ruled_out
    assert identify(replies=ELM.replies(4, seed=1), reference=crowd).ruled_out == ()


def test_an_enrolled_twin_does_not_get_the_true_family_ruled_out(crowd):
    grown = enroll("mine", replies=[Reply(r.response) for r in ELM.replies(40, seed=2)], reference=crowd)
    result = identify(replies=replace(ELM, stop="!").replies(20, seed=1), reference=grown.reference)
    assert not {"elm", "mine"} & set(result.ruled_out)


@given(st.integers(0, 10**6), st.integers(0, 10**6), st.sampled_from([3, 10]))
def test_fusion_gives_no_name_that_style_alone_would_not(crowd, first, second, sharpness):
    alone = measurement(crowd, first, sharpness)
    fused = replace(alone, fused=measurement(crowd, second, 30).probabilities)
    before, after = decide(crowd, alone, None), decide(crowd, fused, None)
    assert after.model in (None, before.model) and after.family in (None, before.family)
    assert deciding(crowd, fused).sum() == pytest.approx(1)


@given(st.integers(0, 10**6), st.sets(st.integers(0, len(CROWD) - 1), min_size=1))
def test_candidates_name_only_what_is_likelier_than_all_else_together(crowd, seed, numbers):
    measured = measurement(crowd, seed, 4)
    result = decide(crowd, measured, np.isin(np.arange(len(CROWD)), list(numbers)))
    everyone = {entry.family: entry.probability for entry in decide(crowd, measured, None).families}
    assert all(entry.probability == everyone[entry.family] for entry in result.families)
    assert result.family is None or everyone[result.family] >= 0.5


def test_a_sibling_of_a_model_from_one_app_does_not_get_its_name(reference):
    grown = enroll("damson-1", replies=DAMSON.replies(60), reference=reference).reference
    for writer in (BIRCH, DAMSON):
        sibling = replace(writer, fillers=(writer.fillers[0], "however", "also", "also"), stop=".")
        result = identify(replies=sibling.replies(20, seed=1), reference=grown)
        assert (result.candidates[0].model, result.model, result.family) == (writer.model, None, None)
        assert result.candidates[0].probability < 0.5


def test_enrolment_says_when_its_replies_cannot_support_a_name(reference):
    few, many = (enroll("new", replies=DAMSON.replies(count), reference=reference) for count in (12, 60))
    assert "cannot support the name new" in few.notes[0]
    assert many.notes == () and many.matched > 0.7


def test_a_language_from_one_source_is_ranked_and_never_named():
    shipped = Reference.load()
    number, language = next(pair for pair in enumerate(shipped.catalogue.languages) if pair[1].name == "ru")
    model = shipped.spaces[number].centroids.models[0]
    certain = np.zeros((len(shipped.models), 3))
    certain[model, 0] = 1
    result = decide(
        shipped, replace(measurement(shipped, 0, 1), probabilities=certain, language=number), None
    )
    assert not language.portable
    assert (result.verdict, result.family, result.ruled_out) == ("inconclusive", None, ())
    assert result.candidates[0].model == shipped.models[model].name


def test_a_text_far_out_in_a_models_direction_is_a_strangers():
    space = Reference.load().spaces[0]
    near = space.centroids.cells[[space.centroids.counts.argmax()]]
    bags = Bags(np.vstack([near, 5 * near]), np.full(2, 10.0), np.full(2, 90.0))
    strangers = space.calibration.probabilities(space.centroids, bags)[..., STRANGER].sum(axis=1)
    assert strangers[0] < 0.2 and strangers[1] >= 0.8
