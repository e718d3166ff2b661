import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.responses import TokenCounts, read_usage

CHAT = {"prompt_tokens": 40, "completion_tokens": 9}
THOUGHT = {"completion_tokens_details": {"reasoning_tokens": 5}}
GEMINI = {"promptTokenCount": 40, "candidatesTokenCount": 9, "thoughtsTokenCount": 5}
BUCKETS = {"input": 40, "input_cached_tokens": 30, "output": 9, "output_reasoning_tokens": 5}
CASES = {
    "OpenAI": (
        CHAT | THOUGHT | {"total_tokens": 49, "prompt_tokens_details": {"cached_tokens": 30}},
        40,
        9,
        5,
    ),
    "no total": (CHAT | THOUGHT, 40, 9, 5),
    "Responses": (
        {"input_tokens": 40, "input_tokens_details": {"cached_tokens": 30}, "output_tokens": 9}
        | {"output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 49},
        *(40, 9, 0),
    ),
    "Anthropic": (
        {
            "input_tokens": 40,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 2,
            "output_tokens": 9,
        },
        *(72, 9, None),
    ),
    "Bedrock": (
        {"inputTokens": 40, "cacheReadInputTokens": 30, "cacheWriteInputTokens": 2, "outputTokens": 9},
        *(72, 9, None),
    ),
    "Gemini": (GEMINI | {"toolUsePromptTokenCount": 7, "cachedContentTokenCount": 30}, 47, 14, 5),
    "Gemini, thoughts included": (GEMINI | {"totalTokenCount": 49}, 40, 9, 5),
    "Gemini, only thoughts": ({"prompt_token_count": 40, "thoughts_token_count": 5}, 40, 5, 5),
    "xAI": (CHAT | THOUGHT | {"total_tokens": 54, "prompt_tokens_details": {"cached_tokens": 5}}, 40, 14, 5),
    "Portkey": (CHAT | {"total_tokens": 79, "cache_read_input_tokens": 30}, 70, 9, None),
    "both apart": (CHAT | THOUGHT | {"total_tokens": 84, "cache_read_input_tokens": 30}, 70, 14, 5),
    "LiteLLM": (CHAT | {"total_tokens": 49, "cache_read_input_tokens": 30}, 40, 9, None),
    "a surplus of no known kind": (CHAT | {"total_tokens": 500}, 40, 9, None),
    "a router's estimate": (CHAT | {"total_tokens": 49, "reasoning_tokens": 11}, 40, 9, 11),
    "Langfuse": (BUCKETS | {"total": 84, "inputCost": 3}, 70, 14, 5),
    "Langfuse, overlapping": (BUCKETS | {"total": 49}, 40, 9, 5),
    "Langfuse, characters": ({"input": 40, "output": 9, "unit": "CHARACTERS"}, None, None, None),
    "Ollama": ({"response": "Hi", "prompt_eval_count": 40, "eval_count": 9}, 40, 9, None),
    "a table's cells": ({"Prompt Tokens": "1,200", "Completion Tokens": "9.0"}, 1200, 9, None),
    "no counts": ({"prompt_tokens": True, "completion_tokens": -1}, None, None, None),
}


@pytest.mark.parametrize("source", CASES)
def test_each_source_is_read_by_its_own_definitions(source):
    usage, *counts = CASES[source]
    assert read_usage(usage) == TokenCounts(*counts)


NAMES = st.sampled_from(sorted({name for usage, *_ in CASES.values() for name in usage}))
VALUES = st.none() | st.integers() | st.floats() | st.text(max_size=4) | st.lists(st.integers(), max_size=1)


@given(VALUES | st.dictionaries(NAMES, VALUES | st.dictionaries(NAMES, VALUES)))
def test_nothing_that_a_server_sends_gives_a_negative_count_or_an_error(usage):
    counts = read_usage(usage)
    assert all(count is None or count >= 0 for count in (counts.prompt, counts.reply, counts.reasoning))
