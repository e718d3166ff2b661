"""What all benchmarks share: results kept on disk, tables and intervals."""

import json
from itertools import chain

import numpy as np
from scipy.stats import binomtest

from tellsign.base.files import write_file


def kept(path, compute):
    """The JSON value in `path`, computed first if a killed or earlier run has not left it there."""
    if not path.exists():
        write_file(path, json.dumps(compute()).encode(), overwrite=False)
    return json.loads(path.read_text())


def table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def bootstrap(values):
    """A 95% interval for the mean."""
    resampled = np.random.default_rng(0).choice(values, (4000, len(values))).mean(1)
    return np.quantile(resampled, [0.025, 0.975])


def mean(values, form=".2f"):
    low, high = bootstrap(values)
    return f"{np.mean(values):{form}} ({low:{form}}-{high:{form}})"


def share(groups):
    """With the wider interval: a bootstrap over groups, whose outcomes correlate, or Wilson's."""
    groups = [group for group in groups if len(group)]
    if not groups:
        return "not run"
    flags = np.concatenate(groups)
    low, high = bootstrap([np.mean(group) for group in groups])
    wilson = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{flags.mean():.1%} ({100 * min(low, wilson.low):.1f}-{100 * max(high, wilson.high):.1f})"
