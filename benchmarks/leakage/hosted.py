"""`verify PROMPT --replies LOG` on hosted models' replies to real users' tasks.

python -m benchmarks.leakage.hosted CORPUS_FOLDER PUBLIC_PROMPTS.csv
"""

import sys
from pathlib import Path
from random import Random

from tellsign.clones.leakage.verification import verify_prompt

from benchmarks.leakage import cases
from benchmarks.leakage.corpora import grouped, lot
from benchmarks.leakage.detection import show
from tellsign.clones.leakage.index import keys_of
from tellsign.clones.prompts.prompt import Prompt
from tellsign.logs import Reply

LOG = 15


def log_of(rows, size=LOG):
    return [
        Reply(row["response"], prompt=row["prompt"]) for row in Random(0).sample(rows, min(size, len(rows)))
    ]


def is_version(one, other):
    """Some of a source's prompts are its other prompts with a line added."""
    own, theirs = keys_of(Prompt(one))[1], keys_of(Prompt(other))[1]
    return 2 * len(own & theirs) > min(len(own), len(theirs))


def pairs(corpus, prompts):
    for source in ("es_business", "biblebench", "independence"):
        apps = {
            system: rows
            for (system,), rows in grouped(corpus / f"{source}.parquet", "system").items()
            if system
        }
        # The other half tuned the score.
        owners = [
            text for text in apps if len(text.split()) >= 22 and (source == "independence" or lot(text, 2))
        ]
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
        (cases.Case(kind, owner, ""), verify_prompt(Prompt(owner), replies=log)) for kind, owner, log in found
    )
