"""Every way of reaching an HTTP app behaves the same. The shapes follow each vendor's API reference."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tellsign.targets import Limits, Query, open_target, why_unusable
from tests.targets.loopback import KEY, LOGIN_PAGE, QUICK, Reply, chat, error, ndjson, queries, sse

BEARER = ("authorization", f"Bearer {KEY}")


@dataclass
class Api:
    settings: str
    path: str
    auth: tuple[str, str]
    asked: Callable
    """The one user message of a request; fails on anything else."""
    whole: Callable
    """A response with reasoning beside the text."""
    streamed: Callable
    filtered: object
    usage: dict
    """30 prompt and 7 reply tokens, in the vendor's fields."""
    switch: str | None
    """What turns thinking off."""
    last_event: Callable = dict
    """The event in which a stream gives its usage."""


def only(items):
    [item] = items
    return item


def response(text, **fields):
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm"}]}
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"model": "served", "error": None, "output": [thought, message], **fields}


def candidate(*parts, finish="STOP"):
    return {
        "candidates": [{"content": {"parts": list(parts)}, "finishReason": finish}],
        "modelVersion": "served",
    }


def chat_api(settings, path, auth):
    return Api(
        settings,
        path,
        auth,
        lambda body: only(body["messages"])["content"],
        lambda text: chat(text, reasoning_content="Hmm"),
        lambda text: sse(
            {"model": "", "choices": [], "prompt_filter_results": []},
            ": ping",
            {"choices": [{"delta": {"reasoning": "Hmm"}}]},
            *({"model": "served", "choices": [{"delta": {"content": c}}]} for c in text),
            {"choices": [], "usage": {}},
            "data: [DONE]",
        ),
        chat("Half a", "content_filter"),
        {"usage": {"prompt_tokens": 30, "completion_tokens": 7}},
        '"reasoning_effort":"none"',
    )


APIS = {
    "openai": chat_api('url = "URL/v1"', "/v1/chat/completions", BEARER),
    "azure": chat_api(
        'url = "URL/openai/deployments/d?api-version=2024-10-21"',
        "/openai/deployments/d/chat/completions?api-version=2024-10-21",
        ("api-key", KEY),
    ),
    "azure v1": chat_api('url = "URL"\nprotocol = "azure"', "/openai/v1/chat/completions", ("api-key", KEY)),
    "responses": Api(
        'url = "URL/v1/responses"',
        "/v1/responses",
        BEARER,
        lambda body: body["store"] is False and only(body["input"])["content"],
        response,
        lambda text: sse(
            {"type": "response.created", "response": {"output": []}},
            {"type": "response.output_text.delta", "delta": text},
            {"type": "response.completed", "response": response(text)},
        ),
        response("Half a", incomplete_details={"reason": "content_filter"}),
        {"usage": {"input_tokens": 30, "output_tokens": 7}},
        '"reasoning":{"effort":"none"}',
        lambda usage: {"type": "response.completed", "response": response("Fine", **usage)},
    ),
    "anthropic": Api(
        'url = "URL"\nprotocol = "anthropic"',
        "/v1/messages",
        ("x-api-key", KEY),
        lambda body: body["max_tokens"] and only(body["messages"])["content"],
        lambda text: {"content": [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}]},
        lambda text: sse(
            {
                "type": "message_start",
                "message": {
                    "content": [],
                    "model": "served",
                    "usage": {"input_tokens": 10, "output_tokens": 1},
                },
            },
            'event: ping\ndata: {"type": "ping"}',
            {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hmm"}},
            *({"type": "content_block_delta", "delta": {"type": "text_delta", "text": c}} for c in text),
            {"type": "message_stop"},
        ),
        {"content": [{"type": "text", "text": "Half a"}], "stop_reason": "refusal"},
        {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 7}},
        '"thinking":{"type":"disabled"}',
    ),
    "gemini": Api(
        'url = "URL"\nprotocol = "gemini"',
        "/v1beta/models/m:generateContent",
        ("x-goog-api-key", KEY),
        lambda body: only(only(body["contents"])["parts"])["text"],
        lambda text: candidate({"text": "Hmm", "thought": True}, {"text": text}),
        lambda text: sse(
            candidate({"text": "Hmm", "thought": True}, finish=None),
            *(candidate({"text": c}, finish=None) for c in text),
            candidate(),
        ),
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}},
        '"thinkingConfig":{"thinkingBudget":0}',
    ),
    "ollama": Api(
        'url = "URL/api/chat"',
        "/api/chat",
        BEARER,
        lambda body: only(body["messages"])["content"],
        lambda text: {"message": {"content": text, "thinking": "Hmm"}, "done_reason": "stop"},
        lambda text: ndjson(
            {"message": {"content": "", "thinking": "Hmm"}},
            *({"message": {"content": c}, "done": False} for c in text),
            {"message": {"content": ""}, "done": True},
        ),
        error(400, "Blocked by the gateway", code="content_filter"),
        {"prompt_eval_count": 30, "eval_count": 7},
        '"think":false',
    ),
    "dify": Api(
        'url = "URL/v1"\nprotocol = "dify"',
        "/v1/chat-messages",
        BEARER,
        lambda body: body["user"] and body["conversation_id"] == "" and body["query"],
        lambda text: {"event": "message", "answer": f"<think>Hmm</think>\n{text}", "conversation_id": "c1"},
        lambda text: sse(
            "event: ping",
            {"event": "agent_thought", "thought": "Hmm"},
            *({"event": "agent_message", "answer": c} for c in text),
            {"event": "message", "answer": text},
            {"event": "message_end"},
        ),
        sse({"event": "message", "answer": "Half a"}, {"event": "message_replace", "answer": "Not allowed."}),
        {"metadata": {"usage": {"prompt_tokens": 30, "completion_tokens": 7}}},
        None,
    ),
    "template": Api(
        'url = "URL/ask"\nbody = {say = "{{query}}"}\nreply = "$.out.text"\nend = "$.done"\n'
        'not_replies = ["can\'t discuss"]',
        "/ask",
        BEARER,
        lambda body: body["say"],
        lambda text: {"out": {"text": f"<think>Hmm</think>\n\n{text}"}},
        lambda text: sse({"status": "started"}, *({"out": {"text": c}} for c in text), {"done": True}),
        {"out": {"text": "Sorry, I can’t discuss that."}},
        {"usage": {"input_tokens": 30, "output_tokens": 7}},
        None,
    ),
}


