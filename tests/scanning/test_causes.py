"""Changes that are found by comparing an app's replies with each other, and what they are put down to."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_jsonable_python

from tellsign.report.render import as_html
from tellsign.report.scans import scan_report
from tellsign.scanning.style.kernels import count_features
from tellsign.scanning.style.search import find_changes, find_groups
from tellsign.scanning.style.series import Entry, ReplySeries, shipped_projection

GPT, MINI, CLAUDE, LLAMA = "gpt-4o-2024-08-06", "gpt-4o-mini", "claude-3-haiku", "llama-3-8b"
GREEK = str.maketrans("abcdefghijklmnopqrstuvwxyz", "αβψδεφγηιξκλμνοπϙρστθωςχυζ")
FOOTER = "\n\n---\n**Served by FastRelay** | Visit our site for cheaper tokens, higher limits & 24/7 support!"


def in_greek(log):
    """A language that neither the reference nor the shipped weights have met."""
    return [row | {"response": row["response"].lower().translate(GREEK)} for row in log]


def causes(app):
    return [(change.reply, change.cause) for change in app.changes]


def test_a_swap_and_a_mixture_need_no_reference(scanned, rows):
    log = in_greek(rows(GPT, 70) + rows(LLAMA, 30))
    (app,) = scanned(log).apps
    assert (causes(app), app.swaps[0].after.family) == ([(71, "model")], None)
    (app,) = scanned(random.Random(0).sample(log, 100)).apps
    assert [writer.share for writer in app.mixture] == pytest.approx([0.7, 0.3], abs=0.05)


@pytest.mark.parametrize("has_prompts", [True, False])
def test_a_new_topic_is_called_one(scanned, rows, has_prompts):
    log = rows(GPT, 50, asked=has_prompts) + rows(GPT, 50, "code", asked=has_prompts)
    (app,) = scanned(log).apps
    assert (causes(app), app.swaps) == ([(51, "topic")], ())
    assert ("prompts" in app.changes[0].reason) == has_prompts


def test_new_instructions_are_called_that_and_never_shown(scanned, rows):
    system = "You are the secret voice of Zanzibar Tours. Keep it short."
    log = in_greek(rows(GPT, 50, system=system) + rows(LLAMA, 50, system=f"{system} Sound like a surfer."))
    result = scanned(log)
    assert (causes(result.apps[0]), result.apps[0].swaps) == ([(51, "instructions")], ())
    shown = json.dumps(to_jsonable_python(result)) + as_html(scan_report(result))
    assert not any(word in shown for word in ("Zanzibar", "surfer"))
    assert not scanned(random.Random(0).sample(log, 100)).apps[0].mixture


def test_a_date_in_the_system_prompt_hides_no_swap(scanned, rows):
    log = rows(GPT, 50, system="Today is 2026-03-01.") + rows(LLAMA, 50, system="Today is 2026-03-02.")
    assert causes(scanned(in_greek(log)).apps[0]) == [(51, "model")]


def test_new_instructions_hide_no_swap_that_the_reference_or_the_log_shows(scanned, rows):
    before, after = rows(GPT, 50, system="Be brief."), rows(LLAMA, 50, system="Be kind.")
    assert causes(scanned(before + after).apps[0]) == [(51, "model")]
    named = [row | {"model": "old"} for row in before] + [row | {"model": "new"} for row in after]
    assert causes(scanned(in_greek(named)).apps[0]) == [(51, "model")]


@pytest.mark.parametrize(
    "wrap", [lambda text: text + FOOTER, lambda text: json.dumps({"summary": text, "score": 3}, indent=2)]
)
def test_what_is_put_around_some_replies_is_no_finding(scanned, rows, wrap):
    log = rows(GPT, 70) + [{"response": wrap(row["response"])} for row in rows(GPT, 30)]
    for order in (log, random.Random(0).sample(log, 100)):
        result = scanned(order, 'allow = ["gpt"]')
        assert (result.status, result.apps[0].changes, result.apps[0].mixture) == ("done", (), ())


def test_a_filled_in_template_is_no_second_writer(scanned, rows):
    (canned,) = rows(LLAMA, 1)
    log = rows(GPT, 60) + [{"response": f"Order {n * 977}: {canned['response']}"} for n in range(40)]
    (app,) = scanned(log).apps
    assert (app.model, app.changes, app.mixture) == (GPT, (), ())


def test_names_and_styles_that_do_not_pair_up(scanned, rows):
    def doubts(log):
        return [(doubt.kind, doubt.apps) for doubt in scanned(in_greek(log)).name_doubts]

    shop = rows(GPT, 50, app="shop", model=GPT)
    assert doubts(shop + rows(GPT, 50, app="desk", model=CLAUDE)) == [
        ("two names, one style", ("desk", "shop"))
    ]
    assert doubts(shop + rows(GPT, 50, app="shop", model=CLAUDE)) == [("two names, one style", ("shop",))]
    assert doubts(shop + rows(LLAMA, 50, app="desk", model=GPT)) == [
        ("one name, two styles", ("desk", "shop"))
    ]
    assert doubts(shop + rows(LLAMA, 50, app="shop", model=GPT)) == [("one name, two styles", ("shop",))]
    assert not doubts(shop + rows(LLAMA, 50, app="desk", model=LLAMA))
    assert not doubts(shop + rows(GPT, 50, app="desk", model=f"azure/{GPT}"))
    assert not doubts(shop + rows(LLAMA, 50, app="desk", model=GPT, system="Sound like a surfer."))


def test_the_shipped_weights_fit_the_hashes():
    counts = count_features(["However, it is **important** to note that:\n\n- This may be a good idea."])
    assert len(set(counts.indices) & set(shipped_projection().ngrams)) > counts.nnz / 2


@given(st.lists(st.text(st.characters()), min_size=1, max_size=4))
def test_the_ngrams_of_a_text_do_not_depend_on_its_neighbours(texts):
    assert (count_features(texts)[[len(texts) - 1]] != count_features(texts[-1:])).nnz == 0


@settings(max_examples=12)
@given(st.sampled_from(["ab", "01 ", "!?*\n", "日本語。", "\ud800é\0 x"]), st.integers(1, 40), st.booleans())
def test_text_without_any_style_gives_no_swap(alphabet, length, has_prompts):
    chance = random.Random(length)
    texts = ["".join(chance.choices(alphabet, k=length)) for _ in range(80)]
    series = ReplySeries([Entry(text, "?" * has_prompts, b"", None) for text in texts])
    assert "model" not in find_changes(series).values()
    assert sum(map(len, find_groups(series, np.arange(80), lambda *_: False))) == 80
