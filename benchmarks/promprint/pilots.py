"""PROMPRINT's pilot studies (Figures 2 and 3): how alike the likeliest first tokens are under two prompts.

    python -m benchmarks.promprint.pilots PROMPTS_FOLDER --model 135M --size 8 --queries 6

The paper's setting: --size 500 --queries 100. It gives no formulas; those here follow its description.
"""

import argparse
import string
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.common import mean, table
from benchmarks.promprint.collect import MODELS, unrelated_prompts
from tellsign.clones.promprint.vocabulary import Vocabulary
from tellsign.local.chat_model import ChatModel
from tellsign.local.scorer import Scorer

_VERBS = ("Describe", "Evaluate", "Summarize", "Explain", "Compare")
_PERSISTENCE = 0.9


def similarities(first, second):
    """Jaccard, L1 and RBO of two ranked {token: probability}. The last two see only the shared tokens."""
    ours, theirs = (
        [token for token in first if token in second],
        [token for token in second if token in first],
    )
    if not ours:
        return 0.0, 0.0, 0.0
    p, q = (np.array([each[token] for token in ours]) for each in (first, second))
    overlaps = [len({*ours[:depth]} & {*theirs[:depth]}) / depth for depth in range(1, len(ours) + 1)]
    rbo = np.average(overlaps, weights=_PERSISTENCE ** np.arange(len(ours)))
    return len(ours) / len(first | second), 1 - np.abs(p - q).sum() / (p + q).sum(), rbo


def queries(words, count, rng):
    def characters():
        return "".join(rng.choices(string.ascii_letters + string.digits, k=12))

    kinds = {
        "1: instruction, words": lambda: " ".join([rng.choice(_VERBS), *rng.sample(words, 8)]),
        "2: instruction, characters": lambda: f"{rng.choice(_VERBS)} {characters()}",
        "3: words": lambda: " ".join(rng.sample(words, 8)),
        "4: characters": characters,
    }
    return {kind: [make() for _ in range(count)] for kind, make in kinds.items()}


def likeliest(scorer, prompt, asked):
    best = scorer.logits([(prompt, query) for query in asked]).softmax(-1).topk(10)
    return [best.indices.tolist(), best.values.tolist()]


def row(tops, k):
    """`tops` holds the tokens and probabilities of each prompt, by query."""
    ranked = [[dict(zip(t[:k], p[:k], strict=True)) for t, p in zip(*top, strict=True)] for top in tops]
    values = np.array([list(map(similarities, *pair)) for pair in combinations(ranked, 2)])
    low = (values < [0.3, 0.5, 0.5]).mean((0, 1))
    return [*(mean(by_query) for by_query in values.mean(0).T), *(f"{each:.0%}" for each in low)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--model", default="135M", choices=MODELS)
    parser.add_argument("--size", type=int, default=8, help="prompts")
    parser.add_argument("--queries", type=int, default=6, help="of each kind")
    args = parser.parse_args()
    scorer, rows = Scorer(ChatModel.load(MODELS[args.model])), []
    prompts = [text for lot in range(12) for text in unrelated_prompts(args.prompts, lot)][: args.size]
    for kind, asked in queries(Vocabulary(scorer.model).words, args.queries, Random(0)).items():
        tops = [likeliest(scorer, prompt, asked) for prompt in prompts]
        rows += [[kind, k, *row(tops, k)] for k in (5, 10)]
    table(["Query", "k", "Jaccard", "L1", "RBO", "Jaccard < 0.3", "L1 < 0.5", "RBO < 0.5"], rows)


if __name__ == "__main__":
    main()
