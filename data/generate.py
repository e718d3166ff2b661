"""Generate one SmolLM2 model's training replies. A run that was killed resumes from its output."""

import argparse
import json
import random
from itertools import chain, zip_longest
from pathlib import Path

import pyarrow.parquet as pq
import torch

from data.sampling import Sampler
from tellsign.identity.apps import plan
from tellsign.local.chat_model import ChatModel

SOURCES = (
    "arena_hard_en",
    "benchpress",
    "dreams",
    "human_oasst",
    "misguided",
    "personality_values",
    "probe_cutoff",
    "sycobench",
    "sycon",
)
SIZES = {"135M": (30, 360, 64), "360M": (6, 72, 48), "1.7B": (2, 14, 16)}
"""Replies in each source of the corpus, replies in simulated apps, and rows sampled at once."""
LONGEST_PROMPT = 400
ROOM = 560
"""Tokens for a prompt and its reply."""


def corpus_questions(folder, source, count):
    """Prompts that other models answered too. Their text is not ours to distribute, and is not kept."""
    table = pq.read_table(folder / f"{source}.parquet", columns=["prompt_id", "prompt", "system"])
    prompts = {row["prompt_id"]: row for row in reversed(table.to_pylist())}
    rows = [row for _, row in sorted(prompts.items()) if len(row["prompt"]) <= LONGEST_PROMPT]
    random.Random(source).shuffle(rows)
    for number in range(count):
        row = rows[number % len(rows)]
        label = {"app": f"{source}-{number // len(rows)}", "source": source, "prompt_id": row["prompt_id"]}
        yield label, row["system"] or None, row["prompt"], 0.7


def app_questions(count):
    for question in plan(count):
        app = question.app
        label = {"app": app.id, "source": question.source, "prompt_id": question.prompt_id}
        yield label | {"prompt": question.text}, app.system, app.message(question.text), app.temperature


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of Parquet files, one a source")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("output", type=Path, help="a JSON Lines file to add to")
    options = parser.parse_args()
    shared, simulated, rows = SIZES[options.size]
    columns = [corpus_questions(options.corpus, source, shared) for source in SOURCES]
    columns += [app_questions(simulated)] * (simulated // shared)
    name = {"model": f"smollm2-{options.size.lower()}", "family": "smollm"}
    options.output.touch()
    held = [json.loads(line) for line in options.output.read_bytes().splitlines()]
    done = {(row["app"], row["prompt_id"]) for row in held if row["model"] == name["model"]}
    model = ChatModel.load(f"HuggingFaceTB/SmolLM2-{options.size}-Instruct", dtype=torch.bfloat16)
    jobs = (
        (label, model.encode(model.render(system, message)), temperature)
        for label, system, message, temperature in filter(None, chain(*zip_longest(*columns)))
        if (label["app"], label["prompt_id"]) not in done
    )
    with options.output.open("a", encoding="utf-8", buffering=1) as output:
        # A resumed run must not draw the same random numbers again.
        for label, tokens in Sampler(model, rows, ROOM, seed=len(held)).replies(jobs):
            text = model.tokenizer.decode(tokens, skip_special_tokens=True)
            output.write(json.dumps({"response": text, **name, **label}, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main()
