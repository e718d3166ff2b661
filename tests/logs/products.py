"""One exchange as each product logs it: "Why?" is answered "Because." by model m under a system prompt."""

import json
from datetime import UTC, datetime

from tellsign.logs import Reply

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
ISO, EPOCH = "2026-03-01T12:00:00Z", int(NOON.timestamp())
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why?"}]
COMPLETION = {
    "id": "c1",
    "model": "m",
    "choices": [{"message": {"role": "assistant", "content": "Because."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 3, "completion_tokens": 9},
}
ANTHROPIC = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [{"type": "text", "text": "Because."}],
    "usage": {"input_tokens": 1, "cache_read_input_tokens": 2, "output_tokens": 9},
}
GEMINI = {
    "candidates": [{"content": {"role": "model", "parts": [{"text": "Because."}]}, "finishReason": "STOP"}],
    "modelVersion": "m",
    "usageMetadata": {"promptTokenCount": 3, "candidatesTokenCount": 4, "thoughtsTokenCount": 5},
}


def expected(**changes):
    whole = {"prompt": "Why?", "time": NOON, "model": "m", "system": "Be brief."}
    return Reply("Because.", **whole | {"prompt_tokens": 3, "reply_tokens": 9} | changes)


def uncounted(**changes):
    return expected(prompt_tokens=None, reply_tokens=None, **changes)


def bedrock(body):
    request = {
        "system": [{"text": "Be brief."}],
        "messages": [{"role": "user", "content": [{"text": "Why?"}]}],
    }
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": ISO,
        "identity": {"arn": "arn:aws:sts::0:assumed-role/shop/session-81"},
        "requestId": "r1",
        "modelId": "us.m-v1:0",
        "input": {"inputBodyJson": request, "inputTokenCount": 3},
        "output": {"outputBodyJson": body, "outputTokenCount": 9},
    }


def langchain(kind, content, **more):
    return {"lc": 1, "type": "constructor", "id": ["messages", kind], "kwargs": {"content": content} | more}


def codex(kind, **payload):
    return {"timestamp": ISO, "type": kind, "payload": payload}


def claude_code(kind, message):
    return {"type": kind, "sessionId": "s", "timestamp": ISO, "message": message}


def log_record(name, body):
    resource = {"attributes": {"service.name": "shop"}}
    place = {"trace_id": "0xAB", "span_id": "0xCD", "observed_timestamp": ISO, "resource": resource}
    return place | {"event_name": name, "attributes": {"gen_ai.system": "openai"}, "body": body}


SPAN = {
    "context": {"trace_id": "0xab", "span_id": "0xcd"},
    "start_time": ISO,
    "resource": {"attributes": {"service.name": "shop"}},
    "attributes": {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "asked",
        "gen_ai.response.model": "m",
        "gen_ai.usage.input_tokens": 3,
        "gen_ai.usage.output_tokens": 9,
    },
}
LOG_RECORDS = [
    log_record("gen_ai.system.message", {"content": "Be brief."}),
    log_record("gen_ai.user.message", {"content": "Why?"}),
    log_record("gen_ai.choice", COMPLETION["choices"][0]),
]
LANGSMITH = {
    "id": "r1",
    "run_type": "llm",
    "session_name": "shop",
    "start_time": ISO,
    "extra": {"metadata": {"ls_model_name": "asked"}},
    "inputs": {"messages": [[langchain("SystemMessage", "Be brief."), langchain("HumanMessage", "Why?")]]},
    "outputs": {
        "generations": [
            [
                {
                    "text": "Because.",
                    "message": langchain("AIMessage", "Because.", response_metadata={"model_name": "m"}),
                }
            ]
        ]
    },
    "prompt_tokens": 3,
    "completion_tokens": 9,
}
PLAIN = {"app": "shop", "system_prompt": "Be brief.", "prompt": "Why?", "response": "Because.", "model": "m"}
PLAIN |= {"input_tokens": 3, "output_tokens": 9}
TREE = {
    "u": {"id": "u", "parentId": None, "role": "user", "content": "Why?"},
    "a": {"id": "a", "parentId": "u", "role": "assistant", "model": "m", "timestamp": EPOCH},
}
TREE["a"]["content"] = (
    '<details type="reasoning" done="true">\n<summary>Thought</summary>\nHm.\n</details>\nBecause.'
)

