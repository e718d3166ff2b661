"""Each source is left out in turn, and its models are identified among all families.

Each group of sources is scored with a calibration and thresholds that were fitted on the others. Only the
choice of vocabulary, which uses no labels, has seen every source.
"""

import numpy as np

from benchmarks.common import table
from benchmarks.identity.setting import APPS, DEVELOPMENT, SEED, UNSCORED, Study, Tally, arguments
from tellsign.evidence.style.classifier import LEAST_FOR_VERSION
from tellsign.identity.training.calibration import Outcomes

CONDITIONS = [*(("whole", size) for size in (10, 1, 5, 32)), ("plain", 10), ("short", 10), ("chat", 10)]
ATTRACTORS = ("gpt", "smollm", "human")


def figures(study, found, calibration):
    named, kin = (
        found.best >= calibration.threshold,
        dict(zip(study.families.values(), study.corpus.kin, strict=True)),
    )
    floors = np.pad(calibration.floors, (0, found.families.shape[1] - len(calibration.floors)))
    out = (found.shares < floors) & (found.families.sum(axis=1, keepdims=True) > 0.5)
    is_version = found.model_chances >= max(calibration.threshold, LEAST_FOR_VERSION)
    return {
        "top family": found.right,
        "named right": named & found.right,
        "named wrong": named & ~found.right,
        "wrong version": is_version & (found.best_models != found.models),
        "named, on a list of all wrong families": (found.best >= calibration.threshold_among_candidates)
        & ~found.right,
        "true family ruled out": out[np.arange(len(out)), found.kin],
        "others ruled out, of those that can be": out.sum(axis=1) / max(np.count_nonzero(floors), 1),
        **{f"{f} wrongly first": ~found.right & (found.families.argmax(1) == kin[f]) for f in ATTRACTORS},
    }


def score(study, sources, tally):
    corpus, calibration, own = study.corpus, study.blind_to(sources), study.rows_of(sources)
    tried = [trial.only(own[trial.rows]) for trial in study.tried if trial.novelty == "source"]
    is_scored = ~np.isin(list(study.families.values()), UNSCORED)

    def outcomes(view, size, complete):
        chosen = (trial for trial in tried if (trial.view, trial.complete) == (view, complete))
        found = Outcomes.of(corpus, chosen, calibration, [size], 10, SEED)
        return found[is_scored[found.models] & (found.strangers != complete)]

    def record(figure, found, values):
        for group, model, value in zip(found.groups, found.models, values, strict=True):
            tally.add(figure, corpus.source_names[group], model, value)

    for condition in CONDITIONS:
        found = outcomes(*condition, complete=True)
        for name, values in figures(study, found, calibration).items():
            record((condition, name), found, values)
    found = outcomes("whole", 10, complete=True)
    for band in range(5):
        within = found[np.minimum(5 * found.best, 4).astype(int) == band]
        for group, model, right in zip(within.groups, within.models, within.right, strict=True):
            tally.add(band, "all", (group, model), right)
    strangers = outcomes("whole", 10, complete=False)
    record((CONDITIONS[0], "missing family named"), strangers, strangers.best >= calibration.threshold)
    print(f"Threshold {calibration.threshold}, among candidates {calibration.threshold_among_candidates}")
    return [*figures(study, found, calibration), "missing family named"]


def main():
    report(Study(arguments(__doc__).parse_args().corpus))


def report(study):
    tally, apps, development = Tally(), set(APPS), set(DEVELOPMENT)
    rest = set(study.corpus.source_names) - apps - development
    groups = {"apps": apps, "development": development - apps, "others": rest}
    for sources in groups.values():
        names = score(study, sources, tally)
    groups |= {"apps, not development": apps - development, "all": apps | development | rest}
    ten = CONDITIONS[0]
    rows = [[name, *(tally.show((ten, name), own) for own in groups.values())] for name in names]
    table(
        ["ten replies", *groups],
        [["pairs", *(tally.cells((ten, names[0]), g) for g in groups.values())], *rows],
    )
    for title, own in groups.items():
        if title in ("apps", "all"):
            rows = [[c, *(tally.show((c, n), own, interval=False) for n in names[:-1])] for c in CONDITIONS]
            table([title, *names[:-1]], rows)
    scored = [source for source in study.corpus.source_names if tally.cells((ten, names[0]), {source})]
    rows = [[s, *(tally.show((ten, name), {s}, interval=False) for name in names[:7])] for s in scored]
    table(["source", *names[:7]], rows)
    table(
        ["stated probability", "right"], [[f"{b / 5:.1f}-{(b + 1) / 5:.1f}", tally.show(b)] for b in range(5)]
    )


if __name__ == "__main__":
    main()
