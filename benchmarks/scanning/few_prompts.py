"""False alarms of `scan`, and the mixtures that it finds, in apps with a handful of open-ended prompts.

python -m benchmarks.scanning.few_prompts CORPUS_FOLDER [--models development] [--other-hosts]

The models are dealt into two halves. The rule for few prompts was chosen on the development half.
The rule for logs without prompts also saw the other half, but not its replies at --other-hosts.
"""

import argparse
import random
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.common import share, table
from benchmarks.scanning import corpus
from tellsign.identity import Reference
from tellsign.logs.record import ReplyBatch
from tellsign.scanning.history import History
from tellsign.scanning.spool import spooled

SOURCES = ("personality_values", "personality_freeflow")
_FEWEST = 40


def logs(own, others, chance):
    """The logs made of one model's replies, by their kind."""

    def some(replies, most):
        return chance.sample(replies, min(most, len(replies)))

    three = some(sorted({reply.prompt for reply in own}), 3)
    yield "one model", some(own, 60)
    yield "one model", some(own, 120)
    yield "one model", some([reply for reply in own if reply.prompt in three], 90)
    rival = chance.choice([replies for replies in others if replies[0].family != own[0].family])
    yield "70/30 mixture", some(some(own, 70) + some(rival, 30), 100)


def is_flagged(log, reference):
    with spooled([ReplyBatch.of(log)]) as spool:
        periods = History(spool, spool.rows("default"), reference, len(log)).periods
    return sum(len(period.writers) for period in periods) > 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--models", choices=["report-only", "development"], default="report-only")
    parser.add_argument("--other-hosts", action="store_true", help="in place of each model's commonest")
    arguments = parser.parse_args()

    def is_wanted(model):
        return zlib.crc32(model.encode()) % 2 == (arguments.models == "report-only")

    reference, chance = Reference.load(None), random.Random(0)
    flags = defaultdict(lambda: defaultdict(list))
    for source in SOURCES:
        by_model = defaultdict(list)
        for reply in corpus.read(arguments.corpus, [source], is_wanted):
            by_model[reply.model].append(reply)
        usable = [replies for replies in by_model.values() if len(replies) >= _FEWEST]
        for own in (
            corpus.at_other_hosts(arguments.corpus, source, is_wanted) if arguments.other_hosts else usable
        ):
            for kind, log in logs(own, usable, chance):
                for logged in ("prompts", "no prompts") if min(len(log), len(own)) >= _FEWEST else ():
                    shown = [
                        replace(r, model=None, prompt=r.prompt if logged == "prompts" else None) for r in log
                    ]
                    flags[kind, logged][own[0].model].append(is_flagged(shown, reference))
    rows = [
        (*key, sum(map(len, found.values())), sum(map(sum, found.values())), share(list(found.values())))
        for key, found in flags.items()
    ]
    table(("Log", "Logged", "Logs", "With a swap or mixture", "Share"), rows)


if __name__ == "__main__":
    main()
