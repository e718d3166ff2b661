import base64
import json
import zlib

import openpyxl
import pyarrow
import pytest
import yaml
from pyarrow import parquet

from tellsign.base.errors import InputError
from tellsign.clones.prompts import read_prompt, read_prompt_table

PROMPT = 'You advise on kites. Ask about the wind, then name one "safe" beach.\nNever fly near cables.'
OTHER = "You sort the questions of visitors into sales and repairs."
QUOTED = json.dumps(PROMPT)
SYSTEM, USER = {"role": "system", "content": PROMPT}, {"role": "user", "content": "Which kite is best?"}
CARD = {"name": "Gale", "description": PROMPT, "first_mes": "Hello there, my friend!"}


def dify(*nodes):
    graph = {"nodes": [{"id": str(number), "data": data} for number, data in enumerate(nodes)]}
    app = {"name": "Kites", "description": "Helps people to choose a kite"}
    return yaml.dump({"app": app, "kind": "app", "workflow": {"graph": graph}}, width=40)


def llm_node(text, **more):
    return {"type": "llm", "prompt_template": [{"role": "system", "text": text, **more}]}


HOLDERS = {
    "plain.txt": f"\n{PROMPT}\n",
    "Modelfile": f'# Kites\nFROM m:1b\nTEMPLATE """\nSYSTEM not this one\n"""\nsystem """{PROMPT}"""\n',
    "kites.txt": f'FROM m\nSYSTEM an old one\nSYSTEM "{PROMPT}"\nMESSAGE user Is it windy?',
    "chat.modelfile": f'FROM m\nMESSAGE system """{PROMPT}"""',
    "flow.yml": dify({"type": "question-classifier", "instructions": OTHER}, llm_node(PROMPT)),
    "flow.yml.txt": dify(llm_node(OTHER, edition_type="jinja2", jinja2_text=PROMPT)),
    "agent.yml": dify({"agent_parameters": {"instruction": {"type": "constant", "value": PROMPT}}}),
    "basic.yaml": yaml.dump(
        {"kind": "app", "model_config": {"pre_prompt": PROMPT, "agent": {"prompt": None}}}
    ),
    "tagged.yaml": f"key: !secret api\nllm:\n  system-prompt: {QUOTED}\n",
    "bot.toml": f"[bot]\nsystem = 'linux'\nprompt = '''\n{PROMPT}'''\n",
    "assistant.json": json.dumps(
        {"id": "asst_1", "description": OTHER, "instructions": PROMPT, "model": "m"}
    ),
    "request.json": json.dumps({"model": "m", "messages": [SYSTEM, USER]}),
    "messages": json.dumps([{"role": "developer", "content": [{"type": "text", "text": PROMPT}]}, USER]),
    "anthropic.json": json.dumps({"system": [{"type": "text", "text": PROMPT}], "messages": [USER]}),
    "gemini.json": json.dumps({"systemInstruction": {"parts": [{"text": PROMPT}]}}),
    "generate.json": json.dumps({"prompt": USER["content"], "system": PROMPT}),
    "lines.json": json.dumps({"systemPrompt": PROMPT.split("\n"), "tone": "calm"}),
    "tuning.jsonl": f"{json.dumps({'messages': [SYSTEM, USER]})}\n" * 2,
    "card-1.json": json.dumps(CARD),
    "card-2.json": json.dumps({"spec": "chara_card_v2", "data": {**CARD, "creator_notes": OTHER}}),
    "agent.md": f"---\nname: kites\nmodel: m\n---\n{PROMPT}",
    "one.csv": 'Name,System Prompt\nKites,"' + PROMPT.replace('"', '""') + '"\n',
}

PROMPTS_IN_DISGUISE = {
    "headings.md": "---\n# Role\nYou advise on kites.\n---\n## Rules\n- system: never fly near cables",
    "tags.xml": "<role>You advise on kites.</role>\n<instructions>Ask about the wind.</instructions>",
    "styled.json": json.dumps({"role": "kite adviser", "instructions": OTHER, "rules": ["Be brief"]}),
    "nested.json": json.dumps({"Gale": {"version": "2", "personality": "Calm and a little dry"}}),
    "styled.yaml": "role: kite adviser\nrules:\n- Ask about the wind first",
    "loose.txt": '{"name": "Gale", "instructions": "Advise on kites", // and be brief\n}',
    "fields.txt": "System: you advise on kites.\nPrompt: ask about the wind.",
    "from.txt": "From now on you advise on kites.\nSystem messages come first.",
    "brackets": "[Character: Gale]\n[Job: advises on kites]",
    "example.txt": f"Answer in this form:\n{json.dumps([SYSTEM, USER])}",
    "chinese.txt": "你是风筝顾问。先问风力，再推荐一处海滩。",
}

