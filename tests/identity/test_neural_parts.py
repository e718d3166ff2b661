from dataclasses import replace

import numpy as np
import pytest
import transformers

from tellsign.identity import Reference, identify, train
from tellsign.identity.reference.fusion import naming_threshold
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


def test_a_classifier_supplies_a_name_only_where_its_calibration_supports_one(tmp_path):
    config, options = ENCODERS["modernbert"]
    neural = {"modernbert": {"encoder": write_encoder(tmp_path / "encoder", config), **options}}
    trained, unseen = train(replies(20, 0), neural=neural), [r for r in replies(6, 1) if r.model == "terse-1"]

    def named(threshold):
        fusions = (replace(trained.catalogue.fusions[-1], weight=0.9, threshold=threshold),)
        reference = replace(trained, catalogue=replace(trained.catalogue, fusions=fusions))
        return identify(replies=unseen, reference=reference).model

    assert (trained.catalogue.fusions[-1].threshold, named(None), named(0.7)) == (None, None, "terse-1")


@pytest.mark.parametrize(
    ("wrong", "independent", "threshold"), [(0, 200, 0.7), (0, 30, None), (20, 200, 0.8)]
)
def test_the_threshold_for_a_name_needs_enough_trials_with_few_wrong(wrong, independent, threshold):
    fused = np.zeros((200, 2, 3))
    fused[:wrong, 1, 0], fused[wrong:, 0, 0] = 0.75, 0.85
    assert naming_threshold(fused, [0] * 200, independent) == threshold
