"""Models learnt from one app, by `enroll` or by `train` on two, and then other models in that same app.

Where a source has enough prompts, those that are judged are not those that were learnt from.
"""

from collections import defaultdict
from dataclasses import replace
from zlib import crc32

import numpy as np

from benchmarks.common import table
from benchmarks.identity.setting import SEED, Tally, arguments, cells_in, judge
from tellsign import InputError
from tellsign.identity import Reference, enroll, train
from tellsign.identity import reference as references

SIZES = (10, 20)
LEARNT, FEWEST = 120, 30
RIVALS = 6


def split(cell, by_prompt):
    parts = [crc32((reply.prompt_id if by_prompt else reply.response).encode()) % 5 < 2 for reply in cell]
    learnt, tested = ([r for r, part in zip(cell, parts, strict=True) if part == side] for side in (0, 1))
    return learnt[:LEARNT], tested


def score(tally, command, reference, names, own, others, random):
    """`names` maps the models that were learnt to their names in the reference."""
    family = own[0][0].family
    siblings = [pair for pair in others if pair[0][0].family == family][:RIVALS]
    strangers = [pair for pair in others if pair[0][0].family != family]
    strangers = [strangers[n] for n in random.permutation(len(strangers))[:RIVALS]]
    for kind, pairs in (("itself", [own]), ("a sibling", siblings), ("another family", strangers)):
        for _, tested in pairs:
            for size in SIZES:
                for start in range(
                    0, min(len(tested) - size + 1, (3 if kind == "itself" else 1) * size), size
                ):
                    result = judge(reference, reference.read(tested[start : start + size]))
                    wanted = [names[own[0][0].model]] if kind == "itself" else names.values()
                    named = result.model in wanted or result.family in wanted
                    tally.add((command, kind, size), own[0][0].source, own[0][0].model, named)


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--reference", required=True, help="one that has not seen the corpus; see left_out.py"
    )
    parser.add_argument("--models", type=int, default=8, help="to learn in each source")
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    base, random, tally = Reference.load(options.reference), np.random.default_rng(options.seed), Tally()
    # `train` borrows the shipped embedding, which must not know these apps either.
    references._shipped = lambda: base
    sources = defaultdict(list)
    for cell in cells_in(options.corpus, options.seed):
        sources[cell[0].source].append(cell)
    for cells in sources.values():
        by_prompt = len({reply.prompt_id for cell in cells for reply in cell}) >= 40
        pairs = [pair for cell in cells if len((pair := split(cell, by_prompt))[0]) >= FEWEST]
        pairs = [pairs[n] for n in random.permutation(len(pairs))]
        for number, own in enumerate(pairs[: options.models] if len(pairs) > 2 else []):
            model, others = own[0][0].model, pairs[:number] + pairs[number + 1 :]
            try:
                grown = enroll("new", replies=[replace(r, model=None) for r in own[0]], reference=base)
                score(tally, "enroll", grown.reference, {model: "new"}, own, others, random)
                second = others[number % len(others)]
                names = {model: "first", second[0][0].model: "second"}
                rows = (
                    replace(r, model=names[r.model], family=None, prompt=None) for r in own[0] + second[0]
                )
                score(tally, "train", train(rows), names, own, [p for p in others if p is not second], random)
            except InputError:
                tally.add("refused", own[0][0].source, model, True)
    kinds = ("itself", "a sibling", "another family")
    rows = [
        [c, n, tally.cells((c, "itself", n)), *(tally.show((c, kind, n)) for kind in kinds)]
        for c in ("enroll", "train")
        for n in SIZES
    ]
    table(["learnt by", "replies", "models", *(f"{kind} gets the name" for kind in kinds)], rows)
    rows = [
        [s, *(tally.show((c, k, 10), {s}, interval=False) for c in ("enroll", "train") for k in kinds)]
        for s in sources
    ]
    table(["ten replies", *(f"{c}: {kind}" for c in ("enroll", "train") for kind in kinds)], rows)
    print(f"Refused as too alike or too few: {tally.cells('refused')}")


if __name__ == "__main__":
    main()
