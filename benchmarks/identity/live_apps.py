"""A reference on replies recorded from live SmolLM2 apps that it was not trained on."""

import argparse
from collections import defaultdict

from benchmarks.common import table
from benchmarks.identity.setting import SIZES
from tellsign.identity import identify
from tellsign.logs.reader import each_reply


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", help="such as data/smollm-test.jsonl")
    parser.add_argument("--reference", help="instead of the shipped one")
    options, apps = parser.parse_args(), defaultdict(list)
    for reply in each_reply(options.replies):
        apps[reply.model, reply.family, reply.app].append(reply)
    rows = []
    for size in SIZES:
        counts = [0] * 5
        for (model, family, _), replies in apps.items():
            result = identify(replies=replies[:size], reference=options.reference)
            outcomes = (
                [entry.family for entry in result.families[:1]] == [family],
                result.family == family,
                result.family not in (family, None),
                [entry.model for entry in result.candidates[:1]] == [model],
                result.model not in (model, None),
            )
            counts = [count + outcome for count, outcome in zip(counts, outcomes, strict=True)]
        rows.append([size, *(f"{count} of {len(apps)}" for count in counts)])
    table(
        [
            "replies",
            "top family",
            "right family named",
            "wrong family named",
            "top model",
            "wrong model named",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
