import io
import json
import random
import sys
from dataclasses import replace
from subprocess import CompletedProcess

import pytest

from tellsign.base.errors import InputError
from tellsign.cli.app import main
from tellsign.scanning import AppScan, Writer
from tellsign.scanning.apps import Examined
from tellsign.scanning.intake import Traffic
from tellsign.scanning.policy import PolicyNames, Rule
from tellsign.scanning.ruling import PolicyCheck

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
        result = scanned(order, 'allow = ["llama", "gpt"]')
        assert (result.status, "swap or mixture shows in 1 app" in result.reason) == ("done", True)


@pytest.mark.parametrize("policy", ['allow = ["gpt"]', 'forbid = ["llama"]'])
def test_an_app_that_cannot_be_judged_neither_passes_nor_breaches(scanned, rows, policy):
    result = scanned([*rows(GPT, 30, app="shop"), {"app": "tiny", "response": "Wow, yeah."}], policy)
    assert [app.policy.status for app in result.apps] == ["allowed", "undecided"]
    assert result.status == "undecided"


def test_an_app_outside_the_policy_has_no_ruling(scanned, rows):
    result = scanned(rows(GPT, 30, app="a[1]") + rows(LLAMA, 30, app="a1"), '[apps."a[1]"]\nallow = ["gpt"]')
    assert (result.status, result.apps[0].policy) == ("done", None)


@pytest.mark.parametrize("text", ["Sure.", ""])
@pytest.mark.parametrize(
    ("logged", "policy"),
    [
        (LLAMA, 'forbid = ["llama"]'),
        ("us.deepseek.r1-v1:0", 'forbid = ["deepseek"]'),
        ("openrouter/deepseek/deepseek-v9", 'allow = ["gpt"]'),
        ("DeepSeek-R1-Distill-Llama-70B", 'forbid = ["llama"]'),
        ("gpt-9-mini", 'forbid = ["openai/gpt-9-mini"]'),
        ("acme-7b", 'forbid = ["acme-*"]'),
    ],
)
def test_one_request_to_a_forbidden_name_is_a_breach(scanned, rows, logged, policy, text):
    result = scanned([*rows(GPT, 20, model=GPT), {"response": text, "model": logged}], policy)
    ruling = result.apps[0].policy
    assert (result.status, ruling.basis, ruling.rule) == ("breach", "log", policy)
    assert f"{logged} (1 request)" in ruling.reason


def test_a_rare_forbidden_name_is_seen_among_many(scanned):
    log = [{"response": "Sure.", "model": f"gpt-4o-{day}"} for day in range(20250101, 20250161)] * 2
    assert scanned([*log, {"response": "Sure.", "model": LLAMA}], 'forbid = ["llama"]').status == "breach"


def test_an_allowed_name_clears_nothing(scanned, rows):
    log = [*rows(LLAMA, 30, app="lying", model=GPT), {"response": "", "app": "silent", "model": GPT}]
    rulings = [app.policy for app in scanned(log, 'allow = ["gpt"]').apps]
    assert [(ruling.status, ruling.basis) for ruling in rulings] == [("breach", "text"), ("undecided", None)]


@pytest.mark.parametrize(
    "name", ["prod-chat", "zorblat-9b", "Llama-3-8B-GPT-4o-Distill", "ft:gpt-4o:acme::x1"]
)
def test_a_name_that_the_allow_list_does_not_cover_is_a_breach(scanned, rows, name):
    log = rows(GPT, 30, model=GPT) + rows(GPT, 1, model=name)
    ruling = scanned(log, 'allow = ["gpt"]\nundecided = "pass"').apps[0].policy
    assert (ruling.status, ruling.basis, name in ruling.reason) == ("breach", "log", True)
    assert scanned(log, f'allow = ["gpt", "{name}"]').status == "done"


