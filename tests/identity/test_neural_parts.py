from dataclasses import dataclass, replace

import numpy as np
import pytest
import transformers

from tellsign.evidence.hypotheses import SAME
from tellsign.identity import Reference, identify, train
from tellsign.identity.catalogue import Fusion
from tellsign.identity.fusion import Opinions, naming_threshold
from tests.identity.test_released import RELEASED
from tests.identity.writers import CROWD
from tests.invisible_traces.test_classifiers import MODERN, SHAPE, replies, write_encoder

ENCODERS = {
    "modernbert": (MODERN, {"epochs": 20}),
    "probe-set": (transformers.BertConfig(**SHAPE, num_hidden_layers=1), {"steps": 40}),
}


@pytest.mark.parametrize("part", ENCODERS)
def test_a_neural_classifier_is_stored_with_the_reference_and_has_a_say(part, tmp_path):
    config, options = ENCODERS[part]
    encoder = write_encoder(tmp_path / "encoder", config)
    trained = train(replies(20, 0), neural={part: {"encoder": encoder, **options}})
    assert trained.catalogue.fusions[-1].part == part
    trained.save(tmp_path / "first")
    Reference.load(tmp_path / "first").save(tmp_path / "copy")

    unseen = [reply for reply in replies(6, 1) if reply.model == "terse-1"]
    fused, style = (identify(replies=unseen, reference=tmp_path / "copy", alpha=alpha) for alpha in (0.5, 0))
    assert fused.candidates[0].model == "terse-1"
    assert fused.candidates != style.candidates


@dataclass
class Sure:
    """A classifier that is all but sure of one model."""

    model: str

    def reads(self, reply):
        return True

    def opinions(self, bags, models):
        scope = np.broadcast_to(np.arange(3) == SAME, (len(models), 3))
        return Opinions(np.where(np.array(models) == self.model, 0.0, -9)[None, :, None] + 0 * scope, scope)


@pytest.mark.parametrize(("threshold", "named"), [(None, None), (0.9, "elm-2"), (0.99, None)])
def test_a_classifier_supplies_a_name_only_where_its_calibration_supports_one(threshold, named):
    reference = Reference.load(RELEASED / "second")
    catalogue = replace(reference.catalogue, fusions=(Fusion("modernbert", "summed", 0.97, 1, threshold),))
    reference = replace(reference, catalogue=catalogue, parts={"modernbert": Sure("elm-2")})
    assert identify(replies=CROWD[0].replies(8, seed=1), reference=reference).model == named


@pytest.mark.parametrize(
    ("wrong", "independent", "threshold"), [(0, 200, 0.7), (0, 30, None), (20, 200, 0.8)]
)
def test_the_threshold_for_a_name_needs_enough_trials_with_few_wrong(wrong, independent, threshold):
    fused = np.zeros((200, 2, 3))
    fused[:wrong, 1, 0], fused[wrong:, 0, 0] = 0.75, 0.85
    assert naming_threshold(fused, [0] * 200, independent) == threshold
