import csv
import re
from random import Random

from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.sweeping import sweep
from tests.clones.leakage.apps import BAKERY, FERRY, RIVAL, app_with, recording, saying, sentences


def matched(prompts, app):
    [found] = sweep([Prompt(text, name) for name, text in prompts.items()], {"app": app}).suspects
    return {match.prompt for match in found.matches}


def test_one_prompt_is_found_among_many_that_use_its_words():
    rng, words = Random(0), re.findall(r"\w+", f"{FERRY} {RIVAL} {BAKERY}")
    prompts = {str(number): " ".join(rng.sample(words, 40)) for number in range(300)}
    assert matched(prompts | {"ferry": FERRY}, app_with(FERRY)) == {"ferry"}


def test_the_same_prompt_and_its_versions_all_match():
    prompts = {"a": FERRY, "b": FERRY, "c": f"{FERRY} Be brief.", "d": f"Welcome aboard. {FERRY}", "e": RIVAL}
    assert matched(prompts, app_with(FERRY)) == {"a", "b", "c", "d"}


def test_a_template_that_the_table_shares_accuses_nobody():
    prompts = {"a": f"{FERRY}\n{RIVAL}", "b": f"{FERRY}\n{BAKERY}", "c": f"{FERRY}\n{BAKERY[::-1]}"}
    assert matched(prompts, app_with(FERRY)) == set()
    assert matched(prompts, saying(sentences(prompts["a"]))) == {"a"}


def test_a_copy_is_not_also_tied_to_a_prompt_that_overlaps():
    overlapping = " ".join(sentences(FERRY)[1:6] + sentences(BAKERY)[:3])
    assert matched({"overlapping": overlapping}, app_with(FERRY)) == {"overlapping"}
    assert matched({"ferry": FERRY, "overlapping": overlapping}, app_with(FERRY)) == {"ferry"}


def test_a_prompt_with_many_near_copies_is_matched_as_a_group():
    prompts = [Prompt(f"{FERRY} Sign off as guide {number}.", f"copy {number}") for number in range(30)]
    result = sweep([*prompts, Prompt(BAKERY, "bakery")], {"app": app_with(FERRY)})
    assert {(match.prompt, match.group) for match in result.suspects[0].matches} == {
        (p.name, 0) for p in prompts
    }


def test_a_suspect_is_no_clone_of_its_own_row_its_authors_or_a_later_one(tmp_path):
    rows = [
        ("1", "Ferry", "isle", "2026-03-01", FERRY),
        ("2", "Ferry two", "isle", "2026-01-01", f"{FERRY} Be brief."),
        ("3", "Boats", "other", "2026-05-01", f"Welcome aboard. {FERRY}"),
        ("4", "Bakery", "third", "2026-05-01", BAKERY),
    ]
    with (tmp_path / "store.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "name", "author", "created_at", "prompt"), *rows])
    apps = {"ferry": app_with(FERRY), "Boats": app_with(FERRY), "bakery.toml": app_with(BAKERY)}
    found = sweep(tmp_path / "store.csv", apps).suspects
    assert [(app.verdict, {match.prompt for match in app.matches}) for app in found] == [
        ("no match", set()),
        ("clone", {"1", "2"}),
        ("no match", set()),
    ]


def test_an_app_that_shows_nothing_at_first_is_asked_to_the_end():
    app = recording(lambda question: app_with(FERRY)(question) if len(app.asked) > 20 else "No.")
    assert matched({"ferry": FERRY, "bakery": BAKERY}, app) == {"ferry"}
    assert len(app.asked) == len(set(app.asked)) == 30


def test_the_threshold_rises_with_the_suspects():
    def threshold(count):
        apps = {str(number): lambda _: "No." for number in range(count)}
        return sweep([Prompt(FERRY), Prompt(RIVAL)], apps, budget=1).calibration.threshold

    assert threshold(1) < threshold(30) < threshold(100) < 60
