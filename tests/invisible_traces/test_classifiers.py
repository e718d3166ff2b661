import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tellsign.base.errors import InputError
from tellsign.invisible_traces import (
    LLMmap,
    LLMmapSettings,
    ModernBERT,
    ModernBERTSettings,
    modernbert,
)
from tellsign.logs.record import Reply

HABITS = {"terse-1": ["yes", "no"], "fond-1": ["dear", "lovely"], "fond-2": ["sweet", "darling"]}
COMMON = ["the", "cat", "sat", "why", "how"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", *COMMON, *(word for words in HABITS.values() for word in words)]


def replies(each, seed):
    rng = random.Random(seed)
    return [
        Reply(
            " ".join(rng.choices(words * 5 + COMMON, k=rng.randint(6, 20))),
            prompt=rng.choice(["why", "how"]),
            model=model,
            family=model.split("-")[0],
        )
        for model, words in HABITS.items()
        for _ in range(each)
    ]


TRAIN, UNSEEN = replies(24, 0), replies(8, 1)


def write_encoder(folder, config, seed=0):
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(folder)
    torch.manual_seed(seed)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


SHAPE = {"vocab_size": len(WORDS), "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
SPECIAL = dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
MODERN = transformers.ModernBertConfig(
    **SHAPE, **SPECIAL, pad_token_id=0, num_hidden_layers=4, local_attention=4, initializer_range=0.2
)


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("modern"), MODERN)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_encoder(
        tmp_path_factory.mktemp("bert"), transformers.BertConfig(**SHAPE, num_hidden_layers=1)
    )


@pytest.fixture(scope="module")
def upper(modern):
    return ModernBERT.train(TRAIN, ModernBERTSettings(encoder=modern, epochs=8), device="cpu")


@pytest.fixture(scope="module")
def full(modern):
    return ModernBERT.train(TRAIN, ModernBERTSettings(encoder=modern, epochs=8, trained_layers=99))


@pytest.fixture(scope="module")
def sets(bert):
    return LLMmap.train(TRAIN, LLMmapSettings(encoder=bert, steps=25))


@pytest.fixture(params=["upper", "full", "sets"])
def classifier(request):
    return request.getfixturevalue(request.param)


def test_it_learns_habits(classifier):
    scores = classifier.log_probabilities(UNSEEN)
    right = [
        classifier.models[best] == reply.model for best, reply in zip(scores.argmax(1), UNSEEN, strict=True)
    ]
    assert np.mean(right) >= 0.9
    assert np.allclose(np.exp(scores).sum(1), 1)
    assert classifier.families == ("fond", "fond", "terse")


def test_a_score_does_not_depend_on_the_batch(classifier):
    alone = np.concatenate([classifier.log_probabilities([reply]) for reply in UNSEEN])
    assert np.allclose(alone, classifier.log_probabilities(UNSEEN), atol=0.01)


def test_odd_replies_are_scored_and_blank_ones_favour_no_model(classifier):
    scores = classifier.log_probabilities([Reply(" "), Reply("yes " * 10**6), Reply("\ud83d no")])
    assert np.allclose(np.exp(scores[0]), 1 / 3)
    assert np.isfinite(scores).all()
    assert classifier.log_probabilities([]).shape == (0, 3)


def test_it_is_the_same_after_saving_and_is_not_overwritten(classifier, tmp_path):
    classifier.save(tmp_path)
    loaded = type(classifier).load(tmp_path)
    assert np.array_equal(loaded.log_probabilities(UNSEEN), classifier.log_probabilities(UNSEEN))
    assert loaded.models == classifier.models
    with pytest.raises(InputError, match="already exists"):
        classifier.save(tmp_path)


def test_the_split_forward_pass_equals_that_of_transformers(upper, full):
    for trained in (upper, full):
        tokens = trained._encoder.tokens([reply.response for reply in UNSEEN])
        plain = [trained._encoder.network(row[None]).last_hidden_state[0].mean(0) for row in tokens]
        assert torch.allclose(trained._upper(trained._lower(tokens)), torch.stack(plain), atol=0.01)


@pytest.mark.parametrize(("name", "layers"), [("upper", {"2", "3"}), ("full", {"0", "1", "2", "3", "norm"})])
def test_just_the_trained_layers_change(request, modern, name, layers):
    after = request.getfixturevalue(name)._encoder.network.state_dict()
    changed = [
        key for key, value in load_file(f"{modern}/model.safetensors").items() if not value.equal(after[key])
    ]
    assert {key.split(".")[1] for key in changed} - {"weight", "tok_embeddings"} == layers
    assert ("embeddings.tok_embeddings.weight" in changed) == (name == "full")


def test_training_is_seeded_and_leaves_the_callers_random_state(bert):
    state = torch.get_rng_state()
    first, again, other = (
        LLMmap.train(TRAIN, LLMmapSettings(encoder=bert, steps=2, per_model=5, seed=seed)).log_probabilities(
            UNSEEN
        )
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert state.equal(torch.get_rng_state())


@given(chosen=st.lists(st.sampled_from(UNSEEN), max_size=12), data=st.data())
def test_order_and_missing_answers_change_nothing(sets, chosen, data):
    shuffled = data.draw(st.permutations([*chosen, Reply("", prompt="why")]))
    scores = sets.set_log_probabilities([shuffled, UNSEEN])
    assert np.allclose(scores[0], sets.set_log_probabilities([chosen])[0], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2, "families": None}, "newer Tellsign"),
        ({"format": "other"}, "does not describe a"),
        ({"families": []}, "damaged"),
        ({"weights_sha256": "0"}, "damaged"),
        ({"families": {"a": "x", "b": "x"}}, "does not describe the weights"),
    ],
)
def test_a_damaged_or_newer_classifier_is_refused(sets, tmp_path, change, message):
    sets.save(tmp_path)
    card = tmp_path / "probe-set.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(InputError, match=message):
        LLMmap.load(tmp_path)


