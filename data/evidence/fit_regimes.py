"""Fits the shipped regimes of the answer model, by expectation-maximisation.

python -m data.evidence.fit_regimes

The cases are runs of the models that are not reported on. Each is held against a table without that run (the
same model), without its model (a relative, perhaps a cheaper one) and
without its family (a stranger), as recorded and redrawn.
"""

import json
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from data.evidence.runs import is_reported
from tellsign.evidence.hypotheses import CHEAPER, RELATIVE, SAME, STRANGER
from tellsign.evidence.knowledge.recall import Recall
from tellsign.evidence.table import DECLINED, NO_FAMILY, SHIPPED, shipped_table

REGIMES = {SAME: 4, RELATIVE: 6, STRANGER: 6, CHEAPER: 4}
LEAST_GAP = 0.05
"""A sibling counts as cheaper if its share of right answers is lower by this much."""
_PENALTY = 0.5


def redrawn(years, recall, model, share, random):
    """A run as an app might give it, which has no rule to own up to ignorance and does not sample greedily.

    An answer is unstable unless it is right or a fifth of all models give it. That `share` of the unstable
    answers, and half as many of the declined facts, get a fresh guess: some other model's, or a nearby year.
    """
    found, given = dict(years), np.delete(recall.own, model, axis=0).sum(axis=0)
    for name, year in years.items():
        [cell] = recall.cells({name: year or 1})
        own = np.flatnonzero(recall.fact_of == recall.fact_of[cell])[1:]
        is_stable = year != DECLINED and (recall.right[cell] or given[cell] >= len(recall.own) / 5)
        if not is_stable and random.random() < (share if year else share / 2):
            weights = np.sqrt(given[own]) + 1e-9
            other = int(recall.year_of[random.choice(own, p=weights / weights.sum())])
            near = (year or other) + round(random.laplace(0, 8))
            found[name] = other if random.random() < 0.5 else min(near, 2025)
    return found


def without(table, leave):
    return replace(table, records=tuple(record for record in table.records if not leave(record)))


def cases(table, random):
    """(hypothesis, features of the anchor, the table's arrays, the cells answered)."""
    whole = Recall(table)
    for place, record in enumerate(table.records):
        if is_reported(record.name):
            continue

        def versions(run, place=place):
            return run, redrawn(run, whole, place, random.uniform(0.4, 1), random)

        for left in range(1, len(record.runs)):
            # Most models have one run on record, so half of the cases are held against one.
            others = record.runs[:1] if left % 2 else record.runs[:left]
            recall = Recall(
                replace(
                    table,
                    records=(
                        *table.records[:place],
                        replace(record, runs=others),
                        *table.records[place + 1 :],
                    ),
                )
            )
            for run in versions(record.runs[left]):
                yield _case(SAME, recall, place, run)
        kin = [other.name for other in table.records if other.family == record.family != NO_FAMILY]
        abler = [
            m
            for m, own in zip(table.families, whole.ability, strict=True)
            if own > whole.ability[place] + LEAST_GAP
        ]
        anchors = {RELATIVE: kin, STRANGER: list(table.families), CHEAPER: set(kin).intersection(abler)}
        for hypothesis, allowed in anchors.items():
            left_out = kin if hypothesis == STRANGER and kin else [record.name]
            recall = Recall(without(table, lambda other, left_out=left_out: other.name in left_out))
            fit = [other.name in allowed for other in recall.table.records]
            if any(fit):
                anchor = _nearest(recall, record.runs[0], fit)
                for run in versions(record.runs[0]):
                    yield _case(hypothesis, recall, anchor, run)


def _nearest(recall, run, allowed):
    cells = recall.cells(run)
    fits = np.log(
        0.8 * recall.peers[:, cells]
        + 0.2
        * np.where(
            recall.answered[:, recall.fact_of[cells]] > 0, recall.own[:, cells], recall.peers[:, cells]
        )
    ).sum(axis=1)
    return int(np.where(allowed, fits, -np.inf).argmax())


def _case(hypothesis, recall, anchor, run):
    cells = recall.cells(run)
    asked = np.isin(recall.fact_of, recall.fact_of[cells])
    features = recall.features(slice(anchor, anchor + 1))[:, 0]
    starts = np.flatnonzero(np.diff(recall.fact_of[asked], prepend=-1))
    return hypothesis, features[:, asked].T, starts, features[:, cells].sum(axis=1, dtype=np.float64)


def log_likelihood(weights, case):
    """With its gradient."""
    _, features, starts, chosen = case
    odds = np.exp((features @ weights.astype(np.float32)).clip(-60, 60))
    totals = np.add.reduceat(odds, starts)
    chances = odds / np.repeat(totals, np.diff([*starts, len(odds)]))
    return chosen @ weights - np.log(totals).sum(dtype=np.float64), chosen - chances @ features


def fit(own, shares, start):
    neutral = np.eye(len(start))[0]

    def loss(weights):
        parts = [(s, *log_likelihood(weights, case)) for s, case in zip(shares, own, strict=True) if s > 0.01]
        gap = weights - neutral
        value = _PENALTY * gap @ gap - sum(share * value for share, value, _ in parts)
        return value, 2 * _PENALTY * gap - sum(share * slope for share, _, slope in parts)

    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x


def mixture(own, count):
    """Starts from the cases in order of how far they follow their anchors' wrong answers."""
    common = fit(own, np.ones(len(own)), np.eye(own[0][1].shape[1])[0])
    slopes = [log_likelihood(common, case)[1][5] / len(case[2]) for case in own]
    shares = np.eye(count)[np.argsort(np.argsort(slopes)) * count // len(own)]
    weights = [common] * count
    for _ in range(8):
        weights = [fit(own, shares[:, regime], weights[regime]) for regime in range(count)]
        fits = np.array([[log_likelihood(each, case)[0] for each in weights] for case in own])
        priors = (shares.sum(axis=0) + 2) / (len(own) + 2 * count)
        shares = softmax(fits + np.log(priors), axis=1)
    return zip(priors.tolist(), weights, strict=True)


def main():
    found = list(cases(shipped_table(), np.random.default_rng(0)))
    regimes = [
        {"hypothesis": hypothesis, "prior": round(prior, 4), "weights": weights.round(3).tolist()}
        for hypothesis, count in REGIMES.items()
        for prior, weights in mixture([case for case in found if case[0] == hypothesis], count)
    ]
    (SHIPPED / "regimes.json").write_text("[\n" + ",\n".join(map(json.dumps, regimes)) + "\n]\n")


if __name__ == "__main__":
    main()
