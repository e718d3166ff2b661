import re
import ssl
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from tellsign.base.errors import InputError
from tellsign.targets import Query, open_target
from tellsign.targets.template import fill
from tests.targets.loopback import KEY, LOGIN_PAGE, QUICK, Reply, echo, ndjson, queries, sse

PLAIN = 'body = {message = "{{query}}"}\nreply = "$.answer"\n'
AWKWARD = 'a "b"\n&c=/?#茶'


@pytest.fixture
def ask(app_file):
    def run(server, settings, asked=(), path="", **options):
        target = open_target(app_file(f'url = "{server.url}{path}"\n{settings}'), limits=QUICK, **options)
        return target.ask(asked or [Query(AWKWARD, 7)])

    return run


@given(st.text())
def test_a_query_is_inserted_as_it_is(text):
    template = {"a": ["{{query}}", "<{{ query }}>"], "n": "{{max_tokens}}", "t": "{{temperature}}", "z": None}
    values = {"query": text, "max_tokens": 4, "temperature": None}
    assert fill(template, values) == {"a": [text, f"<{text}>"], "n": 4, "z": None}


def test_a_body_may_be_json_copied_from_a_browser(serve, ask):
    server = serve({"answer": "Yes"})
    settings = """reply = "$.answer"
body = '''{"parent": null, "text": "{{query}}", "cap": "{{max_tokens}}", "chat": "{{uuid}}"}'''
headers = {Content-Length = 3, User-Agent = "Browser"}"""
    ask(server, settings, [Query(AWKWARD, 7)] * 2)
    first, second = (seen.json for seen in server.seen)
    assert first.pop("chat") != second.pop("chat")
    assert first == {"parent": None, "text": AWKWARD, "cap": 7}
    assert server.seen[0].headers.get_all("user-agent") == ["Browser"]


def test_the_query_may_go_in_the_url_or_a_form(serve, ask):
    server = serve({"answer": "Yes"})
    ask(server, 'method = "get"\nreply = "$.answer"', path="/ask?q={{query}}")
    ask(server, 'form = {q = "{{query}}"}\nreply = "$.answer"')
    in_url, in_form = server.seen
    assert parse_qs(urlsplit(in_url.path).query) == parse_qs(in_form.data.decode()) == {"q": [AWKWARD]}


@pytest.mark.parametrize(
    ("value", "text", "problem", "fatal"),
    [
        ({"answer": 0}, "0", None, False),
        ({"answer": False}, "false", None, False),
        ({"answer": ""}, None, "the reply was empty", False),
        ({"answer": None}, None, "the reply was empty", False),
        (
            {"data": {"text": "Yes"}},
            None,
            "the response has nothing at $.answer: it is {data: {text: text}}",
            True,
        ),
        (
            {"answer": {"text": "Yes"}},
            None,
            "the reply path $.answer does not lead to text: {text: text}",
            True,
        ),
    ],
)
def test_absent_empty_and_falsy_replies_differ(serve, ask, value, text, problem, fatal):
    [exchange] = ask(serve(value), PLAIN)
    assert (exchange.text, exchange.problem, exchange.fatal) == (text, problem, fatal)


@pytest.mark.parametrize(
    ("settings", "reply", "text"),
    [
        ('format = "ndjson"\nreply = "$.t"', ndjson({"t": "Ye"}, {"t": "s"}, {"done": True}).body, "Yes"),
        ('format = "sse"', sse("data: It", "data:  is", "data:  4", "data: 2", "data: [DONE]"), "It is 42"),
        ('format = "sse"\nreply = "$.t"', 'data: {"t": "Ye"}\r\n\r\ndata: {"t": "s"}', "Yes"),
        ('format = "sse"', sse("data: Ye", "event: error\ndata: Out of order"), None),
        (
            'format = "text"',
            Reply("Oui, ça".encode("latin-1"), 200, {"content-type": "text/plain; charset=latin-1"}),
            "Oui, ça",
        ),
        ('format = "text"', LOGIN_PAGE, None),
        ('format = "text"', Reply("<div>Sign in</div>", headers={"content-type": "text/html"}), None),
        ('format = "text"', {"error": "Out of order"}, None),
        ('reply = "$.t"', {"t": LOGIN_PAGE}, None),
        ('reply = "$.t"', {"t": "Out of order", "success": False}, None),
        ('reply = "$.t"\nerror = "$.fault"', {"t": "Out of order", "fault": 17}, None),
        ('reply = "$.t"\nerror = "$.fault"', {"t": "Yes", "fault": 0, "error": None}, "Yes"),
    ],
)
def test_formats(serve, ask, settings, reply, text):
    [exchange] = ask(serve(reply), 'body = {q = "{{query}}"}\n' + settings)
    assert exchange.text == text


