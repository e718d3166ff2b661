"""Tables 1 and 2 and Figures 2 to 4 of Invisible Traces, beside Tellsign's default on the same replies.

python -m benchmarks.invisible_traces WORK --probes ANSWERS.parquet --ordinary REPLIES.parquet
python -m benchmarks.invisible_traces WORK --target NAME FAMILY TARGET --target ...

n counts the probes and, apart, the ordinary replies that a method may read. Only live targets are
interviewed. The paper's setting is 14 of those, on a GPU, with --train 5000 --apps 72 --tokens 512.
"""

import argparse
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from benchmarks.common import kept, mean, table
from benchmarks.invisible_traces import apps, methods, plots


def arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--probes", type=Path, help="a corpus with many answers to a few prompts")
    parser.add_argument("--ordinary", type=Path, help="a corpus of the same models on other prompts")
    parser.add_argument("--models", type=int, default=14, help="from the corpus, by turns from each family")
    parser.add_argument("--target", nargs=3, action="append", metavar=("NAME", "FAMILY", "TARGET"))
    parser.add_argument("--recorded", nargs=2, metavar=("TRAIN", "TEST"), help="journals to start from")
    parser.add_argument("--train", type=int, default=30, help="answers, and as many replies, a model")
    parser.add_argument("--test", type=int, default=15, help="the same, for replayed apps to draw on")
    parser.add_argument("--apps", type=int, default=20, help="a model")
    parser.add_argument("--largest", type=int, default=10, help="n")
    parser.add_argument("--tokens", type=int, default=64, help="of a reply")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.target and not (options.probes and options.ordinary):
        parser.error("give --probes and --ordinary, or two or more of --target")
    return options


def credit(scores, truth):
    """(sizes, apps). A tie earns its share."""
    best = np.isclose(scores, scores.max(-1, keepdims=True), rtol=0, atol=1e-12)
    return best[:, np.arange(len(truth)), truth] / best.sum(-1)


def main():
    options = arguments()
    options.work.mkdir(parents=True, exist_ok=True)
    data = apps.live(options) if options.target else apps.replayed(options)
    sizes = [size for size in (1, 2, 5, 8, 10) if size <= options.largest]
    models, truth = np.unique([app.model for app in data.apps], return_inverse=True)
    run = sha256(repr(options).encode()).hexdigest()[:12]

    def result(name, method):
        return kept(options.work / f"{run}-{name}.json", partial(method, data, sizes, options))

    dynamic = result("modernbert", methods.modernbert)
    scores = methods.combinations(
        np.array(dynamic["scores"]),
        np.array(result("llmmap", methods.llmmap)["scores"]),
        methods.manual(data, sizes),
    )
    defaults = {
        "Default": (False, True),
        "Default + probes": (True, True),
        "Default + probes, uncut": (True, False),
    }
    for number, (name, (probes, cut)) in enumerate(defaults.items()):
        found = result(f"default-{number}", partial(methods.tellsign, probes=probes, cut=cut))
        if "refused" in found:
            print(f"{name}: {found['refused']}")
        else:
            scores[name] = np.array(found["scores"])

    owners = truth[:, None] == np.arange(len(models))
    credits = {name: credit(each, truth) for name, each in scores.items()}
    by_model = {name: each @ owners / owners.sum(0) for name, each in credits.items()}
    print(
        f"{len(models)} models, {len(data.answers)} answers, {len(data.replies)} replies, {len(truth)} apps\n"
    )
    # Replayed apps of one model share replies, so their intervals resample models.
    units = credits if data.interviewed else by_model
    table(
        ["Method", *(f"n={n}" for n in sizes)],
        [[k, *(mean(100 * at, ".0f") for at in v)] for k, v in units.items()],
    )
    table(
        ["Model", *scores],
        [[m, *(f"{100 * v[-1, at]:.0f}" for v in by_model.values())] for at, m in enumerate(models)],
    )
    plots.draw(options.work / "figures.png", sizes, by_model, models, dynamic, options.seed)


if __name__ == "__main__":
    main()
