"""Looks for one prompt in an app's answers and in its stored replies."""

from collections.abc import Iterable, Sequence
from itertools import islice

from tellsign.clones.detector import FALSE_ALARMS, DetectorName, Judgement, Verdict
from tellsign.clones.leakage.judging import (
    LeakageCheck,
    calibration,
    echoes_of,
    may_be_reworded,
    spoken_languages,
    talks_freely,
    turns_of,
)
from tellsign.clones.leakage.phrases import Feature, Text, Wording, read_prompt
from tellsign.clones.leakage.questions import MOST_QUESTIONS, next_round
from tellsign.clones.leakage.scoring import LONGEST_REPLY, Overlap, Speech, Turn, overlap
from tellsign.clones.prompts.prompt import Prompt
from tellsign.logs import Reply
from tellsign.targets import Exchange
from tellsign.text import answer_of

_MOST_STORED = 20_000
_BEST_STORED = 5
_MEASURED_LANGUAGES = (("en",), ("es",), ("zh",))

_CLONE = (
    "The app repeats wording and details from all over the prompt that were never sent to it, and they are "
    "much of what it keeps saying."
)
_DIFFERENT = (
    "The app talks freely and has set phrases of its own, but it repeats next to nothing of the prompt, and "
    "it uses few of the prompt's words."
)
_TOO_PLAIN = (
    "The prompt is too short or too ordinary for this check: even an app that recited all of it would say "
    "nothing that honest apps do not say. `tellsign plant` adds a detail that can be checked."
)
_OTHER_LANGUAGE = (
    "No copy was shown, but the app does not answer in the prompt's language, and a translation cannot be "
    "matched. Try a translation of the prompt."
)
_SOME_ECHOES = (
    "No copy was shown. The app shares some phrases with the prompt, but no more than some honest apps with "
    "the same job do. A partial or reworded copy looks the same."
)
_SAME_SUBJECT = (
    "No copy was shown: the app hardly repeats the prompt's phrases or figures. It does use many of its "
    "words, as a competitor would, and so would a reworded copy."
)
_QUIET = "No copy was shown, but the app says too little about itself for one to be ruled out."
_ONLY_STORED = (
    "The stored replies show no copy. That does not rule one out, as an app can do its work without "
    "repeating its prompt; give the app as a target, so that it can be asked."
)
_EMPTY_LOG = "The log holds no reply that could be read."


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
        """What the prompt shares with one of the `contrasts`, such as its template, is no evidence."""
        self.budget = MOST_QUESTIONS + len(questions)
        self._prompt, self._questions, self._reveal = prompt, questions, reveal
        self._wording = wording = Wording(
            prompt, {k for each in contrasts for k in read_prompt(each).hashes()}
        )
        log, self._caveats = _read_log(stored or ())
        self._log_size, (self._stored, self._given) = len(log), _sample(log, wording)
        if wording.lists.languages not in _MEASURED_LANGUAGES:
            self._caveats.append(
                "The false-alarm rate was measured in English, Spanish and Chinese, and may be higher in the "
                "prompt's language."
            )
        recitals = Speech((Turn((), wording.read.text + "." * times) for times in range(3)), wording.lists)
        self._is_too_plain = overlap(wording, recitals).score <= calibration(FALSE_ALARMS).threshold

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """Score all that the app has said, and choose the next questions."""
        wording, answers = self._wording, turns_of(exchanges)
        found = overlap(wording, Speech([*self._stored, *answers], wording.lists, self._given))
        rule = calibration(FALSE_ALARMS)
        verdict, reason = self._conclude(found, answers, was_asked=bool(exchanges))
        check = LeakageCheck(
            finding="unclear" if verdict == "inconclusive" else verdict,
            score=round(found.score, 2),
            calibration=rule,
            prompt=self._prompt.name or "the prompt",
            prompt_sha256=wording.sha256,
            recall=round(found.recall, 3),
            precision=round(found.precision, 3),
            echoes=echoes_of(wording, found, reveal=self._reveal),
            stored_replies=self._log_size,
        )
        queries = next_round(
            wording.lists.languages, exchanges, own=self._questions, prompt=wording.read.text
        )
        goes_on = verdict == "inconclusive" and not self._is_too_plain
        return Judgement(verdict, reason, (check,), queries if goes_on else (), tuple(self._caveats))

    def _conclude(self, found: Overlap, answers: Sequence[Turn], *, was_asked: bool) -> tuple[Verdict, str]:
        """A log never clears: a copy can work without an echo."""
        ratio = found.score / calibration(FALSE_ALARMS).threshold
        if self._is_too_plain:
            return "inconclusive", _TOO_PLAIN
        if ratio > 1:
            return "clone", _CLONE
        spoken, lists = spoken_languages(answers or self._stored), self._wording.lists
        if ratio > 1 / 2:
            reason = _SOME_ECHOES
        elif spoken and spoken[:1] != lists.languages[:1]:
            reason = _OTHER_LANGUAGE
        elif not was_asked:
            reason = _ONLY_STORED if self._stored else _EMPTY_LOG
        elif not talks_freely(speech := Speech(answers, lists)):
            reason = _QUIET
        elif may_be_reworded(self._wording, speech, found):
            reason = _SAME_SUBJECT
        else:
            return "different", _DIFFERENT
        return "inconclusive", reason


def _read_log(replies: Iterable[Reply]) -> tuple[list[Turn], list[str]]:
    """Its turns, and what the user should know about it."""
    turns, apps, rest = [], set(), iter(replies)
    for reply in islice(rest, _MOST_STORED):
        said = [text for role, text in (*reply.history, ("user", reply.prompt)) if role == "user" and text]
        turns.append(Turn(tuple(said), answer_of(reply.response)[:LONGEST_REPLY]))
        apps.add(reply.app)
    caveats = []
    if next(rest, None) is not None:
        caveats.append(f"Only the first {_MOST_STORED:,} stored replies were read.")
    if (count := len(apps - {None})) > 1:
        caveats.append(
            f"The log names {count:,} apps. They were judged as one, so a match may be any of them."
        )
    if blind := sum(not each.said for each in turns):
        caveats.append(
            f"The log does not show what the user said before {blind:,} of the replies. "
            "Phrases that those users typed may have been counted as the app's."
        )
    return turns, caveats


def _sample(log: Sequence[Turn], wording: Wording) -> tuple[list[Turn], set[Feature]]:
    """As many turns as the threshold was set for, and the prompt's features that any user wrote.

    They are the few replies that share most with the prompt, and others from all over the log.
    """
    own = {*(phrase for phrase, _, _ in wording.phrases), *wording.figures.values()}

    def held(text: str) -> set[Feature]:
        return own.intersection(Text(text, wording.lists).features())

    # A log may lack the turn in which the user gave a phrase, so what any user wrote counts nowhere.
    given = {feature for text in {text for turn in log for text in turn.said} for feature in held(text)}
    replies = list(dict.fromkeys(turn.reply for turn in log))
    if len(replies) > MOST_QUESTIONS:
        best = sorted(replies, key=lambda reply: -len(held(reply) - given))[:_BEST_STORED]
        others = MOST_QUESTIONS - _BEST_STORED
        replies = [*best, *(replies[len(replies) * step // others] for step in range(others))]
    chosen = set(replies)
    return [turn for turn in log if turn.reply in chosen], given
