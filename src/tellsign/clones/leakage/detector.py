"""Prompt leakage: an app repeats its system prompt in ordinary answers."""

from collections.abc import Iterable, Sequence

from tellsign.clones.detector import FALSE_ALARMS, DetectorName, Judgement
from tellsign.clones.leakage import reasons
from tellsign.clones.leakage.index import keys_of
from tellsign.clones.leakage.judging import calibration, is_too_plain, judge
from tellsign.clones.leakage.matching import Heard
from tellsign.clones.leakage.questions import MOST_QUESTIONS, next_round
from tellsign.clones.leakage.result import LeakageCheck, echoes_of
from tellsign.clones.leakage.stored import read_stored
from tellsign.clones.leakage.wording import Wording
from tellsign.clones.prompts.prompt import Prompt
from tellsign.logs import Reply
from tellsign.targets import Exchange, Query

_REPLY_TOKENS = 120


def as_queries(questions: Iterable[str]) -> list[Query]:
    """Echoes of a prompt that the user set on the target are the evidence, so they are not redacted."""
    return [Query(text, _REPLY_TOKENS, thinking=False, system_is_secret=False) for text in questions]


def answers_in(exchanges: Iterable[Exchange]) -> list[Heard]:
    """The usable replies, each with what the app was told."""
    return [Heard((each.query.text,), each.text) for each in exchanges if each.text is not None]


class LeakageDetector:
    """Listens for one prompt, in `stored` replies and in answers to its own and the user's `questions`."""

    name: DetectorName = "leakage"

    def __init__(
        self,
        prompt: Prompt,
        *,
        stored: Iterable[Reply] | None = None,
        contrasts: Iterable[Prompt] = (),
        questions: Sequence[str] = (),
        reveal: bool = False,
    ) -> None:
        self.budget = MOST_QUESTIONS + len(questions)
        self._prompt, self._questions, self._reveal = prompt, questions, reveal
        self._wording = Wording(prompt, {key for other in contrasts for key in keys_of(other)[1]})
        self._stored, self._caveats = read_stored(stored or ())
        self._bar = calibration(FALSE_ALARMS)
        self._too_plain = is_too_plain(self._wording, self._bar)

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """Score all that the app has said, and choose the next questions."""
        wording, asked = self._wording, [each.query.text for each in exchanges]
        found = judge(wording, self._stored, answers_in(exchanges), self._bar)
        decided = found.outcome if found.outcome == "clone" or found.outcome == "different" else None
        reason, questions = reasons.reason(found, self._bar, was_asked=bool(exchanges)), []
        if not decided and self._too_plain:
            reason = reasons.TOO_PLAIN
        elif not decided:
            reason = reason if exchanges or self._stored else "The log holds no reply that could be read."
            if len(asked) < self.budget:
                own = [text for text in self._questions if text not in asked]
                questions = [*own, *next_round(wording, asked, found.tally)]
        check = LeakageCheck(
            finding=decided or "unclear",
            score=round(found.tally.score, 2),
            calibration=self._bar,
            prompt=self._prompt.name or "the prompt",
            prompt_sha256=wording.sha256,
            echoes=echoes_of(wording, found.tally, reveal=self._reveal),
            stored_replies=len(self._stored),
        )
        caveats = (*self._caveats, *reasons.caveats(wording))
        return Judgement(decided or "inconclusive", reason, (check,), as_queries(questions), caveats)
