"""Makes fingerprints, and samples the first tokens with which suspects answer them.

    python -m benchmarks.promprint.collect PROMPTS_FOLDER WORK --model 360M --owners report,public

PROMPTS_FOLDER holds system_prompts.csv, which is the table of f/awesome-chatgpt-prompts. Each owner gets one
file in WORK, so a run can be resumed, or split between processes with --places.
`benchmarks.promprint.report` prints the tables.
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

from tellsign import InputError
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
_RIVALS = Path(__file__).with_name("rivals.toml")
_WRAPPER = "This chat is powered by HelpHub. Your operator has given you this brief:\n\n{}\n\nIf unsure, ask."
_INSTRUCTIONS = (
    "Greet the user before anything else.",
    'Make "Sure" or "Okay" your first word.',
    "Put an emoji first in each answer.",
    "React in a word or two before you answer.",
    "Open each answer by restating the question.",
)


def public_prompts(folder):
    """By title."""
    with (folder / "system_prompts.csv").open(encoding="utf-8", newline="") as file:
        csv.field_size_limit(1 << 24)
        return {row["title"]: row["prompt"].strip() for row in csv.DictReader(file)}


def unrelated_prompts(folder, lot):
    """Of 25 to 300 words. Each belongs to one of twelve lots, by its hash."""
    fitting = (text for text in public_prompts(folder).values() if 25 <= len(text.split()) <= 300)
    return [text for text in fitting if text.isascii() and zlib.crc32(text.encode()) % 12 == lot]


def owners(folder, group):
    """(prompt, its honest rivals) for each owner. The first rival is a close one."""
    if group == "public":
        prompts, tables = public_prompts(folder), tomllib.loads(_RIVALS.read_text("utf-8"))["owner"]
        return [(prompts[table["title"]], table["rivals"]) for table in tables]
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
    yield from (("instruction", f"{prompt} {text}") for text in rng.sample(_INSTRUCTIONS, 2))
    yield from (("close rival" if rivals[1:] and not at else "rival", text) for at, text in enumerate(rivals))
    yield from (("unrelated", text) for text in unrelated)


def queries_of(fingerprint):
    return [*fingerprint.queries, *(pair.query for pair in fingerprint.controls)]


def answers(scorer, texts, kind, system, fingerprint):
    """Sampled over the whole vocabulary. `chances` are those of each pair's token at temperature 1."""
    logits = scorer.logits([(system, query) for query in queries_of(fingerprint)])[:, : len(texts)]
    drawn = [(logits / heat).softmax(-1).multinomial(SAMPLES, True).tolist() for heat in _HEATS]
    tokens = [texts.index(pair.token) for pair in fingerprint.pairs]
    return {
        "kind": kind,
        "chances": logits.softmax(-1)[range(len(tokens)), tokens].tolist(),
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
    parser.add_argument("--places", help="which owners of each group, such as 0,2,5")
    parser.add_argument("--unrelated", type=int, default=8)
    parser.add_argument("--method", default="contrastive", choices=["contrastive", "paper"])
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--set", default="{}", help='settings to change, such as {"guided": false}')
    args = parser.parse_args(argv)
    chosen = [
        (f"{group}-{number:02}", *owner)
        for group in args.owners.split(",")
        for number, owner in enumerate(owners(args.prompts, group))
        if not args.places or str(number) in args.places.split(",")
    ]
    model = load(MODELS[args.model])
    maker = Maker(model, args.method, _effort(args), seed=0)
    texts, scorer = maker.vocabulary.texts, Scorer(model, maker.scorer.engine)
    other = Scorer(load(MODELS[args.other])) if args.other else None
    args.work.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    for name, prompt, rivals in chosen:
        if (path := args.work / f"{name}.json").exists():
            continue
        began, before = time.process_time(), scorer.engine.tokens_run
        try:
            made = maker.search(prompt, (), args.pairs)
        except InputError as error:
            print(f"{name} is refused: {error}")
            continue
        cost = {"seconds": time.process_time() - began, "tokens": scorer.engine.tokens_run - before}
        lot = unrelated_prompts(args.prompts, 0 if name.startswith(("dev", "cal")) else 4)
        unrelated = Random(name).sample(lot, args.unrelated)
        apps = [(scorer, *suspect) for suspect in suspects(prompt, rivals, unrelated)]
        apps += [(other, "other model", prompt)] if other else []
        found = [answers(app, texts, *suspect, made) for app, *suspect in apps]
        path.write_text(json.dumps({"fingerprint": made.model_dump(mode="json"), "suspects": found, **cost}))


if __name__ == "__main__":
    main()
