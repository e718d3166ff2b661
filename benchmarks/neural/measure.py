"""What both benchmarks share: reading a source, the fast default, and accuracy with its interval."""

import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tellsign.identity import Evidence, train
from tellsign.logs import Reply, read_replies

SIZES = (1, 2, 5, 8, 10)
SETS = 40


def by_model_and_prompt(path: Path) -> dict[str, dict[str, list[Reply]]]:
    """Each distinct reply once, so that no copy of a training reply is tested."""
    table = defaultdict(lambda: defaultdict(list))
    for reply in {(reply.model, reply.response): reply for reply in read_replies(path)}.values():
        table[reply.model][reply.prompt_id].append(reply)
    return table


def progress(stage: str, done: int, total: int | None) -> None:
    if done == total:
        print(f"{stage}: done at {time.process_time():.0f} CPU s", file=sys.stderr)


def cached(path: Path, compute: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """Scores and the CPU seconds that they took. A rerun reads what an earlier run finished."""
    if not path.exists():
        start = time.process_time()
        scores = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path.with_suffix(".part.npz"), scores=scores, seconds=time.process_time() - start)
        path.with_suffix(".part.npz").replace(path)
    stored = np.load(path)
    return stored["scores"], float(stored["seconds"])


def default_scores(known: Sequence[Reply], unseen: Sequence[Reply], seed: int) -> np.ndarray:
    """[sizes, models, sets, models], judged as `identify` does by a reference trained on `known` alone."""
    reference = train(known, seed=seed)
    models = sorted({reply.model for reply in known})
    readings = reference.read(unseen)

    def judge(rows: np.ndarray) -> list[float]:
        evidence = Evidence(reference)
        evidence.add(readings[rows])
        found = {candidate.model: candidate.probability for candidate in evidence.result().candidates}
        return [found.get(model, 0.0) for model in models]

    return np.array([np.apply_along_axis(judge, 2, draw) for draw in draw_sets(unseen, seed)])


def draw_sets(unseen: Sequence[Reply], seed: int) -> list[np.ndarray]:
    """For each size, row numbers as [models in alphabetical order, sets, size]."""
    rng, rows = random.Random(seed), defaultdict(list)
    for row, reply in enumerate(unseen):
        rows[reply.model].append(row)
    return [
        np.array([[rng.sample(rows[model], size) for _ in range(SETS)] for model in sorted(rows)])
        for size in SIZES
    ]


def accuracy(scores: np.ndarray, labels: Sequence[str] | None = None) -> str:
    """From scores of [models, sets, models]; with `labels`, models of one label count as the same.

    Sets of one model share replies, so the 95% interval resamples whole models.
    """
    names = np.array(labels or range(len(scores)))
    right = (names[scores.argmax(2)] == names[:, None]).mean(1)
    means = np.random.default_rng(0).choice(right, (2000, len(right))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{right.mean():.0%} ({low * 100:.0f}-{high * 100:.0f})"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")
