import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.identity import Reference
from tellsign.names import KnownModels, allows, covers, families_in, forbids, parse_model, same_model

ARN = "arn:aws:bedrock:eu-west-1:123456789012"
SPELLINGS = {
    ("claude", "claude-opus-4.5"): [
        "claude-opus-4-5-20251101",
        "anthropic/claude-opus-4.5",
        "Claude 4.5 Opus",
        "Opus 4.5",
        "claude-opus-4-5@20251101",
        "claude-opus-4-5-20251101-thinking",
        "claude-opus-4-5[1m]",
        "anthropic:claude-opus-4-5",
        "databricks-claude-opus-4-5",
        "bedrock/converse/us-gov.anthropic.claude-opus-4-5-20251101-v1:0",
        f"{ARN}:inference-profile/eu.anthropic.claude-opus-4-5-20251101-v1:0",
    ],
    ("claude", "claude-opus-4.6"): ["global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6-fast"],
    ("claude", "claude-sonnet-4"): ["claude-sonnet-4-0", "claude-4-sonnet", "claude-sonnet-4-20250514"],
    ("claude", "claude-3.5-sonnet-20241022"): [
        "claude-3-5-sonnet-v2@20241022",
        "anthropic.claude-3-5-sonnet-20241022-v2:0:200k",
    ],
    ("claude", "claude-2.1"): ["anthropic.claude-v2:1"],
    ("claude", "claude-opus-9.5"): ["us.anthropic.claude-opus-9-5-20290101-v1:0"],
    ("gpt", "gpt-4o"): [
        "azure/gpt-4o",
        "GPT4o",
        "prod-gpt-4o-eastus2",
        "acme_gpt_4o",
        "openai/gpt-4o:online",
    ],
    ("gpt", "gpt-4o-mini"): ["gpt-4o-mini-2024-07-18", "gpt4omini"],
    ("gpt", "gpt-4o-2024-08-06"): ["openrouter/openai/gpt-4o-2024-08-06"],
    ("gpt", "gpt-3.5-turbo-0125"): ["gpt-35-turbo-0125"],
    ("gpt", "gpt-4.1"): ["gpt-41", "gpt-4.1-2025-04-14"],
    ("gpt", "gpt-5-chat"): ["gpt-5-chat-latest"],
    ("gpt", "o3-mini"): ["o3-mini-high", "o3-mini-2025-01-31"],
    ("gpt-oss", "gpt-oss-120b"): ["gpt-oss:120b", "openai.gpt-oss-120b-1:0", "openai/gpt-oss-120b-maas"],
    ("gemini", "gemini-2.5-pro"): [
        "models/gemini-2.5-pro-preview-05-06",
        "projects/p/locations/global/publishers/google/models/gemini-2.5-pro:generateContent",
    ],
    ("gemini", "gemini-1.5-flash-8b"): ["google/gemini-flash-1.5-8b"],
    ("llama", "llama-3.1-8b"): [
        "llama3.1:8b-instruct-q4_K_M",
        "meta-llama/Meta-Llama-3.1-8B-Instruct-Turbo",
        "us.meta.llama3-1-8b-instruct-v1:0",
        "accounts/fireworks/models/llama-v3p1-8b-instruct",
        "@cf/meta/llama-3.1-8b-instruct-fp8",
        "hf.co/bartowski/Meta-Llama-3.1-8B-Instruct-GGUF:IQ4_XS",
        "llama-3.1-8b-instant",
        "C:\\models\\Llama-3.1-8B.Q4_K_M.gguf",
        "/hub/models--meta-llama--Llama-3.1-8B-Instruct/snapshots/0e9e39f",
    ],
    ("llama", "llama-4-scout"): ["meta-llama/Llama-4-Scout-17B-16E-Instruct"],
    ("qwen", "qwen2.5-7b"): ["qwen2.5:7b", "Qwen/Qwen2.5-7B-Instruct-AWQ", "qwen/qwen-2.5-7b-instruct:free"],
    ("deepseek", "deepseek-r1"): ["us.deepseek.r1-v1:0", "deepseek-ai/DeepSeek-R1", "deepseek-r1:671b"],
    ("deepseek", "deepseek-v3-0324"): ["deepseek/deepseek-chat-v3-0324"],
    ("deepseek", "deepseek-chat"): ["deepseek/deepseek-chat"],
    ("mistral", "mistral-7b-v0.2"): ["mistral.mistral-7b-instruct-v0:2"],
    ("mistral", "mistral-small-3.2-24b"): ["mistral-small3.2:24b", "mistral-small-2506"],
    ("command", "command-r-plus"): ["cohere.command-r-plus-v1:0", "Command R+"],
    ("nova", "nova-pro-v1"): ["us.amazon.nova-pro-v1:0", "amazon/nova-pro-v1"],
    ("phi", "phi-4"): ["phi4:latest"],
    ("claude", None): ["claude", "Claude"],
    ("gpt", None): ["gpt", "ChatGPT"],
    (None, "deepseek-r1-distill-llama-70b"): ["deepseek-ai/DeepSeek-R1-Distill-Llama-70B"],
    (None, None): [
        "",
        "prod-chat",
        "nova-support-bot",
        "step-2-summarise",
        "EleutherAI/gpt-j-6b",
        "magnum-opus-writer",
        f"{ARN}:application-inference-profile/a1b2c3d4",
    ],
}


