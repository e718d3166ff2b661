"""What `scan` decides on real calls with their token counts.

python -m benchmarks.scanning.counts CALLS.parquet TOKENIZERS [--half development] [--reference DIR]

An app is up to 20 calls of one route, and is allowed the name that it logs and that name's family. A log of
100 calls repeats those of its routes, which have fewer. All apps are in one log, which is scanned once.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.common import share, table
from benchmarks.scanning.routes import HALVES, read_routes
from tellsign.evidence.table import shipped_table
from tellsign.evidence.tokenizers.probing import tokenizers_of
from tellsign.evidence.tokenizers.vocabularies import Vocabularies
from tellsign.scanning import scan

_FEWEST, _CALLS, _LONG, _MINORITY = 10, 20, 100, 10
_ESTIMATORS = ("cl100k", "o200k")


def tokenizers(calls):
    """Those that the route's model may have, by its name. Empty if none is on record."""
    return tokenizers_of(shipped_table(), calls[0]["model"]) - {None}


def is_other_lineage(ones, others):
    return ones[0]["family"] != others[0]["family"] and tokenizers(ones).isdisjoint(tokenizers(others))


def estimated(call, counts):
    """With the counts that LiteLLM makes up where a provider gives none."""
    prompt = 3 + sum(4 + counts[turn["content"]] for turn in call["messages"])
    return call | {"usage": {"prompt_tokens": prompt, "completion_tokens": counts[call["reply"]]}}


def cases(routes, estimates):
    """The kind, logged call and calls of each app of one source."""
    chance = random.Random(0)
    known = [calls for calls in routes if tokenizers(calls)]
    for calls in routes:
        sample, counts = chance.sample(calls, min(_CALLS, len(calls))), estimates[chance.choice(_ESTIMATORS)]
        yield "honest, estimated counts", calls[0], [estimated(call, counts) for call in sample]
        other = chance.choice([each for each in known if is_other_lineage(each, calls)])
        if not tokenizers(calls):
            yield "honest, tokenizer not on record", calls[0], sample
            yield "lying, tokenizer not on record", other[0], sample
            continue
        yield "honest", calls[0], sample
        yield "honest, no prompts", calls[0], [call | {"messages": None} for call in sample]
        yield "lying", other[0], sample
        yield "lying, estimated counts", other[0], [estimated(call, counts) for call in sample]
        long, cut = chance.choices(calls, k=_LONG), chance.randint(30, 70)
        mixed = long[_MINORITY:] + chance.sample(other, _MINORITY)
        yield "100 calls, swap", calls[0], long[:cut] + chance.choices(other, k=_LONG - cut)
        yield "100 calls, 90/10", calls[0], chance.sample(mixed, _LONG)
        yield "100 calls, one route", calls[0], long
        yield "100 calls, some estimated", calls[0], long[:cut] + [estimated(c, counts) for c in long[cut:]]


def write_log(folder, routes, estimates):
    policy = []
    with (folder / "log.jsonl").open("w") as log:
        for source in dict.fromkeys(source for source, _ in routes):
            own = [calls for key, calls in routes.items() if key[0] == source and len(calls) >= _FEWEST]
            for number, (kind, logged, calls) in enumerate(cases(own, estimates)):
                app = f"{kind}|{source}|{calls[0]['model']}|{calls[0]['route']}|{number}"
                name, family = logged["requested"], shipped_table().meaning(logged["requested"]).family
                policy.append(f'[apps."{app}"]\nallow = {json.dumps(list(filter(None, (name, family))))}')
                for call in calls:
                    row = {"messages": call["messages"], "response": call["reply"], "usage": call["usage"]}
                    print(json.dumps({"app": app, "model": name, **row}), file=log)
    (folder / "policy.toml").write_text("\n".join(policy))


def outcomes(kind, app):
    """Whether each outcome came about, and whether the counts decided it."""
    is_cleared = app.policy.reason.startswith("The token counts fit")
    found = {"breach": (app.policy.status == "breach", app.policy.basis == "counts")}
    if not kind.startswith("100"):
        return {"allowed": (app.policy.status == "allowed", is_cleared)} | found
    is_counted = any(writer.lineage for period in app.periods for writer in period.writers)
    return {"swap or mixture": (app.has_hidden_change, app.has_hidden_change and is_counted)} | found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("tokenizers", type=Path)
    parser.add_argument("--half", choices=HALVES, default="reported")
    parser.add_argument("--reference", type=Path)
    options = parser.parse_args()
    routes = read_routes(options.calls, options.half)
    calls = [call for own in routes.values() for call in own]
    texts = {call["reply"] for call in calls} | {
        turn["content"] for call in calls for turn in call["messages"]
    }
    estimates = Vocabularies(shipped_table(), options.tokenizers).count(texts, _ESTIMATORS)
    with tempfile.TemporaryDirectory() as scratch:
        write_log(folder := Path(scratch), routes, estimates)
        settings = {"reference": options.reference, "tokenizers": options.tokenizers}
        result = scan(folder / "log.jsonl", policy=folder / "policy.toml", **settings)
    flags = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for app in result.apps:
        kind, source, model, *_ = app.app.split("|")
        for outcome, (flag, by_counts) in outcomes(kind, app).items():
            flags[kind, outcome]["by counts"][model].append(by_counts)
            for column in (source, "all"):
                flags[kind, outcome][column][model].append(flag)

    def cell(by_model):
        own = [flag for group in by_model.values() for flag in group]
        return f"{sum(own)} of {len(own)}, {share(by_model.values())}"

    columns = ("all", "by counts", "business", "personality")
    table(
        ("Apps", "Outcome", *columns),
        [(*key, *(cell(own[c]) for c in columns)) for key, own in flags.items()],
    )
    print(*(note for note in result.notes if "tokenizer" in note), sep="\n")
    return result


if __name__ == "__main__":
    main()
