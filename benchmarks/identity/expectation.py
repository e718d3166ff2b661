"""How often `identify --expect` accuses an honest app, or passes a dishonest one, on unseen kinds of app."""

import random
from collections import defaultdict

from benchmarks.common import share, table
from benchmarks.identity.setting import SEED, arguments, cells_in, judge
from tellsign.identity import Reference
from tellsign.identity.conclusion import check_style

REPLIES = 15
OUTCOMES = ("match", "mismatch", "undecided")


def claims(model, family, reference, chance):
    """What the buyer expects, when `model` is what is served."""
    yield "The true family", family
    yield "The true version", model
    others = [
        known for known in reference.models if known.languages and known.family not in ("other", "human")
    ]
    if siblings := [known.name for known in others if known.family == family and known.name != model]:
        yield "Another version of the family", chance.choice(siblings)
    yield (
        "A version of another family",
        chance.choice([known.name for known in others if known.family != family]),
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--reference", required=True, help="one that has not seen the corpus; see left_out.py"
    )
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    reference, chance = Reference.load(options.reference), random.Random(options.seed)
    found = defaultdict(lambda: defaultdict(list))
    for cell in cells_in(options.corpus, options.seed):
        model, family = cell[0].model, cell[0].family
        for start in range(0, min(options.bags * REPLIES, len(cell) - REPLIES + 1), REPLIES):
            result = judge(reference, reference.read(cell[start : start + REPLIES]))
            for kind, claim in claims(model, family, reference, chance):
                found[kind][model].append(check_style(claim, result, reference.models).outcome)
    rows = [
        [kind, sum(map(len, own.values()))]
        + [share([[seen == outcome for seen in app] for app in own.values()]) for outcome in OUTCOMES]
        for kind, own in found.items()
    ]
    table(["Expected", "Apps", *OUTCOMES], rows)


if __name__ == "__main__":
    main()
