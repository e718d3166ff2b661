"""Tiny random models of real architectures, with a real tokeniser and templates that hold the known traps."""

from copy import deepcopy
from datetime import date
from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from tellsign.clones.promprint.contrasts import texts
from tellsign.local.chat_model import ChatModel

_TURNS = "{% for m in messages %}<t>{{ m.role }}\n{{ m.content | trim }}</t>\n{% endfor %}"
TEMPLATES = {
    "dated": "<s>Today is {{ strftime_now('%d %b %Y') }}\n" + _TURNS + "<t>assistant\n",
    "plain": _TURNS + "<t>assistant\n",
    "thinking": _TURNS
    + "<t>assistant\n{% if enable_thinking is false %}<think>\n\n</think>\n\n{% else %}<think>{% endif %}",
    "folded": "<s>[INST] {% if messages[0].role == 'system' %}{{ messages[0].content }}\n\n{% endif %}"
    "{{ messages[-1].content }}[/INST]",
    "channels": "{% for m in messages %}<|start|>{{ m.role }}"
    "{{ '<|channel|>final<|message|>' if m.role == 'assistant' else '<|message|>' }}{{ m.content }}<|end|>"
    "{% endfor %}<|start|>assistant",
    "no system role": "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    "<s>" + _TURNS + "<t>model\n",
}
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
    "initializer_range": 0.2,
}
_SLIDING = {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
_BY_LAYER = {
    "num_hidden_layers": 4,
    "sliding_window": 16,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "num_kv_shared_layers": 2,
    "hidden_size_per_layer_input": 4,
    "vocab_size_per_layer_input": 1500,
}
_THREE_AXES = {
    "partial_rotary_factor": 1.0,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]},
}
_LINEAR = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
ARCHITECTURES = {
    "llama": ("dated", {}),
    "qwen2": ("plain", {"use_sliding_window": True, **_SLIDING}),
    "qwen3": ("thinking", {}),
    "mistral": ("folded", {"sliding_window": 16}),
    "gemma3_text": ("no system role", _SLIDING),
    "gemma2": ("no system role", {"attn_logit_softcapping": 2.0, "attn_implementation": "eager", **_SLIDING}),
    "gpt_oss": ("channels", {"num_local_experts": 2, "num_experts_per_tok": 1, **_SLIDING}),
    "gemma3n_text": ("no system role", {"laurel_rank": 4, "altup_num_inputs": 2, **_BY_LAYER}),
    "gemma4_text": ("plain", {"global_head_dim": 8, **_BY_LAYER}),
    "gemma4": ("plain", {"global_head_dim": 8, **_BY_LAYER}),
    "mistral3": ("folded", {"model_type": "mistral"}),
    "qwen3_vl": ("plain", _THREE_AXES),
    "lfm2": ("plain", {"layer_types": ["conv", "full_attention", "conv"]}),
    "qwen3_5": ("thinking", {**_LINEAR, **_THREE_AXES}),
}
HYBRIDS = ("lfm2", "qwen3_5")
_TOWER = {"hidden_size": 16, "intermediate_size": 16}
_QWEN_TOWER = {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "patch_size": 2, **_TOWER}
_VISION = {
    "gemma4": None,
    "mistral3": {"num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8, **_TOWER},
    "qwen3_vl": {"deepstack_visual_indexes": [0], **_QWEN_TOWER},
    "qwen3_5": _QWEN_TOWER,
}


@cache
def _trained():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1500,
        special_tokens=["<s>", "<t>", "</t>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts("unrelated")["prompts"], trainer)
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return core


def tiny_tokenizer(template):
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=_trained(), bos_token="<s>", eos_token="</t>", chat_template=template
    )


def tiny_model(architecture="llama", **changes):
    template, settings = ARCHITECTURES.get(architecture, ("plain", {}))
    tokenizer = tiny_tokenizer(TEMPLATES[template])
    settings = {"vocab_size": len(tokenizer), **_SIZES, **settings, **changes}
    if architecture in _VISION:
        settings = {"text_config": settings, "vision_config": _VISION[architecture]}
    config = transformers.AutoConfig.for_model(architecture, **deepcopy(settings))
    kind = (
        transformers.AutoModelForImageTextToText
        if architecture in _VISION
        else transformers.AutoModelForCausalLM
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = kind.from_config(config).eval().requires_grad_(False)
    return ChatModel(f"tiny-{architecture}", "0", network, tokenizer, date(2025, 1, 2))


def save(model, folder):
    model.network.save_pretrained(folder)
    model.tokenizer.save_pretrained(folder)
    return folder