@pytest.mark.parametrize("name", ["gpt-4o", "gpt", "unknown", "N/A"])
def test_a_name_that_may_be_the_allowed_model_is_no_breach(scanned, name):
    assert scanned([{"response": "Sure.", "model": name}], f'allow = ["{GPT}"]').status == "undecided"


def test_an_unlisted_name_is_an_alias_only_while_it_never_answers(scanned):
    routed = {"response": "Sure.", "requested_model": "zorblat", "model": GPT}
    failed = {"response": "", "model": "zorblat", "status": 500}
    assert scanned([routed, failed], 'allow = ["gpt"]').status == "undecided"
    assert scanned([routed, {"response": "Yes.", "model": "zorblat"}], 'allow = ["gpt"]').status == "breach"


@pytest.mark.parametrize(("own", "status"), [("", "undecided"), ('undecided = "pass"', "done")])
def test_only_its_own_table_excuses_an_app_that_is_missing(scanned, own, status):
    policy = f'undecided = "pass"\nallow = ["gpt"]\n[apps.till]\nforbid = ["gpt"]\n{own}'
    assert scanned([{"app": "till-2", "response": "Sure.", "model": GPT}], policy).status == status


def test_a_log_without_names_or_text_never_passes(scanned):
    log, policy = [{"app": "till", "prompt": "Hi", "llm": LLAMA}], 'forbid = ["llama"]\nundecided = "pass"'
    result = scanned(log, policy, fields={"response": ""})
    assert (result.status, "field setting model=" in result.reason) == ("undecided", True)


@pytest.mark.parametrize("is_shuffled", [False, True], ids=["upgrade", "router"])
def test_a_change_that_the_log_declares_is_no_alarm(scanned, rows, is_shuffled):
    def scan_with(name):
        log = rows(GPT, 70, model=GPT) + rows(CLAUDE, 50, model=name)
        return scanned(random.Random(0).sample(log, 120) if is_shuffled else log, 'allow = ["gpt", "claude"]')

    declared, hidden = scan_with(CLAUDE), scan_with("openai/" + GPT)
    assert declared.apps[0].mixture if is_shuffled else declared.apps[0].swaps[0].declared
    assert (declared.apps[0].standing, declared.apps[0].next_step) == ("confirmed", None)
    assert "swap" not in declared.reason
    assert (hidden.apps[0].standing, "undeclared swap" in hidden.reason) == ("needs a look", True)


def test_a_ruling_does_not_deny_the_writer_that_the_text_names(reference):
    unnamed = Writer("inconclusive", None, None, "gpt", 0.4, 1.0)
    named = Writer("family", None, "llama", "llama", 0.8, 1.0)
    app = AppScan("inconclusive", None, None, "", 50, app="shop", scored=50)
    for kind in ("allow", "forbid"):
        rules, found = [Rule(kind, ("llama",), None)], Examined(app, [unnamed, named], [], [])
        assert "llama" in PolicyCheck(rules, PolicyNames(reference), found, Traffic()).ruling().reason


@pytest.mark.parametrize(("asked", "status"), [("smart", "done"), (LLAMA, "breach")])
def test_a_requested_name_can_convict_but_an_alias_raises_no_doubt(scanned, rows, asked, status):
    messages = [{"role": "user", "content": "Hello"}]
    log = [
        {
            "request": {"model": asked, "messages": messages},
            "response": {
                "model": GPT,
                "choices": [{"message": {"role": "assistant", "content": row["response"]}}],
            },
        }
        for row in rows(GPT, 25)
    ]
    result = scanned(log, 'allow = ["gpt"]')
    assert (result.status, set(result.apps[0].claimed_models)) == (status, {asked, GPT})


@pytest.mark.parametrize("name", ["gpt-9", "deepseek-v3"])
def test_a_permitted_model_that_the_reference_lacks_is_not_accused(scanned, rows, name):
    assert scanned(rows(GPT, 30, model=name), f'allow = ["{name}"]').status == "undecided"


