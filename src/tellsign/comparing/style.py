"""The verdict by stylometry, for a log, for the user's own questions, and for a model that gives no years.

A permutation test says whether the sides differ at all, and the separation, an effect size, says by how much.
No step of the preparation looks at which side wrote a reply. If both sides are one endpoint, the replies to a
question therefore stay exchangeable, which is all that the test assumes.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.comparing.result import Contrast, Verdict
from tellsign.evidence.style.ngrams import character_kernel
from tellsign.stats.permutation import max_t_p_value
from tellsign.stats.sequential import spent_alpha
from tellsign.text import own_prose, without_boilerplate
from tellsign.text.words import UNSPACED

THRESHOLD = 0.3
"""Nine in ten hosts of one model lie below this separation, and nine in ten sibling models above it."""
_FALSE_ALARMS = 0.01
_EARLY_ERRORS = 2.5
"""Standard errors above the threshold that it takes to stop before the budget is spent."""
_NO_HINT = 0.1
"""The p-value above which the replies hold no hint of a difference."""
_REPEATS_FOR_PROOF = 3
_FEWEST_QUESTIONS = 3
_FEWEST_PAIRS = 24

_READ_BYTES = 1200
_BOILERPLATE_SHARE = 0.35
"""Of both sides' replies together: a footer on most replies of one side reaches it."""
_LETTER = rf"[^\W\d_{UNSPACED}]"
_MASKED = re.compile(rf"{_LETTER}{{4,}}"), re.compile(rf"{_LETTER}+|\d+")
_RIDGE = 0.5
_ACROSS_SCALE = 1.9
"""Brings the measure across questions to the scale of that within them."""
_FULL_LENGTH = 400
"""Replies of fewer bytes show less of any difference, in step with the root of their length."""
_MOST_STRETCH = 3
_TIE = 1e-9

Answered = tuple[Sequence[str], Sequence[str]]
"""What the suspect and the candidate replied to one question."""


@dataclass(frozen=True, eq=False)
class Paired:
    """Replies in pairs: row 2i is the suspect's, and row 2i + 1 the candidate's to the same question."""

    kernel: Reals
    questions: Indices
    """The number of each row's question, rising from 0."""
    length: float
    """The median number of bytes read of a reply."""

    @property
    def pairs(self) -> int:
        """The replies that count, on each side."""
        return len(self.questions) // 2

    @property
    def sides(self) -> Reals:
        """1 for the suspect's rows, and -1 for the candidate's."""
        return np.tile([1.0, -1.0], self.pairs)

    @property
    def same_question(self) -> Mask:
        """(rows, rows)."""
        return np.asarray(self.questions[:, None] == self.questions)


class _Estimate(NamedTuple):
    value: float
    error: float


def contrast(candidate: str, paired: Paired, *, looks: int, final: bool) -> Contrast:
    """`looks` is the most times that the run may judge this candidate, and `final` marks the last.

    With one reply a question, two sizes of one model often show no difference, so that finding none proves
    nothing. `same` takes repeats, which set each side's replies against its own.
    """
    questions = len(set(paired.questions.tolist()))
    if (apart := _separation(paired)) is None:
        return Contrast(candidate, "inconclusive", paired.pairs, questions, method="style")
    chance = p_value(paired)
    distinguishable = chance <= spent_alpha(_FALSE_ALARMS, looks, final=final)
    is_far = apart.value - (not final) * _EARLY_ERRORS * apart.error >= THRESHOLD
    is_near = max(apart.value, 0) + 2 * apart.error < THRESHOLD and chance > _NO_HINT
    is_alike = final and is_near and paired.pairs >= _FEWEST_PAIRS and questions >= _FEWEST_QUESTIONS
    verdict: Verdict = "inconclusive"
    if distinguishable and is_far:
        verdict = "different"
    elif is_alike and paired.pairs >= _REPEATS_FOR_PROOF * questions:
        verdict = "same"
    scores = apart.value, apart.error, chance
    return Contrast(candidate, verdict, paired.pairs, questions, *scores, distinguishable, "style", is_alike)


def pair_up(answers: Iterable[Answered]) -> Paired:
    """The independent replies of both sides, as bare prose of equal length."""
    blocks = [[own_prose(text) for pair in zip(*sides, strict=False) for text in pair] for sides in answers]
    bare = iter(without_boilerplate([text for block in blocks for text in block], share=_BOILERPLATE_SHARE))
    blocks = [[_start(next(bare)) for _ in block] for block in blocks]
    asked_in = Counter(text for block in blocks for text in set(block))
    kept = [_equally_long(rows) for block in blocks if (rows := _independent(block, asked_in))]
    texts = [text for rows in kept for text in rows]
    return Paired(
        _kernel(texts),
        np.repeat(np.arange(len(kept)), [len(rows) for rows in kept]),
        float(np.median([len(text.encode()) for text in texts])) if texts else 0.0,
    )


