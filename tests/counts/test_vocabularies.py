import os
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models

from tellsign.base.errors import InputError
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tests.conftest import SMOL
from tests.counts.real import AT_HAND, TEXTS

COUNT_ALL = """
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers import LABELS, vocabularies
vocabularies._PATIENCE = 0.2
found = vocabularies.Vocabularies(shipped_table())
found.count(["Hello"], LABELS)
print(*found.notes)
"""


def test_a_first_run_fetches_what_the_folder_lacks_and_says_so(fetched):
    _, _, counts, (note,) = fetched
    assert sorted(counts) == sorted(AT_HAND)
    assert "llama_models from the package index" in note and "gpt2 from the model hub" in note
    assert "SmolLM2" not in note


@pytest.mark.parametrize(("source", "name"), [(SMOL, "smollm2"), ("HuggingFaceTB/SmolLM3-3B", "llama3")])
def test_counts_are_those_of_the_models_own_tokenizer(counts, source, name):
    tokenizer = Tokenizer.from_file(hf_hub_download(source, "tokenizer.json"))
    assert all(counts[name][text] == len(tokenizer.encode(text, add_special_tokens=False)) for text in TEXTS)


def test_silent_servers_are_asked_once_and_not_again(tmp_path):
    def connections():
        found = 0
        with suppress(BlockingIOError):
            while True:
                server.accept()[0].close()
                found += 1
        return found

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
        env |= {"HF_ENDPOINT": url, "PIP_INDEX_URL": url, "PIP_CONFIG_FILE": os.devnull}
        env |= {"XDG_CACHE_HOME": str(tmp_path), "TELLSIGN_OFFLINE": ""}
        for expected in (2, 0):
            notes = subprocess.check_output([sys.executable, "-c", COUNT_ALL], env=env, text=True, timeout=60)
            assert (connections(), "Llama 4" in notes, "could not be downloaded" in notes) == (
                expected,
                True,
                True,
            )


@pytest.mark.skipif(find_spec("ctok") is not None, reason="an installed ctok is used in place of a wheel")
def test_an_altered_wheel_is_never_run(fetched, tmp_path, monkeypatch):
    wheel = "tellsign/tokenizers/ctok.whl"
    (tmp_path / wheel).parent.mkdir(parents=True)
    (tmp_path / wheel).write_bytes((fetched[0] / wheel).read_bytes() + b" ")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    vocabularies = Vocabularies(shipped_table())
    assert vocabularies.count(["Hello"], ["claude3"]) == {}
    assert "Claude 3 to 4.6. Downloads are turned off" in vocabularies.notes[0]


def test_a_folder_is_judged_by_what_it_holds_and_not_by_its_names(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(InputError, match=r"NAME/tokenizer\.json"):
        Vocabularies(shipped_table(), tmp_path)
    (file := tmp_path / "llama3/tokenizer.json").parent.mkdir()
    Tokenizer(models.WordLevel({"?": 0}, "?")).save(str(file))
    vocabularies = Vocabularies(shipped_table(), tmp_path)
    assert vocabularies.count(["Hello"], ["llama3"]) == {}
    assert "no tokenizer on record" in vocabularies.notes[0]
    file.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match=r"Cannot read .*llama3"):
        Vocabularies(shipped_table(), tmp_path).count(["Hello"], [])
