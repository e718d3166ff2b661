"""From a copied request to a working app.toml."""

import json
import re
import shlex
import stat
from collections import Counter
from email import message_from_bytes
from itertools import accumulate
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

from tellsign import InputError, TargetError, connect, identify, open_target
from tellsign.connecting.capture import read_capture
from tellsign.targets import Query
from tests.connecting.captures import SAID, answer, assert_exact, curl, entry, har
from tests.connecting.fronts.script import THOUGHT, pieces
from tests.counts.real import prompt_tokens
from tests.targets.loopback import KEY, LOGIN_PAGE, Reply, error, ndjson, sse

UUID = "3f2b8c1e-9d4a-4b7e-8a61-0c5d7e9f1a23"


def musing(text):
    return pieces(THOUGHT + text[::-1])


def named(name, data):
    return f"event: {name}\n" + "\n".join(f"data: {line}" for line in data.split("\n"))


SHAPES = {
    "nested": lambda t: {"id": UUID, "message": "Request done", "data": {"out": t, "thinking": THOUGHT + t}},
    "sources": lambda t: {"answer": t, "sources": [{"text": THOUGHT + t}], "suggestions": [t[::-1]]},
    "history": lambda t: {
        "messages": [
            {"role": r, "content": c} for r, c in [("assistant", THOUGHT), ("user", t * 2), ("assistant", t)]
        ]
    },
    "blocks": lambda t: {"content": [{"type": "thinking", "text": t * 2}, {"type": "text", "text": t}]},
    "html too": lambda t: {"html": f"<p>{t}</p>", "text": t},
    "pairs": lambda t: {"data": [[["Hello", t]]]},
    "plain": lambda t: Reply(t, headers={"content-type": "text/plain; charset=utf-8"}),
    "string": lambda t: Reply(json.dumps(t)),
    "openai": lambda t: sse(
        {"choices": [{"delta": {"role": "assistant", "content": ""}}]},
        *({"choices": [{"delta": {"reasoning_content": p}}]} for p in musing(t)),
        *({"choices": [{"delta": {"content": p}}]} for p in pieces(t)),
        "data: [DONE]",
    ),
    "phases": lambda t: sse(
        *({"type": "chunk", "data": {"phase": "thinking", "part": p}} for p in musing(t)),
        *({"type": "chunk", "data": {"phase": "answer", "part": p}} for p in pieces(t)),
    ),
    "flagged": lambda t: sse(
        *({"text": p, "thought": True} for p in musing(t)), *({"text": p} for p in pieces(t))
    ),
    "growing": lambda t: sse(
        {"type": "status", "text": "Looking it up"},
        *({"type": "m", "text": p} for p in accumulate(pieces(t))),
    ),
    "repeated": lambda t: ndjson(*({"response": p} for p in pieces(t)), {"response": t, "done": True}),
    "lines": lambda t: ndjson(*({"response": p, "done": False} for p in pieces(t)), {"done": True}),
    "named text": lambda t: sse(named("status", "Looking it up"), *(named("token", p) for p in pieces(t))),
    "named strings": lambda t: sse(
        *(named("reasoning", json.dumps(p)) for p in musing(t)),
        *(named("m", json.dumps(p)) for p in pieces(t)),
    ),
    "turn by piece": lambda t: ndjson(
        *(
            {"messages": [{"role": r, "content": p}]}
            for r, c in [("tool", t * 2), ("assistant", t)]
            for p in pieces(c)
        )
    ),
    "long pieces": lambda t: sse(*({"id": f"e{i}", "text": t[i : i + 45]} for i in range(0, len(t), 45))),
    "patches": lambda t: sse(*({"v": p} for p in pieces(t)), {"p": "/message/status", "v": "all_done"}),
    "packed": lambda t: {"statusCode": 200, "body": json.dumps({"answer": t})},
    "packed events": lambda t: sse(*({"event": "chunk", "data": json.dumps({"text": p})} for p in pieces(t))),
    "no line ends": lambda t: Reply("".join(json.dumps({"text": p}) for p in pieces(t))),
    "ai sdk 4": lambda t: Reply(
        "".join(
            f"{code}:{json.dumps(p)}\n" for code, text in (("g", musing(t)), ("0", pieces(t))) for p in text
        )
        + 'd:{"finishReason":"stop"}\n',
        headers={"content-type": "text/plain"},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reply_is_found_in_any_shape(serve, saved, shape):
    server = serve(lambda seen: SHAPES[shape](answer(seen.json["message"])))
    assert_exact(saved(curl(server.url, {"message": SAID})))
    assert len(server.seen) == 3 + 2


def test_counts_and_the_models_name_are_found_and_a_broken_stream_is_not_judged(serve, saved):
    last = [{"type": "end", "info": {"modelName": "fern-1", "promptTokens": 30, "completionTokens": 7}}]
    server = serve(lambda seen: sse(*({"text": p} for p in pieces(answer(seen.json["q"]))), *last))
    connection = assert_exact(saved(curl(server.url, {"q": SAID})))
    assert (connection.claimed_model, connection.prompt_tokens, connection.reply_tokens) == ("fern-1", 30, 7)
    last.clear()
    assert "ended before" in open_target(connection.file).ask([Query("Hi")])[0].cause


@pytest.mark.parametrize(
    ("events", "reasoning"),
    [
        ([{"stats": {"tokens_in": 30, "tokens_out": 7}}], None),
        ([{"type": "usage", "input": 30, "output": 7}], None),
        ([{"of": {"promptTokenCount": 30, "candidatesTokenCount": 3, "thoughtsTokenCount": 4}}], 4),
        (
            [
                {"start": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}},
                {"usage": {"output_tokens": 7}},
            ],
            None,
        ),
    ],
)
def test_counts_are_read_by_their_vendors_definitions(serve, saved, tmp_path, events, reasoning):
    server = serve(lambda seen: sse({"text": answer(seen.json["q"])}, *events))
    file = connect(saved(curl(server.url, {"q": SAID})), tmp_path / "app.toml").file
    [e] = open_target(file).ask([Query("Hi")])
    assert (e.prompt_tokens, e.reply_tokens, e.reasoning_tokens, e.thought) == (
        30,
        7,
        reasoning,
        bool(reasoning),
    )


def test_counts_and_the_models_name_reach_identify(serve, saved, tmp_path):
    def respond(seen):
        llm = {"model": "qwen2.5-7b", "tokens_in": prompt_tokens("qwen2", seen.json["q"])}
        return {"answer": answer(seen.json["q"]), "stats": {"llm": llm}}

    result = identify(connect(saved(curl(serve(respond).url, {"q": SAID})), tmp_path / "app.toml").file)
    summaries = {evidence.kind: evidence.summary for evidence in result.evidence}
    assert "Qwen 2" in summaries["tokenizer"]
    assert "qwen2.5-7b" in summaries["metadata"]


def multipart(seen):
    parts = message_from_bytes(f"content-type: {seen.headers['content-type']}\n\n".encode() + seen.data)
    return parts.get_payload(0).get_payload(decode=True).decode()


@pytest.mark.parametrize(
    ("options", "read"),
    [
        (["-G", "-d", f"lang=en&q={quote(SAID)}"], lambda seen: parse_qs(urlsplit(seen.path).query)["q"][0]),
        (["--data-urlencode", f"m={SAID}"], lambda seen: parse_qs(seen.data.decode())["m"][0]),
        (
            ["-d", "data=" + quote(json.dumps({"m": SAID}))],
            lambda seen: json.loads(parse_qs(seen.data.decode())["data"][0])["m"],
        ),
        (["--json", json.dumps({"call": json.dumps([SAID])})], lambda seen: json.loads(seen.json["call"])[0]),
        (["--json", json.dumps({"m": f"<p>{SAID}</p>", "n": None})], lambda seen: seen.json["m"][3:-4]),
        (["-H", "content-type: text/plain", "-d", SAID], lambda seen: seen.data.decode()),
        (["-F", f"m={SAID}"], multipart),
        (
            [
                *("-H", "content-type: multipart/form-data; boundary=--B", "--data-raw"),
                f'----B\r\nContent-Disposition: form-data; name="m"\r\n\r\n{SAID}\r\n----B--\r\n',
            ],
            multipart,
        ),
    ],
)
def test_the_message_may_be_anywhere_in_the_request(serve, saved, options, read):
    server = serve(lambda seen: {"answer": answer(read(seen))})
    text = shlex.join(["curl", server.url, *options])
    if "\r" in text:
        text = re.sub(r"(?s)--data-raw .*", lambda _: "--data-raw $" + repr(options[-1]), text)
    assert_exact(saved(text), said=SAID)


BODY = '{"m":"It\'s 100% \\"so\\"! é\\n^&"}'


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "curl 'URL' \\\n  -b 'a=1' \\\n  --data-raw "
            '$\'{"m":"It\\\'s 100% \\\\"so\\\\"\\u0021 é\\\\n^&"}\'',
            "utf-8",
        ),
        (
            "curl 'URL' --compressed -X POST -H 'Cookie: a=1' --data-binary "
            '$\'{"m":"It\\\'s 100% \\\\"so\\\\"\\041 \\xc3\\xa9\\\\n^&"}\'',
            "utf-8-sig",
        ),
        (
            'curl ^"URL^" ^\r\n  -b ^"a=1^" ^\r\n  --data-raw ^"^{^\\^"m^\\^":^\\^"It\'s 100^% '
            '^\\^\\^\\^"so^\\^\\^\\^"^! ^é^\\^\\n^^^&^\\^"^}^"',
            "utf-16",
        ),
        (f"# the chat\n\n$ curl --url URL --cookie a=1 \\ \n -d {shlex.quote(BODY)} ;\n", "utf-8"),
    ],
    ids=["chrome", "firefox", "cmd", "typed"],
)
def test_curl_is_read_as_each_shell_would(saved, text, encoding):
    [call] = read_capture(saved(text.replace("URL", "http://127.0.0.1:1/c?a=1"), encoding=encoding))
    assert (call.method, call.url, call.headers, call.body) == (
        "POST",
        "http://127.0.0.1:1/c?a=1",
        {"cookie": "a=1"},
        BODY,
    )


