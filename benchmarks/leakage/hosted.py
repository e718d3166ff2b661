"""`verify PROMPT --replies LOG` on hosted models' replies to real users' tasks.

python -m benchmarks.leakage.hosted CORPUS_FOLDER PUBLIC_PROMPTS.csv
"""

import sys
from pathlib import Path
from random import Random

from benchmarks.leakage import cases
from benchmarks.leakage.corpora import grouped
from benchmarks.leakage.detection import show
from tellsign import Prompt, Reply, verify
from tellsign.clones.leakage.phrases import read_prompt

LOG = 15


def log_of(rows, size=LOG):
    return [
        Reply(row["response"], prompt=row["prompt"]) for row in Random(0).sample(rows, min(size, len(rows)))
    ]


def is_version(one, other):
    """Some of a source's prompts are its other prompts with a line added."""
    own, theirs = read_prompt(Prompt(one)).hashes(), read_prompt(Prompt(other)).hashes()
    return 2 * len(own & theirs) > min(len(own), len(theirs))


def pairs(corpus, prompts):
    for source in ("es_business", "biblebench", "independence"):
        apps = {
            system: rows
            for (system,), rows in grouped(corpus / f"{source}.parquet", "system").items()
            if system
        }
        owners = [text for text in apps if len(text.split()) >= 22]
        for owner in owners:
            for system, rows in apps.items():
                if system == owner:
                    yield "the prompt's own replies", owner, log_of(rows)
                elif not is_version(owner, system):
                    yield "another prompt by the same author, for a like job", owner, log_of(rows)
    owners = [owner["prompt"] for owner in cases.owners("report")] + cases.real_prompts(prompts, "report")[
        :30
    ]
    for source in ("legal_qa", "independence"):
        log = log_of(grouped(corpus / f"{source}.parquet")[()], 200)
        yield from (("another job, 200 replies", owner, log) for owner in owners)


if __name__ == "__main__":
    found = pairs(*map(Path, sys.argv[1:]))
    show(
        "The log comes from",
        ((kind, owner, verify(Prompt(owner), replies=log)) for kind, owner, log in found),
    )
