"""Fits the weights with which `scan` tells a change of model from a change of topic.

python -m benchmarks.scanning.fit CORPUS_FOLDER WORK_FOLDER

It writes src/tellsign/scanning/style/weights.safetensors. Steps are kept in WORK_FOLDER, so a stopped run
resumes. Only development sources and models are read.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from benchmarks.scanning import corpus
from benchmarks.scanning.apps import HONEST, LogMaker
from benchmarks.scanning.classifiers import FALSE_ALARMS, Splits, fit_classifier
from benchmarks.scanning.projection import cells_of, fit_projection
from tellsign.scanning.style.kernels import PROMPT_STATISTICS, Features, Kernels, Projection, count_features
from tellsign.scanning.style.search import SHORTEST_PERIOD, groupings
from tellsign.scanning.style.series import WEIGHTS, distinct_prose, excerpt
from tellsign.stats.change_points import mean_shift

KINDS = (*HONEST, "swap", "swap and new topic", "mixture")
_DRAWS = (*KINDS, "swap", "mixture", "mixture")
_SIZES = (36, 50, 70, 100, 100, 100, 100, 160, 240)
_shared = {}


def prose(replies):
    kept = []
    for models in cells_of(replies).values():
        for rows in models.values():
            found = distinct_prose([replies[row].response for row in rows])
            kept += [replace(replies[rows[place]], response=text) for place, text in found.items()]
    return kept


def fold_of(source):
    return next(
        number for number, fold in enumerate(corpus.FOLDS) if source.removesuffix(corpus.PLAIN) in fold
    )


def projection_without(fold):
    path = _shared["work"] / f"projection-{fold}.safetensors"
    if not path.exists():
        cells = {source: own for source, own in _shared["cells"].items() if fold_of(source) != fold}
        projection = fit_projection(_shared["counts"], cells)
        save_file({"ngrams": projection.ngrams, "weights": np.ascontiguousarray(projection.weights)}, path)
    return Projection(**load_file(path))


def measure(source):
    """A row for each proposed split: log, kind, whether it is a cut, agreement with the truth, statistics."""
    path = _shared["work"] / f"statistics-{source}.npy"
    if not path.exists():
        maker, projection, found = _shared["maker"], projection_without(fold_of(source)), []
        maker.random.seed(source)
        for number, kind in enumerate(_DRAWS * (70 if source.split()[0] in corpus.APP_LIKE else 30)):
            size = maker.random.choice(_SIZES)
            log = maker.make(kind, source, size, maker.random.uniform(max(0.1, 11 / size), 0.5))
            if log is None:
                continue
            counts, truth = _shared["counts"][log.rows], np.array(log.second)
            features = Features(counts, projection(counts), _shared["prompts"][_shared["asked"][log.rows]])
            kernels = Kernels(features)
            splits = [np.arange(len(truth)) >= mean_shift(features.vectors, SHORTEST_PERIOD)[0]]
            for place, split in enumerate(splits + ([] if "swap" in kind else groupings(kernels))):
                agreement = abs(np.corrcoef(split, truth)[0, 1]) if truth.any() else 0
                found.append([number, KINDS.index(kind), place == 0, agreement, *kernels.statistics(split)])
        np.save(path, np.array(found, np.float32))
    return np.load(path)


def measure_all(folder, work):
    replies = prose(corpus.development(folder))
    prompts = defaultdict(lambda: len(prompts))
    asked = np.array([prompts[excerpt(reply.prompt or "")] for reply in replies])
    _shared.update(work=work, cells=cells_of(replies), maker=LogMaker(replies, 0), asked=asked)
    _shared.update(
        counts=count_features([reply.response for reply in replies]), prompts=count_features(list(prompts))
    )
    with get_context("fork").Pool(2) as pool:
        pool.map(projection_without, [*range(len(corpus.FOLDS)), None], chunksize=1)
        pool.map(measure, sorted(_shared["cells"]), chunksize=1)


def splits_of(work, finding, has_prompts):
    """Also the source and the kind of each split's log."""
    parts = {path.stem.partition("-")[2]: np.load(path) for path in sorted(work.glob("statistics-*.npy"))}
    parts = {source: rows[rows[:, 2] == (finding == "swap")] for source, rows in parts.items() if len(rows)}
    sources = np.repeat(list(parts), [len(rows) for rows in parts.values()])
    rows = np.concatenate(list(parts.values()))
    kinds, agreement = np.array(KINDS)[rows[:, 1].astype(int)], rows[:, 3]
    is_honest, is_sought = np.isin(kinds, HONEST), np.char.startswith(kinds, finding)
    splits = Splits(
        statistics=rows[:, 4 : None if has_prompts else -PROMPT_STATISTICS],
        logs=np.unique(np.char.add(sources, rows[:, 0].astype(str)), return_inverse=True)[1],
        folds=np.array([fold_of(source) for source in sources]),
        # The personality sources have five or six prompts in all, and those dictate the form of the reply.
        sets_threshold=is_honest & ~np.char.startswith(sources, "personality"),
        is_right=is_sought & (agreement >= 0.7),
        is_wrong=~is_sought | (agreement < 0.2),
    )
    return splits, sources, kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "measured").exists():
        measure_all(arguments.corpus, work)
        (work / "measured").touch()
    projection = load_file(work / "projection-None.safetensors")
    arrays = {
        "projection.ngrams": projection["ngrams"],
        "projection.weights": projection["weights"].astype(np.float16),
    }
    for finding, has_prompts in product(FALSE_ALARMS, (False, True)):
        splits, _, kinds = splits_of(work, finding, has_prompts)
        classifier, scores = fit_classifier(splits, finding)
        name = f"{finding} with prompts" if has_prompts else finding
        arrays |= {f"{name}.{part}": array for part, array in vars(classifier).items()}
        for kind in np.unique(kinds):
            logs = splits.logs[kinds == kind]
            print(f"{name}, {kind}: {len(set(logs[scores[kinds == kind] > 0])) / len(set(logs)):.1%} flagged")
    save_file(arrays, WEIGHTS)


if __name__ == "__main__":
    main()
