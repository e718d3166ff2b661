"""The detection benchmark's files as tables."""

import json

import numpy as np
from scipy.stats import binomtest


def summarise(work):
    for method in ("contrastive", "paper"):
        results = [json.loads(path.read_text()) for path in sorted(work.glob(f"{method}-*.json"))]
        made = [result for result in results if "refused" not in result]
        if not made:
            continue
        tokens = np.mean([result["tokens"] for result in made if result["tokens"]])
        print(
            f"\n{method}: {len(made)} prompts, {len(results) - len(made)} refused, {tokens:,.0f} tokens each"
        )
        print("| Setting | Suspect | Checks | Flagged (95% interval) | Cleared | Other model | Requests |")
        keys = dict.fromkeys((t["setting"], t["kind"]) for result in made for t in result["trials"])
        for key in sorted(keys, key=lambda key: key[0]):
            groups = [[t for t in result["trials"] if (t["setting"], t["kind"]) == key] for result in made]
            groups = [group for group in groups if group]
            trials = [trial for group in groups for trial in group]
            share = {
                finding: np.mean([trial["finding"] == finding for trial in trials])
                for finding in ("clone", "different", "other model")
            }
            low, high = interval([[trial["finding"] == "clone" for trial in group] for group in groups])
            print(
                f"| {key[0]} | {key[1]} | {len(trials)} | {share['clone']:.1%} ({low:.1%} to {high:.1%}) "
                f"| {share['different']:.0%} | {share['other model']:.0%} "
                f"| {np.mean([trial['queries'] for trial in trials]):.0f} |"
            )


def interval(groups):
    """The wider of a bootstrap over prompts, whose checks are correlated, and Wilson's over checks."""
    means = np.array([np.mean(group) for group in groups])
    resampled = np.random.default_rng(0).choice(means, (4000, len(means))).mean(1)
    flags = np.concatenate(groups)
    wilson = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return min(np.quantile(resampled, 0.025), wilson.low), max(np.quantile(resampled, 0.975), wilson.high)
