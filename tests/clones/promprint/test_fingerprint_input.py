import json
from dataclasses import replace

import pytest

from tellsign import Fingerprint, InputError, Options, fingerprint, fingerprint_many
from tellsign.clones.promprint.maker import Maker
from tellsign.clones.promprint.paper import PaperSettings
from tests.clones.promprint.stored import PROMPT, UNRELATED, stored
from tests.conftest import SMOL
from tests.local.tiny import save, tiny_model

CHEAP = Options(method="paper", pairs=1, quick=True, seed=0, prefix="Answer.\n")
SAVED = f"You’re the café’s “maître d’”.\nCharge €5™. {UNRELATED}"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save(tiny_model(), tmp_path_factory.mktemp("tiny")))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        (b" \n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0", "not a text file"),
        (b"word " * 1_000_000, "larger than the limit"),
        (b"You are a helpful assistant.", "too generic"),
        (
            "Du bist ein Berater für Modellbahnen und erklärst Anfängern den Gleisbau.".encode(),
            "contrast prompts",
        ),
    ],
    ids=["missing", "empty", "binary", "huge", "generic", "German"],
)
def test_a_bad_prompt_is_one_sentence_and_no_file(command, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "prompt.txt").write_bytes(content)
    done = command("fingerprint", tmp_path / "prompt.txt", "--model", SMOL, "-o", tmp_path / "out.json")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert cause in done.stderr
    assert not list(tmp_path.glob("*out.json*"))


def test_an_existing_output_is_left_alone(command, tmp_path):
    (tmp_path / "prompt.txt").write_text(PROMPT)
    (tmp_path / "out.json").write_text("mine")
    done = command("fingerprint", tmp_path / "prompt.txt", "--model", SMOL, "-o", tmp_path / "out.json")
    assert (done.returncode, (tmp_path / "out.json").read_text()) == (2, "mine")
    assert "--force" in done.stderr


@pytest.mark.parametrize(
    "model", ["https://api.example/v1?key=sk-secret", "app.toml", "gpt-4o", "anthropic/claude-sonnet-4", "o3"]
)
def test_a_hosted_model_points_to_the_check_that_needs_no_weights(command, tmp_path, model):
    (tmp_path / "prompt.txt").write_text(PROMPT)
    done = command("fingerprint", tmp_path / "prompt.txt", "--model", model, "-o", tmp_path / "out.json")
    assert done.returncode == 2
    assert "hosted model" in done.stderr
    assert "tellsign verify PROMPT_FILE TARGET" in done.stderr
    assert "sk-secret" not in done.stderr


@pytest.fixture
def ordered(monkeypatch):
    """The prompts that reach the model, which gives a stored fingerprint for each."""
    prompts = []
    monkeypatch.setattr(Maker, "make", lambda _, prompt, *__: prompts.append(prompt) or stored())
    return prompts


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        *(("prompt.txt", f" {SAVED}\n", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        ("prompt.txt", SAVED.replace("é", "e\u0301").replace(" ", "\xa0", 1), "utf-8"),
        ("Modelfile", f'FROM llama3\nPARAMETER temperature 0.2\nSYSTEM """{SAVED}"""\n', "utf-8"),
    ],
    ids=["UTF-8", "with a BOM", "UTF-16", "changed by an editor", "Modelfile"],
)
def test_a_prompt_is_the_same_however_it_was_kept(command, tmp_path, tiny, ordered, name, content, encoding):
    (tmp_path / name).write_text(content, encoding=encoding, newline="\r\n")
    done = command("fingerprint", tmp_path / name, "--model", tiny, "-o", tmp_path / "out.json")
    assert (done.returncode, ordered) == (0, [SAVED])


def test_a_stores_export_gives_a_file_a_prompt(command, tmp_path, tiny, ordered):
    (tmp_path / "store.json").write_text(json.dumps([{"instructions": PROMPT}, {"instructions": UNRELATED}]))
    refused, done = (
        command("fingerprint", tmp_path / "store.json", "--model", tiny, "-o", tmp_path / output)
        for output in ("out.json", "prints")
    )
    assert (refused.returncode, done.returncode, ordered) == (2, 0, [PROMPT, UNRELATED])
    assert "give -o a folder" in refused.stderr
    assert len(list((tmp_path / "prints").iterdir())) == 2


def test_unusable_models(tmp_path, tiny):
    with pytest.raises(InputError, match=r"Cannot load.*tellsign verify PROMPT_FILE"):
        fingerprint(PROMPT, str(tmp_path / "no" / "model"))
    with pytest.raises(InputError, match="context"):
        fingerprint(f"{PROMPT} " * 40, tiny)
    with pytest.raises(InputError, match="no device"):
        fingerprint(PROMPT, tiny, Options(device="abacus"))
    base = tiny_model()
    base.tokenizer.chat_template = None
    with pytest.raises(InputError, match="no chat template"):
        fingerprint(PROMPT, str(save(base, tmp_path / "base")))


def test_a_model_that_ignores_its_prompt_gives_no_fingerprint(tmp_path):
    deaf = tiny_model()
    deaf.tokenizer.chat_template = "<t>{{ messages[-1].content }}</t>"
    for layer in deaf.network.model.layers:
        layer.self_attn.o_proj.weight.zero_()
    with pytest.raises(InputError, match="too generic to fingerprint on"):
        fingerprint(PROMPT, str(save(deaf, tmp_path)), Options(quick=True))


@pytest.fixture
def short_search(monkeypatch):
    short = PaperSettings(query_words=3, epochs=2, beams=2, neighbours=3)
    monkeypatch.setattr("tellsign.clones.promprint.maker.PaperSettings", lambda: short)


def test_queries_are_random_unless_seeded(tiny, short_search):
    first, second, third = (fingerprint(PROMPT, tiny, replace(CHEAP, seed=seed)) for seed in (0, 0, None))
    assert first == second
    assert first.pairs != third.pairs
    assert first.model.revision.startswith("sha256:")


def test_a_batch_goes_past_a_bad_row_and_resumes(tmp_path, tiny, short_search):
    first = fingerprint_many([PROMPT, " ", UNRELATED], tiny, tmp_path, CHEAP)
    assert [row.status for row in first.rows] == ["made", "failed", "made"]
    lost = Fingerprint.load(first.rows[2].path)
    first.rows[2].path.unlink()
    second = fingerprint_many([PROMPT, " ", UNRELATED], tiny, tmp_path, CHEAP)
    assert [row.status for row in second.rows] == ["kept", "failed", "made"]
    assert Fingerprint.load(second.rows[2].path).pairs == lost.pairs
