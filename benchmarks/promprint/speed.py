"""Times one whole fingerprint, and a sample of the same rows on plain batched transformers.

python -m benchmarks.promprint.speed PROMPTS_FOLDER --model 360M [--quick]
"""

import argparse
import resource
import time
from pathlib import Path
from random import Random

from benchmarks.common import table
from benchmarks.promprint.collect import MODELS, owners
from tellsign.clones.promprint.maker import NORMAL, QUICK, Maker
from tellsign.local.chat_model import ChatModel
from tellsign.local.engines import PlainEngine

_SAMPLED_ROWS = 24


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("--model", default="360M", choices=MODELS)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    model, (prompt, _) = ChatModel.load(MODELS[args.model]), owners(args.prompts, "public")[0]
    maker, rows = Maker(model, effort=QUICK if args.quick else NORMAL, seed=0), []
    engine, logits = maker.scorer.engine, maker.scorer.engine.logits
    engine.logits = lambda asked, *kernel: rows.extend(asked) or logits(asked, *kernel)

    wall, cpu = time.perf_counter(), time.process_time()
    maker.search(prompt, (), 5)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    # Plain transformers reads each row whole. Its passes with gradients are left out, which favours it.
    plain, began = PlainEngine(model), time.process_time()
    for row in Random(0).sample(rows, _SAMPLED_ROWS // 4):
        plain.logits([row] * 4)
    scaled = (time.process_time() - began) / plain.tokens_run * sum(len(a) + len(b) for a, b in rows)
    table(
        ["Words", "Tokens run", "Seconds", "CPU-seconds", "Plain, CPU-seconds", "Ratio", "Peak GiB"],
        [
            [
                len(prompt.split()),
                engine.tokens_run,
                *(f"{x:,.0f}" for x in (wall, cpu, scaled, scaled / cpu)),
                f"{memory:.1f}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