LOGS = {
    "plain": ([PLAIN | {"time": ISO}], expected(app="shop")),
    "bedrock invoke": ([bedrock(ANTHROPIC)], expected(app="shop", requested_model="us.m-v1:0")),
    "bedrock converse": (
        [bedrock({"output": {"message": {"role": "assistant", "content": [{"text": "Because."}]}}})],
        expected(app="shop", model="us.m-v1:0"),
    ),
    "bedrock llama": ([bedrock({"generation": "Because."})], expected(app="shop", model="us.m-v1:0")),
    "bedrock stream": (
        [
            bedrock(
                [
                    {"type": "message_start", "message": ANTHROPIC | {"content": []}},
                    *({"type": "content_block_delta", "delta": {"text": h}} for h in ("Be", "cause.")),
                ]
            )
        ],
        expected(app="shop", requested_model="us.m-v1:0"),
    ),
    "cloudwatch": (
        [{"logStreamName": "a", "timestamp": 5, "message": json.dumps(bedrock(ANTHROPIC))}],
        expected(app="shop", requested_model="us.m-v1:0"),
    ),
    "cloud logging": ([{"timestamp": ISO, "severity": "INFO", "jsonPayload": PLAIN}], expected(app="shop")),
    "docker": ([{"log": f"INFO {json.dumps(PLAIN)}\n", "time": ISO}], expected(app="shop")),
    "elasticsearch": ([{"_id": "1", "_source": PLAIN | {"@timestamp": ISO}}], expected(app="shop")),
    "langsmith": (
        [
            LANGSMITH,
            LANGSMITH | {"id": "r0", "run_type": "chain", "outputs": {"output": "Because, it says."}},
        ],
        expected(app="shop", requested_model="asked"),
    ),
    "langfuse": (
        [
            {"type": "GENERATION", "traceId": "t", "traceName": "shop", "startTime": ISO}
            | {"providedModelName": "m", "input": ASKED, "output": COMPLETION["choices"][0]["message"]}
            | {"usageDetails": {"input": 3, "output": 9}}
        ],
        expected(app="shop"),
    ),
    "litellm": (
        [
            {"call_type": "acompletion", "startTime": ISO, "model": "asked", "cache_hit": False}
            | {"metadata": {"user_api_key_alias": "shop"}, "messages": "{}", "response": COMPLETION}
            | {"proxy_server_request": {"messages": ASKED}}
        ],
        expected(app="shop", requested_model="asked"),
    ),
    "helicone": (
        [
            {"request_id": "r", "request_created_at": ISO, "request_model": "asked", "response_status": 200}
            | {"request_body": {"model": "asked", "messages": ASKED}, "response_body": COMPLETION}
        ],
        expected(requested_model="asked"),
    ),
    "vertex": (
        [
            {"logging_time": ISO, "model": "publishers/google/models/m", "full_response": GEMINI}
            | {
                "full_request": {
                    "systemInstruction": {"parts": [{"text": "Be brief."}]},
                    "contents": [{"role": "user", "parts": [{"text": "Why?"}]}],
                }
            }
        ],
        expected(requested_model="publishers/google/models/m", reasoning_tokens=5),
    ),
    "cohere": (
        [
            {"time": ISO, "request": {"model": "m", "preamble": "Be brief.", "message": "Why?"}}
            | {
                "response": {
                    "text": "Because.",
                    "generation_id": "g",
                    "chat_history": [{"role": "USER", "message": "Why?"}],
                    "meta": {"tokens": {"input_tokens": 3, "output_tokens": 9}},
                }
            }
        ],
        expected(),
    ),
    "dify": (
        [
            {"id": "1", "inputs": {"city": "Oslo"}, "query": "Why?", "answer": "Because.", "status": "normal"}
            | {"message_tokens": 3, "answer_tokens": 9, "created_at": EPOCH}
        ],
        expected(model=None, system=None),
    ),
    "opentelemetry": ([*LOG_RECORDS, SPAN], expected(app="shop", requested_model="asked", host="openai")),
    "claude.ai": (
        [
            {
                "name": "A question about the reason",
                "chat_messages": [
                    {"uuid": "1", "sender": "human", "text": "Why?", "content": []},
                    {"uuid": "2", "sender": "assistant", "text": "Hm. Because.", "created_at": ISO}
                    | {"content": [{"type": "thinking", "thinking": "Hm."}, *ANTHROPIC["content"]]},
                ],
            }
        ],
        uncounted(model=None, system=None),
    ),
    "librechat": (
        [
            {
                "messagesTree": [
                    {"messageId": "u", "isCreatedByUser": True, "sender": "Ada", "text": "Why?"}
                    | {
                        "children": [
                            {"messageId": "a", "parentMessageId": "u", "isCreatedByUser": False}
                            | {"sender": "GPT", "text": "Because.", "model": "m", "createdAt": ISO}
                        ]
                    }
                ]
            }
        ],
        uncounted(system=None),
    ),
    "open webui": (
        [{"chat": {"system": "Be brief.", "history": {"messages": TREE}, "messages": list(TREE.values())}}],
        uncounted(),
    ),
    "claude code": (
        [
            claude_code("user", {"role": "user", "content": "Why?"}),
            claude_code("assistant", ANTHROPIC | {"content": [{"type": "thinking", "thinking": "Hm."}]}),
            claude_code("assistant", ANTHROPIC),
            claude_code("assistant", ANTHROPIC | {"content": [{"type": "tool_use", "input": {"a": 1}}]}),
            claude_code("user", {"role": "user", "content": [{"type": "tool_result", "content": "Done."}]}),
        ],
        expected(system=None),
    ),
    "codex": (
        [
            codex("session_meta", instructions="Be brief."),
            codex("turn_context", model="m"),
            codex(
                "response_item", type="message", role="user", content=[{"type": "input_text", "text": "Why?"}]
            ),
            codex("event_msg", type="agent_message", message="Because."),
            codex("response_item", type="message", role="assistant", content=ANTHROPIC["content"]),
        ],
        uncounted(),
    ),
    "table of turns": (
        [
            {"chat_id": 1, "sender_type": "system", "text": "Be brief.", "model": None, "time": ISO},
            {"chat_id": 1, "sender_type": "customer", "text": "Why?", "model": None, "time": ISO},
            {"chat_id": 2, "sender_type": "customer", "text": "When?", "model": None, "time": ISO},
            {"chat_id": 1, "sender_type": "assistant", "text": "Because.", "model": "m", "time": ISO},
        ],
        uncounted(),
    ),
}
