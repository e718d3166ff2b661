"""A sweep of copies and honest competitors against tables of 1,000 and 10,000 prompts."""

import re
import time
from functools import partial
from random import Random

from tellsign.clones.leakage.asking import Questioning
from tellsign.clones.leakage.sweeping import MOST_QUESTIONS, Sweeper

from benchmarks.common import table
from benchmarks.leakage import cases
from benchmarks.leakage.apps import ReplyStore, SampledApp
from tellsign.clones.prompts.near_copies import group_numbers
from tellsign.clones.prompts.prompt import Prompt
from tellsign.logs import read_rows


def store_of(written, public, size):
    """The owners, a competitor of each, all public prompts, then random mixtures of their sentences."""
    texts = [owner["rivals"][2] for owner in written] + public
    sentences = [part for text in public for part in re.split(r"(?<=[.!?])\s+|\n+", text) if part.strip()]
    rng = Random(0)
    texts += ["\n".join(rng.sample(sentences, 12)) for _ in range(size - len(texts) - len(written))]
    return [*(Prompt(owner["prompt"], owner["name"]) for owner in written), *map(Prompt, texts)]


def examine(sweeper, store, budget, case):
    return sweeper.examine(case.kind, Questioning(SampledApp(store, case.system), budget))


def measure(sweeper, store, budget, suspects):
    start = time.process_time()
    found = [(case, examine(sweeper, store, budget, case)) for case in suspects]
    seconds = (time.process_time() - start) / len(found)
    copies = [(Prompt(case.owner).sha256, app) for case, app in found if case.kind == "copy"]
    honest = [app for case, app in found if case.kind != "copy"]
    right = sum(any(match.prompt_sha256 == own for match in app.matches) for own, app in copies)
    leads = sum(any(lead.prompt_sha256 == own for lead in app.leads) for own, app in copies)
    wrong = sum(match.prompt_sha256 != own for own, app in copies for match in app.matches)
    requests = [app.queries for _, app in found]
    return [
        f"{sweeper.bar.threshold:.1f}",
        f"{right} of {len(copies)}, and {leads} as leads",
        f"{sum(app.verdict == 'clone' for app in honest)} of {len(honest)}",
        wrong,
        f"{sum(requests) / len(requests):.0f}, at most {max(requests)}",
        f"{seconds:.2f}",
    ]


if __name__ == "__main__":
    parser = cases.arguments(__doc__)
    parser.add_argument("--every", type=int, default=1, help="every Nth owner has a copy and a competitor")
    parser.add_argument("--budget", type=int, default=MOST_QUESTIONS)
    options = parser.parse_args()
    written, store = cases.owners("report"), ReplyStore(options.work, options.model)
    public = [row["prompt"].strip() for row in read_rows(options.prompts)]
    suspects = [cases.Case("copy", owner["prompt"], owner["prompt"]) for owner in written[:: options.every]]
    suspects += [
        cases.Case("honest", owner["prompt"], owner["rivals"][0]) for owner in written[:: options.every]
    ]
    rows = []
    for size in (1000, 10_000):
        prompts, start = store_of(written, public, size), time.process_time()
        sweeper = Sweeper(prompts, group_numbers(prompts), (), len(suspects))
        indexing = time.process_time() - start
        store.complete(
            [
                partial(examine, sweeper, store, options.budget, case)
                for case in cases.share_of(suspects, options.share)
            ]
        )
        if options.share is None:
            rows.append([f"{size:,}", *measure(sweeper, store, options.budget, suspects), f"{indexing:.1f}"])
    header = ["Prompts", "Threshold", "Copies found", "Honest apps accused", "Copies tied to a wrong prompt"]
    table([*header, "Requests a suspect", "CPU seconds a suspect", "CPU seconds to index"], rows)
