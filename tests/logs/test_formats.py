"""Each vendor's log, with the traps that it holds. The OpenTelemetry samples come from its Python SDK."""

import base64
import copy
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pyarrow
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tellsign.base.errors import InputError
from tellsign.logs import Reply, read_replies

SAMPLES = Path(__file__).parent / "samples"
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
EPOCH = 1767225600
ASKED = [{"role": "assistant", "content": "An earlier reply."}, {"role": "user", "content": "Why?"}]
EARLIER = (("assistant", "An earlier reply."),)


def texts(replies):
    return [reply.response for reply in replies]


def completion(text, id="c1", finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"id": id, "object": "chat.completion", "created": EPOCH, "model": "gpt-4o", "choices": [choice]}


def test_otlp_counts_each_generation_once(read):
    replies, skipped = read((SAMPLES / "otlp.jsonl").read_bytes())
    assert replies[0] == Reply(
        "It left today.",
        "helpdesk",
        "Where is my parcel?",
        NEW_YEAR,
        "gpt-4o-2024-08-06",
        history=EARLIER,
        requested_model="gpt-4o",
    )
    assert texts(replies[1:]) == ["From numbered attributes.", "From OpenInference.", "From an older event."]
    assert [reply.model for reply in replies[2:]] == ["claude-3-haiku", "gpt-4o"]
    assert skipped == {
        "not a model's reply": 2,
        "failed request": 1,
        "redacted": 1,
        "logged twice": 1,
    }


def test_otlp_as_one_document_and_from_the_console_exporter(read):
    lines = (SAMPLES / "otlp.jsonl").read_text().splitlines()
    assert read(json.loads(lines[0]), "traces.json") == read(lines[0])
    assert read((SAMPLES / "console-exporter.json").read_bytes(), "out.json")[0] == read(lines[0])[0][:1]


def test_a_span_attribute_can_name_the_app(read):
    replies, _ = read((SAMPLES / "otlp.jsonl").read_bytes(), fields={"app": "gen_ai.request.model"})
    assert replies[0].app == "gpt-4o"


def test_phoenix_table(read):
    row = {
        "attributes.openinference.span.kind": "LLM",
        "attributes.llm.model_name": "gpt-4o",
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.content": "Because."}],
        "start_time": "2026-01-01T00:00:00Z",
    }
    assert read([row])[0] == [Reply("Because.", time=NEW_YEAR, model="gpt-4o")]


LITELLM = {
    "id": "c1",
    "call_type": "acompletion",
    "status": "success",
    "startTime": float(EPOCH),
    "model": "requested",
    "model_group": "smart",
    "metadata": {"user_api_key_alias": "helpdesk"},
    "messages": ASKED,
    "response": completion("Because."),
}


def test_litellm(read):
    others = [
        {"response": "As a string.", "metadata": {}},
        {"status": "failure", "response": None},
        {"cache_hit": True},
        {"response": completion("redacted-by-litellm")},
        {"response": None},
        {"call_type": "aembedding", "response": {"data": []}},
        {},
    ]
    replies, skipped = read([LITELLM, *(LITELLM | other for other in others)])
    assert replies == [
        Reply(
            "Because.", "helpdesk", "Why?", NEW_YEAR, "gpt-4o", history=EARLIER, requested_model="requested"
        ),
        Reply("As a string.", "smart", "Why?", NEW_YEAR, "requested", history=EARLIER),
    ]
    reasons = ["failed request", "served from a cache", "redacted", "no reply text", "not a model's reply"]
    assert skipped == dict.fromkeys([*reasons, "logged twice"], 1)


LANGFUSE = {
    "id": "o1",
    "trace_id": "t1",
    "project_id": "p1",
    "trace_name": "helpdesk",
    "type": "GENERATION",
    "level": "DEFAULT",
    "start_time": "2026-01-01 00:00:00.000000",
    "provided_model_name": "gpt-4o",
    "input": json.dumps(ASKED),
    "output": json.dumps({"role": "assistant", "content": "Because."}),
}
BECAUSE = Reply("Because.", "helpdesk", "Why?", NEW_YEAR, "gpt-4o", history=EARLIER)


def test_langfuse_export_folder(tmp_path):
    rows = [LANGFUSE, LANGFUSE | {"type": "SPAN"}, LANGFUSE | {"output": ""}, LANGFUSE | {"level": "ERROR"}]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "observations.parquet")
    trace = {"id": "t1", "name": "helpdesk", "project_id": "p1", "output": "Because."}
    (tmp_path / "traces.jsonl").write_text(json.dumps(trace))
    assert list(read_replies(tmp_path)) == [BECAUSE]


