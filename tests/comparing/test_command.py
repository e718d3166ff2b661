"""`tellsign compare` against servers on loopback."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tellsign.comparing.history import read_history
from tests.comparing.writers import Writer
from tests.targets.loopback import KEY, SYSTEM, chat, error


@pytest.fixture
def run(command):
    def compare(*args):
        done = command("compare", *args, "--model", "m", "--rate", 10000, "--retries", 0, "--json")
        return (
            done.returncode,
            json.loads(done.stdout) if done.stdout else None,
            " ".join(done.stderr.split()),
        )

    return compare


@pytest.fixture
def official(serve):
    return serve(Writer("a", 1).api())


def bodies(server):
    return Counter(json.dumps(seen.json, sort_keys=True) for seen in server.seen)


@pytest.mark.parametrize(("model", "status", "verdict"), [("a", 0, "same"), ("b", 1, "different")])
def test_both_sides_get_the_same_requests(run, serve, official, model, status, verdict):
    suspect = serve(Writer(model, 2).api())
    code, result, _ = run(suspect.url, "--against", official.url, "--seed", 0, "--concurrency", 1)
    assert (code, result["verdict"], result["signs"]) == (status, verdict, [])
    assert bodies(suspect) == bodies(official)
    assert result["queries"] == result["usage"]["requests"] == 2 * len(suspect.seen) <= 80
    assert result["usage"]["reply_tokens"] == 110 * result["queries"]


def test_a_key_and_a_model_stay_with_their_side(run, serve, official, monkeypatch, tmp_path):
    suspect, third = serve(Writer("b").api()), serve(Writer("c").api())
    monkeypatch.setenv("RELAY_KEY", KEY)
    monkeypatch.setenv("OWN_KEY", "sk-own-0123456789")
    (tmp_path / "third.toml").write_text(f'url = "{third.url}"\nmodel = "its-own"')
    own = f"{official.url}#model=real/one&key-env=OWN_KEY"
    run(suspect.url, "--against", own, "--against", tmp_path / "third.toml", "--key-env", "RELAY_KEY")
    sent = [
        {(s.json["model"], s.headers["authorization"]) for s in x.seen} for x in (suspect, official, third)
    ]
    assert sent == [{("m", f"Bearer {KEY}")}, {("real/one", "Bearer sk-own-0123456789")}, {("its-own", None)}]


def test_a_side_that_fails_is_named_and_costs_the_other_nothing(run, serve, official):
    broken = serve(error(401, "The key was revoked"))
    code, result, _ = run(broken.url, "--against", official.url)
    assert (code, result["verdict"], official.seen) == (3, "inconclusive", [])
    assert "revoked" in result["reason"]
    code, result, _ = run(serve(Writer("b").api()).url, "--against", official.url, "--against", broken.url)
    assert (code, result["verdict"]) == (3, "inconclusive")
    assert broken.url in result["reason"]


def test_token_counts_and_logprobs_are_signs_apart_from_the_verdict(run, serve):
    def api(writer, count, chances):
        top = [{"token": token, "logprob": logprob} for token, logprob in chances.items()]
        logprobs = {"content": [{**top[0], "top_logprobs": top}]}
        return serve(
            lambda seen: {
                **chat(f"A {writer(seen.asked)}", logprobs=logprobs),
                "usage": {"prompt_tokens": count(seen.asked), "completion_tokens": 1},
            }
        )

    real = api(Writer("a", 1), len, {"A": -0.1, "B": -3})
    hidden = api(Writer("a", 2), lambda text: len(text) + 57, {"A": -0.1, "B": -3})
    recounted = api(Writer("a", 3), lambda text: len(text.split()), {"A": -2, "C": -0.2})
    _, result, _ = run(hidden.url, "--against", real.url, "--seed", 0, "--concurrency", 1)
    signs = {sign["kind"]: sign["text"] for sign in result["signs"]}
    assert result["verdict"] == "same"
    assert "57 more prompt tokens" in signs["hidden prompt"]
    assert "by 100%" in signs["logprobs"]
    signs = {sign["kind"]: sign["text"] for sign in run(recounted.url, "--against", real.url)[1]["signs"]}
    assert "another tokenizer" in signs["tokenizer"]
    assert "other weights" in signs["logprobs"]


def test_a_resumed_run_pays_for_nothing_twice(run, serve, official, tmp_path):
    writer, is_down = Writer("a", 2).api(), [True]
    suspect = serve(lambda seen: error(401, "no") if seen.number >= 15 and is_down else writer(seen))
    command = (suspect.url, "--against", official.url, "--transcript", tmp_path / "t.jsonl", "--full")
    command += ("--temperature", 1)
    assert run(*command, "--concurrency", 1)[0] == 3
    is_down.clear()
    _, resumed, _ = run(*command)
    _, again, _ = run(*command)
    assert (len(suspect.seen), len(official.seen)) == (41, 40)
    assert (again["usage"]["requests"], again["usage"]["replayed"]) == (0, 80)
    assert again["candidates"][0]["pairs"] == resumed["candidates"][0]["pairs"] == 40 - 3


def test_every_night_against_a_transcript_with_a_history(run, serve, official, tmp_path):
    writer = [Writer("a", 2)]
    suspect = serve(lambda seen: writer[0].api()(seen))
    steady = ("--seed", 0, "--concurrency", 1)
    run(suspect.url, "--against", official.url, "--full", "--transcript", tmp_path / "base.jsonl", *steady)
    history, page = tmp_path / "history.jsonl", tmp_path / "page.html"
    nightly = (suspect.url, "--against", tmp_path / "base.against-1.jsonl", "--history", history, *steady)
    assert run(*nightly)[0] == 0
    history.write_text(history.read_text().strip().replace("\n", "\r\n"), encoding="utf-8-sig")
    writer[0] = Writer("b")
    code, result, _ = run(*nightly, "--html", page)
    assert (code, len(official.seen)) == (1, 40)
    assert [past["verdict"] for past in result["history"]] == ["same", "different"]
    assert page.read_text().count("<circle") == 2
    assert len(run(*nightly)[1]["history"]) == 3
    assert run(suspect.url, "--against", tmp_path / "base.jsonl")[0] == 1


def test_a_file_that_is_no_history_is_left_alone_before_any_request(run, official, tmp_path):
    (tmp_path / "notes.txt").write_text("mine\n")
    code, _, said = run(official.url, "--against", official.url, "--history", tmp_path / "notes.txt")
    assert (code, official.seen, (tmp_path / "notes.txt").read_text()) == (2, [], "mine\n")
    assert "Line 1" in said


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("q.txt", "Why,\xa0then?\nHow?\n\nWho?\n".encode()),
        ("q.txt", "Prompt\r\nWhy, then?\r\nHow?\r\nWho?".encode("utf-16")),
        ("q.csv", "id;Prompt\r\n1;Why, then?\r\n2;How?\r\n3;Who?\r\n;\r\n".encode("utf-8-sig")),
        ("q.jsonl", b'{"prompt": "Why, then?"}\n{"prompt": "How?"}\n{"prompt": "Who?"}\n'),
    ],
)
def test_own_questions_are_repeated_as_needed(run, serve, official, tmp_path, name, saved):
    (tmp_path / name).write_bytes(saved)
    suspect = serve(Writer("a", 2).api())
    run(suspect.url, "--against", official.url, "--questions", tmp_path / name, "--budget", 24, "--full")
    assert Counter(seen.asked for seen in suspect.seen) == {"Why, then?": 8, "How?": 8, "Who?": 8}


def write_log(path, writer, apps=("shop",)):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Welcome"}]
    rows = [
        {
            "app": app,
            "messages": [{"role": "system", "content": SYSTEM}, *turns, {"role": "user", "content": f"q{n}"}],
            "response": f"{writer(f'q{n}')} {SYSTEM * (n % 8 == 0)}",
        }
        for app in apps
        for n in range(100)
    ]
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def test_a_log_is_lined_up_with_its_own_context_which_no_output_shows(run, serve, official, tmp_path):
    other, page = serve(Writer("b").api()), tmp_path / "page.html"
    log = write_log(tmp_path / "log.jsonl", Writer("a", 5))
    sides = ("--against", f"{other.url}#gpt-5-mini", "--against", f"{official.url}#gpt-5", "--concurrency", 1)
    code, result, said = run("--replies", log, *sides, "--html", page)
    assert (code, result["match"]) == (0, f"gpt-5 at {official.url}")
    assert "up to 40 requests from the log (40 with their system prompt, 40 with earlier turns)" in said
    assert other.url in said
    assert [turn["content"] for turn in official.seen[0].json["messages"][:3]] == [SYSTEM, "Hello", "Welcome"]
    assert result["queries"] == len(other.seen) + len(official.seen)
    assert "tide tables" not in page.read_text() + json.dumps(result) + said
    asked = f">{official.seen[0].asked}<"
    assert asked not in page.read_text()
    code, result, _ = run("--replies", log, *sides[2:], "--html", page, "--force", "--reveal")
    assert (code, result["match"], asked in page.read_text()) == (3, None, True)


def test_a_hidden_prompt_takes_the_force_from_a_difference_of_style(run, serve, official):
    code, result, _ = run(serve(Writer("b").api(extra_tokens=300)).url, "--against", official.url)
    assert (code, "hidden system prompt" in result["reason"]) == (3, True)


def test_a_released_baseline_and_history_are_still_used(run, serve, tmp_path):
    released = Path(__file__).with_name("released")
    history = Path(shutil.copy(released / "history-1.jsonl", tmp_path))
    nightly = ("--against", released / "baseline-2.jsonl", "--history", history, "--concurrency", 1)
    codes = [run(serve(Writer(model, 3, words=70).api()).url, *nightly)[0] for model in "ab"]
    assert codes == [0, 1]
    assert history.read_text().startswith((released / "history-1.jsonl").read_text())
    assert [past.verdict for past in read_history(history)] == ["same", "same", "different"]


def test_replies_stay_text_in_the_page(run, serve, official, tmp_path):
    writer = Writer("b")
    suspect = serve(lambda seen: chat(f"{writer(seen.asked)} <script>alert(1)</script>"))
    run(suspect.url, "--against", official.url, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert "<script" not in page


def test_bad_usage_is_refused_before_any_request(run, official, tmp_path):
    url, log = official.url, write_log(tmp_path / "log.jsonl", Writer("a"), ("shop", "desk"))
    (tmp_path / "bare.jsonl").write_text('{"response": "A reply without its prompt."}\n')
    for args, cause in [
        ((url,), "--against"),
        (("--against", url), "either a target"),
        ((url, "--against", url, "--model", "other"), "--model"),
        ((url, "--against", url, "--budget", 0), "--budget"),
        ((url, "--against", f"{url}#key=sk-123"), "After #"),
        (("--replies", log, "--against", url), "one of shop, desk. See --app"),
        (("--replies", log, "--against", url, "--app", "till"), "no app 'till'"),
        (("--replies", tmp_path / "bare.jsonl", "--against", url), "holds the prompt. See --field"),
    ]:
        code, _, said = run(*args)
        assert (code, cause in said) == (2, True), said
    assert official.seen == []