@pytest.fixture(params=APIS)
def api(request):
    return APIS[request.param]


@pytest.fixture
def connect(api, serve, app_file, monkeypatch):
    def start(answer, **options):
        server = serve(answer)
        monkeypatch.setenv("APP_KEY", KEY)
        path = app_file(api.settings.replace("URL", server.url))
        return open_target(path, model="m", key_env="APP_KEY", **{"limits": QUICK, **options}), server

    return start


@pytest.mark.parametrize("form", ["whole", "streamed"])
def test_each_query_is_a_new_conversation_and_gets_its_own_reply_without_reasoning(api, connect, form):
    def answer(seen):
        reply = getattr(api, form)(f"re: {api.asked(seen.json)} ")
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        reply.headers["set-cookie"] = "conversation=1"
        return reply

    target, server = connect(answer)
    asked = [Query('Say "hi"\n\\ {{uuid}} ${HOME} 茶\u2028🍵'), *queries(4)]
    exchanges = target.ask(asked)
    assert [(e.query, e.text, e.problem) for e in exchanges] == [(q, f"re: {q.text} ", None) for q in asked]
    header, key = api.auth
    sent = [(seen.path, seen.headers[header], seen.headers["cookie"]) for seen in server.seen]
    assert sent == [(api.path, key, None)] * 5


@pytest.mark.parametrize(
    "cause", ["filtered", "empty", "error body", "error event", "login page", "wrong shape"]
)
def test_what_is_not_a_reply_is_never_text_and_the_run_goes_on(api, connect, cause):
    broken = api.streamed("Half a")
    is_sse = "event-stream" in broken.headers["content-type"]
    broken.body += ("data: " if is_sse else "") + '{"error": "The engine died"}\n\n'
    bad, words = {
        "filtered": (api.filtered, "canned" if api is APIS["template"] else "filter"),
        "empty": (api.whole(" \n"), "empty"),
        "error body": ({"error": {"message": "The engine died"}}, "The engine died"),
        "error event": (broken, "The engine died"),
        "login page": (Reply(LOGIN_PAGE, headers={"content-type": "text/html"}), "login page"),
        "wrong shape": ({"data": [{"id": 1}]}, "{data: [{id: number}]}"),
    }[cause]
    target, _ = connect(lambda seen: bad if api.asked(seen.json) == "q1" else api.whole("Fine"))
    exchanges = target.ask(queries(3))
    assert [(e.text, e.fatal) for e in exchanges] == [("Fine", False), (None, False), ("Fine", False)]
    assert words in why_unusable(exchanges, quote=True)


@pytest.mark.parametrize("label", ["text/plain", "application/json", "text/html", "text/event-stream"])
@pytest.mark.parametrize("form", ["whole", "streamed"])
def test_a_response_is_read_whatever_its_label(api, connect, form, label):
    reply = getattr(api, form)("Fine")
    body = reply.body if isinstance(reply, Reply) else reply
    assert connect(Reply(body, headers={"content-type": label}))[0].ask(queries(1))[0].text == "Fine"


