"""The verdict from prose, for a log, for the user's own questions, and for a model that gives no years.

A permutation test says whether the sides differ at all, and the separation says by how much.
"""

from tellsign.comparing.judging import Verdict
from tellsign.comparing.permutation import p_value
from tellsign.comparing.result import Contrast
from tellsign.comparing.samples import Paired
from tellsign.comparing.separation import separation

LINE = 0.3
"""Nine in ten hosts of one model lie below this separation, and nine in ten sibling models above it."""
_FALSE_ALARMS = 0.01
_LAST_PART = 0.7
_EARLY_ERRORS = 2.5
"""Standard errors from the line that it takes to stop before the budget is spent."""
_NO_HINT = 0.1
"""The p-value above which the replies hold no hint of a difference."""
REPEATS_FOR_PROOF = 3
_FEWEST_QUESTIONS = 3
_FEWEST_PAIRS = 24


def contrast(candidate: str, paired: Paired, *, looks: int, final: bool) -> Contrast:
    """`looks` is the most times that the run may judge this candidate, and `final` marks the last.

    With one reply a question, two sizes of one model often show no difference, so that finding none proves
    nothing. `same` takes repeats, which set each side's replies against its own.
    """
    questions = len(set(paired.questions.tolist()))
    if (apart := separation(paired)) is None:
        return Contrast(candidate, "inconclusive", paired.pairs, questions, method="style")
    chance = p_value(paired)
    distinguishable = chance <= _FALSE_ALARMS * _part(looks, final)
    is_far = apart.value - (not final) * _EARLY_ERRORS * apart.error >= LINE
    is_near = max(apart.value, 0) + 2 * apart.error < LINE and chance > _NO_HINT
    is_alike = final and is_near and paired.pairs >= _FEWEST_PAIRS and questions >= _FEWEST_QUESTIONS
    verdict: Verdict = "inconclusive"
    if distinguishable and is_far:
        verdict = "different"
    elif is_alike and paired.pairs >= REPEATS_FOR_PROOF * questions:
        verdict = "same"
    scores = apart.value, apart.error, chance
    return Contrast(candidate, verdict, paired.pairs, questions, *scores, distinguishable, "style", is_alike)


def _part(looks: int, final: bool) -> float:
    """A look's part of the false alarms. The last gets most, since slight differences show only there."""
    if looks == 1:
        return 1
    return _LAST_PART if final else (1 - _LAST_PART) / (looks - 1)
