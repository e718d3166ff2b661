"""Logs whose token counts are those of real vocabularies."""

import random
import shutil

import pytest

from tests.counts.real import CACHE, FOLDER, SYSTEM, TEXTS, first_fetch


@pytest.fixture(scope="session")
def fetched():
    """The cache, a folder for --tokenizers, the counts of all texts, and the notes of the first run."""
    vocabularies, counts = first_fetch()
    return CACHE, FOLDER, counts, vocabularies.notes


@pytest.fixture(scope="session")
def counts(fetched):
    return fetched[2]


@pytest.fixture
def folder(fetched, monkeypatch, tmp_path):
    """With a cache that lacks the vocabularies of Llama and Qwen, which take longest to load."""
    shutil.copytree(fetched[0], tmp_path / "cache", ignore=shutil.ignore_patterns("llama*", "qwen*"))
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
