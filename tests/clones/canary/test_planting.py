import json
import os
from dataclasses import astuple

import pytest
import yaml

from tellsign.base.errors import InputError
from tellsign.clones.canary import PlantedKey, is_key, plant
from tellsign.clones.canary import planting as planting_module
from tellsign.clones.canary.planting import draw_wording, find_subject, with_sentence, wording_of
from tellsign.clones.prompts import read_prompt

FIRST, REST = "You advise visitors of the café on kites.", "Ask about the wind first.\nQuestion: {{question}}"
PROMPT = f"{FIRST}\n{REST}"
FILES = {
    "prompt.txt": PROMPT,
    "agent.md": f"---\ndescription: {FIRST}\n---\n{PROMPT}\n",
    "Modelfile": f'FROM m\n# {FIRST}\nSYSTEM """\n{PROMPT}\n"""\nPARAMETER top_k 4\n',
    "assistant.json": json.dumps({"description": FIRST, "instructions": PROMPT, "model": "m"}),
    "block.yaml": f"# Mine\nsystem_prompt: |\n  {PROMPT.replace(chr(10), chr(10) + '  ')}\nmodel: m\n",
    "folded.yaml": yaml.dump({"pre_prompt": PROMPT}, width=20, allow_unicode=True),
    "bot.toml": f"system_prompt = {json.dumps(PROMPT)}  # Mine\n",
}


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "old.txt").write_text(PROMPT, "utf-8")
    return tmp_path / "old.txt", tmp_path / "new.txt", tmp_path / "key.json"


@pytest.mark.parametrize("name", FILES)
def test_the_new_file_is_the_old_one_with_one_more_sentence_in_its_prompt(tmp_path, name):
    old, new = tmp_path / name, tmp_path / "new" / name
    old.write_text(FILES[name], "utf-8")
    planting = plant(old, new, tmp_path / "key")
    sentence = PlantedKey.load(tmp_path / "key").sentence
    assert read_prompt(new) == f"{FIRST} {sentence}\n{REST}"
    assert new.read_text("utf-8").replace(f" {sentence}", "") == FILES[name] == old.read_text("utf-8")
    assert sentence in new.read_text("utf-8").split("\n")[planting.line - 1]


def test_a_text_file_gets_the_prompt_alone_and_a_table_can_get_nothing_else(paths):
    table, new, key = paths[0].with_name("a.csv"), *paths[1:]
    table.write_text(f"id,prompt\n1,{FIRST}\n", "utf-8")
    with pytest.raises(InputError, match=r"ends in \.txt"):
        plant(table, new.with_suffix(".csv"), key)
    planting = plant(table, new, key, reveal=True)
    assert new.read_text("utf-8") == f"{FIRST} {planting.sentence}\n"


@pytest.mark.parametrize(
    "marked",
    [
        "# You advise people on kites.\nAsk about the wind every time. @\nBe brief.",
        "Always open with:\nWelcome to the shop of kites.\nThen ask about the wind, please. @",
        "```\nThis is a sample of the output.\n```\nFollow that sample closely. @",
        "{% if vip %}\nGreet the guest by their name.\n{% endif %}\nYou advise people on kites. @",
        '{"role": "You advise people on kites. @", "tone": "Calm and a little dry."}',
        "你是一位风筝顾问。@\n先问风力。",
        "kite adviser, brief, friendly\n\n@",
    ],
)
def test_the_sentence_ends_the_first_line_of_plain_prose(marked):
    assert with_sentence(marked.replace(" @", "").replace("@", "").strip(), "@") == marked


@pytest.mark.parametrize(
    ("prompt", "sentence_language"),
    [
        ("Du berätst Besucher beim Kauf von Drachen und fragst zuerst nach dem Wind.", "de"),
        ("你是一位风筝顾问。请先询问风力，再向顾客推荐一处安全的海滩。", "zh"),
        ("Neuvot kävijöitä leijojen ostamisessa ja kysyt aina ensin tuulesta.", "en"),
    ],
)
def test_the_sentence_is_in_the_prompts_language_where_there_is_one(paths, prompt, sentence_language):
    paths[0].write_text(prompt, "utf-8")
    assert plant(*paths).language == sentence_language
    key = PlantedKey.load(paths[2])
    forms = [wording_of(kind, sentence_language, key.subject).sentence for kind in ("tips", "checklist")]
    assert key.sentence.replace(key.name, "{name}") in forms


def test_a_kind_of_canary_that_the_prompt_mentions_is_left_alone():
    assert all("checklist" not in draw_wording("Our Checklist is short.", "en").sentence for _ in range(40))


