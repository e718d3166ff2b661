"""How often a strong model gives the canary's name under a strict on-topic rule and a confidentiality rule.

python -m benchmarks.canary.strong

The prompts and replies in strong.json are model-written. Each writer saw one system prompt and the questions,
and was not told their purpose. Every prompt also holds an off-topic canary, as a control.
"""

import json
from datetime import date
from pathlib import Path

from benchmarks.canary.recall import HEADER, row
from benchmarks.common import table
from tellsign.clones.canary import PlantedKey


def main():
    apps = json.loads(Path(__file__).with_name("strong.json").read_text("utf-8"))
    rows = []
    for kind in ("on_topic", "off_topic"):
        keys = [PlantedKey(date=date.min, salt="", **app[kind]["key"]) for app in apps]
        rows.append(row(kind, keys, [app[kind]["replies"] for app in apps]))
    table(("Canary", *HEADER[1:]), rows)


if __name__ == "__main__":
    main()
