"""References that released code wrote into `released/`.

In format version 1, `few` is ASH and BIRCH with a tiny ModernBERT, and `many` is the crowd in two sources,
with YEW enrolled. `second` is the same crowd in version 2.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tellsign.identity import Reference, identify
from tests.identity.writers import BIRCH, CEDAR, CROWD

RELEASED = Path(__file__).with_name("released")
YEW = replace(CROWD[0], model="yew-1", family="yew", fillers=("often", "quietly"))


@pytest.mark.parametrize(("name", "probability"), [("many", 0.966705), ("second", 0.999859)])
def test_its_probabilities_stay_as_they_were(name, probability):
    best = identify(replies=CROWD[0].replies(2, seed=1), reference=RELEASED / name).candidates[0]
    assert (best.model, best.probability) == ("elm-1", pytest.approx(probability, abs=1e-4))


@pytest.mark.parametrize("name", ["many", "second"])
def test_it_names_its_models_after_being_saved_again(tmp_path, name):
    Reference.load(RELEASED / name).save(tmp_path / "copy")
    for writer in (CROWD[0], YEW):
        assert identify(replies=writer.replies(30, seed=1), reference=tmp_path / "copy").model == writer.model


def test_a_lookalike_does_not_get_its_enrolled_name():
    lookalike = replace(YEW, fillers=("often", "quietly", "quietly", "boldly"))
    result = identify(replies=lookalike.replies(30), reference=RELEASED / "many")
    assert (result.candidates[0].model, result.model, result.family) == ("yew-1", None, None)


def test_one_of_few_models_ranks_them_and_names_no_stranger():
    reference = Reference.load(RELEASED / "few")
    assert identify(replies=BIRCH.replies(10, seed=1), reference=reference).candidates[0].model == "birch-1"
    assert identify(replies=CEDAR.replies(10), reference=reference).family is None
    assert "Train it again" in reference.catalogue.notes[0]


def test_its_neural_classifier_gives_the_same_scores(monkeypatch):
    from tellsign.identity.neural import ReplyClassifier

    monkeypatch.chdir(RELEASED)  # The classifier knows its encoder by a relative path.
    scores = ReplyClassifier.load("few").log_probabilities(BIRCH.replies(1, seed=1))
    np.testing.assert_allclose(scores, [[-0.7447778, -0.6440519]], atol=1e-4)
    fused, alone = (identify(replies=BIRCH.replies(5, seed=1), reference="few", alpha=a) for a in (0.5, 0))
    assert fused.candidates != alone.candidates