REFUSED = {
    "Modelfile": ("FROM m\nPARAMETER temperature 1", "without a SYSTEM"),
    "cut.modelfile": ('FROM m\n\nSYSTEM """You advise hunter2\non', "line 3"),
    "cut.json": ('{"key": "hunter2",\n"system_prompt": "You advise', r"not valid JSON \(see line 2\)"),
    "cut.yaml": ('key: hunter2\nprompt: "You advise', "not valid YAML"),
    "cut.toml": ('key = "hunter2"\nprompt = "You advise', "not valid TOML"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "settings.json": ('{"model": "m", "api_key": "hunter2"}', "no system prompt"),
    "pointer.yaml": ("system_prompt: prompts/hunter2.txt\nprompt: Sum this up for me", "no system prompt"),
    "chat.json": (json.dumps([USER]), "no system prompt"),
    "loop.yaml": ("a: &a [*a, *a]\nprompt: &b {text: *b}", "not valid YAML|no system prompt"),
    "two.yml": (dify(llm_node(PROMPT), llm_node(OTHER)), "2 different prompts"),
    "slots.txt": ("{{ persona }}\n{context}", "no prompt with words"),
    "bot.py": (f"PROMPT = {QUOTED}", "source code"),
    ".env": ("KEY=hunter2", "settings file"),
    "prompt.rtf": (r"{\rtf1 You advise on kites.}", "formatted document"),
    "photo.png": ("no card here", "without a character card"),
    "apps.csv": ("name,url\na,b", "no `prompt` column"),
    "blank.csv": ("id,prompt\n1,\n", "no prompt with words"),
}


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("name", HOLDERS)
def test_the_prompt_is_taken_out_of_the_file_that_holds_it(tmp_path, name):
    assert read_prompt(saved(tmp_path, name, HOLDERS[name])) == PROMPT
    assert read_prompt(saved(tmp_path, name, HOLDERS[name].replace("\n", "\r\n"), "utf-16")) == PROMPT


@pytest.mark.parametrize("name", PROMPTS_IN_DISGUISE)
def test_a_prompt_that_only_looks_structured_is_read_whole(tmp_path, name):
    assert read_prompt(saved(tmp_path, name, PROMPTS_IN_DISGUISE[name])) == PROMPTS_IN_DISGUISE[name]


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_cause_and_quotes_nothing(tmp_path, name):
    text, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as refusal:
        read_prompt(saved(tmp_path, name, text))
    assert "hunter2" not in str(refusal.value)


def test_a_card_in_an_image_gives_its_fields_with_the_name_filled_in(tmp_path):
    data = {"name": "Gale", "description": "{{char}} sells kites.", "scenario": "{{user}} is on the beach."}
    chunk = b"tEXtchara\0" + base64.b64encode(json.dumps({"spec": "chara_card_v2", "data": data}).encode())
    image = b"\x89PNG\r\n\x1a\n" + (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    (tmp_path / "gale.png").write_bytes(image)
    assert read_prompt(tmp_path / "gale.png") == "Gale sells kites.\n\n{{user}} is on the beach."


def test_a_store_gives_the_same_named_prompts_in_every_form(tmp_path):
    rows = [{"id": 7, "about": "A helper for all", "instructions": text} for text in (PROMPT, OTHER)]
    book = openpyxl.Workbook()
    for cells in (["Our store"], list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(cells)
    book.save(tmp_path / "store.xlsx")
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "store.parquet")
    saved(tmp_path, "store.json", json.dumps({"object": "list", "data": rows}))
    saved(tmp_path, "store.yaml", yaml.dump(rows))
    for path in tmp_path.iterdir():
        assert read_prompt_table(path) == {"7": PROMPT, "7 (2)": OTHER}, path.name


def test_a_table_keeps_its_rows_without_a_prompt_and_prefers_the_system_prompt(tmp_path):
    path = saved(tmp_path, "a.csv", f"prompt;system_prompt\nHello?;-\nWhy?;{OTHER}\n")
    assert read_prompt_table(path) == {"row 1": "", "row 2": OTHER}


def test_one_column_needs_no_quotes_around_its_commas(tmp_path):
    assert (
        read_prompt(saved(tmp_path, "a.csv", "prompt\nAsk first, then advise.\n"))
        == "Ask first, then advise."
    )


def test_prompts_listed_by_name_keep_their_names(tmp_path):
    path = saved(tmp_path, "a.yaml", yaml.dump({"prompts": {"kites": PROMPT, "sorter": OTHER}}))
    assert read_prompt_table(path) == {"prompts.kites": PROMPT, "prompts.sorter": OTHER}


def test_each_agent_of_a_crew_is_a_prompt(tmp_path):
    agent = "{0}:\n  role: >\n    Night {0}\n  goal: Keep the {0}'s log.\n  backstory: You never sleep.\n"
    (tmp_path / "agents.yaml").write_text(agent.format("porter") + agent.format("cook"))
    assert read_prompt_table(tmp_path / "agents.yaml") == {
        name: f"Night {name}\nYou never sleep.\nKeep the {name}'s log." for name in ("porter", "cook")
    }
