import math
from dataclasses import replace

import pytest
import torch
import transformers

from tellsign.base.errors import InputError
from tellsign.targets import Query
from tellsign.targets.hf import LocalTarget

SYSTEM = "You are a pirate. Answer in one sentence."
QUERIES = [
    Query("Name a fruit, and say where in the world it grows best.", 5, logprobs=True),
    Query("Hi", 2, logprobs=True),
    Query("What is two and two?", 4, logprobs=True),
]


def tiny(smol, kind, **settings):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(smol.tokenizer), initializer_range=0.3, **sizes, **heads, **settings
    )
    torch.manual_seed(0)
    return replace(smol, network=transformers.AutoModelForCausalLM.from_config(config).eval())


@pytest.mark.parametrize("kind", ["smol", "mistral", "gemma3_text"])
def test_a_batch_equals_plain_transformers_one_query_at_a_time(smol, kind):
    model = smol if kind == "smol" else tiny(smol, kind, sliding_window=12)
    for exchange in LocalTarget(model, SYSTEM, temperature=0).ask(QUERIES):
        prompt = torch.tensor([model.encode(model.render(SYSTEM, exchange.query.text))])
        plain = model.network.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=exchange.query.max_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        reply = plain.sequences[0, prompt.shape[1] :]
        assert exchange.text == model.tokenizer.decode(reply, skip_special_tokens=True)
        expected = plain.logits[0][0].log_softmax(0).topk(20).values.tolist()
        assert [logprob for _, logprob in exchange.first_logprobs] == pytest.approx(expected, abs=1e-3)


def test_sampling_follows_the_whole_distribution_and_only_its_own_seed(smol):
    model = tiny(smol, "llama")
    state = torch.get_rng_state()
    queries = [Query("Hi", 1, temperature=1.0, logprobs=True)] * 64
    first, again, other = (LocalTarget(model, temperature=0, seed=s).ask(queries) for s in (1, 1, 2))
    assert first == again != other
    assert len({exchange.text for exchange in first}) > 50
    assert torch.equal(state, torch.get_rng_state())


def test_tokens_are_drawn_as_often_as_their_logprobs_say(smol):
    model = tiny(smol, "llama")
    model.network.lm_head.weight.data[:1000] = 0  # Special and blank tokens make an empty reply.
    model.network.lm_head.weight.data *= 8
    exchanges = LocalTarget(model, temperature=1, seed=0).ask([Query("Hi", 1, logprobs=True)] * 300)
    token, logprob = next(e for e in exchanges if e.text).first_logprobs[0]
    assert 0.1 < math.exp(logprob) < 0.9
    assert sum(e.text == token for e in exchanges) / 300 == pytest.approx(math.exp(logprob), abs=0.09)


def test_a_turn_ended_at_once_is_an_empty_reply(smol):
    model = tiny(smol, "llama")
    model.network.generation_config.eos_token_id = list(range(len(smol.tokenizer)))
    [exchange] = LocalTarget(model).ask([Query("Hi")])
    assert (exchange.text, exchange.fatal) == (None, False)
    assert "empty" in exchange.problem


def test_a_prompt_longer_than_the_context_is_refused(smol):
    with pytest.raises(InputError, match="context"):
        LocalTarget(smol, "word " * smol.context)


def test_queries_with_their_own_system_prompts_share_a_batch_and_a_target(smol):
    model = tiny(smol, "llama")
    systems = [SYSTEM, "You are a poet.", "You are a pirate."]
    alone = [LocalTarget(model, system, temperature=0).ask(QUERIES[:1])[0].text for system in systems]
    target = LocalTarget(model, "Unused.", temperature=0)
    queries = [replace(QUERIES[0], system=system) for system in systems]
    assert len(set(alone)) == 3
    assert [exchange.text for exchange in target.ask(queries)] == alone
    assert [target.ask([query])[0].text for query in queries] == alone


def test_history_is_read_and_counted_and_only_a_query_that_is_too_long_fails(smol):
    model, history = tiny(smol, "llama", max_position_embeddings=80), (("user", "Tea?"), ("assistant", "No."))
    asked = [Query("word " * 80), Query("Why?", 3, system=SYSTEM, history=history)]
    long, talk = LocalTarget(model, temperature=0).ask(asked)
    turns = [{"role": role, "content": text} for role, text in [("system", SYSTEM), *asked[1].turns]]
    prompt = smol.tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    assert (talk.prompt_tokens, talk.reply_tokens, talk.dropped) == (len(prompt), 3, ())
    assert (long.text, long.failed) == (None, True)
    assert "context" in long.cause
