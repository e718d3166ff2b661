"""Fingerprints of a real model, checked in this process and against a real `transformers serve`."""

import json
import re
from dataclasses import replace
from datetime import date

import httpx2
import pytest

from tellsign import Fingerprint, verify
from tellsign.clones.promprint.wording import FUNCTION_WORDS, words
from tellsign.targets.hf import LocalTarget
from tests.conftest import SMOL
from tests.fingerprints.stored import PROMPT, UNRELATED


@pytest.fixture(scope="module")
def made(run_cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    (folder / "prompt.txt").write_text(PROMPT + "\n")
    options = ["--model", SMOL, "--seed", 1, "--quick", "-o", folder / "print.json"]
    done = run_cli("fingerprint", folder / "prompt.txt", *options)
    assert done.returncode == 0, done.stderr
    return folder / "print.json"


def test_the_file_names_its_model_and_holds_nothing_of_the_prompt(made, smol):
    fingerprint = Fingerprint.load(made)
    assert re.fullmatch("[0-9a-f]{40}", fingerprint.model.revision)
    assert fingerprint.model.template_sha256 == smol.template_hash
    said = " ".join(f"{pair.query} {pair.token}" for pair in (*fingerprint.pairs, *fingerprint.controls))
    assert set(words(said)) & set(words(PROMPT)) <= FUNCTION_WORDS


@pytest.mark.parametrize(
    ("system", "temperature", "verdict"), [(PROMPT, 1, "clone"), (UNRELATED, 0.7, "different")]
)
def test_verify_in_this_process(made, smol, system, temperature, verdict):
    assert verify(made, LocalTarget(smol, system, temperature=temperature, seed=0)).verdict == verdict


def test_verify_over_http(made, served_smol, run_cli, tmp_path):
    (tmp_path / "system.txt").write_text(PROMPT)
    # This server ignores the temperature unless it is also told to sample. One seed starts the run.
    settings = {"generation_config": json.dumps({"do_sample": True})}
    seeding = {"model": SMOL, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1, "seed": 0}
    httpx2.post(f"{served_smol}/chat/completions", json=seeding, timeout=300).raise_for_status()
    (tmp_path / "app.toml").write_text(f"url = '{served_smol}'\nbody = '''{json.dumps(settings)}'''")
    options = ["--model", SMOL, "--system", tmp_path / "system.txt", "--temperature", 0.7, "--concurrency", 1]
    done = run_cli("verify", made, tmp_path / "app.toml", *options, "--json")
    result = json.loads(done.stdout)
    assert (result["verdict"], done.returncode) == ("clone", 1), done.stdout
    assert result["queries"] == result["usage"]["requests"] == result["checks"][0]["steps"][-1]["queries"]


def test_a_fingerprint_outlives_a_date_that_the_template_inserts(made, smol):
    tokenizer = type(smol.tokenizer).from_pretrained(SMOL)
    tokenizer.chat_template = tokenizer.chat_template.replace(
        "message['content']",
        "(('Date: ' + strftime_now('%d %b %Y') + '\\n') * loop.first + message['content'])",
    )
    later = replace(smol, tokenizer=tokenizer, day=date(2027, 8, 19))
    assert "19 Aug 2027" in later.render(PROMPT, "Hi")
    assert verify(made, LocalTarget(later, PROMPT, temperature=0)).verdict == "clone"
