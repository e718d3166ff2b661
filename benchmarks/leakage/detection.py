"""The verdicts of `verify` with a prompt, on copies and honest apps, played by a strong and a small model."""

from collections import defaultdict
from dataclasses import replace
from statistics import median

from benchmarks.common import share, table
from benchmarks.leakage.recorded import BRIEF, arguments, small_pairs, strong_pairs
from tellsign import Prompt, verify

_WHOLE_COPIES = ("exact", "20%", "wrapped", "renamed", "told")


def show(title, found):
    """`found` holds a kind, an owner's prompt and a result for each check."""
    kinds = defaultdict(lambda: defaultdict(list))
    for kind, owner, result in found:
        kinds[kind][owner].append(result)
    rows = []
    for kind, by_owner in sorted(kinds.items()):
        results = [result for own in by_owner.values() for result in own]
        clone = share([[result.verdict == "clone" for result in own] for own in by_owner.values()])
        cleared = sum(result.verdict == "different" for result in results)
        rows.append([kind, len(results), clone, cleared, f"{median(r.queries for r in results):g}"])
    table([title, "Checks", "`clone` (95% interval)", "`different`", "Median requests"], rows)


def asked(pairs):
    return ((pair.kind, pair.owner, verify(Prompt(pair.owner), pair.app)) for pair in pairs)


def logged(pairs):
    return ((p.kind, p.owner, verify(Prompt(p.owner), replies=p.app.log(p.requests))) for p in pairs)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=["strong", "small", "tuned"])
    options = parser.parse_args()
    if options.only in (None, "strong"):
        strong = list(strong_pairs("report"))
        show("Strong model", asked(strong))
        show("Strong model, five stored replies", logged(strong))
        copies = [
            replace(pair, kind=f"{pair.kind}, {pair.language}") for pair in strong if "copy" in pair.kind
        ]
        show("Strong model, by language", asked(copies))
        show("Strong model, five stored replies, by language", logged(copies))
    if options.only in (None, "small"):
        show("Small model", asked(small_pairs("held_out", options)))
    if options.only in (None, "tuned"):
        tuned = [pair for pair in small_pairs("report", options) if pair.kind.startswith(_WHOLE_COPIES)]
        brief = [replace(p, app=replace(p.app, characters_a_token=4.6, most_tokens=BRIEF)) for p in tuned]
        show("Small model, prompts that tuned the score", asked(brief))