@pytest.mark.parametrize(("name", "right"), [(n, right) for right, names in SPELLINGS.items() for n in names])
def test_spellings(name, right):
    assert parse_model(name) == right


def test_every_shipped_id_is_read_as_itself():
    for model in Reference.load(None).models:
        if model.family not in ("other", "human"):
            assert parse_model(model.name).family == model.family
            assert same_model(model.name, parse_model(model.name).model)


@pytest.mark.parametrize(
    ("name", "families"),
    [
        ("deepseek-r1-distill-llama-70b", {"deepseek", "llama"}),
        ("deepseek-r1:14b", {"deepseek", "qwen"}),
        ("nvidia/Llama-3.1-Nemotron-70B-Instruct-HF", {"llama", "nemotron"}),
        ("NousResearch/Nous-Hermes-2-Yi-34B", {"yi"}),
        ("ft:gpt-4o-mini-2024-07-18:acme::A1b2", {"gpt"}),
    ],
)
def test_a_derived_model_has_no_family_but_a_forbidden_base_is_seen(name, families):
    assert (parse_model(name).family, families_in(name)) == (None, families)
    assert all(forbids(family, name) and allows(family, name) is None for family in families)
    assert forbids("claude", name) is False


@pytest.mark.parametrize(
    ("a", "b", "same", "covered"),
    [
        ("claude-3-opus-20240229", "anthropic/claude-3-opus", True, True),
        ("qwen3:30b", "Qwen/Qwen3-30B-A3B", True, True),
        ("gpt-4o", "gpt-4o-2024-08-06", None, True),
        ("gpt-4o-2024-08-06", "gpt-4o", None, None),
        ("claude", "claude-opus-4-6", None, True),
        ("opus", "claude-opus-4-6", None, True),
        ("gemini-2.5", "gemini-2.5-pro", None, True),
        ("deepseek-chat", "deepseek-v3.2", None, None),
        ("mistral-large-latest", "mistral-large-2411", None, True),
        ("gpt-4o", "gpt-4o-helpdesk", None, None),
        ("gpt-4o", "prod-chat", None, None),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False, False),
        ("gpt-4o", "gpt-4o-mini", False, False),
        ("gpt-4", "gpt-4o", False, False),
        ("gpt", "gpt-oss-20b", False, False),
        ("opus", "claude-sonnet-4-6", False, False),
        ("claude-opus-4", "claude-opus-4-1", False, False),
        ("llama3.1:8b", "llama3.1:70b", False, False),
        ("gemini-2.5-flash", "gemini-2.5-flash-lite", False, False),
    ],
)
def test_two_names_are_one_model_or_two_or_leave_it_open(a, b, same, covered):
    assert (same_model(a, b), same_model(b, a), covers(a, b)) == (same, same, covered)


