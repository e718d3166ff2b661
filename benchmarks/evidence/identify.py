"""How often `identify` names the model behind a replayed app, over HTTP.

python -m benchmarks.evidence.identify FACTS.parquet [--half development] [--repeats 2]

The reported half of the models fitted nothing, and their second runs are in no table.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from functools import cache
from statistics import median

import numpy as np

from benchmarks.common import share, table
from benchmarks.evidence.replay import Replay
from data.evidence.fit_regimes import redrawn, without
from data.evidence.runs import is_reported, read_runs
from tellsign import identify
from tellsign.evidence import tokenizers
from tellsign.evidence.knowledge.recall import Recall
from tellsign.evidence.table import NO_FAMILY, SHIPPED, shipped_table
from tests.evidence.apps import reference_with
from tests.targets.loopback import QUICK, Server

COUNTS = json.loads((SHIPPED / "counts.json").read_text())

CONDITIONS = {"as recorded": (0, 0), "guesses redrawn": (0.8, 0), "two thirds declined": (0, 2 / 3)}
"""The share of unstable answers that are redrawn, and of the facts that are declined."""


def counts_of(model, random):
    """A model whose tokenizer is not on record gets counts of none, or a gateway's estimate."""
    [record] = (record for record in shipped_table().records if record.name == model)
    name = record.tokenizers[0]
    own = COUNTS[name or "o200k"]
    noise = 0 if name or random.random() < 0.25 else 40
    return {
        q.text: own[p]["message"] + int(random.integers(noise + 1)) for p, q in tokenizers.probes().items()
    }


def replay_of(run, condition, random, *, counts=True):
    whole = _whole()
    share_redrawn, declined = CONDITIONS[condition]
    years = redrawn(run.years, whole, list(whole.table.families).index(run.model), share_redrawn, random)
    own = counts_of(run.model, random) if counts else None
    return Replay(run, years, own, declined, int(random.integers(1 << 30)))


@cache
def _whole():
    return Recall(shipped_table())


def ask(app, reference, **options):
    server = Server(app)
    try:
        return identify(server.url, model="chat", limits=QUICK, reference=reference, **options)
    finally:
        server.stop()


def unseen(run, own=None):
    """The table without this run, and with only the facts that the run was asked."""
    own = own or shipped_table()
    records = tuple(
        replace(r, runs=tuple(each for each in r.runs if each != run.years or r.name != run.model))
        for r in own.records
    )
    return replace(own, records=records, facts=tuple(fact for fact in own.facts if fact.name in run.years))


def siblings(run):
    """The dearer ones, going by how much they know."""
    whole = _whole()
    ability = dict(zip(whole.table.families, whole.ability, strict=True))
    kin = [m for m, family in whole.table.families.items() if family == run.family != NO_FAMILY]
    return [model for model in kin if ability[model] > ability[run.model] + 0.05]


def in_the_table(runs, repeats, random):
    rows, expectations = defaultdict(lambda: defaultdict(list)), defaultdict(lambda: defaultdict(list))
    families = shipped_table().families
    for run in runs:
        reference = reference_with(unseen(run))
        others = [model for model, family in families.items() if family not in (run.family, NO_FAMILY)]
        for condition in [*CONDITIONS] * repeats:
            for counts in (True, False):
                result = ask(replay_of(run, condition, random, counts=counts), reference)
                rows["with counts" if counts else "without", condition][run.model].append((run, result))
            claims = {"true model": [run.model], "dearer sibling": siblings(run), "other vendor": others}
            for claim, names in claims.items():
                if names:
                    app = replay_of(run, condition, random, counts=random.random() < 0.75)
                    outcome = ask(app, reference, expect=str(random.choice(names))).expected.outcome
                    expectations[claim, condition][run.model].append(outcome)
    names_table(rows)
    outcomes = ("match", "mismatch")
    table(
        ["--expect", "Condition", *outcomes],
        [
            [*key, *(share([[o == outcome for o in own] for own in cell.values()]) for outcome in outcomes)]
            for key, cell in sorted(expectations.items())
        ],
    )


def left_out(runs, random):
    rows = defaultdict(lambda: defaultdict(list))
    for run in runs:
        cases = {"family left out": lambda record, run=run: record.family == run.family}
        if sum(family == run.family for family in shipped_table().families.values()) > 1:
            cases["version left out"] = lambda record, run=run: record.name == run.model
        for case, leave in cases.items():
            reference = reference_with(without(shipped_table(), leave))
            for condition in CONDITIONS:
                result = ask(replay_of(run, condition, random), reference, expect=run.model)
                rows[case, condition][run.model].append((run, result))
    names_table(rows)


_MEASURES = {
    "Family named": lambda run, found: found.family == run.family or found.model == run.model,
    "Or its lineage": lambda run, found: (
        found.family == run.family
        or found.model == run.model
        or (not found.family and found.lineage is not None and run.family in found.lineage.families)
    ),
    "Wrong family": lambda run, found: found.family not in (None, run.family),
    "Version named": lambda run, found: found.model == run.model,
    "Wrong version": lambda run, found: found.model not in (None, run.model),
    "Version first": lambda run, found: [each.model for each in found.candidates[:1]] == [run.model],
    "Own name refuted": lambda run, found: bool(found.expected) and found.expected.outcome == "mismatch",
}


def names_table(rows):
    def cells(own):
        shares = (
            share([[m(*trial) for trial in trials] for trials in own.values()]) for m in _MEASURES.values()
        )
        trials = [found for trials in own.values() for _, found in trials]
        return [len(trials), *shares, median(found.usage.requests for found in trials)]

    table(
        ["Case", "Condition", "Trials", *_MEASURES, "Requests"],
        [[*k, *cells(v)] for k, v in sorted(rows.items())],
    )
    for key, own in rows.items():
        wrong = {
            (run.model, found.model or found.family)
            for trials in own.values()
            for run, found in trials
            if _MEASURES["Wrong family"](run, found) or _MEASURES["Wrong version"](run, found)
        }
        print(*key, ":", ", ".join(f"{truth} as {name}" for truth, name in sorted(wrong)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("facts")
    parser.add_argument("--half", choices=["reported", "development"], default="reported")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", choices=["known", "left-out"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    runs = [
        run for run in read_runs(options.facts)[1] if is_reported(run.model) == (options.half == "reported")
    ]
    random = np.random.default_rng(options.seed)
    if options.only != "left-out":
        in_the_table([run for run in runs if run.is_second], options.repeats, random)
    if options.only != "known":
        left_out([run for run in runs if not run.is_second and run.family != NO_FAMILY], random)


if __name__ == "__main__":
    main()
