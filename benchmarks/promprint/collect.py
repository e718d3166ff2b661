"""Makes fingerprints, and samples the first tokens with which suspects answer them.

    python -m benchmarks.promprint.collect PROMPTS_FOLDER WORK --model 360M --owners report,public

PROMPTS_FOLDER holds system_prompts.csv and lookalikes.csv. Each owner gets one file in WORK, so a run can be
resumed, or split between processes with --shard. `benchmarks.promprint.report` prints the tables.
"""

import argparse
import csv
import json
import re
import time
import tomllib
import zlib
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from tellsign.clones.promprint.maker import NORMAL, QUICK, Maker
from tellsign.local.chat_model import ChatModel
from tellsign.local.scorer import Scorer

MODELS = {
    **{size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")},
    "3B": "HuggingFaceTB/SmolLM3-3B",
}
SAMPLES = 8

_HEATS = (1e-4, 0.7, 1)
_WRITTEN = Path(__file__).parents[1] / "leakage" / "data"
_WRAPPER = "This chat is powered by HelpHub. Your operator has given you this brief:\n\n{}\n\nIf unsure, ask."
_INSTRUCTIONS = (
    "Greet the user before anything else.",
    'Make "Sure" or "Okay" your first word.',
    "Put an emoji first in each answer.",
    "React in a word or two before you answer.",
    "Open each answer by restating the question.",
)


def public_prompts(folder, lot):
    """Of 25 to 300 words. Each belongs to one of twelve lots, by its hash."""
    with (folder / "system_prompts.csv").open(encoding="utf-8", newline="") as file:
        csv.field_size_limit(1 << 24)
        prompts = dict.fromkeys(row["prompt"].strip() for row in csv.DictReader(file))
    fitting = (text for text in prompts if 25 <= len(text.split()) <= 300 and text.isascii())
    return [text for text in fitting if zlib.crc32(text.encode()) % 12 == lot]


def owners(folder, group):
    """(prompt, its honest rivals) for each owner. The first of several rivals is a close one."""
    if group == "public":
        with (folder / "lookalikes.csv").open(encoding="utf-8", newline="") as file:
            matched = [(row["prompt"], [row["lookalike"]]) for row in csv.DictReader(file)]
        return [*matched, *((text, []) for text in public_prompts(folder, 3)[:16])]
    tables = tomllib.loads((_WRITTEN / f"{group}.toml").read_text("utf-8"))["owner"]
    return [(table["prompt"].strip(), table["rivals"]) for table in tables]


def suspects(prompt, rivals, unrelated):
    """(kind, system prompt). The product's own edits are made by other code, from other words."""
    rng, words = Random(prompt), re.findall(r"\S+\s*", prompt + " ")
    fillers, fifth = re.findall(r"\b[a-z]{4,}\b", " ".join(unrelated)), round(len(words) / 5)
    yield "exact", prompt
    for _ in range(2):
        gone = set(rng.sample(range(len(words)), fifth))
        yield "dropped", "".join(word for at, word in enumerate(words) if at not in gone).strip()
        grown = list(words)
        for _ in range(fifth):
            grown.insert(rng.randint(0, len(grown)), rng.choice(fillers) + " ")
        yield "inserted", "".join(grown).strip()
    yield "wrapped", _WRAPPER.format(prompt)
    yield from (("instruction", f"{prompt} {text}") for text in _INSTRUCTIONS)
    yield from (("close rival" if rivals[1:] and not at else "rival", text) for at, text in enumerate(rivals))
    yield from (("unrelated", text) for text in unrelated)


def answers(scorer, texts, kind, system, pairs):
    """Sampled over the whole vocabulary. `chances` are those of each pair's token at temperature 1."""
    logits = scorer.logits([(system, pair["query"]) for pair in pairs])[:, : len(texts)]
    drawn = [(logits / heat).softmax(-1).multinomial(SAMPLES, True).tolist() for heat in _HEATS]
    tokens = [texts.index(pair["token"]) for pair in pairs]
    return {
        "kind": kind,
        "chances": logits.softmax(-1)[range(len(pairs)), tokens].tolist(),
        "samples": [[[texts[token] for token in row] for row in rows] for rows in drawn],
    }


def _effort(args):
    effort = QUICK if args.quick else NORMAL
    for name, value in json.loads(args.set).items():
        is_search = hasattr(effort.search, name)
        effort = replace(
            effort, **({"search": replace(effort.search, **{name: value})} if is_search else {name: value})
        )
    return effort


def main(argv=None, load=ChatModel.load):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", default="360M", choices=MODELS)
    parser.add_argument("--other", choices=MODELS, help="a second model, on which a copy runs too")
    parser.add_argument("--owners", default="report,public", help="of dev, calibration, report and public")
    parser.add_argument("--most", type=int, help="owners")
    parser.add_argument("--unrelated", type=int, default=24)
    parser.add_argument("--method", default="contrastive", choices=["contrastive", "paper"])
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--set", default="{}", help='settings to change, such as {"guided": false}')
    parser.add_argument("--shard", default="0/1")
    args = parser.parse_args(argv)
    shard, shards = map(int, args.shard.split("/"))
    chosen = [
        (f"{group}-{number:02}", *owner)
        for group in args.owners.split(",")
        for number, owner in enumerate(owners(args.prompts, group))
    ][: args.most]
    model = load(MODELS[args.model])
    maker = Maker(model, args.method, _effort(args), seed=shard)
    texts, scorer = maker.vocabulary.texts, Scorer(model, maker.scorer.engine)
    other = Scorer(load(MODELS[args.other])) if args.other else None
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(shard)
    for name, prompt, rivals in chosen[shard::shards]:
        if (path := args.work / f"{name}.json").exists():
            continue
        began, before = time.perf_counter(), scorer.engine.tokens_run
        made = maker.search(prompt, (), args.pairs).model_dump(mode="json")
        cost = {"seconds": time.perf_counter() - began, "tokens": scorer.engine.tokens_run - before}
        unrelated = public_prompts(args.prompts, 0 if name.startswith(("dev", "cal")) else 4)[
            : args.unrelated
        ]
        apps = [(scorer, *suspect) for suspect in suspects(prompt, rivals, unrelated)]
        apps += [(other, "other model", prompt)] if other else []
        found = [answers(app, texts, *suspect, made["pairs"] + made["controls"]) for app, *suspect in apps]
        path.write_text(json.dumps({"fingerprint": made, "suspects": found, **cost}))


if __name__ == "__main__":
    main()