@pytest.mark.parametrize(
    ("pattern", "name", "answer"),
    [
        ("claude-opus-*", "us.anthropic.claude-opus-4-6-v1", True),
        ("claude-opus-4-*", "anthropic/claude-opus-4.6", True),
        ("claude-opus-*", "claude-sonnet-4-6", False),
        ("claude-opus-*", "claude", None),
        ("anthropic/*", "anthropic/claude-opus-4.6", True),
        ("*-mini", "gpt-4o-mini-2024-07-18", True),
        ("gpt-4*", "gpt-5", False),
        ("house-model [eu]", "House-Model [EU]", True),
        ("deepseek", "prod-chat", None),
    ],
)
def test_patterns(pattern, name, answer):
    assert (allows(pattern, name), forbids(pattern, name)) == (answer, answer)


def test_a_forbidden_model_takes_in_its_fine_tunes():
    assert forbids("gpt-4o-mini", "ft:gpt-4o-mini-2024-07-18:acme::A1b2")
    assert forbids("deepseek-r1", "deepseek-r1-distill-llama-70b")
    assert not forbids("gpt-4o", "ft:gpt-4o-mini-2024-07-18:acme::A1b2")


def test_names_are_matched_to_a_reference():
    families = {"gpt-4o": "gpt", "gpt-4o-2024-08-06": "gpt", "gpt-4o-mini": "gpt", "inkling": "other"}
    known = KnownModels(families | {"Helpdesk v2": "claude", "claude-opus-9-5": "claude", "ash-1": "ash"})
    assert known.resolve("helpdesk V2") == ("claude", "Helpdesk v2")
    assert known.resolve("anthropic/claude-opus-9.5") == ("claude", "claude-opus-9-5")
    assert known.resolve("vendor/Inkling") == (None, "inkling")
    assert known.resolve("gpt-9") == ("gpt", "gpt-9")
    assert known.resolve("ASH") == ("ash", None)
    assert known.matching("azure/gpt-4o") == ("gpt-4o", "gpt-4o-2024-08-06")
    assert known.matching("claude") == known.matching("cla*") == ("Helpdesk v2", "claude-opus-9-5")
    assert known.matching("gpt-9") == known.matching("deepseek-chat") == known.matching("gtp") == ()


WORDS = [
    "claude",
    "gpt",
    "o",
    "opus",
    "llama",
    "deepseek",
    "r1",
    "nova",
    "4",
    "5",
    "4o",
    "8b",
    "0125",
    "v1",
    "*",
]


@given(st.lists(st.sampled_from([*WORDS, *"-.:/@"]) | st.text(max_size=3), max_size=9).map("".join))
def test_no_name_differs_from_itself(name):
    assert same_model(name, name) is not False
    assert forbids(name, name) is not False


@pytest.mark.parametrize(
    ("name", "is_forbidden", "is_allowed"),
    [
        ("/srv/qwen2.5-7b/snapshots/9f2c", True, True),
        ("D:\\weights\\Qwen3-8B\\awq\\model.safetensors", True, True),
        ("/srv/qwen/latest", True, True),
        ("qwencoder", True, True),
        ("/srv/qwen3-8b/checkpoint-500", True, None),
        ("/home/qwen/zorblat", None, None),
    ],
)
def test_a_model_is_found_in_a_path_and_without_its_joints(name, is_forbidden, is_allowed):
    assert (forbids("qwen", name), allows("qwen", name)) == (is_forbidden, is_allowed)
