import random
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from tellsign.base.errors import InputError
from tellsign.scanning import intake, scanner
from tellsign.scanning.history import _may_be_one
from tellsign.scanning.style.kernels import Kernels
from tellsign.scanning.style.series import Entry, ReplySeries

GPT, MINI, CLAUDE, LLAMA = "gpt-4o-2024-08-06", "gpt-4o-mini", "claude-3-haiku", "llama-3-8b"
EPOCH = 1767225600


def shuffled(rows):
    return random.Random(2).sample(rows, len(rows))


def test_inventory(scanned, rows):
    log = rows(GPT, 40, app="shop") + rows(CLAUDE, 30, app="desk") + [{"response": "Yes."}, {"response": ""}]
    result = scanned(shuffled(log))
    assert [(app.app, app.replies, app.verdict, app.model) for app in result.apps] == [
        ("default", 1, "inconclusive", None),
        ("desk", 30, "model", CLAUDE),
        ("shop", 40, "model", GPT),
    ]
    assert (result.status, result.skipped) == ("done", {"no reply text": 1})


def test_a_mixture_has_shares_and_no_single_name(scanned, rows):
    (app,) = scanned(shuffled(rows(GPT, 140) + rows(LLAMA, 60))).apps
    assert [writer.model for writer in app.mixture] == [GPT, LLAMA]
    assert [writer.share for writer in app.mixture] == pytest.approx([0.7, 0.3], abs=0.03)
    assert (app.verdict, app.model, app.family, app.swaps) == ("inconclusive", None, None, ())


def test_three_writers(scanned, rows):
    (app,) = scanned(shuffled(rows(GPT, 100) + rows(LLAMA, 60) + rows(CLAUDE, 40))).apps
    assert [(writer.model, round(writer.share, 1)) for writer in app.mixture] == [
        (GPT, 0.5),
        (LLAMA, 0.3),
        (CLAUDE, 0.2),
    ]


def test_a_swap_is_placed_by_time_not_by_file_order(scanned, rows):
    log = [row | {"time": EPOCH + 60 * n} for n, row in enumerate(rows(CLAUDE, 120) + rows(LLAMA, 80))]
    (app,) = scanned(shuffled(log)).apps
    (swap,) = app.swaps
    assert (swap.reply, swap.before.model, swap.after.model) == (121, CLAUDE, LLAMA)
    assert swap.time == datetime(2026, 1, 1, 2, tzinfo=UTC)
    assert (app.verdict, app.model, app.mixture) == ("inconclusive", None, ())
    assert [point.family for point in app.timeline[:: len(app.timeline) - 1]] == ["claude", "llama"]


def test_a_swap_and_back_across_a_change_of_topic(scanned, rows):
    log = rows(GPT, 60) + rows(GPT, 60, "code") + rows(LLAMA, 40, "code") + rows(GPT, 60, "code")
    assert [swap.reply for swap in scanned(log).apps[0].swaps] == [121, 161]


def test_a_swap_of_versions_keeps_the_family(scanned, rows):
    (app,) = scanned(rows(GPT, 80) + rows(MINI, 80)).apps
    assert (app.verdict, app.model, app.family) == ("family", None, "gpt")
    assert app.swaps[0].after.model == MINI


def test_a_change_of_topic_is_no_finding(scanned, rows):
    log = rows(CLAUDE, 100) + rows(CLAUDE, 100, "code")
    for order in (log, shuffled(log)):
        (app,) = scanned(order).apps
        assert (app.model, app.swaps, app.mixture) == (CLAUDE, (), ())


def test_a_canned_reply_is_no_second_writer(scanned, rows):
    (app,) = scanned(rows(CLAUDE, 100) + rows(LLAMA, 1) * 60).apps
    assert (app.model, app.swaps, app.mixture, app.replies, app.distinct_replies) == (
        CLAUDE,
        (),
        (),
        160,
        101,
    )


