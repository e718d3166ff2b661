"""The verdicts of `verify` with a prompt, on copies and honest apps that did not tune its score."""

from collections import defaultdict
from dataclasses import replace
from statistics import median

from benchmarks.common import share, table
from benchmarks.leakage.recorded import arguments, small_pairs, strong_pairs
from tellsign import Prompt, verify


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
    parser.add_argument("--only", choices=["strong", "small"])
    options = parser.parse_args()
    if options.only != "small":
        strong = list(strong_pairs("report"))
        show("Strong model", asked(strong))
        show("Strong model, five stored replies", logged(strong))
        copies = [
            replace(pair, kind=f"{pair.kind}, {pair.language}") for pair in strong if "copy" in pair.kind
        ]
        show("Strong model, by language", asked(copies))
    if options.only != "strong":
        small = small_pairs("report", options)
        show("Small model", asked(small))
        brief = [
            replace(pair, app=replace(pair.app, characters_a_token=4.6, most_tokens=56)) for pair in small
        ]
        show("Small model, cut at about 56 tokens", asked(brief))
