"""The README's commands give the output that it shows, but for the numbers of a particular run."""

import json
import re
import shlex

import httpx2
import pytest

from tests.clones.leakage.apps import FERRY, app_with
from tests.comparing.relays import DEAR, relayed, selling
from tests.conftest import SMOL
from tests.targets.loopback import chat
from tests.test_docs import FENCE, ROOT

# The prompt's ordinary words in other sentences, as a competitor would have them.
WORDS = sorted(re.findall(r"\b[a-z]+\b", FERRY), key=lambda word: word[::-1])
SAME_WORDS = " ".join(" ".join(WORDS[start::9]) + "." for start in range(9))


def example(name):
    """The words of the command, and the outputs shown after it."""
    blocks = FENCE.findall((ROOT / "README.md").read_text())
    place = next(at for at, (_, code) in enumerate(blocks) if code.startswith(f"tellsign {name} "))
    return shlex.split(blocks[place][1])[1:], [code for _, code in blocks[place + 1 : place + 3]]


def assert_shows(output, shown):
    def plain(text):
        return " ".join(re.sub(r"http://\S+(?=[.:] )|-?\d+(\.\d+)?", "#", " ".join(text.split())).split())

    for paragraph in shown.split("\n\n"):
        assert plain(paragraph) in plain(output)


def local(words, *servers):
    urls = iter(servers)
    return [next(urls).url if "://" in word else word for word in words]


def test_identify_names_a_real_model_behind_a_hidden_prompt_without_pytorch(run_cli, serve, served_smol):
    def app(seen):
        messages = [{"role": "system", "content": FERRY}, *seen.json["messages"]]
        body = {"model": SMOL, "messages": messages, "max_tokens": 12}
        answer = httpx2.post(f"{served_smol}/chat/completions", json=body, timeout=900).json()
        return chat(answer["choices"][0]["message"]["content"]) | {"model": "chat", "usage": answer["usage"]}

    words, shown = example("identify")
    options = "--concurrency=1", "--timeout=900", "--budget=4"
    done = run_cli(*local(words, serve(app)), *options, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    assert {"numpy", "torch"} & set(done.stderr.split()) == {"numpy"}
    assert_shows(done.stdout, shown[0])


def test_audit(command, serve, without_second_runs, monkeypatch, tmp_path):
    monkeypatch.setenv("RELAY_KEY", "sk-not-a-key")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.chdir(tmp_path)
    words, shown = example("audit")
    relay = serve(selling({"claude-opus-4-6": relayed(DEAR), "claude-sonnet-4-6": relayed(DEAR)}))
    done = command(*local(words, relay), "--rate", 1000)
    assert done.returncode == 1
    assert_shows(done.stdout, shown[0])


@pytest.mark.parametrize("status", [0, 1])
def test_scan(command, monkeypatch, tmp_path, status):
    recorded = list(map(json.loads, (ROOT / "data" / "smollm-test.jsonl").read_text().splitlines()))
    apps = {"test-0-8-bare": ("helper", "smollm2-135m"), "test-0-2-bees": ("planner", "grok-4.1-fast")}
    rows = [
        {"app": app, "model": model, "response": row["response"]}
        for key, (app, model) in list(apps.items())[: 1 + status]
        for row in recorded
        if (row["app"], row["model"]) == (key, "smollm2-135m")
    ]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gateway.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "policy.toml").write_text(re.search(r"`(allow = .*?)`", (ROOT / "README.md").read_text())[1])
    words, shown = example("scan")
    done = command(*words)
    assert done.returncode == status
    assert_shows(done.stdout, shown[status])


@pytest.mark.parametrize(
    ("system", "place", "status"), [(FERRY, 0, 1), (SAME_WORDS, 1, 3)], ids=["copy", "competitor"]
)
def test_verify(command, serve, monkeypatch, tmp_path, system, place, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompt.txt").write_text(FERRY)
    words, shown = example("verify")
    app = app_with(system)
    done = command(*local(words, serve(lambda seen: chat(app(seen.asked)))), "--rate", 1000)
    assert done.returncode == status
    assert_shows(done.stdout, shown[place])