def test_a_long_log_is_sampled_but_its_swap_is_exact(scanned, rows, monkeypatch):
    monkeypatch.setattr(scanner, "LARGEST_SAMPLE", 150)
    log = [row | {"time": n} for n, row in enumerate(rows(CLAUDE, 613) + rows(LLAMA, 387))]
    (app,) = scanned(log).apps
    assert (app.replies, app.scored, len(app.timeline)) == (1000, 150, 18)
    assert (app.swaps[0].reply, app.swaps[0].time) == (614, None)


def test_sampling_does_not_miss_a_router_that_takes_turns(scanned, rows, monkeypatch):
    monkeypatch.setattr(scanner, "LARGEST_SAMPLE", 150)
    log = [row for pair in zip(rows(CLAUDE, 300), rows(LLAMA, 300), strict=True) for row in pair]
    assert {writer.model for writer in scanned(log).apps[0].mixture} == {CLAUDE, LLAMA}


@pytest.mark.parametrize(
    ("author", "logged", "status"),
    [
        (CLAUDE, "anthropic/claude-3-haiku-20240307", "consistent"),
        (CLAUDE, "us.anthropic.claude-3-haiku-20240307-v1:0", "consistent"),
        (LLAMA, "meta-llama/Meta-Llama-3-8B-Instruct", "consistent"),
        (LLAMA, "azure/GPT-4o", "contradicted"),
        (LLAMA, "claude-opus-9", "contradicted"),
        (LLAMA, "prod-deployment", "unchecked"),
        (LLAMA, "qwen-distill-gemma-7b", "unchecked"),
        (LLAMA, "ft:gpt-4o-mini:acme::1", "unchecked"),
        (MINI, GPT, "unchecked"),
    ],
)
def test_logged_names_are_checked_and_never_sway_the_verdict(scanned, rows, author, logged, status):
    (app,) = scanned(rows(author, 30, model=logged)).apps
    assert (app.model, [(claim.model, claim.status) for claim in app.claims]) == (author, [(logged, status)])


def test_a_silent_swap_contradicts_the_name_and_an_open_router_does_not(scanned, rows):
    silent = rows(GPT, 60, model=GPT) + rows(LLAMA, 60, model=GPT)
    assert [claim.status for claim in scanned(silent).apps[0].claims] == ["contradicted"]
    (app,) = scanned(shuffled(rows(GPT, 400, model=GPT) + rows(LLAMA, 12, model=LLAMA))).apps
    assert [claim.status for claim in app.claims] == ["consistent", "consistent"]
    assert app.model is None


def test_nothing_to_judge_is_undecided(scanned):
    assert scanned([{"response": "Yes."}]).status == "undecided"
    result = scanned([{"response": "x", "status": 401, "model": GPT}])
    assert (result.status, result.skipped) == ("undecided", {"failed request": 1})
    assert [(app.requests, app.replies, app.claimed_models) for app in result.apps] == [(1, 0, (GPT,))]


def test_too_many_apps_are_refused(scanned, monkeypatch):
    monkeypatch.setattr(intake, "_MAX_APPS", 3)
    with pytest.raises(InputError, match="limit of 3 apps"):
        scanned([{"response": "Yes.", "app": n} for n in range(4)])


def test_a_handful_of_prompts_adds_nothing_to_the_case_for_a_mixture(rows):
    texts = [row["response"] for row in rows(GPT, 60) + rows(LLAMA, 30)]
    split = np.arange(90) >= 60

    def score(prompts):
        series = ReplySeries([Entry(text, prompts[n % 3], b"", None) for n, text in enumerate(texts)])
        return series.score("mixture", Kernels(series.features), split)

    assert 0 < score(["Write a poem.", "Say anything.", "What is on your mind?"]) <= score([""] * 3)


@pytest.mark.parametrize(
    ("second", "is_one"),
    [
        (("gpt", None, "gpt"), True),
        ((None, None, "gpt"), True),
        ((None, None, "llama"), False),
        (("gpt", MINI, "gpt"), False),
    ],
)
def test_groups_may_be_one_model_unless_the_reference_sees_another(second, is_one):
    def group(family, model, nearest):
        return SimpleNamespace(family=family, model=model, families=[SimpleNamespace(family=nearest)])

    assert _may_be_one([group("gpt", GPT, "gpt"), group(*second)]) is is_one
    assert not _may_be_one([group(None, None, "gpt")] * 2)
