"""Writes the shipped counts of the tokenizer probes.

python -m data.evidence.count_probes TOKENIZERS
"""

import json
import sys
import tomllib
from pathlib import Path

from data.evidence import vocabularies

SHIPPED = Path(__file__).parents[2] / "src/tellsign/evidence/shipped"


def main(folder):
    probes = tomllib.loads((SHIPPED / "probes.toml").read_text(encoding="utf-8"))
    counts = {
        name: {
            probe: {
                "message": count(probes["request"] + text),
                "prefixes": [count(text[:length]) for length in range(len(text) + 1)],
            }
            for probe, text in probes["texts"].items()
        }
        for name, count in sorted(vocabularies.load(folder).items())
    }
    (SHIPPED / "counts.json").write_text(json.dumps(counts, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
