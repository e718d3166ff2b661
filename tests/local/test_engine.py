from dataclasses import replace
from datetime import date

import pytest
import torch
from accelerate import dispatch_model
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import InputError
from tellsign.clones.promprint.contrasts import texts
from tellsign.clones.promprint.maker import Maker
from tellsign.local.chat_model import ChatModel
from tellsign.local.engines import PlainEngine, ResumedEngine, quantised
from tellsign.local.kernels import cpu_has
from tellsign.local.packed import PackedEngine, Span, StartStore, build_tries
from tellsign.local.scorer import Scorer
from tests.local.tiny import ARCHITECTURES, HYBRIDS, save, tiny_model

SHORT = texts("unrelated")["prompts"][0]
LONG = " ".join(texts("unrelated")["prompts"][:14])
MESSAGES = ["Why?", "Why not?", "Why not now, then?", "  padded  ", "(a) word", "Why?", "x " * 70]


def logprobs(scorer, system, messages):
    return scorer.logits([(system, message) for message in messages]).log_softmax(-1)


def plain_logprobs(model, system, message):
    ids = model.encode(model.render(system, message))
    return model.network(input_ids=torch.tensor([ids]), logits_to_keep=1).logits[0, -1].log_softmax(-1)


def assert_as_plain(scorer, model, system, messages=MESSAGES):
    expected = torch.stack([plain_logprobs(model, system, message) for message in messages])
    torch.testing.assert_close(logprobs(scorer, system, messages), expected, atol=3e-4, rtol=0)


def checked(model):
    scorer = Scorer(model)
    scorer.check(SHORT)
    return scorer


@pytest.fixture(scope="module", params=ARCHITECTURES)
def architecture(request):
    return request.param


@pytest.fixture(scope="module")
def model(architecture):
    return tiny_model(architecture)


def test_a_saved_checkpoint_gives_the_logits_of_plain_transformers(architecture, model, tmp_path, caplog):
    loaded = replace(ChatModel.load(str(save(model, tmp_path)), device="cpu"), day=model.day)
    usual = loaded.network.config.get_text_config()._attn_implementation
    scorer = checked(loaded)
    assert type(scorer.engine) is (ResumedEngine if architecture in HYBRIDS else PackedEngine)
    assert ("slower engine, because with queries packed its recurrent" in caplog.text) is (
        architecture in HYBRIDS
    )
    assert_as_plain(scorer, model, None)
    assert_as_plain(scorer, model, SHORT)
    # In this order, later prompts borrow all or part of an earlier one's stored start.
    for system in (LONG, LONG + " Be brief.", LONG[:700] + " Stop."):
        assert_as_plain(scorer, model, system, MESSAGES[:1])
    assert loaded.network.config.get_text_config()._attn_implementation == usual


def test_rows_under_many_prompts_come_back_in_their_order(model):
    asked = [(system, message) for message in MESSAGES[:2] for system in (SHORT, None, "Be terse.")]
    expected = torch.stack([plain_logprobs(model, *each) for each in asked])
    torch.testing.assert_close(checked(model).logits(asked).log_softmax(-1), expected, atol=3e-4, rtol=0)


def test_soft_queries_match_tokens_and_plain_gradients(model):
    if model.embeds_by_layer:
        with pytest.raises(InputError, match="use the default method"):
            Maker(model, "paper")
        return
    starts, ending = [tuple(range(15, 55)), tuple(range(100, 110))], (9, 8, 7)
    gradients = []
    for engine in (checked(model).engine, PlainEngine(model)):
        soft = model.embed(ending).requires_grad_()
        logits = engine.soft_logits([(start, soft) for start in starts])
        expected = model.network(input_ids=torch.tensor([starts[0] + ending])).logits[0, -1]
        torch.testing.assert_close(logits[0], expected, atol=2e-4, rtol=0)
        gradients += torch.autograd.grad(logits[:, 3].sum(), soft)
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_a_hybrid_is_never_packed_even_where_rounding_would_hide_the_fault():
    model = tiny_model("lfm2", initializer_range=0.02)
    model.network.bfloat16()
    assert type(checked(model).engine) is ResumedEngine


@pytest.mark.parametrize(
    ("misread", "engine", "notice"),
    [
        ({"packing"}, ResumedEngine, "with queries packed its output changes"),
        ({"packing", "cache"}, PlainEngine, "times slower, because with the prompt kept its output changes"),
    ],
)
def test_an_architecture_that_an_engine_changes_falls_back_and_says_why(caplog, misread, engine, notice):
    def spoil(_, args, options, output):
        output.logits *= 2 if any(options.get(name) is not None for name in misread) else 1

    model = tiny_model()
    model.network.register_forward_hook(spoil, with_kwargs=True)
    scorer = checked(model)
    assert type(scorer.engine) is engine
    assert notice in caplog.text
    assert_as_plain(scorer, model, SHORT)


def test_a_model_that_transformers_cannot_run_is_refused():
    model = tiny_model()
    model.network.lm_head.half()
    with pytest.raises(InputError, match="transformers cannot run tiny-llama here"):
        checked(model)