def test_each_query_gets_a_session_of_its_own(serve, ask, monkeypatch):
    def answer(seen):
        if seen.path == "/login":
            assert (seen.json, seen.headers["cookie"]) == ({"password": KEY}, None)
            ticket = f"{seen.number:08}"
            return Reply({"id": f"session/{ticket}"}, headers={"set-cookie": f"sid=cookie{ticket}"})
        assert seen.path[-8:] == seen.headers["cookie"][-8:] == seen.headers["x-session"][-8:]
        return {"answer": f"In {seen.headers['x-session']} with {seen.headers['cookie']} for {KEY}"}

    monkeypatch.setenv("PASSWORD", KEY)
    server = serve(answer)
    settings = f"""{PLAIN}headers = {{X-Session = "{{{{id}}}}"}}
[setup]
url = "{server.url}/login"
body = {{password = "${{PASSWORD}}"}}
values = {{id = "$.id"}}"""
    exchanges = ask(server, settings, queries(4), path="/chats/{{id}}")
    assert {exchange.text for exchange in exchanges} == {"In [redacted] with sid=[redacted] for [redacted]"}
    assert len({seen.path for seen in server.seen if seen.path.startswith("/chats/session%2F")}) == 4


def test_a_failed_set_up_is_named(serve, ask):
    server = serve({"token": KEY})
    [exchange] = ask(server, f'{PLAIN}setup = {{url = "{server.url}", values = {{id = "$.id"}}}}')
    assert exchange.problem == "in the set-up request, the response has nothing at $.id: it is {token: text}"


def test_a_known_protocol_takes_extra_fields_and_arguments_win(serve, ask):
    server = serve({"message": {"content": "Yes"}})
    settings = """protocol = "ollama"
model = "a"
body = {think = false, options = {top_k = 0}}
headers = {X-Team = "red"}"""
    ask(server, settings, model="b")
    [seen] = server.seen
    assert (seen.json["model"], seen.json["think"], seen.headers["x-team"]) == ("b", False, "red")
    assert seen.json["options"] == {"num_predict": 7, "top_k": 0}


def test_private_and_client_certificates(serve, ask, tmp_path):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client = authority.issue_cert("client.example")
    client.cert_chain_pems[0].write_to_path(tmp_path / "me.pem")
    client.private_key_pem.write_to_path(tmp_path / "me.key")
    server = serve(echo, tls)
    assert "ca_bundle" in ask(server, "")[0].problem
    assert ask(server, 'ca_bundle = "ca.pem"')[0].failed
    assert server.seen == []
    assert ask(server, 'ca_bundle = "ca.pem"\nclient_cert = "me.pem"\nclient_key = "me.key"')[0].text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_editors(serve, tmp_path, encoding):
    server = serve({"answer": "Yes"})
    path = tmp_path / "APP.TOML"
    path.write_text(f'name = "Café"\nurl = "{server.url}"\n{PLAIN}', encoding=encoding, newline="\r\n")
    target = open_target(path)
    assert (target.name, target.ask(queries(1))[0].text) == ("Café", "Yes")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("reply = $.answer", "not valid TOML.*line 2"),
        ("version = 3", "newer Tellsign"),
        (f'api_key = "{KEY}"', "api_key: no such setting"),
        ('protocol = "grpc"', "protocol: .*'openai'"),
        ('protocol = "anthropic"', "name of a model"),
        ('body = {q = "{{prompt}}"}', "{{prompt}} is not a placeholder"),
        ('body = {q = "{{query}}"}', "needs reply"),
        ('body = {q = "{{query}}"}\nreply = "data.answer"', "reply: it is not a JSONPath"),
        ('reply = "$.answer"', "must hold {{query}}"),
        ("body = '{\"q\": {{query}}}'", "body: it is not valid JSON"),
        ('[body]\nq = "{{query}}"\nreply = "$.answer"', "above the first"),
        ('headers = {Authorization = "Bearer ${NOT_SET_ANYWHERE}"}', "NOT_SET_ANYWHERE is not set"),
        (f'headers = {{Authorization = "Bearer “{KEY}”"}}', "headers.Authorization: a header takes"),
        ('ca_bundle = "missing.pem"', "missing.pem"),
        ("limits = {concurrency = 0}", "limits.concurrency"),
        (f"{PLAIN}temperature = 1", "no place for `temperature`"),
    ],
)
def test_a_mistake_gets_one_sentence_that_names_it(app_file, settings, words):
    with pytest.raises(InputError, match=words) as caught:
        open_target(app_file(f'url = "http://127.0.0.1"\n{settings}'))
    assert "\n" not in str(caught.value)
    assert KEY not in str(caught.value)


def test_the_examples_in_the_manual_open(app_file, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_TOKEN", KEY)
    trustme.CA().cert_pem.write_to_path(tmp_path / "company-ca.pem")
    manual = (Path(__file__).parents[2] / "docs" / "targets.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.S)
    assert [open_target(app_file(example)).name for example in examples] == ["app.toml"] * 2
