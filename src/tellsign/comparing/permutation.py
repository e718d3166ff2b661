"""The two-sample test: could one endpoint have written both sides' replies?"""

import numpy as np

from tellsign.comparing.samples import Paired

_SHUFFLES = 4999
_RIDGE = 0.5
_ROUNDING = 1e-9


def p_value(paired: Paired) -> float:
    """Exact for any model, since the replies to each question are dealt to the sides again at random.

    Three things are looked at, and the shuffles pay for all three: likeness within a side on one question,
    likeness within a side across questions, and whether the strongest of those likenesses keep to one side.
    """
    same = paired.same_question
    # Sorting by question first keeps each reply with its question.
    draws = np.random.default_rng(0).random((_SHUFFLES, len(same)))
    sides = np.vstack([paired.sides, paired.sides[np.argsort(paired.questions + draws, axis=1)]])
    centring = np.eye(len(same)) - same / same.sum(axis=1)
    habits = centring @ paired.likeness @ centring
    # Whitening keeps a few loud ways in which all replies vary, such as lists or prose, from drowning others.
    ridge = (_RIDGE * np.diag(habits).mean() + _ROUNDING) * np.eye(len(same))
    whitened = np.linalg.solve(habits + ridge, habits)
    kernels = (paired.likeness * same, whitened * ~same, np.maximum(habits * ~same, 0) ** 2)
    statistics = np.array([((sides @ kernel) * sides).sum(axis=1) for kernel in kernels])
    spread = statistics.std(axis=1, keepdims=True)
    scores = (statistics - statistics.mean(axis=1, keepdims=True)) / np.maximum(spread, _ROUNDING)
    scores[spread[:, 0] <= _ROUNDING] = -np.inf  # What no shuffle moves holds rounding noise alone.
    strongest = scores.max(axis=0)
    return float((strongest >= strongest[0] - _ROUNDING).mean())
