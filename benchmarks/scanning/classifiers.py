"""Fits a classifier on measured splits, and sets its level on sources that it was not fitted on."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from tellsign.scanning.style.series import THRESHOLD_SIZES, SplitClassifier

_NETWORKS, _UNITS = 3, 16
FALSE_ALARMS = {"swap": 0.008, "mixture": 0.012}
"""Shares of honest logs. Together they leave room, under the limit of 3%, for apps unlike these."""


@dataclass(frozen=True)
class Splits:
    """One entry for each split that was proposed in a log."""

    statistics: np.ndarray
    logs: np.ndarray
    folds: np.ndarray
    sets_threshold: np.ndarray
    """One model wrote the whole log, and its source is one that an app could resemble."""
    is_right: np.ndarray
    is_wrong: np.ndarray
    """A split that half follows the models is neither."""


def _fit(splits, chosen):
    chosen = chosen & (splits.is_right | splits.is_wrong)
    lowest, highest = np.quantile(splits.statistics[chosen], [0.001, 0.999], axis=0)
    statistics = splits.statistics[chosen].clip(lowest, highest)
    mean, spread = statistics.mean(axis=0), statistics.std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Stopping early is meant.
        networks = [
            MLPClassifier(
                (_UNITS,),
                "tanh",
                alpha=0.3,
                batch_size=256,
                learning_rate_init=0.005,
                max_iter=25,
                random_state=seed,
            ).fit((statistics - mean) / spread, splits.is_right[chosen])
            for seed in range(_NETWORKS)
        ]
    inner = np.hstack([network.coefs_[0] for network in networks]) / spread[:, None]
    arrays = (
        lowest,
        highest,
        inner,
        np.hstack([network.intercepts_[0] for network in networks]) - mean @ inner,
        np.hstack([network.coefs_[1][:, 0] for network in networks]) / _NETWORKS,
        np.full(2, -np.mean([network.intercepts_[1] for network in networks])),
    )
    return SplitClassifier(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def fit_classifier(splits, finding):
    """The classifier, and the score of each split from a classifier that did not see its source."""
    scores = np.zeros(len(splits.logs))
    for fold in np.unique(splits.folds):
        scores[splits.folds == fold] = _fit(splits, splits.folds != fold)(
            splits.statistics[splits.folds == fold]
        )
    highest, sizes = np.full((2, splits.logs.max() + 1), -np.inf)
    np.maximum.at(highest, splits.logs, scores)
    sizes[splits.logs] = np.exp(splits.statistics[:, 0]).round()
    honest = np.unique(splits.logs[splits.sets_threshold])
    groups = honest[sizes[honest] <= THRESHOLD_SIZES[0]], honest[sizes[honest] >= THRESHOLD_SIZES[1]]
    thresholds = np.array(
        [np.quantile(highest[logs], 1 - FALSE_ALARMS[finding]) for logs in groups], np.float32
    )
    classifier = _fit(splits, np.ones(len(scores), bool))
    scores -= np.interp(splits.statistics[:, 0], np.log(THRESHOLD_SIZES), thresholds)
    return replace(classifier, thresholds=classifier.thresholds + thresholds), scores