def _start(text: str) -> str:
    return text.strip().encode(errors="ignore")[:_READ_BYTES].decode(errors="ignore")


def _equally_long(texts: list[str]) -> list[str]:
    """A side may have been cut short without a word of it, so only what all were free to write is read."""
    length = min(map(len, texts))
    return [text[:length] for text in texts]


def _independent(block: list[str], asked_in: Counter[str]) -> list[str]:
    """The rows of one question that are fresh samples of an answer to it."""
    # What comes back for several questions answers none of them: it is a notice or a refusal.
    pairs = zip(block[::2], block[1::2], strict=True)
    block = [text for pair in pairs if all(each and asked_in[each] == 1 for each in pair) for text in pair]
    if not block:
        return []
    # A cache or a greedy server repeats itself, which would pass for style. Each repeat costs a pair.
    repeats = max(Counter(block).values()) - 1
    return block[: 2 * max(1, len(block) // 2 - repeats)]


def _kernel(texts: Sequence[str]) -> Reals:
    """Of the texts, and of them with long words and with all words masked (Stamatatos, 2017).

    What is left then is function words, punctuation and layout, which say more of a writer than of a topic.
    """
    views = [texts, *([words.sub(_mask, text) for text in texts] for words in _MASKED)]
    return np.asarray(np.mean([character_kernel(view) for view in views], axis=0))


def _mask(word: re.Match[str]) -> str:
    return "0" if word[0][0].isdigit() else "A" if word[0][0].isupper() else "a"


def p_value(paired: Paired) -> float:
    """That one endpoint wrote both sides' replies. It is exact for any model.

    Three things are looked at: similarity within a side on one question, similarity within a side across
    questions, and whether the strongest of those similarities keep to one side.
    """
    same = paired.same_question
    centring = np.eye(len(same)) - same / same.sum(axis=1)
    centred = centring @ paired.kernel @ centring
    # Whitening keeps a few loud ways in which all replies vary, such as lists or prose, from drowning others.
    ridge = (_RIDGE * np.diag(centred).mean() + _TIE) * np.eye(len(same))
    whitened = np.linalg.solve(centred + ridge, centred)
    kernels = (paired.kernel * same, whitened * ~same, np.maximum(centred * ~same, 0) ** 2)
    return max_t_p_value(kernels, paired.sides, paired.questions)


def _separation(paired: Paired) -> _Estimate | None:
    """0 where a reply is no more like its own side's than the other's, and about 1 where it always is.

    Both of its parts are rank statistics, so the scale holds across languages and kinds of question. None if
    there is only one pair of replies.
    """
    within = _within(paired)
    if not (estimates := [estimate for estimate in (within, _across(paired)) if estimate]):
        return None
    weights = np.array([estimate.error**-2 for estimate in estimates])
    value = float(np.average([estimate.value for estimate in estimates], weights=weights))
    if within:
        # Sizes of one model can share their style and still answer differently, which an average would halve.
        value = max(value, within.value - within.error)
    stretch = max(1.0, (_FULL_LENGTH / max(paired.length, 1)) ** 0.5)
    # Very short replies widen the error without bound, but cannot blow a trifle up into an accusation.
    return _Estimate(value * min(stretch, _MOST_STRETCH), stretch * float(weights.sum()) ** -0.5)


def _within(paired: Paired) -> _Estimate | None:
    """Is a reply more like its own side's answers to the same question than like the other side's?"""
    sides, leads, variances = paired.sides, [], []
    rows = [row for row, same in enumerate(paired.same_question) if same.sum() > 2]
    for row in rows:
        others = (paired.questions == paired.questions[row]) & (np.arange(len(sides)) != row)
        own, foreign = (paired.kernel[row, others & (sides == side * sides[row])] for side in (1, -1))
        leads.append(_wins(own[:, None] - foreign).mean())
        # That of Mann and Whitney's statistic, doubled because each similarity serves two replies.
        variances.append(2 * (len(own) + len(foreign) + 1) / (3 * len(own) * len(foreign)))
    if not rows:
        return None
    weights = 1 / np.array(variances)
    return _Estimate(float(np.average(leads, weights=weights)), float(weights.sum()) ** -0.5)


def _across(paired: Paired) -> _Estimate | None:
    """Do the sides differ on one question in the same way as on another?"""
    kernel = paired.kernel
    agreement = kernel[::2, ::2] + kernel[1::2, 1::2] - kernel[::2, 1::2] - kernel[1::2, ::2]
    if not len(wins := _wins(agreement[~paired.same_question[::2, ::2]])):
        return None
    return _Estimate(_ACROSS_SCALE * float(wins.mean()), _ACROSS_SCALE * (2 / len(wins)) ** 0.5)


def _wins(margins: Reals) -> Reals:
    return np.asarray(np.sign(margins) * (np.abs(margins) > _TIE))
