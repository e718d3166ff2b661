"""Builds the shipped table of word pairs.

python -m benchmarks.leakage.background CORPUS_FOLDER PUBLIC_PROMPTS.csv
"""

import sys
from array import array
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.leakage.corpora import KEPT_SOURCES, grouped, public_prompts
from tellsign.clones.leakage.background import SHIPPED, key, pairs
from tellsign.clones.terms import lists_for

REPLIES_A_QUESTION, CHARACTERS = 10, 2500


def keys_of(terms):
    return {key(*pair) for pair in pairs(terms)}


def templates(prompts):
    """Pairs of two or more prompts. A prompt that was published twice is not yet a template."""
    kept = []
    for own in (keys_of(lists_for(prompt).terms(prompt)) for prompt in prompts):
        if all(2 * len(own & other) < len(own) for other in kept):
            kept.append(own)
    return sorted(pair for pair, count in Counter(pair for own in kept for pair in own).items() if count > 1)


def reply_keys(corpus):
    found = array("I")
    for path in sorted(corpus.glob("*.parquet")):
        if path.stem not in KEPT_SOURCES:
            for rows in grouped(path, "prompt_id").values():
                chosen = Random(0).sample(rows, min(len(rows), REPLIES_A_QUESTION))
                lists = lists_for(chosen[0]["response"][:CHARACTERS])
                for row in chosen:
                    terms = lists.terms(row["response"][:CHARACTERS])
                    found.extend(keys_of(terms) | {key(term.stem) for term in terms})
    return found


def planes(numbers):
    """One row for each byte of the numbers, lowest first."""
    return np.array([(numbers >> shift) & 255 for shift in range(0, 32, 8)], dtype=np.uint8)


if __name__ == "__main__":
    corpus, prompts = map(Path, sys.argv[1:])
    keys, texts = np.unique(np.array(reply_keys(corpus), dtype=np.uint32), return_counts=True)
    keys, texts = keys[texts > 1], texts[texts > 1]
    np.savez_compressed(
        SHIPPED / "background.npz",
        steps=planes(np.diff(keys, prepend=np.uint32(0))),  # Small numbers compress well.
        texts=planes(texts.clip(max=65535)),
        templates=np.array(templates(public_prompts(prompts, "table")), dtype=np.uint32),
    )
    print(f"{len(keys):,} words and pairs")
