import json
import random

import pytest

from tellsign.errors import InputError

GPT, MINI, CLAUDE, LLAMA = "gpt-4o-2024-08-06", "gpt-4o-mini", "claude-3-haiku", "llama-3-8b"


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ('allow = ["gpt"]', "done"),
        ('allow = "GPT-4o"', "done"),
        ('forbid = ["gpt-4o-mini", "llama*"]', "done"),
        ('allow = ["claude"]\n[apps.Shop]\nallow = ["gpt"]', "done"),
        ('allow = ["claude"]', "breach"),
        ("allow = []", "breach"),
        ('allow = ["gpt-4o-mini"]', "breach"),
        ('forbid = ["gpt-4o"]', "breach"),
        ('forbid = ["gpt"]\n[apps.shop]\nallow = ["gpt"]', "breach"),
        ('[apps."sh*"]\nforbid = ["gpt"]', "breach"),
        ('allow = ["gpt"]\n[apps.shpo]\nforbid = ["gpt"]', "undecided"),
    ],
)
def test_rules(scanned, rows, policy, status):
    assert scanned(rows(GPT, 30, app="shop"), policy).status == status


def test_a_forbidden_minority_or_period_is_a_breach(scanned, rows):
    log = rows(GPT, 140) + rows(LLAMA, 60)
    for order in (log, random.Random(0).sample(log, 200)):
        assert scanned(order, 'forbid = ["llama"]').status == "breach"
        assert scanned(order, 'allow = ["llama", "gpt"]').status == "done"


@pytest.mark.parametrize("policy", ['allow = ["gpt"]', 'forbid = ["llama"]'])
def test_an_app_that_cannot_be_judged_neither_passes_nor_breaches(scanned, rows, policy):
    result = scanned([*rows(GPT, 30, app="shop"), {"app": "tiny", "response": "Wow, yeah."}], policy)
    assert [app.policy.status for app in result.apps] == ["allowed", "undecided"]
    assert result.status == "undecided"


def test_an_app_outside_the_policy_has_no_ruling(scanned, rows):
    result = scanned(rows(GPT, 30, app="a[1]") + rows(LLAMA, 30, app="a1"), '[apps."a[1]"]\nallow = ["gpt"]')
    assert (result.status, result.apps[0].policy) == ("done", None)


def test_a_logged_name_alone_is_no_breach_but_does_not_pass(scanned, rows):
    result = scanned(rows(GPT, 60, model=GPT) + rows(LLAMA, 2, model=LLAMA), 'forbid = ["llama"]')
    assert result.status == "undecided"
    assert "The log names llama-3-8b" in result.apps[0].policy.reason


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('forbid = ["lama"]', "did you mean llama"),
        ('[apps.shop]\ndeny = ["gpt"]', "unknown key `apps.shop.deny`"),
        ("allow = 4", "wrong at `allow`"),
        ("allow = [gpt]", "not valid TOML"),
        ("[apps.shop]", "no `allow` or `forbid`"),
        ("version = 2\nnew = true", "upgrade Tellsign"),
        ("", "is empty"),
    ],
)
def test_a_faulty_policy_is_refused_before_the_log_is_read(scanned, policy, cause):
    with pytest.raises(InputError, match=cause):
        scanned([], policy)


def test_command_line(run_cli, reference, rows, save, tmp_path):
    reference.save(tmp_path / "reference")
    (tmp_path / "policy.toml").write_text('allow = ["claude"]')
    options = ["--reference", tmp_path / "reference", "--field", "app=team"]
    log = save(rows(LLAMA, 30, team="[red]shop\x1b]0;x\x07"))

    done = run_cli("scan", "-", "--json", *options, stdin=log.read_text())
    (app,) = json.loads(done.stdout)["apps"]
    assert (done.returncode, app["verdict"], app["model"], app["family"]) == (0, "model", LLAMA, "llama")
    assert app["candidates"][0].keys() == {"model", "family", "probability"}
    assert (app["families"][0]["family"], app["replies"]) == ("llama", 30)

    done = run_cli("scan", log, "--policy", tmp_path / "policy.toml", *options)
    assert done.returncode == 1
    assert "[red]shop" in done.stdout
    assert "\x1b" not in done.stdout

    assert run_cli("scan", save([{"response": "Yes.", "team": "a"}]), *options).returncode == 3
    done = run_cli("scan", tmp_path / "missing.csv", "--json", *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
