"""Every reader counts tokens alike."""

import json

import pytest

APART = {"prompt_tokens": 7, "completion_tokens": 4, "total_tokens": 111}
APART |= {"cache_read_input_tokens": 60, "completion_tokens_details": {"reasoning_tokens": 40}}
BODY = {"choices": [{"message": {"role": "assistant", "content": "By ferry."}}], "usage": APART}
CHUNKS = [{"choices": [{"delta": {"content": "By ferry."}}]}, {"choices": [], "usage": APART}]
BUCKETS = {"input": 7, "input_cache_read": 60, "output": 4, "output_reasoning": 40}
SPAN = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 67, "gen_ai.usage.output_tokens": 44}
SPAN |= {"gen_ai.usage.cache_read.input_tokens": 60, "gen_ai.usage.reasoning.output_tokens": 40}


@pytest.mark.parametrize(
    "row",
    [
        BODY,
        {"response": "By ferry.", "usage": json.dumps(APART)},
        {"response": "By ferry.", **APART},
        {"response": BODY, "prompt_tokens": 7, "completion_tokens": 4},
        {"response": "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in CHUNKS)},
        {"call_type": "acompletion", "response": BODY},
        {"type": "GENERATION", "output": "By ferry.", "usageDetails": BUCKETS, "usage": {"input": 7}},
        {"traceId": "a1", "attributes": SPAN},
    ],
)
def test_cached_and_reasoning_tokens_are_included(read, row):
    (reply,), _ = read([row], textless=True)
    assert (reply.prompt_tokens, reply.reply_tokens, reply.reasoning_tokens) == (67, 44, 40)


def test_bedrock_counts_its_cache_apart_also_without_bodies(read):
    sent = {"inputTokenCount": 7, "cacheReadInputTokenCount": 50, "cacheWriteInputTokenCount": 10}
    row = {"schemaType": "ModelInvocationLog", "input": sent, "output": {"outputTokenCount": 4}}
    (reply,), _ = read([row], textless=True)
    assert (reply.prompt_tokens, reply.reply_tokens, reply.reasoning_tokens) == (67, 4, None)


def test_a_number_as_the_answer_is_no_count(read):
    (reply,), _ = read([{"input": "12", "output": "144", "usage": None}])
    assert (reply.response, reply.prompt_tokens, reply.reply_tokens) == ("144", None, None)
