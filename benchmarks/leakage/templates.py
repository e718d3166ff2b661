"""Builds the shipped list of phrases that several public prompts hold.

python -m benchmarks.leakage.templates PUBLIC_PROMPTS.csv
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.leakage.corpora import public_prompts
from tellsign.clones.leakage.phrases import SHIPPED, read_prompt
from tellsign.clones.prompts.prompt import Prompt


def templates(prompts):
    """A prompt that was published twice is not yet a template."""
    kept = []
    for own in (read_prompt(Prompt(prompt)).hashes() for prompt in prompts):
        if all(2 * len(own & other) < len(own) for other in kept):
            kept.append(own)
    return sorted(key for key, count in Counter(key for own in kept for key in own).items() if count > 1)


if __name__ == "__main__":
    found = templates(public_prompts(sys.argv[1], "table"))
    np.save(SHIPPED / "templates.npy", np.array(found, dtype=np.uint32))
    print(f"{len(found):,} phrases")