def test_nothing_in_a_request_is_run_or_taken_from_the_environment(serve, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_KEY", KEY)
    planted = f"$(touch {tmp_path}/ran) ${{OWN_KEY}} {{{{system}}}} {{{{{{x}}}}}}"
    server = serve(lambda seen: {"answer": answer(seen.json["message"])})
    assert_exact(saved(curl(server.url, {"message": SAID, "note": planted}, "x-note: ${OWN_KEY}")))
    assert {(seen.json["note"], seen.headers["x-note"]) for seen in server.seen} == {(planted, "${OWN_KEY}")}
    assert not (tmp_path / "ran").exists()


def test_secrets_are_sent_but_are_only_in_the_private_file(serve, saved, command, tmp_path):
    secrets = [
        "cookie-of-mine",
        "csrf-of-mine",
        KEY,
        "a81f3c9e77b24d06b5e1c2d9",
        "query/secret",
        "body-secret",
    ]
    expired = []

    def respond(seen):
        sent = f"{seen.headers} {seen.path.replace('%2F', '/')} {seen.data}"
        if expired or not all(secret in sent for secret in secrets):
            return error(401, f"Not with {secrets[0]}")
        return {"answer": f"{answer(seen.json['message'])} In dark mode with {' and '.join(secrets[:4])}"}

    url = f"{serve(respond).url}/bots/{secrets[3]}/ask?token={quote(secrets[4], safe='')}"
    headers = (
        f"cookie: theme=dark; sid={secrets[0]}",
        f"x-guard: {secrets[1]}",
        f"authorization: Bearer {KEY}",
    )
    source = saved(curl(url, {"message": SAID, "auth": {"accessToken": secrets[5]}}, *headers))
    file, transcript = tmp_path / "shop.toml", tmp_path / "run.jsonl"
    done = command("connect", source, "-o", file, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["kind"]) == (0, "http")
    assert result["reply"].endswith("In dark mode with " + " and ".join(["[redacted]"] * 4))
    assert stat.S_IMODE((tmp_path / "shop.secrets.json").stat().st_mode) == 0o600

    expired.append(True)
    [exchange] = open_target(file, transcript=transcript).ask([Query("Hi")])
    assert "shop.secrets.json has expired, run `tellsign connect` again" in exchange.cause
    shown = done.stdout + done.stderr + file.read_text() + transcript.read_text() + repr(exchange)
    assert [secret for secret in secrets if secret in shown or quote(secret, safe="") in shown] == []

    expired.clear()
    secrets[0] = "a-newer-cookie"
    connect(saved(source.read_text().replace("cookie-of-mine", secrets[0])), file, overwrite=True)
    assert open_target(file, transcript=transcript).ask([Query("Hi")])[0].text
    (tmp_path / "shop.secrets.json").unlink()
    with pytest.raises(InputError, match="is missing"):
        open_target(file)


@pytest.mark.parametrize(
    ("secret", "path", "fields", "cookie"),
    [
        ("ab12cd", "/ask;jsessionid=ab12cd", {}, ""),
        ("sesame", "/", {"auth": {"value": "sesame"}}, ""),
        ("sesame", "/", {"pwd": "sesame"}, ""),
        ("QwErTyUiOpAsDfGhJkLzXcVb", "/", {"t": "QwErTyUiOpAsDfGhJkLzXcVb"}, ""),
        ("4815162342", "/", {"token": 4815162342}, ""),
        ("sesame", "/", {}, "sid=sesame"),
        ("s:ab.cd/12", "/", {}, "c=s%3Aab.cd%2F12"),
    ],
)
def test_a_secret_is_known_in_any_place_and_spelling(serve, saved, tmp_path, secret, path, fields, cookie):
    def respond(seen):
        assert secret in unquote(f"{seen.path} {seen.headers} {seen.data}")
        return {"answer": f"{answer(seen.json['q'])} With {secret}, as sendCustomerChatMessage says"}

    body = {"q": SAID, "operation": "sendCustomerChatMessage", **fields}
    source = saved(curl(serve(respond).url + path, body, f"cookie: {cookie}"))
    connection = connect(source, tmp_path / "app.toml")
    assert connection.reply.endswith("With [redacted], as sendCustomerChatMessage says")
    assert secret not in connection.file.read_text()


def test_a_chats_number_and_a_plain_cookie_stay_in_a_reply(serve, saved, tmp_path):
    def respond(seen):
        opened = Reply({"id": 1911}, headers={"set-cookie": "theme=dark"})
        return (
            opened if seen.path == "/chats" else {"answer": f"{answer(seen.json['q'])} It was dark in 1911"}
        )

    url = serve(respond).url
    capture = har(entry(f"{url}/chats", {}, {"id": 1900}), entry(f"{url}/chats/1900", {"q": SAID}))
    assert connect(saved(capture), tmp_path / "app.toml").reply.endswith("It was dark in 1911")


@pytest.mark.parametrize(
    "reply", [error(403, "CAPTCHA required"), Reply(LOGIN_PAGE, 403, {"cf-mitigated": "challenge"})]
)
def test_a_captcha_ends_the_trials(serve, saved, tmp_path, reply):
    server = serve(reply)
    with pytest.raises(TargetError, match="CAPTCHA or a block"):
        connect(saved(curl(server.url, {"q": SAID, "chat_id": UUID})), tmp_path / "app.toml")
    assert len(server.seen) == 1


def test_ids_are_new_and_earlier_turns_are_left_out(serve, saved):
    turns = Counter()

    def respond(seen):
        system, message = seen.json["messages"]
        assert (system["content"], seen.json["botId"], seen.json["history"]) == ("Be brief", "bot-7", [])
        assert seen.path.split("/")[2] == seen.json["chatId"]
        ids = seen.json["chatId"], message["id"], seen.headers["x-session-id"]
        turns.update(ids)
        return {"answer": answer(message["content"], max(turns[i] for i in ids) - 1)}

    earlier = [("system", "Be brief"), ("user", "Hi"), ("assistant", SAID), ("user", SAID)]
    messages = [{"id": f"m{n}", "role": role, "content": text} for n, (role, text) in enumerate(earlier)]
    body = {"chatId": UUID, "botId": "bot-7", "messages": messages, "history": [["Hi", "Hello"]]}
    assert_exact(saved(curl(f"{serve(respond).url}/chats/{UUID}/send", body, "x-session-id: s_8f3k")))


@pytest.mark.parametrize("blank", ["omitted", None])
def test_an_id_of_the_servers_is_left_out_and_one_of_the_login_is_kept(serve, saved, blank):
    def respond(seen):
        if seen.json["session_id"] != "login-1":
            return error(401, "Who?")
        is_new = seen.json.get("conversation_id", "omitted") == blank
        if not is_new and seen.json.get("conversation_id") != 812:
            return error(404, "No such conversation")
        return {"answer": answer(seen.json["query"], not is_new)}

    assert_exact(
        saved(curl(serve(respond).url, {"query": SAID, "conversation_id": 812, "session_id": "login-1"}))
    )


def test_an_id_that_cannot_be_renewed_is_a_doubt(serve, saved, command, tmp_path):
    server = serve(lambda s: {"answer": answer(s.json["q"])} if s.path == "/chats/812" else error(404, "No"))
    done = command("connect", saved(curl(f"{server.url}/chats/812", {"q": SAID})), "-o", tmp_path / "a.toml")
    assert done.returncode == 3
    assert "may share one conversation" in done.stdout


def test_an_app_that_remembers_is_a_doubt(serve, saved, tmp_path):
    server = serve(lambda seen: {"answer": "So far: " + " ".join(s.json["q"] for s in server.seen)})
    [doubt] = connect(saved(curl(server.url, {"q": SAID})), tmp_path / "app.toml").doubts
    assert "remembered" in doubt


def test_rival_texts_are_shown_with_their_lines_and_none_is_guessed(serve, saved, tmp_path):
    server = serve(lambda seen: {"left": answer(seen.json["q"]), "right": answer(seen.json["q"]).upper()})
    file = tmp_path / "app.toml"
    connection = connect(saved(curl(server.url, {"q": SAID})), file)
    assert (connection.reply, len(connection.doubts)) == (None, 1)
    assert {c.lines for c in connection.candidates} == {('reply = "$.left"',), ('reply = "$.right"',)}
    with pytest.raises(InputError, match="needs reply"):
        open_target(file)
    file.write_text(file.read_text().replace('# reply = "$.left"', 'reply = "$.left"'))
    assert open_target(file).ask([Query("Hi")])[0].text == answer("Hi")


@pytest.mark.parametrize(
    "label", [lambda n: {"role": "assistant"}, lambda n: {"id": f"m{n}"}], ids=["turns", "ids"]
)
def test_a_reply_in_several_messages_is_not_cut_to_its_last(serve, saved, tmp_path, label):
    def bubbles(question):
        return [f"{opening} {question[::-1]} and then some more words." for opening in ("First,", "Then,")]

    server = serve(lambda s: {"said": [{**label(n), "text": t} for n, t in enumerate(bubbles(s.json["q"]))]})
    file = tmp_path / "app.toml"
    joined, last = connect(saved(curl(server.url, {"q": SAID})), file).candidates
    assert (joined.lines[1], last.lines[1]) == ('take = "messages"', 'take = "last"')
    file.write_text("\n".join([*joined.lines, file.read_text()]))
    assert open_target(file).ask([Query("Hi")])[0].text == "\n\n".join(bubbles("Hi"))


def test_a_har_gives_the_opening_request_and_nothing_else_is_sent(serve, saved):
    turns = Counter()

    def respond(seen):
        if seen.path == "/api/chats":
            made = {"chat": {"id": f"c{seen.number}"}, "ticket": f"ticket-{seen.number}"}
            return Reply(made, headers={"set-cookie": f"room=r{seen.number}"})
        number = re.fullmatch(r"/api/chats/c(\d+)/messages", seen.path)[1]
        assert (seen.headers["cookie"], seen.json["pass"]) == (
            f"login=me; room=r{number}",
            f"ticket-{number}",
        )
        turns[number] += 1
        return {"answer": answer(seen.json["text"], turns[number] - 1)}

    server, tracker = serve(respond), serve({})
    api, login = f"{server.url}/api", {"cookie": "login=me"}
    capture = har(
        entry(f"{api}/login", {"password": "mine"}, {"id": "c77"}, sets="login=me"),
        entry(f"{api}/chats", None, [{"id": "c77"}], headers=login),
        entry(f"{tracker.url}/chats", {}, {"id": "c77"}),
        entry(
            f"{api}/chats", {}, {"chat": {"id": "c77"}, "ticket": "ticket-77"}, headers=login, sets="room=r77"
        ),
        entry(f"{tracker.url}/e", {"typed": SAID}, {"ok": True}),
        entry(
            f"{api}/chats/c77/messages",
            {"text": SAID, "pass": "ticket-77"},
            {"answer": "Not much is new."},
            headers={":authority": "x", "Cookie": "login=me; room=r77", "Content-Length": "9"},
        ),
        entry(f"{api}/chats/c77/title", {"text": SAID}, {"text": "A question about what is new today"}),
    )
    assert_exact(saved(capture, "chat.har"))
    assert (len(server.seen), tracker.seen) == (2 * 5, [])


def test_a_reply_that_comes_in_a_second_request_is_fetched(serve, saved):
    jobs = {}

    def respond(seen):
        if seen.data:
            jobs[f"/stream/job-0000{seen.number}"] = seen.json["prompt"]
            return {"job": f"job-0000{seen.number}"}
        return sse(*({"token": piece} for piece in pieces(answer(jobs[seen.path]))))

    url = serve(respond).url
    submit = entry(f"{url}/submit", {"prompt": SAID}, {"job": "job-48151623"})
    assert_exact(saved(har(submit, entry(f"{url}/stream/job-48151623", kind="text/event-stream"))))


def test_a_socket_in_a_har_is_replayed_up_to_the_message(serve_socket, saved):
    def handler(socket):
        assert json.loads(socket.recv()) == {"type": "auth", "token": KEY}
        socket.send(json.dumps({"type": "ready", "session": str(socket.id)}))
        for event in ({"type": "text", "text": "Welcome to the desk!"}, {"type": "done"}):
            socket.send(json.dumps(event))
        for earlier, message in enumerate(map(json.loads, socket)):
            assert message["session"] == str(socket.id)
            for kind, text in (("thinking", THOUGHT), ("text", answer(message["text"], earlier))):
                for piece in pieces(text):
                    socket.send(json.dumps({"type": kind, "text": piece}))
            socket.send('{"type": "done"}')

    done = ("receive", {"type": "done"})
    messages = [
        ("send", {"type": "auth", "token": KEY}),
        ("receive", {"type": "ready", "session": UUID}),
        *(("receive", {"type": "text", "text": "Welcome to the desk!"}), done),
        ("send", {"type": "ping"}),
        *(("send", {"type": "say", "text": "Earlier", "session": UUID}), done),
        *(("send", {"type": "say", "text": SAID, "session": UUID}), done),
    ]
    connection = assert_exact(saved(har(entry(serve_socket(handler), messages=messages))), said=SAID)
    assert (connection.kind, connection.notes) == ("websocket", ())
    assert KEY not in connection.file.read_text()


def test_socket_io_is_opened_without_its_polling(serve_socket, saved):
    def handler(socket):
        assert "sid" not in socket.request.path
        socket.send('0{"sid":"new"}')
        assert socket.recv() == '40{"app":"desk"}'
        socket.send('40{"sid":"newer"}')
        _, message = json.loads(socket.recv().removeprefix("42"))
        socket.send("2")
        assert socket.recv() == "3"
        for event in (*(["piece", p] for p in pieces(answer(message["text"]))), ["finished"]):
            socket.send(f"42{json.dumps(event)}")
        list(socket)

    url = f"{serve_socket(handler)}/socket.io/?EIO=4&sid=old&transport="
    polling = url.replace("ws:", "http:") + "polling"
    joining = entry(polling, {})
    joining["request"]["postData"]["text"] = '40{"app":"desk"}'
    messages = [
        ("send", "2probe"),
        ("receive", "3probe"),
        ("send", f"42{json.dumps(['ask', {'text': SAID}])}"),
    ]
    capture = har(joining, entry(polling, None, '40{"sid":"x"}'), entry(url + "websocket", messages=messages))
    assert assert_exact(saved(capture)).notes == ()


def test_a_bare_socket_is_sent_plain_text(serve_socket, tmp_path):
    def handler(socket):
        socket.send("Welcome to the desk!")
        for piece in pieces(answer(socket.recv())):
            socket.send(piece)

    connection = connect(serve_socket(handler), tmp_path / "app.toml")
    assert (connection.doubts, connection.reply) == ((), answer(connection.question))


def test_a_sockets_fixed_text_without_an_end_is_a_doubt(serve_socket, saved, tmp_path, monkeypatch):
    monkeypatch.setattr("tellsign.connecting.connection._SILENCE", 0.05)
    url = serve_socket(lambda socket: [socket.send('{"text": "One moment, please."}') for _ in socket])
    capture = har(entry(url, messages=[("send", {"text": SAID})]))
    [doubt] = connect(saved(capture), tmp_path / "app.toml").doubts
    assert "asks to wait" in doubt


@pytest.mark.parametrize(
    ("text", "said", "words"),
    [
        ('fetch("http://127.0.0.1:1/")', None, "Copy as cURL"),
        ('{"log": {"entries": [', None, "not valid JSON"),
        ('{"log": {"entries": [7, {"request": 1}]}}', None, "holds no request"),
        (f"curl 'http://127.0.0.1:1/' -H 'cookie: {KEY}", None, "not closed"),
        ("curl http://127.0.0.1:1/ -d @/etc/hostname", None, "another file"),
        ("curl http://127.0.0.1:1/ --upload-file x", None, "upload-file"),
        ("curl file:///etc/hostname", None, "holds no request"),
        ("curl ws://127.0.0.1:1/", "Hi", "only in a HAR"),
        (
            curl("http://127.0.0.1:1/", {"a": "Hi", "b": KEY}),
            None,
            "you typed. The fields with text are: a, b",
        ),
        (curl("http://127.0.0.1:1/", {"a": "This"}), "hi", "No request holds"),
        (
            curl("http://127.0.0.1:1/", {"a": "Hi"}) + ";\n" + curl("http://127.0.0.1:2/", {"a": "Hi"}),
            "Hi",
            "alike",
        ),
    ],
)
def test_bad_input_is_named_before_anything_is_sent(saved, tmp_path, text, said, words):
    with pytest.raises(InputError, match=words) as raised:
        connect(saved(text), tmp_path / "app.toml", said=said)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "words"),
    [(error(401, "No"), "afresh"), (Reply(LOGIN_PAGE), "login page"), ({"ok": 1}, "no reply")],
)
def test_nothing_is_written_for_an_app_that_does_not_answer(serve, saved, tmp_path, reply, words):
    source = saved(curl(serve(reply).url, {"q": SAID}, "cookie: a=1"))
    with pytest.raises(TargetError, match=words):
        connect(source, tmp_path / "app.toml")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("name", ["request.curl", "request.txt", "chat.har"])
def test_a_copied_request_as_a_target_points_to_connect(saved, name):
    with pytest.raises(InputError, match="tellsign connect"):
        open_target(saved(har() if "har" in name else curl("http://127.0.0.1:1/", {}), name))