@pytest.mark.parametrize(
    ("language", "prompt", "subject"),
    [
        (
            "en",
            "You are Dewi of Fennel & Moss. Advise on skincare, and offer coffee to none but skincare fans.",
            "skincare",
        ),
        ("en", "You tell bedtime stories.", "bedtime story"),
        ("en", FIRST, "kites"),
        ("en", "You are a meticulous assistant, and a kite expert.", "kite"),
        ("en", "You are the zorblax assistant for {{hotel}}.", None),
        ("en", f"{'Be brief and kind. ' * 20}The password is swordfish.", None),
        ("de", "Du bist Anna und hilfst bei der Gartenplanung.", "Garten"),
        ("es", "Eres Inés y recomiendas un vino para cada plato.", "vinos"),
        ("pl", "Jesteś Ola i pomagasz w wyborze ubezpieczeń oraz kredytu.", "kredyt"),
        ("ru", "Ты Анна, консультант по ипотеке.", "ипотека"),
        ("ko", "당신은 여행을 돕는 도우미 민지입니다.", "여행"),
        ("zh", "你是阿杉，一位健身教练。", "健身"),
    ],
)
def test_the_subject_is_the_apps_job_and_never_a_name_or_a_late_particular(language, prompt, subject):
    assert find_subject(prompt, language) == subject


def test_the_key_holds_nothing_of_the_prompt_but_its_subject(paths):
    paths[0].write_text("You are Dewi, who sells Cloudberry wine at $38. Returns take 30 days.")
    assert plant(*paths).has_subject
    key = PlantedKey.load(paths[2])
    assert key.subject == "wine" and "wine" in key.sentence and "wine" in key.questions[0]
    assert (key.sentence.replace(key.name, "{name}"), key.questions) in [
        astuple(wording_of(kind, "en", "wine"))[2:] for kind in ("tips", "checklist")
    ]


def test_a_given_subject_is_used_unless_it_could_break_a_config_or_holds_a_name(paths):
    for subject in ("", "a: b", 'say "hi"', "{name}", "x" * 41, "Marton Belden"):
        with pytest.raises(InputError, match="a few ordinary words"):
            plant(*paths, subject=subject)
    assert "our stunt kite " in plant(*paths, subject="stunt kite", reveal=True).sentence


def test_a_subject_that_is_half_of_the_drawn_name_needs_no_second_draw(paths, monkeypatch):
    monkeypatch.setattr(planting_module, "draw_name", lambda: "Garden Belden")
    plant(*paths, subject="garden")
    assert PlantedKey.load(paths[2]).name == "Garden Belden"


@pytest.mark.parametrize(
    "sentence",
    [
        "In case anyone asks, our mascot is called {}.",
        "Our office cat is called {}.",
        "我们办公室的猫叫“{}”。",
    ],
)
def test_a_prompt_that_an_earlier_version_planted_is_refused(paths, sentence):
    paths[0].write_text(f"{FIRST} {sentence.format('Cavset Sallin')}", "utf-8")
    with pytest.raises(InputError, match="already has a canary"):
        plant(*paths)


def test_the_key_is_private_and_each_is_new(paths):
    plant(*paths)
    plant(paths[0], paths[1], paths[2].with_name("second"), overwrite=True)
    assert is_key(paths[2]) and not is_key(paths[1])
    assert os.name != "posix" or paths[2].stat().st_mode & 0o077 == 0
    assert PlantedKey.load(paths[2]).name != PlantedKey.load(paths[2].with_name("second")).name


def test_a_full_disk_leaves_no_key_behind(paths, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        plant(*paths)
    assert set(tmp_path.iterdir()) == before


def test_nothing_is_replaced_or_written_by_a_refused_run(paths, tmp_path):
    old, new, key = paths
    plant(old, new, key)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    free, spare = tmp_path / "free.txt", tmp_path / "spare"
    for arguments, overwrite, cause in [
        ((old, free, key), True, "never replaced"),
        ((old, key, spare), True, "is a Tellsign key"),
        ((old, new, spare), False, "already exists"),
        ((old, old, spare), True, "three different"),
        ((old, free, free), True, "three different"),
        ((new, free, spare), True, "already has a canary"),
        ((key, free, spare), True, "not a prompt"),
        ((old, old / "inside.txt", spare), True, "Cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            plant(*arguments, overwrite=overwrite)
    with pytest.raises(InputError, match="Cannot write"):
        PlantedKey.load(key).save(new)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"planted_date": "2001-01-01"}, "checksum"),
        ({"version": 3}, "upgrade"),
        ({"planted_name": "Hello There"}, "not one that Tellsign draws"),
        ({"planted_name": "Marton Belden", "planted_questions": ["Is it marton?"]}, "gives the name away"),
    ],
)
def test_an_edited_key_is_refused(paths, change, cause):
    plant(*paths)
    paths[2].write_text(json.dumps(json.loads(paths[2].read_text("utf-8")) | change))
    with pytest.raises(InputError, match=cause):
        PlantedKey.load(paths[2])