def test_langfuse_api(read):
    observation = {"id": "o1", "traceId": "t1", "type": "GENERATION", "startTime": "2026-01-01T00:00:00.000Z"}
    observation |= {"model": "gpt-4o", "input": {"messages": ASKED}, "output": {"content": "Because."}}
    page = {"data": [observation | {"traceName": "helpdesk"}], "meta": {"page": 1}}
    trace = {"id": "t1", "name": "helpdesk", "output": "Because.", "observations": [observation]}
    assert read(page, "page.json") == read(trace, "trace.json") == ([BECAUSE], {})


RESPONSES_API = {
    "object": "response",
    "model": "m",
    "error": None,
    "output": [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Because."}]},
    ],
}
ANTHROPIC = {
    "type": "message",
    "role": "assistant",
    "model": "m",
    "content": [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Because."}],
}
GEMINI = {
    "modelVersion": "m",
    "candidates": [{"content": {"parts": [{"text": "Hmm.", "thought": True}, {"text": "Because."}]}}],
}
OLLAMA = {
    "model": "m",
    "done": True,
    "message": {"role": "assistant", "content": "Because.", "thinking": "Hm"},
}


@pytest.mark.parametrize("body", [RESPONSES_API, ANTHROPIC, GEMINI, OLLAMA])
@pytest.mark.parametrize(
    "store", [lambda b: b, lambda b: {"response": b}, lambda b: {"response": json.dumps(b)}]
)
def test_stored_api_responses(read, body, store):
    assert read([store(body)]) == ([Reply("Because.", model="m")], {})


def test_batch_output(read):
    rows = [
        {"custom_id": "a", "response": {"status_code": 200, "body": completion("Because.")}, "error": None},
        {"custom_id": "b", "response": {"status_code": 429, "body": {"error": {"message": "Slow down"}}}},
        {"custom_id": "c", "response": None, "error": {"code": "batch_expired"}},
        {
            "custom_id": "d",
            "response": {"status_code": 200, "body": completion("Bec", "c2", "content_filter")},
        },
        {"custom_id": "e", "result": {"type": "succeeded", "message": ANTHROPIC}},
    ]
    replies, skipped = read(rows)
    assert replies == [Reply("Because.", time=NEW_YEAR, model="gpt-4o"), Reply("Because.", model="m")]
    assert skipped == {"failed request": 2, "stopped by a filter": 1}


TURNS = [
    {"from": "system", "value": "Be brief."},
    {"from": "human", "value": "One?"},
    {"from": "gpt", "value": "First."},
    {"from": "human", "value": "Two?"},
    {"from": "bard", "value": "Second."},
]


def test_sharegpt_logged_at_each_turn(read):
    replies, skipped = read(
        json.dumps([{"conversations": TURNS[:3]}, {"conversations": TURNS}]), "chats.json"
    )
    assert replies == [
        Reply("First.", prompt="One?", system="Be brief."),
        Reply(
            "Second.", prompt="Two?", system="Be brief.", history=(("user", "One?"), ("assistant", "First."))
        ),
    ]
    assert skipped == {"logged twice": 1}


def test_history_beside_a_response_is_not_counted(read):
    assert read([{"messages": ASKED, "response": "Because."}]) == (
        [Reply("Because.", prompt="Why?", history=EARLIER)],
        {},
    )


def node(parent, role, text, kind="text", **more):
    content = {"content_type": kind, "parts": [{"asset_pointer": "image"}, text]}
    message = {"author": {"role": role}, "content": content, "create_time": EPOCH, "recipient": "all"}
    return {"parent": parent, "message": message | {"metadata": {"model_slug": "gpt-4o"}} | more}


CHATGPT = {
    "current_node": "shown",
    "gizmo_id": "helpdesk",
    "mapping": {
        "root": {"parent": "shown", "message": None},
        "asked": node("root", "user", "Why?"),
        "thought": node("asked", "assistant", "Hmm.", "thoughts"),
        "tool": node("thought", "assistant", "search()", recipient="browser"),
        "shown": node(
            "tool",
            "assistant",
            '\ue200entity\ue202["word","Because"]\ue201.\ue200cite\ue202turn0search1\ue201',
        ),
        "abandoned": node("asked", "assistant", "Another branch."),
    },
}


def test_chatgpt_export_follows_the_visible_branch_even_round_a_cycle(read):
    assert read(json.dumps([CHATGPT]), "conversations.json") == (
        [replace(BECAUSE, history=())],
        {"not a model's reply": 2},
    )


def entry(text, status=200, method="POST", **content):
    request = {
        "method": method,
        "url": "https://me:SECRET@shop.test/chat/0b1f3c52-7a41-4c1e-9d55-1c2b3a4d5e6f/send?key=SECRET",
        "headers": [{"name": "Authorization", "value": "Bearer SECRET"}],
        "postData": {"text": json.dumps({"model": "asked-for", "messages": ASKED})},
    }
    response = {"status": status, "content": content | ({} if text is None else {"text": text})}
    return {"startedDateTime": "2026-01-01T01:00:00+01:00", "request": request, "response": response}


def har(*entries):
    return {"log": {"pages": [{"id": "page_1"}], "entries": list(entries)}}


def events(*chunks):
    return ": ping\r\n\r\n" + "".join(f"event: x\r\ndata: {json.dumps(c)}\r\n\r\n" for c in chunks)


HALVES = ["Be", "cause."]
BODIES = {
    "plain": json.dumps({"reply": "Because."}),
    "chat": events(*({"choices": [{"index": 0, "delta": {"content": h}}]} for h in HALVES))
    + "data: [DONE]\n\n",
    "responses": events(
        *({"type": "response.output_text.delta", "delta": h} for h in HALVES),
        {"type": "response.output_text.done", "text": "Because."},
    ),
    "anthropic": events(
        {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hmm."}},
        *({"type": "content_block_delta", "delta": {"type": "text_delta", "text": h}} for h in HALVES),
    ),
    "dify": events(*({"event": "message", "answer": h} for h in HALVES), {"event": "message_end"}),
    "ai sdk": events(
        {"type": "reasoning-delta", "delta": "Hm."}, *({"type": "text-delta", "delta": h} for h in HALVES)
    ),
    "older ai sdk": "".join(f"0:{json.dumps(h)}\n" for h in HALVES) + 'd:{"finishReason":"stop"}\n',
    "gemini": json.dumps([{"candidates": [{"content": {"parts": [{"text": h}]}}]} for h in HALVES]),
    "ollama": "\n".join(json.dumps({"message": {"content": h}, "done": False}) for h in HALVES),
}


@pytest.mark.parametrize("kind", BODIES)
def test_har_bodies(read, kind):
    encoded = entry(base64.b64encode(BODIES[kind].encode()).decode(), encoding="base64")
    for captured in (entry(BODIES[kind]), encoded):
        replies, _ = read("\ufeff" + json.dumps(har(captured)), "page.har")
        assert replies == [
            Reply("Because.", "shop.test/chat/*/send", "Why?", NEW_YEAR, "asked-for", history=EARLIER)
        ]


def test_har_entries_without_a_reply_are_counted(read):
    entries = [
        entry(None),
        entry("Blocked by the firewall.", 403),
        entry(events({"choices": [{"delta": {"content": "Be"}}]}, {"error": {"message": "overloaded"}})),
        entry("<html><title>Sign in</title></html>"),
        entry(json.dumps({"output": "a setting"}), method="GET"),
    ]
    expected = {"no reply text": 1, "failed request": 2, "not a model's reply": 2}
    assert read(har(*entries), "page.har") == ([], expected)


def test_a_field_in_a_har_body_can_be_named(read):
    captured = har(entry(json.dumps({"result": {"say": "Because."}})))
    replies, _ = read(captured, "page.har", fields={"response": "result.say"})
    assert [(r.response, r.app) for r in replies] == [("Because.", "shop.test/chat/*/send")]


RECORDS = [LITELLM, LANGFUSE, CHATGPT, RESPONSES_API, GEMINI, {"conversations": TURNS}, entry(BODIES["chat"])]
RECORDS += [
    {"response": "Yes.", "time": EPOCH},
    *map(json.loads, (SAMPLES / "otlp.jsonl").read_text().splitlines()),
]
JUNK = st.sampled_from([None, 0, -1.5, True, "", "x", "\ud83d", "[", [], [None], [[1]], [{}], {}, {"a": []}])


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(RECORDS), st.integers(0, 10_000), JUNK)
def test_a_record_of_the_wrong_shape_never_costs_the_rows_around_it(read, record, place, junk):
    record = copy.deepcopy(record)
    spots = list(places(record))
    holder, key = spots[place % len(spots)]
    holder[key] = junk
    replies, _ = read([{"response": "Before."}, record, {"response": "After."}])
    assert replies[0] == Reply("Before.")
    assert Reply("After.") in replies
    assert all(reply.response.encode() for reply in replies)


def test_an_unknown_shape_names_its_fields(read):
    with pytest.raises(InputError, match=r"first row has who, said.*the field setting response=said"):
        read([{"who": "bot", "said": "Hello."}])
