"""A fingerprint of a real model, checked in this process and on `transformers serve`."""

import json
import re
from dataclasses import replace
from datetime import date

import httpx2
import pytest

from tellsign import verify
from tellsign.targets.hf import LocalTarget
from tests.clones.promprint.stored import PATH, PATHS, PROMPT, UNRELATED, stored
from tests.conftest import SMOL, Brief


def test_the_stored_file_is_for_this_model_and_template(smol):
    assert re.fullmatch("[0-9a-f]{40}", stored().model.revision)
    assert stored().model.template_sha256 == smol.template_hash


@pytest.mark.parametrize(
    ("path", "system", "temperature", "verdict"),
    [(PATH, PROMPT, 1, "clone"), (PATH, UNRELATED, 0.7, "different"), (PATHS[2], PROMPT, 0.7, "clone")],
    ids=["copy", "unrelated", "older file"],
)
def test_verify_in_this_process(smol, path, system, temperature, verdict):
    app = Brief(LocalTarget(smol, system, temperature=temperature, seed=0), 6)
    assert verify(path, app).verdict == verdict


def test_verify_over_http(served_smol, run_cli, tmp_path):
    (tmp_path / "system.txt").write_text(PROMPT)
    # This server ignores the temperature unless it is also told to sample. One seed starts the run.
    settings = {"generation_config": json.dumps({"do_sample": True})}
    seeding = {"model": SMOL, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1, "seed": 0}
    httpx2.post(f"{served_smol}/chat/completions", json=seeding, timeout=300).raise_for_status()
    (tmp_path / "app.toml").write_text(f"url = '{served_smol}'\nbody = '''{json.dumps(settings)}'''")
    options = ["--model", SMOL, "--system", tmp_path / "system.txt", "--temperature", 0.7, "--concurrency", 1]
    done = run_cli("verify", PATH, tmp_path / "app.toml", *options, "--json")
    result = json.loads(done.stdout)
    assert (result["verdict"], done.returncode) == ("clone", 1), done.stdout
    assert result["queries"] == result["usage"]["requests"] == result["checks"][0]["steps"][-1]["queries"]


def test_a_fingerprint_outlives_a_date_that_the_template_inserts(smol):
    tokenizer = type(smol.tokenizer).from_pretrained(SMOL)
    tokenizer.chat_template = tokenizer.chat_template.replace(
        "message['content']",
        "(('Date: ' + strftime_now('%d %b %Y') + '\\n') * loop.first + message['content'])",
    )
    later = replace(smol, tokenizer=tokenizer, day=date(2027, 8, 19))
    assert "19 Aug 2027" in later.render(PROMPT, "Hi")
    assert verify(PATH, LocalTarget(later, PROMPT, temperature=0)).verdict == "clone"
