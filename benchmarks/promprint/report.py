"""Prints the tables for fingerprints, from what `benchmarks.promprint.collect` has sampled.

python -m benchmarks.promprint.report WORK [--owners report,public] [--ablations | --sweep]
"""

import argparse
import json
from collections import Counter, defaultdict
from itertools import islice, product
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import mean, share, table
from benchmarks.promprint.collect import queries_of
from tellsign import sweep
from tellsign.clones.promprint.detector import PromprintDetector
from tellsign.clones.promprint.fingerprint import Fingerprint
from tellsign.clones.promprint.hits import without_weak_pairs
from tellsign.clones.promprint.packing import pack
from tellsign.clones.verification import examine
from tellsign.targets import Exchange

_TEMPERATURES = (0, 0.7, 1)


class Replay:
    """An app that gives each query's sampled first tokens in turn."""

    name = "app"

    def __init__(self, queries, samples):
        self._samples, self._asked = dict(zip(queries, samples, strict=True)), Counter()

    def ask(self, queries):
        self._asked.update(query.text for query in queries)
        said = (self._samples.get(query.text, ["?"] * 99)[self._asked[query.text] - 1] for query in queries)
        return [Exchange(query, text.strip() or "…") for query, text in zip(queries, said, strict=True)]


def load(work, owners):
    """(all the pairs that were found, the suspects) for each owner."""
    paths = (path for path in sorted(work.glob("*.json")) if path.name.split("-")[0] in owners.split(","))
    found = (json.loads(path.read_text()) for path in paths)
    return [(Fingerprint.model_validate(each["fingerprint"]), each["suspects"]) for each in found]


def shipped(found):
    """The file that a user would get. None if the prompt is refused."""
    return found if found.method == "paper" else without_weak_pairs(found)


def uniqueness(owners):
    """The paper's Table 1."""
    rows = defaultdict(list)
    for found, suspects in owners:
        kept = [found.pairs.index(pair) for pair in made.pairs] if (made := shipped(found)) else []
        for name, places in (("All that are kept", kept), ("The best of each file", kept[:1])):
            chances = defaultdict(list)
            for suspect in suspects:
                chances[suspect["kind"].removeprefix("close ")].append(np.take(suspect["chances"], places))
            if places:
                others, rivals = np.array(chances["unrelated"]), np.mean(chances["rival"] or np.nan)
                rows[name].append(
                    (len(places), np.mean(chances["exact"]), others.mean(), others.max(0).mean(), rivals)
                )
    table(
        ["Pairs", "Files", "Pairs a file", "Own prompt", "Others, mean", "Others, worst", "Same job"],
        [
            (
                name,
                len(found),
                f"{size.mean():.1f}",
                mean(own),
                mean(other, ".3f"),
                mean(worst),
                f"{np.nanmean(rival):.3f}",
            )
            for name, found in rows.items()
            for size, own, other, worst, rival in [np.array(found).T]
        ],
    )


def checks(owners, change=lambda fingerprint: fingerprint):
    """By kind of suspect, for each owner, (verdict, requests). A refused prompt finds nothing."""
    results = defaultdict(lambda: defaultdict(list))
    for number, (found, suspects) in enumerate(owners):
        detector = PromprintDetector([change(made)]) if (made := shipped(found)) else None
        queries = queries_of(found)
        for suspect in suspects:
            kind = suspect["kind"]
            for heat in range(len(_TEMPERATURES)):
                result = detector and examine(detector, Replay(queries, suspect["samples"][heat]))
                row = f"exact, temperature {_TEMPERATURES[heat]}" if kind == "exact" else kind
                results[row][number].append((result.verdict, result.queries) if result else ("refused", 0))
    return results


def _found(by_owner, verdict):
    return share([[found == verdict for found, _ in each] for each in by_owner.values()])


def detection(owners):
    rows = []
    for kind, by_owner in checks(owners).items():
        requests = [count for each in by_owner.values() for _, count in each]
        found = [_found(by_owner, verdict) for verdict in ("clone", "different")]
        rows.append((kind, len(requests), *found, f"{median(filter(None, requests)):.0f}"))
    table(["Suspect", "Checks", "`clone`", "`different`", "Median requests"], rows)


def ablations(owners):
    def in_tables(change):
        """`change` alters chances whose first two axes are the temperature and the panel's prompt."""

        def alter(fingerprint):
            def altered(part):
                return part.model_copy(
                    update={"surprise": pack(change(part.chances, np.array(fingerprint.panel)))}
                )

            openings = fingerprint.openings and altered(fingerprint.openings)
            return fingerprint.model_copy(
                update={"pairs": [*map(altered, fingerprint.pairs)], "openings": openings}
            )

        return alter

    def replacing(kind, stand_in):
        def change(chances, kinds):
            chances[:, kinds == kind] = chances[:, kinds == stand_in].mean(1, keepdims=True)
            return chances

        return in_tables(change)

    variants = {
        "As shipped": lambda made: made,
        "No openings": lambda made: made.model_copy(update={"openings": None}),
        "The best pair alone, and the openings": lambda made: made.model_copy(
            update={"pairs": made.pairs[:1]}
        ),
        "Temperature 1 alone": in_tables(lambda chances, _: chances[[-1] * len(chances)]),
        "No edits in the panel": replacing("edit", "own"),
        "No look-alikes in the panel": replacing("lookalike", "unrelated"),
    }
    rows = [(name, *summary(checks(owners, change))) for name, change in variants.items()]
    table(["Test", "Exact copies", "Edited copies", "Same job", "Copies cleared"], rows)


def one_sweep(owners):
    """Each owner's exact copy and close rival, at temperature 0.7.

    An app was sampled only on its own owner's queries, so an unrelated app's replies stand in for the rest.
    """

    def said(number, kind):
        found, suspects = owners[number]
        samples = next(suspect["samples"][1] for suspect in suspects if suspect["kind"] == kind)
        return dict(zip(queries_of(found), samples, strict=True))

    others = {query: texts for at in range(len(owners)) for query, texts in said(at, "unrelated").items()}
    kinds, apps = ("exact", "close rival"), {}
    for kind, number in product(kinds, range(len(owners))):
        replies = others | said(number, kind)
        apps[f"{kind} {number}"] = Replay(replies, replies.values())
    result, rows = iter(sweep([shipped(found) for found, _ in owners], apps).suspects), []
    for kind in kinds:
        suspects = [(f"fingerprint {n}", app) for n, app in enumerate(islice(result, len(owners)), 1)]
        matched, leads = (
            [check.fingerprint == own for own, app in suspects for check in getattr(app, part)]
            for part in ("matches", "leads")
        )
        requests = median(app.queries for _, app in suspects)
        rows.append((kind, len(suspects), sum(matched), sum(leads), matched.count(False), requests))
    table(["Suspect", "Apps", "Matched", "Leads", "Tied to another prompt", "Median requests"], rows)


def summary(results):
    def rate(kinds, verdict="clone"):
        chosen = (by_owner for kind, by_owner in results.items() if kind.startswith(kinds))
        return (
            f"{np.mean([found == verdict for by in chosen for each in by.values() for found, _ in each]):.1%}"
        )

    edited = ("dropped", "inserted")
    return rate("exact"), rate(edited), rate(("rival", "close")), rate(("exact", *edited), "different")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--owners", default="report,public")
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--sweep", action="store_true")
    args = parser.parse_args()
    loaded = load(args.work, args.owners)
    for show in (ablations,) if args.ablations else (one_sweep,) if args.sweep else (uniqueness, detection):
        show(loaded)
