import pytest
import transformers

from tellsign.identity import Reference, identify, train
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
