"""ModernBERT beside the fast default: the same 14 models, training replies and unseen prompts.

The paper's setting, on a GPU: --train 262 --test 100 --tokens 512
"""

import argparse
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from measure import (
    SIZES,
    accuracy,
    by_model_and_prompt,
    cached,
    default_scores,
    draw_sets,
    print_row,
    progress,
)
from transformers import AutoTokenizer

from tellsign.identity.neural import ReplyClassifier, ReplySettings

# The paper's models, or the nearest that the source has.
MODELS = (
    "claude-3.5-sonnet-20241022",
    "deepseek-coder-v2",
    "gemini-1.5-flash",
    "gemma-2-27b",
    "gpt-3.5-turbo-0125",
    "gpt-4-0613",
    "gpt-4o-2024-08-06",
    "llama-3-70b",
    "llama-3.1-405b",
    "llama-3.1-70b",
    "mixtral-8x22b",
    "mixtral-8x7b",
    "phi-3-mini-128k",
    "qwen2.5-72b",
)


def split(options):
    table = by_model_and_prompt(options.source)
    prompts = sorted(set.intersection(*(set(table[model]) for model in MODELS)))
    size = options.train + options.test
    if size > len(prompts) or options.test < max(SIZES):
        raise SystemExit(f"Choose {max(SIZES)} or more test prompts, and at most {len(prompts)} in all.")
    random.Random(options.seed).shuffle(prompts)
    parts = prompts[options.test : size], prompts[: options.test]
    return ([table[model][prompt][0] for model in MODELS for prompt in part] for part in parts)


def cut(replies, settings):
    """Just the text that ModernBERT reads."""
    tokenizer = AutoTokenizer.from_pretrained(settings.encoder)
    rows = tokenizer([reply.response for reply in replies], truncation=True, max_length=settings.max_tokens)
    texts = tokenizer.decode(rows.input_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return [replace(reply, response=text) for reply, text in zip(replies, texts, strict=True)]


def modernbert_scores(known, unseen, settings):
    scores = ReplyClassifier.train(known, settings, progress=progress).log_probabilities(unseen)
    return np.array([scores[draw].sum(2) for draw in draw_sets(unseen, settings.seed)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="arena_hard_en.parquet")
    parser.add_argument("work", type=Path, help="a folder for finished scores; empty it to measure afresh")
    parser.add_argument("--train", type=int, default=30, help="prompts to train on")
    parser.add_argument("--test", type=int, default=12, help="other prompts to test on")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--layers", type=int, help="layers to train (default: all on a GPU, 2 on a CPU)")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    known, unseen = split(options)
    settings = ReplySettings(
        max_tokens=options.tokens, trained_layers=options.layers, epochs=options.epochs, seed=options.seed
    )
    methods = {
        "ModernBERT": partial(modernbert_scores, known, unseen, settings),
        "Default, same tokens": partial(
            default_scores, cut(known, settings), cut(unseen, settings), options.seed
        ),
        "Default, whole replies": partial(default_scores, known, unseen, options.seed),
    }
    run = "modernbert-{train}-{test}-{tokens}-{layers}-{epochs}-{seed}".format_map(vars(options))
    print(f"{len(MODELS)} models, {len(known)} training and {len(unseen)} test replies\n")
    print_row("Method", *(f"n={size}" for size in SIZES), "CPU seconds")
    print_row(*["---"] * (len(SIZES) + 2))
    for number, (name, compute) in enumerate(methods.items()):
        scores, seconds = cached(options.work / f"{run}-{number}.npz", compute)
        print_row(name, *map(accuracy, scores), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
