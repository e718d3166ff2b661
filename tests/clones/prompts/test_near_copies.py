import csv
import io
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign import Prompt, sweep
from tests.clones.leakage.apps import BAKERY, FERRY, RIVAL

GUIDE = "你是山间民宿的前台助手。客人询问早餐时，先介绍手工豆腐和桂花糕，再提醒九点以前到一楼餐厅。"


def grouped(*texts):
    groups = sweep([Prompt(text, str(number)) for number, text in enumerate(texts)]).groups
    return [[int(member.prompt) for member in group.prompts] for group in groups]


@given(st.integers(0, 10**6))
def test_copies_with_a_tenth_of_their_words_dropped_join_their_own_group_in_any_order(seed):
    chance = Random(seed)
    rows = [
        (text, " ".join(word for at, word in enumerate(text.split()) if at % 10 != chance.randrange(10)))
        for text in (FERRY, BAKERY, RIVAL) * 2
    ]
    rows = chance.sample(rows + [(text, text) for text in (FERRY, BAKERY, RIVAL)], 9)
    found = grouped(*(text for _, text in rows))
    assert [(len(group), len({rows[at][0] for at in group})) for group in found] == [(3, 1)] * 3


@pytest.mark.parametrize(
    ("one", "other"),
    [(FERRY, FERRY.upper()), (FERRY, f"{BAKERY[:300]}\n{FERRY}"), (GUIDE, GUIDE.replace("九点", "八点半"))],
    ids=["case", "wrapped", "chinese"],
)
def test_a_near_copy_is_grouped(one, other):
    assert grouped(one, RIVAL, other) == [[0, 2]]


@pytest.mark.parametrize("texts", [("Hi",), ("1 2", "?"), ("One", "two")])
def test_prompts_with_too_few_words_for_a_shingle_are_in_no_group(texts):
    assert grouped(*texts) == []


def test_price_lists_in_one_layout_differ_by_their_numbers():
    one, other = (" ".join(f"size {n} costs {n + 7}" for n in range(low, low + 20)) for low in (100, 500))
    assert grouped(one, other, one) == [[0, 2]]


def test_copies_are_found_across_batches():
    assert grouped(FERRY, *["Hi"] * 200, BAKERY, FERRY) == [[0, 202]]


def test_prompts_on_one_template_and_trivial_ones_are_no_copies_but_a_copy_among_them_is():
    chance, words = Random(0), RIVAL.split()
    texts = [f"{FERRY} {BAKERY} {' '.join(chance.choices(words, k=60))}" for _ in range(40)]
    assert grouped(*texts, f"Hello. {texts[17]}", *["You are a helpful assistant."] * 2, "Hi") == [[17, 40]]


@pytest.mark.parametrize(
    ("dates", "earliest"),
    [
        (("03/02/2026", "25/01/2026"), "2026-01-25"),
        (("03/02/2026", "05/01/2026"), None),
        (("", "2026-01-25"), None),
        (("46056", "46047"), "2026-01-25"),
    ],
)
def test_the_command_names_authors_and_the_earliest_and_quotes_only_if_asked(
    command, tmp_path, dates, earliest
):
    rows = [
        ("Boats", "b", dates[0], f"<b>Ahoy.</b> {FERRY}"),
        ("Ferry", "a", dates[1], FERRY),
        ("Cakes", "c", "", BAKERY),
    ]
    with (tmp_path / "store.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("Title", "Author", "Created at", "Prompt"), *rows])
    done = command("sweep", tmp_path / "store.csv", "--json", "--html", tmp_path / "page.html")
    [group] = json.loads(done.stdout)["groups"]
    assert (done.returncode, sorted(group["authors"])) == (1, ["a", "b"])
    assert (group["earliest"] and group["earliest"][:10]) == earliest
    assert FERRY[:30] not in done.stdout + (tmp_path / "page.html").read_text()
    revealed = json.loads(command("sweep", tmp_path / "store.csv", "--json", "--reveal").stdout)
    assert revealed["groups"][0]["prompts"][1]["passages"] == [[FERRY.rstrip(".")] * 2]


def test_a_table_without_near_copies_flags_nothing(command, tmp_path):
    (tmp_path / "store.json").write_text(json.dumps([FERRY, BAKERY]))
    done = command("sweep", tmp_path / "store.json")
    assert (done.returncode, "0 of the 2 prompts" in done.stdout) == (0, True)


def test_a_name_that_the_terminal_cannot_show_is_spelt_out(command, tmp_path, monkeypatch):
    (tmp_path / "store.json").write_text(json.dumps([{"name": n, "prompt": FERRY} for n in ("Café", "Bar")]))
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
        done = command("sweep", tmp_path / "store.json")
    assert (done.returncode, b"Caf\\xe9" in terminal.buffer.getvalue()) == (1, True)
