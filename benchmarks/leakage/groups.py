"""`sweep` without suspects: which edited copies and competitors it groups with a prompt, and how fast.

python -m benchmarks.leakage.groups PUBLIC_PROMPTS.csv [--size 100000]
"""

import argparse
import csv
import re
import resource
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from random import Random

from benchmarks.common import table
from benchmarks.leakage import cases
from benchmarks.leakage.edits import suspects
from tellsign import sweep
from tellsign.logs import read_rows


def variants(owner, fillers):
    words = owner["prompt"].split()
    yield from suspects(owner["prompt"], (), fillers, seed=0)
    yield from ((kind, owner[kind]) for kind in ("renamed", "reworded"))
    yield "half", " ".join(words[: len(words) // 2])
    yield from (
        ("competitor" if place else "close competitor", text) for place, text in enumerate(owner["rivals"])
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--owners", default="report")
    options = parser.parse_args()
    public, chance = [row["prompt"] for row in read_rows(options.prompts)], Random(0)
    sentences = [part for text in public for part in re.split(r"(?<=[.!?])\s+|\n+", text) if part.strip()]
    fillers, kinds, rows = re.findall(r"[a-z]+", " ".join(public[:50])), {}, []
    for owner in cases.owners(options.owners):
        rows.append((owner["name"], owner["prompt"]))
        for kind, text in variants(owner, fillers):
            kinds[name := f"{kind} {len(rows)}"] = kind, owner["name"]
            rows.append((name, text))
    rows += (
        (f"mixture {n}", "\n".join(chance.sample(sentences, 12))) for n in range(options.size - len(rows))
    )
    chance.shuffle(rows)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "store.csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("name", "prompt"), *rows])
        start = time.process_time()
        groups = sweep(path).groups
        seconds = time.process_time() - start
    places = {member.prompt: place for place, group in enumerate(groups) for member in group.prompts}
    found = defaultdict(list)
    for name, (kind, owner) in kinds.items():
        found[kind].append(name in places and places[name] == places.get(owner))
    table(
        ["Row", "Grouped with its prompt"],
        [(kind, f"{sum(own)} of {len(own)}") for kind, own in found.items()],
    )
    words = sum(len(text.split()) for _, text in rows) / len(rows)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(rows):,} prompts of {words:.0f} words: {seconds:.0f} CPU-seconds, {memory:,.0f} MB")
    print(f"Mixtures in a group: {sum(name.startswith('mixture') for name in places):,}")


if __name__ == "__main__":
    main()