def test_a_changed_encoder_is_refused(modern, tmp_path):
    folder = shutil.copytree(modern, tmp_path / "encoder")
    ModernBERT.train(TRAIN, ModernBERTSettings(encoder=str(folder), epochs=1)).save(tmp_path / "saved")
    write_encoder(folder, MODERN, seed=1)
    with pytest.raises(InputError, match="have changed"):
        ModernBERT.load(tmp_path / "saved")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TRAIN[:5], "at least two models"),
        ([*TRAIN, Reply("yes")], "needs a model and a family"),
        ([*TRAIN, replace(TRAIN[0], family="fond")], "listed under terse and fond"),
        ([replace(reply, prompt=None) for reply in TRAIN], "needs the prompt"),
    ],
)
def test_unfit_examples_are_refused(bert, rows, message):
    with pytest.raises(InputError, match=message):
        LLMmap.train(rows, LLMmapSettings(encoder=bert))


def test_unfit_settings_are_refused(bert, modern, monkeypatch):
    monkeypatch.setattr(modernbert, "_CACHE_BYTES", 1000)
    for options, message in [
        ({"epochs": 0}, "epochs is wrong"),
        ({"encoder": bert}, "not a ModernBERT"),
        ({"encoder": modern, "max_tokens": 10**6}, "reads at most"),
        ({"encoder": modern}, "over the limit"),
    ]:
        with pytest.raises(InputError, match=message):
            ModernBERT.train(TRAIN, ModernBERTSettings(**options), device="cpu")


def test_the_real_encoders_learn_and_reload(tmp_path):
    rows = [
        Reply(text.format(topic), prompt=f"Tell me of {topic}.", model=model, family=model)
        for topic in ("tea", "rain", "maps", "owls")
        for model, text in [
            ("loud", "WOW!!! I love {}!!!"),
            ("stiff", "Regrettably, {} cannot be discussed."),
        ]
    ]
    for kind, settings in [
        (ModernBERT, ModernBERTSettings(epochs=3, trained_layers=1)),
        (LLMmap, LLMmapSettings(steps=10)),
    ]:
        kind.train(rows[:6], settings).save(tmp_path / kind.NAME)
        assert kind.load(tmp_path / kind.NAME).log_probabilities(rows[6:]).argmax(1).tolist() == [0, 1]
