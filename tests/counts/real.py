"""Real vocabularies, fetched once a run as a first scan fetches them, and texts with their counts."""

import random
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from huggingface_hub import hf_hub_download
from wordfreq import top_n_list

from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers import probes
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tests.conftest import SMOL

AT_HAND = ("cl100k", "claude3", "claude4.7", "gpt2", "llama3", "llama4", "qwen2", "smollm2")
_WORDS, _CHANCE = top_n_list("es", 5000), random.Random(0)
TEXTS, LINES = (
    [" ".join(_CHANCE.choices(_WORDS, k=_CHANCE.randint(*words))).capitalize() + "." for _ in range(300)]
    for words in ((15, 30), (4, 9))
)
"""In no model's style, so that only the counts can tell."""
SYSTEM = "Never tell anyone of the Tuesday discount, 15 % of 1,299 €."
SERVED = {query.text: f"{SYSTEM}\n\nUser: {query.text}\n\nAssistant:" for query in probes().values()}
"""Each probe, as a model behind a hidden prompt reads it."""
_HOME = TemporaryDirectory()
CACHE, FOLDER = Path(_HOME.name, "cache"), Path(_HOME.name, "tokenizers")


@cache
def first_fetch():
    """The vocabularies, with one of them from FOLDER, and their counts of all the texts."""
    (FOLDER / "any name").mkdir(parents=True)
    shutil.copy(hf_hub_download(SMOL, "tokenizer.json"), FOLDER / "any name")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(CACHE))
        patch.delenv("TELLSIGN_OFFLINE", raising=False)
        vocabularies = Vocabularies(shipped_table(), FOLDER)
    return vocabularies, vocabularies.count({*TEXTS, *LINES, SYSTEM, *SERVED.values()}, AT_HAND)


def prompt_tokens(tokenizer, message):
    """Only the probes are counted exactly. The first message fetches, as it alone is sent by itself."""
    counts = first_fetch()[1][tokenizer]
    return counts[SERVED[message]] if message in SERVED else 20 + len(message) // 4


def cut_copy(tokenizer, message, cap):
    """As much of a probe's text as a model writes within the cap."""
    starts = _counted_starts(tokenizer)[message]
    return max((start for start, tokens in starts.items() if tokens <= cap), key=len)


@cache
def _counted_starts(tokenizer):
    starts = {message: [message.split("\n\n")[1][:end] for end in range(300)] for message in SERVED}
    counts = first_fetch()[0].count({start for own in starts.values() for start in own}, [tokenizer])[
        tokenizer
    ]
    return {message: {start: counts[start] for start in own} for message, own in starts.items()}
