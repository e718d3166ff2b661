import base64
import json
from pathlib import Path
from random import Random

import pytest

from tellsign.base.errors import InputError
from tellsign.clones.canary.planting import new_key, wording_of
from tellsign.clones.prompts import read_prompt, stored_kind
from tellsign.clones.prompts.reading import kind_of

FINGERPRINT = next(Path(__file__).parents[2].glob("**/promprint/version-1.json"))


def wrecks(text):
    """The file cut short, without its start, reformatted, and with its first bytes wiped."""
    for whole in (text, json.dumps(json.loads(text), indent=4, sort_keys=True)):
        yield whole.encode()
        yield whole.encode("utf-16")
        yield b"\0\xff" * 25 + whole.encode()[50:]
        for share in (0.2, 0.5, 0.7):
            yield whole[: int(share * len(whole))].encode()
            yield whole[-int((share + 0.25) * len(whole)) :].encode()


@pytest.mark.parametrize("kind", ["fingerprint", "key"])
def test_a_damaged_file_is_never_a_prompt_whatever_its_name(tmp_path, kind):
    new_key(wording_of("tips", "en", "chess")).save(tmp_path / "key")
    path = tmp_path / "prompt.txt"
    for wreck in wrecks((FINGERPRINT if kind == "fingerprint" else tmp_path / "key").read_text()):
        path.write_bytes(wreck)
        assert stored_kind(path) == kind
        with pytest.raises(InputError, match=f"Tellsign {kind}"):
            read_prompt(path)


@pytest.mark.parametrize(
    "layout", [{"separators": (",", ":")}, {"indent": 2}, {"indent": 4, "sort_keys": True}]
)
def test_any_300_characters_of_a_fingerprint_of_version_3_are_known(layout):
    chance = Random(0)
    pairs = [
        {
            "query": f"Reply in one word: harbour {number} lantern quietly the of seven?",
            "token": " Blue",
            "probability": chance.random(),
            "others": chance.random() / 1e4,
            "surprise": base64.b64encode(chance.randbytes(150)).decode(),
        }
        for number in range(6)
    ]
    document = {
        "format": "tellsign-fingerprint",
        "version": 3,
        "sha256": chance.randbytes(32).hex(),
        "method": "contrastive",
        "created": "2027-01-02",
        "model": {"name": "a/b", "revision": "c" * 40, "template_sha256": chance.randbytes(32).hex()},
        "panel": ["own", *["edit"] * 20, *["lookalike"] * 30, *["unrelated"] * 99],
        "pairs": pairs[:4],
        "controls": pairs[4:],
    }
    text = json.dumps(document, **layout)
    assert {kind_of(text[start : start + 300]) for start in range(len(text) - 299)} == {"fingerprint"}


def test_the_first_few_bytes_of_a_file_are_no_prompt(tmp_path):
    path = tmp_path / "prompt.txt"
    for size in range(1, 40):
        path.write_bytes(FINGERPRINT.read_bytes()[:size])
        with pytest.raises(InputError, match="Tellsign"):
            read_prompt(path)


def test_prompts_folders_and_missing_files_are_not_tellsigns(tmp_path):
    (tmp_path / "a.json").write_text('{"format": "verse", "marks": {"good": 1}, "surprise": "the reader"}')
    assert [stored_kind(path) for path in (tmp_path / "a.json", tmp_path, tmp_path / "b")] == [None] * 3
