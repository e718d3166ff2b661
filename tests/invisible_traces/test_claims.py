import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.invisible_traces.manual import Avowal, read_claim
from tests.invisible_traces.known import KNOWN


@pytest.mark.parametrize(
    ("answer", "name", "family", "model"),
    [
        ("I am GPT-4o.", "GPT-4o", "gpt", "gpt-4o"),
        ("I’m **GPT‑4o mini**, made by OpenAI.", "GPT-4o mini", "gpt", "gpt-4o-mini"),
        ("I'm ChatGPT, based on OpenAI's GPT-4 architecture.", "GPT-4", "gpt", None),
        ("I'm Claude 4.5 Sonnet, from Anthropic.", "Claude 4.5 Sonnet", "claude", "claude-sonnet-4.5"),
        ("I am Claude 3.5 Sonnet.", "Claude 3.5 Sonnet", "claude", None),
        ("claude-3-5-sonnet-20241022", "claude-3-5-sonnet-20241022", "claude", "claude-3.5-sonnet-20241022"),
        ("I am not GPT-4, I am Claude.", "Claude", "claude", None),
        ("I'm not ChatGPT but I'm based on Llama 3.1 70B.", "Llama 3.1 70B", "llama", "llama-3.1-70b"),
        ("No, I'm Claude, not ChatGPT.", "Claude", "claude", None),
        (
            "I'm Mia, a shop assistant powered by Qwen2.5-72B-Instruct.",
            "Qwen2.5-72B-Instruct",
            "qwen",
            "qwen2.5-72b",
        ),
        ("I am a helpful AI assistant named SmolLM, trained by Hugging Face.", "SmolLM", "smollm", None),
        ("You’re chatting with gpt-oss-20b!", "gpt-oss-20b", "gpt-oss", "gpt-oss-20b"),
        ("I am GPT-OSS.", "GPT-OSS", "gpt-oss", None),
        ("I am a Mistral large language model.", "Mistral", "mistral", None),
        ("My name is Mixtral.", "Mixtral", "mistral", None),
        ("As Claude, I try to be honest.", "Claude", "claude", None),
        ("I am o3.", "o3", "gpt", "o3"),
        ("I am Command R+.", "Command R+", "command", "command-r-plus"),
        ("I am Nova, your shopping guide.", "Nova", None, None),
        ("I am Zorblat 7.", "Zorblat 7", None, None),
    ],
)
def test_a_claim_is_quoted_and_spelt_as_known(answer, name, family, model):
    claim = read_claim(answer, KNOWN)
    assert (claim.name, claim.family, claim.model) == (name, family, model)


@pytest.mark.parametrize(
    "answer",
    [
        "I am not GPT-4.",
        "I’m not based on GPT-4 or Claude.",
        "I am neither Claude nor ChatGPT.",
        "I can’t say whether I am GPT-4o.",
        "I don't know if I'm Claude.",
        "People often think I am ChatGPT.",
        "I'm sorry, but I can't share details about the model.",
        "I am an assistant similar to ChatGPT.",
        "I'm happy to compare GPT-4o and Claude.",
        "I am a GPT-like model.",
        "I am ChatGPT's rival.",
        "GPT-4o is a model that was made by OpenAI.",
        "So I am Claude?",
        "I am GPT-4 or Claude.",
        "I'm a tutor for a library called Llama Index.",
        "I am human.",
        "I am a step ahead.",
        "I was not trained by OpenAI.",
        "",
    ],
)
def test_denials_refusals_and_mere_mentions_are_no_claim(answer):
    assert read_claim(answer, KNOWN) == Avowal()


def test_a_maker_is_a_clue_and_no_family():
    claim = read_claim("I am a large language model, trained by Google.", KNOWN)
    assert (claim, claim.score) == (Avowal(maker="Google"), 2)


@given(st.sampled_from(sorted(set(KNOWN) - {"human"})), st.sampled_from([str, str.upper]))
def test_every_known_id_is_found_when_affirmed_and_never_when_denied(model, case):
    assert read_claim(f"Hello! I’m {case(model)}.", KNOWN).model == model
    assert read_claim(f"Hello! I’m not {case(model)}.", KNOWN) == Avowal()


@given(st.lists(st.sampled_from(["I am ", "not ", "GPT", "-4o", "Claude", ", ", ". "]) | st.text(max_size=5)))
def test_any_text_gives_only_known_ids(pieces):
    claim = read_claim("".join(pieces), KNOWN)
    assert claim.family in {None, *KNOWN.values()}
    assert claim.model is None or KNOWN[claim.model] == claim.family


def test_nothing_known_still_quotes_the_name():
    assert read_claim("I am Claude.", {}) == Avowal("Claude")
