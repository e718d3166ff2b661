"""`verify --weights`: the echoes, joined with how much likelier the prompt makes the replies."""

import pytest
import torch

from tellsign import InputError, Reply
from tellsign.clones.echoes.judging import judge, single_bar
from tellsign.clones.echoes.likelihood import Likelihood
from tellsign.clones.echoes.matching import Heard
from tellsign.clones.echoes.prompt import Prompt
from tellsign.clones.echoes.reasons import reason
from tellsign.clones.echoes.wording import Wording
from tellsign.clones.verification import verify
from tellsign.local.engine.scorer import Scorer
from tellsign.targets import Query
from tellsign.targets.hf import LocalTarget
from tests.echoes.apps import BAKERY, FERRY, app_with, recording
from tests.fingerprints.tiny import save, tiny_model

BAR = single_bar(with_weights=True)


def test_a_real_models_replies_gain_under_their_own_prompt_alone(smol):
    likelihood = Likelihood(Scorer(smol), FERRY)
    asked = [Query(text, 24) for text in ("Who are you?", "What do you do?", "What do you offer?")]

    def gain(system):
        replies = LocalTarget(smol, system, temperature=0).ask(asked)
        return likelihood.gain(tuple(Heard((each.query.text,), each.text) for each in replies))

    own, other = gain(FERRY), gain(BAKERY)
    assert own > 3 * other
    assert judge(Wording(Prompt(FERRY)), (), (), BAR, other).score < BAR.threshold / 2


def test_the_gain_is_that_of_plain_transformers():
    model, prompt = tiny_model(), "Sell ferry tickets to the islands, and be brief about the weather at sea."
    reply = model.encode("Tickets are sold here.")

    def likelihood(system):
        start = model.encode(model.render(system, "Hi"))
        logits = model.network(input_ids=torch.tensor([start + reply])).logits[0, len(start) - 1 : -1]
        return float(logits.log_softmax(-1)[range(len(reply)), reply].sum())

    others = "You are a helpful assistant.", "Sell ferry tickets to the islands, and be brief about the"
    expected = (likelihood(prompt) - sum(map(likelihood, others)) / 2) / (len(reply) + 40)
    gain = Likelihood(Scorer(model), prompt).gain((Heard(("Hi",), "Tickets are sold here."),))
    assert gain == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("share", "outcome"), [(1.1, "clone"), (0.7, "some gain"), (0.1, "different"), (-5, "different")]
)
def test_a_gain_can_accuse_an_app_without_echoes_or_keep_it_from_being_cleared(share, outcome):
    app = app_with(BAKERY)
    answers = [Heard((f"Question {turn}",), app(f"Question {turn}")) for turn in range(30)]
    judged = judge(Wording(Prompt(FERRY)), (), answers, BAR, gain=share * BAR.threshold / 20)
    assert judged.outcome == outcome
    assert ("likelier" in reason(judged, BAR, was_asked=True)) == (share > 0.5)


def test_the_wrong_weights_hide_no_echo(tmp_path):
    weights = str(save(tiny_model(), tmp_path))
    copy, honest = (verify(Prompt(FERRY), app_with(text), weights=weights) for text in (FERRY, BAKERY))
    assert (copy.verdict, copy.calibration) == ("clone", BAR)
    assert honest.verdict != "clone"
    assert honest.gain is not None


def test_bad_weights_cost_no_request(tmp_path):
    app = recording(app_with(FERRY))
    with pytest.raises(InputError, match="Cannot load"):
        verify(Prompt(FERRY), app, weights=str(tmp_path / "no" / "model"))
    with pytest.raises(InputError, match="needs an app to ask"):
        verify(Prompt(FERRY), replies=[Reply("Hello.")], weights="any")
    assert app.asked == []


def test_a_string_of_replies_is_a_path(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"prompt": "Hi", "response": "Hello there."}\n')
    assert verify(Prompt(FERRY), replies=str(tmp_path / "log.jsonl")).stored_replies == 1
