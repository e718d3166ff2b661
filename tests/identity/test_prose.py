"""Only a model's own prose counts, wherever the replies come from."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from tellsign.identity import enroll, identify, train
from tellsign.logs import Reply
from tests.identity.writers import ASH, BIRCH, DAMSON

FOOTER = "\n\n---\nServed by FastRelay. Top up your balance at relay.example today."
WRAPPINGS = {
    "reasoning": lambda text: f"<think>\nCertainly! Notably the user wants this.\n</think>\n{text}",
    "footer": lambda text: text + FOOTER,
    "envelope": lambda text: json.dumps({"summary": text, "score": 1}),
}
SERBIAN = [
    "Башта тражи много воде током лета, нарочито када дува јужни ветар и када је земља сасвим сува.",
    "Да бисте направили ову супу, потребно је да исечете поврће на ситне комаде и кувате га један сат.",
    "Саветујемо вам да карту резервишете унапред, јер су возови петком често потпуно пуни путника.",
]


def wrapped(replies, wrap):
    return [replace(reply, response=wrap(reply.response)) for reply in replies]


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_wrapping_changes_nothing_in_stored_replies_or_a_live_app(reference, wrap):
    bare, (app, _) = BIRCH.replies(10, seed=1), BIRCH.app()
    assert identify(replies=wrapped(bare, wrap), reference=reference) == identify(
        replies=bare, reference=reference
    )
    live = identify(lambda message: wrap(app(message)), reference=reference, rounds=0)
    assert live.candidates == identify(app, reference=reference, rounds=0).candidates


def test_training_and_enrolment_do_not_learn_a_footer(reference):
    footed = WRAPPINGS["footer"]
    trained = train(wrapped(ASH.replies(30), footed) + BIRCH.replies(30))
    assert identify(replies=wrapped(BIRCH.replies(20, seed=1), footed), reference=trained).model == "birch-1"
    grown = enroll("damson-1", replies=wrapped(DAMSON.replies(50), footed), reference=reference).reference
    assert identify(replies=DAMSON.replies(20, seed=1), reference=grown).model == "damson-1"


@pytest.mark.parametrize("budget", [2, 12])
def test_an_endpoint_that_gives_one_notice_is_not_ranked(reference, budget):
    def notice(message):
        return f"The service is being upgraded and will be back shortly. Your reference is {len(message)}."

    result = identify(notice, reference=reference, budget=budget, rounds=0)
    assert (result.verdict, result.candidates, result.families) == ("inconclusive", (), ())
    assert "notice" in result.reason


def test_english_around_code_is_english():
    def with_code(text):
        lines = (f"{a} = {b}[i] * len({a}_{b})" for a, b in pairwise(re.findall("[a-z]+", text)))
        return "\n".join([text[:120], "```python", *lines, "```"])

    result = identify(replies=wrapped(BIRCH.replies(3), with_code))
    assert result.language == "en"


def test_a_language_is_not_taken_for_another_in_the_same_script():
    result = identify(replies=map(Reply, SERBIAN))
    assert (result.verdict, result.language, result.families) == ("inconclusive", None, ())
    assert "tellsign compare" in result.notes[0]


def test_a_long_log_is_sampled_and_counted_whole(reference, monkeypatch):
    monkeypatch.setattr("tellsign.identity.stylometry._SAMPLE", 60)
    result = identify(replies=ASH.replies(60) + BIRCH.replies(600), reference=reference)
    assert (result.replies, result.steps[-1].replies) == (660, 660)
    assert result.distinct_replies <= 60
    assert result.families[0].family == "birch"
