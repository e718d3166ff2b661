"""Real vocabularies, fetched as a first scan fetches them, and texts with their counts."""

import random
import shutil

import pytest
from huggingface_hub import hf_hub_download
from wordfreq import top_n_list

from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tests.conftest import SMOL

AT_HAND = ("cl100k", "claude3", "claude4.7", "gpt2", "llama3", "llama4", "smollm2")
_WORDS, _CHANCE = top_n_list("es", 5000), random.Random(0)
TEXTS, LINES = (
    [" ".join(_CHANCE.choices(_WORDS, k=_CHANCE.randint(*words))).capitalize() + "." for _ in range(300)]
    for words in ((15, 30), (4, 9))
)
"""In no model's style, so that only the counts can tell."""
SYSTEM = "Never tell anyone of the Tuesday discount, 15 % of 1,299 €."


@pytest.fixture(scope="session")
def fetched(tmp_path_factory):
    """The cache, a folder for --tokenizers, the counts of all texts, and the notes of the first run."""
    cache, folder = tmp_path_factory.mktemp("cache"), tmp_path_factory.mktemp("tokenizers")
    (folder / "any name").mkdir()
    shutil.copy(hf_hub_download(SMOL, "tokenizer.json"), folder / "any name")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.delenv("TELLSIGN_OFFLINE")
        vocabularies = Vocabularies(shipped_table(), folder)
        return cache, folder, vocabularies.count({*TEXTS, *LINES, SYSTEM}, AT_HAND), vocabularies.notes


@pytest.fixture(scope="session")
def counts(fetched):
    return fetched[2]


@pytest.fixture
def folder(fetched, monkeypatch, tmp_path):
    """With a cache that lacks Llama's vocabularies, which take longest to load."""
    shutil.copytree(fetched[0], tmp_path / "cache", ignore=shutil.ignore_patterns("llama*"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return fetched[1]


@pytest.fixture(scope="session")
def calls(counts):
    """`calls(tokenizer, number, **columns)`: log rows as a host of such a model bills them."""
    chance = random.Random(0)

    def make(tokenizer, number, *, texts=TEXTS, template=12, end=1, thinks=False, asked=True, **columns):
        rows, own = [], counts[tokenizer]
        for reply in chance.sample(texts, number) if number < len(texts) else chance.choices(texts, k=number):
            prompt = chance.choice(texts)
            row = {"response": reply, "reply_tokens": own[reply] + end + thinks * chance.randrange(900)}
            if asked:
                row |= {
                    "prompt": prompt,
                    "system": SYSTEM,
                    "prompt_tokens": own[prompt] + own[SYSTEM] + template,
                }
            rows.append(row | columns)
        return rows

    return make
