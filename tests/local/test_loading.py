import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tellsign.base.errors import InputError
from tellsign.local.chat_model import ChatModel
from tellsign.local.loading import choose_device, placement
from tellsign.local.packed import PackedEngine
from tellsign.local.scorer import Scorer
from tests.local.tiny import save, tiny_model


def quantised(folder, change, **settings):
    """Marks a saved model as quantised. `change` gives what is stored for each layer's matrix."""
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))
    stored = {}
    for key, weights in load_file(folder / "model.safetensors").items():
        stored |= change(key, weights) if "_proj" in key else {key: weights}
    save_file(stored, folder / "model.safetensors")
    return str(folder)


def packed(key, weights):
    return {key.replace("weight", "qweight"): weights.int()}


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("awq", "needs a package that is not installed.*pip install"),
        ("gptq", "needs a package that is not installed"),
        ("exl2", "lacks 21 of its weights"),
    ],
)
def test_a_quantised_checkpoint_that_cannot_be_read_is_refused_in_a_sentence(tmp_path, method, cause):
    folder = quantised(save(tiny_model(), tmp_path), packed, quant_method=method, bits=4)
    with pytest.raises(InputError, match=cause) as refusal:
        ChatModel.load(folder, device="cpu")
    assert "\n" not in str(refusal.value)


def test_a_quantised_checkpoint_that_transformers_reads_gives_its_own_logits(tmp_path):
    def eight_bits(key, weights):
        scales = torch.full([size // 16 for size in weights.shape], 0.5)
        return {key: (2 * weights).to(torch.float8_e4m3fn), f"{key}_scale_inv": scales}

    model = tiny_model()
    folder = quantised(save(model, tmp_path), eight_bits, quant_method="fp8", weight_block_size=[16, 16])
    for key, weights in model.network.named_parameters():
        if "_proj" in key:
            weights.copy_((2 * weights).to(torch.float8_e4m3fn).float() / 2)
    scorer = Scorer(ChatModel.load(folder, device="cpu"))
    scorer.check("Be kind.")
    assert type(scorer.engine) is PackedEngine
    ids = torch.tensor([scorer.tokens("Be kind.", "Hi")])
    expected = model.network(input_ids=ids).logits[:, -1].log_softmax(-1)
    torch.testing.assert_close(
        scorer.logits([("Be kind.", "Hi")]).log_softmax(-1), expected, atol=3e-4, rtol=0
    )


def test_a_template_that_only_the_image_processor_holds_is_found(tmp_path):
    model = tiny_model("mistral3")
    template, model.tokenizer.chat_template = model.tokenizer.chat_template, None
    (save(model, tmp_path) / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    assert ChatModel.load(str(tmp_path), device="cpu").render(None, "Hi") == "<s>[INST] Hi[/INST]"


def test_an_encoder_decoder_is_refused(tmp_path):
    transformers.AutoConfig.for_model("bart").save_pretrained(save(tiny_model(), tmp_path))
    with pytest.raises(InputError, match="is a bart model, not one that continues a chat"):
        ChatModel.load(str(tmp_path), device="cpu")


@pytest.mark.parametrize(
    ("gpus", "apple", "asked", "places"),
    [
        (0, False, None, "cpu"),
        (0, True, None, "cpu"),
        (0, True, "mps", "mps"),
        (1, False, None, "cuda"),
        (2, False, None, "auto"),
        (2, False, "cuda:1", "cuda:1"),
    ],
)
def test_where_a_model_is_put(monkeypatch, gpus, apple, asked, places):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    assert placement(choose_device(asked)) == places
    with pytest.raises(InputError, match="no device 'cuda:2'; it has cpu"):
        choose_device("cuda:2")