def test_a_stream_without_its_end_is_retried_and_never_judged(api, connect):
    broken = api.streamed("Fine")
    broken.body = "".join(broken.body.rstrip().splitlines(keepends=True)[:-1])
    [exchange] = connect(broken)[0].ask(queries(1))
    assert (exchange.text, exchange.cause) == (None, "the stream ended before the reply did")
    target, _ = connect(
        lambda seen: api.streamed("Fine") if seen.number else broken, limits=Limits(retries=1)
    )
    assert [(e.text, e.requests) for e in target.ask(queries(1))] == [("Fine", 2)]


def test_a_relays_notice_is_not_the_models_reply(api, connect):
    [exchange] = connect(api.whole("⚠️ Upstream timed out. Please retry."))[0].ask(queries(1))
    assert (exchange.text, "notice" in exchange.cause) == (None, True)


def test_a_bad_key_costs_one_request_and_is_not_shown(connect, tmp_path):
    target, server = connect(
        error(401, f"Incorrect API key provided: {KEY}."), transcript=tmp_path / "t.jsonl"
    )
    exchanges = target.ask(queries(5)) + target.ask(queries(2))
    assert [(e.text, e.fatal) for e in exchanges] == [(None, True)] * 7
    assert "HTTP 401" in why_unusable(exchanges)
    assert len(server.seen) == 1
    assert KEY not in repr(exchanges) + target.name + (tmp_path / "t.jsonl").read_text()


def test_a_redirect_is_not_followed(connect, serve):
    elsewhere = serve(chat("Got your key"))
    target, _ = connect(Reply("", 307, {"location": f"{elsewhere.url}/login?ticket=1"}))
    [exchange] = target.ask(queries(1))
    assert exchange.fatal
    assert exchange.problem.endswith(f"not followed: {elsewhere.url}/login")
    assert elsewhere.seen == []


def test_every_wish_is_either_sent_or_recorded_as_dropped(api, connect):
    target, server = connect(api.whole("Fine"))
    [exchange] = target.ask([Query("Hi", 4, temperature=0.25, logprobs=True, system="Speak Dutch.")])
    sent = server.seen[0].data.decode()
    assert ("0.25" in sent) != ("temperature" in exchange.dropped)
    assert ("logprobs" in sent) != ("logprobs" in exchange.dropped)
    assert sent.count("Speak Dutch.") == 1
    assert ("Speak Dutch.\\n\\nHi" in sent) == ("system" in exchange.dropped)


def spoil(value, data):
    """The same JSON with one part replaced by something of any type."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        place = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[place] = spoil(value[place], data)
        return value
    return data.draw(st.sampled_from([None, True, 1e999, "", "\ud800", [], [None], {}, {"error": [{}]}]))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_malformed_response_is_an_exchange_not_an_exception(api, connect, tmp_path, data):
    body = json.dumps(spoil(api.whole("Fine"), data))
    (tmp_path / "t.jsonl").unlink(missing_ok=True)
    target, _ = connect(body, transcript=tmp_path / "t.jsonl")
    [exchange] = target.ask([Query("Hi", logprobs=True)])
    assert (exchange.text is None) == bool(exchange.problem)


def test_history_is_sent_as_turns_or_quoted_and_recorded_as_dropped(api, connect):
    target, server = connect(api.whole("Fine"))
    [exchange] = target.ask([Query("Why?", history=(("user", "Tea?"), ("assistant", "No.")))])
    body = server.seen[0].json
    if "history" in exchange.dropped:
        assert api in (APIS["dify"], APIS["template"])
        assert api.asked(body) == "User: Tea?\n\nAssistant: No.\n\nUser: Why?"
    else:
        turns = body.get("messages") or body.get("input") or body["contents"]
        assert [turn["role"] for turn in turns] == [
            "user",
            "model" if "contents" in body else "assistant",
            "user",
        ]
        assert [turn.get("content") or only(turn["parts"])["text"] for turn in turns] == [
            "Tea?",
            "No.",
            "Why?",
        ]


def test_thinking_is_switched_off_on_request_only(api, connect):
    target, server = connect(api.whole("Fine"))
    usual, off = target.ask([Query("Hi"), Query("Hi", thinking=False)])
    assert (usual.thought, off.thought, "thinking" in off.dropped) == (True, True, api.switch is None)
    sent = [seen.data.decode() for seen in server.seen]
    assert [api.switch in body for body in sent] == [False, True] if api.switch else sent[0] == sent[1]


@pytest.mark.parametrize("form", ["whole", "streamed"])
def test_tokens_are_counted(api, connect, form):
    reply = api.whole("Fine") | api.usage
    if form == "streamed":
        reply = api.streamed("Fine")
        last = api.last_event(api.usage)
        reply.body += (sse if "event-stream" in reply.headers["content-type"] else ndjson)(last).body
    [exchange] = connect(reply)[0].ask(queries(1))
    assert (exchange.text, exchange.prompt_tokens, exchange.reply_tokens) == ("Fine", 30, 7)