def test_a_model_split_between_devices_is_still_packed(tmp_path):
    """The disk stands in for a second GPU: the same hooks carry the tensors."""
    model = tiny_model()
    places = dict.fromkeys(["model.embed_tokens", "model.rotary_emb", "model.norm", "lm_head"], "cpu")
    places |= {"model.layers.0": "cpu", "model.layers.1": "disk", "model.layers.2": "disk"}
    scorer = checked(
        replace(model, network=dispatch_model(tiny_model().network, places, offload_dir=tmp_path))
    )
    assert type(scorer.engine) is PackedEngine
    assert_as_plain(scorer, model, SHORT)


def test_a_hybrids_prompt_is_computed_once():
    scorer = checked(tiny_model("lfm2"))
    logprobs(scorer, LONG, ["first"])
    before = scorer.engine.tokens_run
    logprobs(scorer, LONG, ["second"])
    assert scorer.engine.tokens_run - before < 20


def test_a_prompt_is_computed_once():
    scorer = Scorer(tiny_model())
    logprobs(scorer, LONG, ["first"])
    before = scorer.engine.tokens_run
    logprobs(scorer, LONG, ["second"])
    logprobs(scorer, LONG + " Be brief.", ["third"])
    assert before > 500
    assert scorer.engine.tokens_run - before < 50


def test_the_real_model_matches_too(smol):
    actual = logprobs(Scorer(smol), SHORT, MESSAGES[:3]).exp()
    expected = torch.stack([plain_logprobs(smol, SHORT, message) for message in MESSAGES[:3]]).exp()
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def test_the_templates_date_is_pinned_and_bos_is_not_doubled():
    model = tiny_model("llama")
    assert "02 Jan 2025" in model.render(SHORT, "Hi")
    assert "04 Mar 2031" in replace(model, day=date(2031, 3, 4)).render(SHORT, "Hi")
    assert Scorer(model).tokens(SHORT, "Hi").count(model.tokenizer.bos_token_id) == 1


def test_thinking_is_off():
    assert tiny_model("qwen3").render(SHORT, "Hi").endswith("<think>\n\n</think>\n\n")


def test_a_model_with_channels_is_read_in_its_final_one(caplog):
    model = tiny_model("gpt_oss")
    assert model.render(SHORT, "Hi").endswith("Hi<|end|><|start|>assistant<|channel|>final<|message|>")
    Maker(model)
    assert "can check only apps that skip that" in caplog.text


def test_a_model_that_always_thinks_is_refused():
    model = tiny_model()
    model.tokenizer.chat_template += "<think>\n"
    with pytest.raises(InputError, match=r"always thinks.*tellsign verify PROMPT_FILE"):
        Maker(model)


def test_earlier_turns_follow_the_prompt():
    text = tiny_model("gemma3_text").render("Be kind.", "And?", [("user", "Hi"), ("assistant", "Hello")])
    assert "user\nBe kind.\n\nHi</t>\n<t>assistant\nHello</t>\n<t>user\nAnd?</t>" in text


def test_a_template_without_a_system_role_gets_the_prompt_in_the_users_turn():
    assert f"user\n{SHORT}\n\nHi</t>" in tiny_model("gemma3_text").render(SHORT, "Hi")


def test_a_prompt_past_the_context_is_refused():
    with pytest.raises(InputError, match="holds only 64"):
        Maker(tiny_model(max_position_embeddings=64)).make(LONG, (), 2)


def test_the_store_drops_the_least_recently_used():
    def span():
        return Span(20, {0: torch.zeros(1, 20, 1)}, {0: torch.zeros(1, 20, 1)})

    store = StartStore(capacity=2 * 160)
    first, second, third = ((token,) * 20 for token in range(3))
    store.keep(first, [span()])
    store.keep(second, [span()])
    store.longest(first)
    store.keep(third, [span()])
    assert [bool(store.longest(tokens)) for tokens in (first, second, third)] == [True, False, True]


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple), min_size=1), st.integers(1, 30)
)
def test_each_sequence_in_a_trie_sees_exactly_itself(sequences, size):
    spelt = {}
    for trie in build_tries(sequences, size):
        for index, path in trie.paths.items():
            visible = (~trie.hidden()[path[-1]]).nonzero()[0]
            spelt[index] = tuple(trie.tokens[node] for node in visible)
            assert [trie.depths[node] for node in visible] == list(range(len(path)))
    assert spelt == dict(enumerate(sequences))


def test_eight_bits_stay_near_a_real_model_whatever_else_is_in_the_batch(smol):
    exact, asked = checked(smol), [(SHORT, query) for query in texts("queries")["starts"][:16]]
    if (kernel := quantised(exact.engine, exact.rows(asked[:8]))) is None:
        assert not cpu_has("vnni")
        pytest.skip("This CPU has no 8-bit products.")
    rough = Scorer(smol, exact.engine, kernel=kernel)
    found, expected = (scorer.logits(asked[8:]).softmax(-1) for scorer in (rough, exact))
    assert 0 < (found - expected).abs().sum(-1).mean() < 0.2
    assert (rough.logits(asked[-1:]).softmax(-1) - found[-1]).abs().sum() < 0.1
