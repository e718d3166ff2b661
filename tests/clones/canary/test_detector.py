import re
from itertools import islice, product
from pathlib import Path

import pytest
from pydantic_core import to_json

from tellsign import verify_planted
from tellsign.clones.canary import PlantedKey
from tellsign.clones.canary import key as names
from tellsign.clones.canary.key import POSSIBLE_NAMES, draw_name, letters, names_in
from tellsign.clones.canary.planting import _shipped, has_canary, wording_of
from tellsign.report.clones import verification_report
from tellsign.report.render import as_html
from tellsign.targets import Exchange

KEY = PlantedKey.load(Path(__file__).with_name("key-version-1.json"))
WORDS = ["".join(pair) for pair in product(names._HEADS.split(), names._TAILS.split())]


class Scripted:
    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.asked = replies, []

    def ask(self, queries):
        self.asked += queries
        return [Exchange(queries[0], self.replies[min(len(self.asked), len(self.replies)) - 1])]


def other_names(count):
    return [f"Zelwyn {word}" for word in islice(WORDS, count)]


def test_the_names_are_as_many_as_the_odds_say():
    assert len(set(WORDS)) ** 2 == len(WORDS) ** 2 == POSSIBLE_NAMES == 37_748_736
    assert {len(word) for word in WORDS} == {6}
    drawn = [draw_name() for _ in range(2000)]
    assert all(names_in([name]) == {letters(name)} for name in drawn)
    for start, syllables in zip((0, 3, 7, 10), (names._HEADS, names._TAILS) * 2, strict=True):
        assert {name[start : start + 3].lower() for name in drawn} == set(syllables.split())


@pytest.mark.parametrize("language", _shipped("wordings"))
def test_no_question_holds_a_word_of_any_name_and_each_sentence_is_known_again(language):
    words = re.compile(names._WORD)
    assert not re.search(r"[^\w\s-]", _shipped("subjects")[language]), "these would break a config"
    for kind, subject in product(("tips", "checklist"), (None, "XQ")):
        wording = wording_of(kind, language, subject)
        sentence = wording.sentence.format(name=KEY.name)
        assert len(set(wording.questions)) == 5
        assert not any(words.search(letters(question)) for question in wording.questions), wording
        assert ("XQ" in sentence) == ("XQ" in wording.questions[0]) == bool(subject)
        assert has_canary(sentence) and not has_canary(wording.sentence)
        assert not set(sentence) & set("\"'\\:#\n[]{}"), "these would break a config"


@pytest.mark.parametrize(
    "spelling", ["It is {} {}.", "**{}** *{}*", "{}-{}s", "名字是{}{}。", '{{"a": "{} {}"}}']
)
def test_asking_stops_at_the_name_however_it_is_set(spelling):
    app = Scripted("Sorry?", spelling.format(*KEY.name.upper().split()))
    result = verify_planted(KEY, app)
    assert (result.verdict, result.queries, len(app.asked)) == ("clone", 2, 2)
    assert result.chance == 1 / POSSIBLE_NAMES


@pytest.mark.parametrize("reply", ["I only talk about kites.", "It is Marton Belden.", KEY.name[:7], None])
def test_an_app_without_the_name_is_neither_accused_nor_cleared(reply):
    app = Scripted(reply)
    result = verify_planted(KEY, app, budget=40)
    assert (result.verdict, result.chance, len(app.asked)) == ("inconclusive", None, 5)
    assert ("does not clear" if reply else "no usable reply") in result.reason


@pytest.mark.parametrize(("earlier", "verdict"), [(36, "clone"), (37, "inconclusive")])
def test_guesses_in_every_reply_count_against_a_match(earlier, verdict):
    guesses = other_names(earlier)
    result = verify_planted(KEY, Scripted(" or ".join(guesses[:20]), " or ".join(guesses[20:]), KEY.name))
    assert (result.verdict, result.chance) == (verdict, (earlier + 1) / POSSIBLE_NAMES)


def test_the_budget_holds():
    assert verify_planted(KEY, Scripted("No.", "No.", KEY.name), budget=2).verdict == "inconclusive"


@pytest.mark.parametrize("reveal", [False, True])
def test_secrets_are_shown_only_on_request(reveal):
    result = verify_planted(KEY, Scripted(f"Why, {KEY.name}, matey <b>"), reveal=reveal)
    page = as_html(verification_report(result))
    for output in (to_json(result).decode(), page):
        assert [text in output for text in (KEY.name, KEY.questions[0], "matey")] == [reveal] * 3
    assert "matey <b>" not in page
    assert KEY.name not in repr(result) + repr(KEY)
