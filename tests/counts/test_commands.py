import json
import random

import pytest

from tellsign import compare, identify, scan
from tellsign.logs import Reply
from tellsign.report.render import as_html
from tellsign.report.scans import scan_csv, scan_report
from tellsign.targets import Exchange
from tests.counts.real import LINES, SYSTEM

CLAUDE, LLAMA, SMOL = "claude-sonnet-4-6", "llama-4-scout", "smollm2-360m"
POLICY = """
allow = ["claude", "smollm", "gpt", "glm", "prod-chat"]
[apps.lies]
allow = ["gpt"]
[apps.deployment]
allow = ["prod-chat"]
[apps.pinned]
allow = ["claude-sonnet-4.6"]
[apps."banned *"]
forbid = ["claude"]
[apps."only claude *"]
allow = ["claude"]
"""
ESTIMATE = {"template": 11, "end": 0}


@pytest.fixture(scope="module")
def scanned(calls, fetched, tmp_path_factory):
    """One scan of all the apps, since each loads the vocabularies."""
    mixed = calls("claude3", 90, texts=LINES) + calls("smollm2", 10, texts=LINES, template=30)
    apps = {
        "honest": (CLAUDE, calls("claude3", 20)),
        "thinks": (CLAUDE, calls("claude3", 20, thinks=True)),
        "no prompts": (CLAUDE, calls("claude3", 20, asked=False)),
        "two hosts": (CLAUDE, calls("claude3", 15) + calls("claude3", 15, template=70, end=0)),
        "lies": ("gpt-4", calls("claude3", 20)),
        "lies about glm": ("glm-4.6", calls("claude3", 20, model="glm-4.6")),
        "only claude in name": (CLAUDE, calls("smollm2", 20)),
        "only claude unnamed": (None, calls("claude4.7", 20)),
        "pinned": (CLAUDE, calls("claude4.7", 20)),
        "deployment": ("prod-chat", calls("smollm2", 20)),
        "banned behind a deployment": ("prod-chat", calls("claude3", 20)),
        "estimated": (CLAUDE, calls("cl100k", 20, **ESTIMATE)),
        "estimated as gpt": ("gpt-4", calls("cl100k", 20, **ESTIMATE)),
        "partly estimated": (CLAUDE, calls("claude3", 12) + calls("gpt2", 12, **ESTIMATE)),
        "either of its own": ("gpt-9", calls("llama4", 12) + calls("cl100k", 12, **ESTIMATE)),
        "llama 4 without its twin": (CLAUDE, calls("llama4", 20)),
        "stops fitting": (CLAUDE, calls("claude3", 85) + calls("claude3", 15, thinks=True, asked=False)),
        "swap": (CLAUDE, calls("claude3", 433, texts=LINES) + calls("smollm2", 350, texts=LINES)),
        "mixture": (CLAUDE, random.Random(0).sample(mixed, 100)),
        "declared": (None, calls("claude3", 20, model=CLAUDE) + calls("smollm2", 20, model=SMOL)),
    }
    work = tmp_path_factory.mktemp("scan")
    rows = ({"app": app, "model": name} | row for app, (name, own) in apps.items() for row in own)
    (work / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (work / "policy.toml").write_text(POLICY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(fetched[0]))
        return scan(work / "log.jsonl", policy=work / "policy.toml", tokenizers=fetched[1])


@pytest.fixture(scope="module")
def apps(scanned):
    return {app.app: app for app in scanned.apps}


@pytest.mark.parametrize("app", ["honest", "thinks", "no prompts", "two hosts", "only claude unnamed"])
def test_counts_confirm_an_honest_app(apps, app):
    found = apps[app]
    assert (found.policy.status, found.standing, found.family) == ("allowed", "confirmed", "claude")
    assert (found.model, found.swaps, found.mixture) == (None, (), ())


@pytest.mark.parametrize("app", ["lies", "only claude in name", "pinned", "banned behind a deployment"])
def test_a_tokenizer_that_no_permitted_model_has_is_a_breach(apps, app):
    assert (apps[app].policy.status, apps[app].policy.basis) == ("breach", "counts")


def test_a_false_name_for_a_permitted_model_needs_a_look(apps):
    found = apps["lies about glm"]
    assert (found.policy.status, found.standing, found.is_contradicted) == ("allowed", "needs a look", True)


@pytest.mark.parametrize(
    "app",
    [
        "estimated",
        "estimated as gpt",
        "partly estimated",
        "either of its own",
        "llama 4 without its twin",
        "stops fitting",
        "deployment",
    ],
)
def test_counts_that_prove_nothing_neither_accuse_nor_clear(apps, app):
    found = apps[app]
    assert (found.policy.status, bool(found.evidence)) == ("undecided", True)
    assert not any(swap.after.lineage for swap in found.swaps)
    assert not any("has another" in claim.reason for claim in found.claims)


def test_a_swap_is_dated_to_the_request_between_those_sampled(apps):
    (swap,) = apps["swap"].swaps
    assert (swap.reply, swap.declared) == (434, False)
    assert (swap.before.family, swap.after.lineage.families) == ("claude", ("smollm",))


def test_a_mixture_shows_in_replies_of_one_line(apps):
    found = apps["mixture"]
    assert [writer.lineage.tokenizer for writer in found.mixture] == ["Claude 3 to 4.6", "SmolLM2"]
    assert found.mixture[1].share == pytest.approx(0.1, abs=0.02)
    assert (found.has_hidden_change, found.family) == (True, None)


def test_a_change_that_the_log_declares_is_no_alarm(apps):
    found = apps["declared"]
    assert ([(s.reply, s.declared) for s in found.swaps], found.standing) == ([(21, True)], "confirmed")


def test_the_outputs_name_what_was_lacking_and_hold_no_prompt(scanned):
    page = as_html(scan_report(scanned))
    assert "Gemini and Gemma" in page and "20 of 20 calls fit the tokenizer of Claude 3 to 4.6" in page
    assert "Tuesday" in SYSTEM and "Tuesday" not in page + scan_csv(scanned).decode() + repr(scanned)


def test_identify_names_claude_by_counts_and_refutes_the_logged_name(calls, folder):
    replies = [Reply(**row) for row in calls("claude4.7", 12, model=SMOL)]
    found = identify(replies=replies, expect="claude", tokenizers=folder)
    assert (found.verdict, found.family, found.families[0].family) == ("family", "claude", "claude")
    assert (found.expected.outcome, [claim.name for claim in found.contradicted]) == ("match", [SMOL])
    assert (found.evidence[0].kind, found.lineage.tokenizer) == ("tokenizer", "Claude 4.7 and later")


class Echo:
    """Gives the log's own replies, so that only the counts can differ."""

    def __init__(self, name, rows, counts=None, claimed=None):
        self.name, self._counts, self._claimed = name, counts, claimed
        self._replies = {row["prompt"]: row["response"] for row in rows}

    def ask(self, queries):
        texts = (self._replies[query.text] for query in queries)
        return [
            Exchange(
                query, text, claimed_model=self._claimed, reply_tokens=self._counts and self._counts[text] + 1
            )
            for query, text in zip(queries, texts, strict=True)
        ]


def test_compare_tells_a_log_from_candidates_with_another_tokenizer(calls, counts, folder):
    rows = calls("smollm2", 20)
    against = [
        Echo("by counts", rows, counts["claude3"]),
        Echo("by name", rows, claimed=LLAMA),
        Echo("misnamed", rows, counts["smollm2"], claimed=LLAMA),
        Echo("estimating", rows, counts["gpt2"]),
    ]
    found = compare(against=against, replies=[Reply(**row) for row in rows], full=True, tokenizers=folder)
    by_counts = [each.verdict == "different" and each.method == "tokenizer" for each in found.candidates]
    assert by_counts == [True, True, False, False]