@pytest.mark.parametrize(
    ("setting", "status"),
    [
        ("", "undecided"),
        ('undecided = "pass"', "done"),
        ('[apps.tiny]\nundecided = "pass"', "done"),
        ('undecided = "pass"\n[apps.tiny]\nundecided = "fail"', "undecided"),
    ],
)
def test_the_policy_says_whether_undecided_apps_fail(scanned, setting, status):
    result = scanned([{"app": "tiny", "response": "Wow, yeah."}], f'allow = ["gpt"]\n{setting}')
    assert (result.status, result.apps[0].policy.status) == (status, "undecided")


def test_a_name_that_nothing_confirms_is_remarked_on_unless_it_is_declared(scanned):
    log = [{"response": "Sure."}]
    assert "gpt-9, which is neither" in scanned(log, 'forbid = ["gpt-9"]').notes[0]
    assert not scanned(log, 'forbid = ["acme-7b"]\nprivate_models = ["acme-7b"]').notes


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ('forbid = ["lama"]', "did you mean llama"),
        ('forbid = ["claude-3-hiaku"]', "did you mean claude-3-haiku"),
        ('forbid = ["acme-7b"]', "private_models"),
        ('forbid = ["gpt"]\nundecided = true', "wrong at `undecided`"),
        ('[apps.shop]\ndeny = ["gpt"]', "unknown key `apps.shop.deny`"),
        ("allow = 4", "wrong at `allow`"),
        ("allow = [gpt]", "not valid TOML"),
        ("[apps.shop]", "no `allow` or `forbid`"),
        ("version = 2\nnew = true", "newer Tellsign"),
        ("", "is empty"),
    ],
)
def test_a_faulty_policy_is_refused(scanned, policy, cause):
    with pytest.raises(InputError, match=cause):
        scanned([{"response": "Sure."}], policy)


@pytest.fixture
def run_cli(monkeypatch, capsys):
    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["tellsign", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        with pytest.raises(SystemExit) as stop:
            main()
        return CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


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

    table = ["--csv", tmp_path / "apps.csv"]
    assert run_cli("scan", log, *table, *options).returncode == 0
    assert LLAMA in (tmp_path / "apps.csv").read_text()
    assert "already exists" in run_cli("scan", log, *table, *options).stderr
    assert run_cli("scan", log, "--csv", log, "--force", *options).returncode == 2

    assert run_cli("scan", save([{"response": "Yes.", "team": "a"}]), *options).returncode == 3
    assert "with --field time=NAME" in run_cli("scan", log, "--since", "7d", *options).stderr
    done = run_cli("scan", tmp_path / "missing.csv", "--json", *options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("writer", "rule", "status"),
    [
        ({"ruled_out": ("llama", "qwen")}, ("allow", ("llama",)), "breach"),
        ({"ruled_out": ("llama", "qwen")}, ("allow", ("llama", "gpt")), "undecided"),
        ({"ruled_out": ("llama", "qwen")}, ("allow", ("llama", "deepseek")), "undecided"),
        ({"ruled_out": ("llama", "qwen")}, ("forbid", ("llama-3-*",)), "allowed"),
        ({"ruled_out": ("llama", "qwen")}, ("forbid", ("deepseek",)), "undecided"),
        ({"verdict": "family", "family": "llama"}, ("forbid", ("llama",)), "undecided"),
        ({"verdict": "family", "family": "llama", "certain": "family"}, ("forbid", ("llama",)), "breach"),
        ({"verdict": "family", "family": "gpt", "certain": "family"}, ("allow", (MINI,)), "undecided"),
    ],
)
def test_what_it_takes_for_text_to_decide(reference, writer, rule, status):
    found = replace(Writer("inconclusive", None, None, "gpt", 0.4, 1.0), **writer)
    app = AppScan(found.verdict, None, found.family, "", 50, app="shop", scored=50)
    check = PolicyCheck(
        [Rule(*rule, None)], PolicyNames(reference), Examined(app, [found], [], []), Traffic()
    )
    assert check.ruling().status == status
