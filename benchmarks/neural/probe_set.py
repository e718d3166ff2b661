"""The set classifier beside the fast default, on unseen answers to probes that both were trained on.

The whole source: --train 40 --tokens 512
"""

import argparse
import random
from functools import partial
from pathlib import Path

from measure import (
    SETS,
    SIZES,
    accuracy,
    by_model_and_prompt,
    cached,
    default_scores,
    draw_sets,
    print_row,
    progress,
)

from tellsign.identity.neural import SetClassifier, SetSettings


def split(options):
    """Models with too few distinct answers to fill the largest set are left out."""
    rng, known, unseen = random.Random(options.seed), [], []
    for _, probes in sorted(by_model_and_prompt(options.source).items()):
        answers = [
            rng.sample(rows, len(rows)) for _, rows in sorted(probes.items()) if len(rows) > options.test
        ]
        if len(answers) * options.test >= max(SIZES):
            unseen += [reply for rows in answers for reply in rows[: options.test]]
            known += [reply for rows in answers for reply in rows[options.test :][: options.train]]
    return known, unseen


def set_scores(known, unseen, settings):
    """[sizes, models, sets, models]"""
    draws = draw_sets(unseen, settings.seed)
    classifier = SetClassifier.train(known, settings, progress=progress)
    sets = [[unseen[row] for row in rows] for draw in draws for model in draw for rows in model]
    models = len(classifier.models)
    return classifier.set_log_probabilities(sets).reshape(len(draws), models, SETS, models)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="personality_values.parquet")
    parser.add_argument("work", type=Path, help="a folder for finished scores; empty it to measure afresh")
    parser.add_argument("--train", type=int, default=7, help="answers a model and probe to train on, at most")
    parser.add_argument("--test", type=int, default=2, help="other answers a model and probe to test on")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    known, unseen = split(options)
    settings = SetSettings(max_tokens=options.tokens, steps=options.steps, seed=options.seed)
    methods = {
        "Set classifier": partial(set_scores, known, unseen, settings),
        "Default, whole replies": partial(default_scores, known, unseen, options.seed),
    }
    families = [family for _, family in sorted({(reply.model, reply.family) for reply in unseen})]
    run = "set-{train}-{test}-{tokens}-{steps}-{seed}".format_map(vars(options))
    print(f"{len(families)} models, {len(known)} training and {len(unseen)} test replies\n")
    print_row("Method", "Level", *(f"n={size}" for size in SIZES), "CPU seconds")
    print_row(*["---"] * (len(SIZES) + 3))
    for number, (name, compute) in enumerate(methods.items()):
        scores, seconds = cached(options.work / f"{run}-{number}.npz", compute)
        for level, labels in (("version", None), ("family", families)):
            print_row(name, level, *(accuracy(table, labels) for table in scores), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
