import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from tellsign.cli.app import app
from tellsign.identity import identify
from tellsign.identity.catalogue import KnownModel
from tellsign.identity.conclusion import check_style
from tellsign.identity.result import Candidate, FamilyCandidate, Identification
from tellsign.report.models import identification_report
from tests.identity.writers import BIRCH, save

OPUS, SONNET, SPRING, SUMMER = (
    "claude-opus-4.6",
    "claude-sonnet-4.6",
    "gpt-4o-2024-05-13",
    "gpt-4o-2024-08-06",
)
FAMILIES = {OPUS: "claude", SONNET: "claude", SPRING: "gpt", SUMMER: "gpt", "llama-3-8b": "llama"}
FAMILIES |= {"hermes-3-llama-3.1-70b": "other", "helpdesk": "helpdesk", "claude-opus-9": "claude-opus-9"}
MODELS = [KnownModel(name, family, 100, ("a",), ("en",), "") for name, family in FAMILIES.items()]
MODELS += [KnownModel("gigachat_max", "gigachat", 100, ("b",), ("ru",), "")]


def judged(chances, verdict, ruled_out=()):
    """What `identify` gives for these probabilities; every other model has next to none."""
    chances = dict.fromkeys(FAMILIES, 1e-5) | chances
    candidates = sorted(
        (Candidate(m, FAMILIES[m], p) for m, p in chances.items()), key=lambda c: -c.probability
    )
    shares = {
        f: sum(c.probability for c in candidates if c.family == f) for f in FAMILIES.values() if f != "other"
    }
    best = candidates[0]
    return Identification(
        verdict,
        best.model if verdict == "model" else None,
        best.family if verdict in ("model", "family") and best.family != "other" else None,
        "So far, so good.",
        20,
        candidates=tuple(candidates),
        families=tuple(FamilyCandidate(f, shares[f]) for f in sorted(shares, key=lambda f: -shares[f])),
        threshold=0.8,
        language="en",
        ruled_out=ruled_out,
    )


SURELY_SONNET = judged({SONNET: 0.99, OPUS: 0.002}, "model")
LIKELY_SONNET = judged({SONNET: 0.9, OPUS: 0.09}, "model")
SOME_CLAUDE = judged({SONNET: 0.6, OPUS: 0.39}, "family")
SOME_GPT_4O = judged({SPRING: 0.5, SUMMER: 0.49}, "family", ruled_out=("claude",))
NOT_CLAUDE = judged({SPRING: 0.5, "llama-3-8b": 0.4}, "inconclusive", ruled_out=("claude",))


@pytest.mark.parametrize(
    ("result", "name", "outcome", "settled"),
    [
        (SURELY_SONNET, "us.anthropic.claude-sonnet-4-6", "match", "version"),
        (SURELY_SONNET, "sonnet", "match", "version"),
        (SURELY_SONNET, "claude", "match", "family"),
        (SURELY_SONNET, "claude-opus-4-6", "mismatch", "version"),
        (SURELY_SONNET, "gpt-4o", "mismatch", "family"),
        (LIKELY_SONNET, "claude-opus-4-6", "undecided", "family"),
        (SOME_CLAUDE, "claude-opus-4-6", "undecided", "family"),
        (SOME_CLAUDE, "claude-sonnet-4-6", "undecided", "family"),
        (SOME_GPT_4O, "gpt-4o", "match", "version"),
        (SOME_GPT_4O, SUMMER, "undecided", "family"),
        (SOME_GPT_4O, "claude-opus-4-6", "mismatch", "family"),
        (SOME_GPT_4O, "llama", "undecided", None),
        (NOT_CLAUDE, "claude-opus-4-6", "mismatch", "family"),
        (NOT_CLAUDE, "gpt", "undecided", None),
        (judged({SPRING: 0.85, OPUS: 0.1}, "model"), "claude", "undecided", None),
        # Names that the reference lacks
        (SURELY_SONNET, "claude-sonnet-8", "undecided", "family"),
        (SOME_GPT_4O, "claude-sonnet-8", "mismatch", "family"),
        (NOT_CLAUDE, "claude-sonnet-8", "undecided", None),
        (SURELY_SONNET, "grok-4", "undecided", None),
        (SURELY_SONNET, "gigachat", "undecided", None),
        (SURELY_SONNET, "prod-chat", "undecided", None),
        (SURELY_SONNET, "ft:gpt-4o:acme::a1", "undecided", None),
        # Fine-tunes and enrolled models
        (judged({"hermes-3-llama-3.1-70b": 0.99}, "model", ("llama",)), "llama", "undecided", None),
        (judged({"helpdesk": 0.99}, "model", ("claude",)), "claude", "undecided", None),
        (judged({"helpdesk": 0.99}, "model"), "Helpdesk", "match", "version"),
        (judged({"claude-opus-9": 0.99}, "model", ("claude",)), "claude", "match", "family"),
        (Identification("inconclusive", None, None, "No replies.", 0), "claude", "undecided", None),
    ],
)
def test_an_expected_name_is_borne_out_refuted_or_left_open(result, name, outcome, settled):
    expected = check_style(name, result, MODELS)
    assert (expected.name, expected.outcome, expected.settled) == (name, outcome, settled)
    assert ("tellsign compare" in expected.reason) == (outcome == "undecided")


@pytest.mark.parametrize(
    ("claims", "tone"),
    [(("cedar-1",), "finding"), (("birch-1",), "settled"), (("cedar-1", "birch-1"), "settled")],
)
def test_a_contradicted_claim_leads_the_report(reference, claims, tone):
    replies = [replace(r, model=claims[n % len(claims)]) for n, r in enumerate(BIRCH.replies(10, 1))]
    report = identification_report(identify(replies=replies, reference=reference))
    assert report.sections[0].tone == tone
    assert (f"contradicts {claims[0]}" in report.sections[0].heading) == (tone == "finding")


@pytest.mark.parametrize(
    ("name", "outcome", "status"),
    [("birch-1", "match", 0), ("cedar", "mismatch", 1), ("gpt-4o", "undecided", 3)],
)
def test_the_outcome_is_the_exit_status(folder, tmp_path, name, outcome, status):
    log = save(tmp_path / "log.jsonl", BIRCH.replies(10, 1))
    arguments = ["identify", "--replies", str(log), "--reference", str(folder), "--expect", name]
    done = CliRunner().invoke(app, [*arguments, "--json"])
    expected = json.loads(done.stdout)["expected"]
    assert (done.exit_code, expected["name"], expected["outcome"]) == (status, name, outcome)
    heading = outcome.replace("undecided", "cannot tell").capitalize()
    assert f"{heading} for {name}" in CliRunner().invoke(app, arguments).stdout
