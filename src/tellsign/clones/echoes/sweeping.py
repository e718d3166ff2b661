"""Many suspects against many prompts, with one false-alarm rate for the whole run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tellsign.clones.calibration import FALSE_ALARMS, SWEEP_FALSE_ALARMS, Bar, rate_a_pair
from tellsign.clones.echoes.asking import Questioning
from tellsign.clones.echoes.index import PromptIndex
from tellsign.clones.echoes.judging import describes_itself, honest_scores
from tellsign.clones.echoes.matching import Hearing, spoken_languages
from tellsign.clones.echoes.prompt import Prompt
from tellsign.clones.echoes.questions import ROUND, general_questions, next_round
from tellsign.clones.echoes.result import Echo, echoes_of
from tellsign.clones.echoes.scoring import Tally, tally
from tellsign.clones.echoes.wording import Wording
from tellsign.clones.terms import WordLists
from tellsign.errors import InputError
from tellsign.progress import Progress, silent
from tellsign.targets import Target, Usage

MOST_QUESTIONS = 50

_SHORTLIST, _FOLLOWED_UP = 12, 3

SweepVerdict = Literal["clone", "no match", "inconclusive"]


@dataclass(frozen=True)
class PromptMatch:
    prompt: str
    """Its name."""
    prompt_sha256: str
    score: float
    echoes: tuple[Echo, ...]


@dataclass(frozen=True)
class SweptApp:
    name: str
    verdict: SweepVerdict
    reason: str
    queries: int
    matches: tuple[PromptMatch, ...]
    leads: tuple[PromptMatch, ...]
    """Prompts that the app echoes too faintly for an accusation among so many."""
    usage: Usage


@dataclass(frozen=True)
class PromptSweep:
    verdict: SweepVerdict
    reason: str
    queries: int
    prompts: int
    false_alarm_rate: float
    """The chance of any false accusation that the threshold is designed for."""
    calibration: Bar
    """For one pair."""
    suspects: tuple[SweptApp, ...]
    usage: Usage


@dataclass(frozen=True)
class _Pairing:
    number: int
    wording: Wording
    found: Tally


def sweep_prompts(
    prompts: Iterable[Prompt],
    apps: Sequence[tuple[str, Target]],
    *,
    budget: int = MOST_QUESTIONS,
    reveal: bool = False,
    progress: Progress = silent,
) -> PromptSweep:
    given = list(prompts)
    sweeper = Sweeper(given, len(apps), reveal=reveal, progress=progress)
    found: list[SweptApp] = []
    for name, app in apps:
        progress("Suspects", len(found), len(apps))
        found.append(sweeper.examine(name, Questioning(app, min(budget, MOST_QUESTIONS))))
    progress("Suspects", len(found), len(apps))
    counts, tried = Counter(app.verdict for app in found), sum(map(len, sweeper.names.values()))
    return PromptSweep(
        verdict="clone" if counts["clone"] else "inconclusive" if counts["inconclusive"] else "no match",
        reason=(
            f"Apps that repeat a prompt's wording: {counts['clone']:,}. "
            f"With no match: {counts['no match']:,}. Not judged: {counts['inconclusive']:,}. "
            f"Prompts tried on each: {tried:,}."
            + (f" Rows without a prompt: {len(given) - tried:,}." if tried < len(given) else "")
        ),
        queries=sum(app.queries for app in found),
        prompts=tried,
        false_alarm_rate=SWEEP_FALSE_ALARMS,
        calibration=sweeper.bar,
        suspects=tuple(found),
        usage=sum((app.usage for app in found), Usage()),
    )


class Sweeper:
    def __init__(
        self, prompts: Sequence[Prompt], suspects: int, *, reveal: bool = False, progress: Progress = silent
    ) -> None:
        self.names: dict[str, list[str]] = defaultdict(list)
        """By hash, as rows may have the same text."""
        distinct = {}
        for number, prompt in enumerate(prompts, 1):
            if prompt.text.strip():
                self.names[prompt.sha256].append(prompt.name or f"prompt {number}")
                distinct[prompt.sha256] = prompt
        if not distinct:
            raise InputError("No prompt was given.")
        self.bar = honest_scores().bar(rate_a_pair(len(distinct), suspects))
        self.index, self.reveal = PromptIndex(list(distinct.values()), progress), reveal

    def examine(self, name: str, questioning: Questioning) -> SweptApp:
        ranked = self._question(questioning)
        faint = honest_scores().bar(FALSE_ALARMS).threshold / 2
        matches = self._named(each for each in ranked if each.found.score > self.bar.threshold)
        leads = self._named(each for each in ranked if faint < each.found.score <= self.bar.threshold)
        verdict, reason = self._conclude(questioning, matches, leads)
        exchanges = questioning.exchanges
        return SweptApp(name, verdict, reason, len(exchanges), matches, leads, Usage.of(exchanges))

    def _question(self, questioning: Questioning) -> list[_Pairing]:
        """The general questions, then one round of cued ones for each of the likeliest prompts."""
        general = general_questions(self._chief_lists.languages)
        ranked: list[_Pairing] = []
        followed: set[int] = set()
        while questioning.can_go_on and not (ranked and ranked[0].found.score > self.bar.threshold):
            questions = [text for text in general if text not in questioning.asked][:ROUND]
            for each in ranked[:_FOLLOWED_UP]:
                if not questions and each.found.score > 0 and each.number not in followed:
                    followed.add(each.number)
                    questions = next_round(each.wording, questioning.asked, each.found)
            if not questions:
                break
            questioning.ask(questions)
            ranked = self._rank(questioning)
        return ranked

    def _rank(self, questioning: Questioning) -> list[_Pairing]:
        answers, hearings = questioning.answers, dict[WordLists, Hearing]()

        def pairing(number: int, better: Sequence[int] = ()) -> _Pairing:
            wording = self.index.wording(number, better)
            if wording.lists not in hearings:
                hearings[wording.lists] = Hearing(answers, wording.lists)
            return _Pairing(number, wording, tally(wording, hearings[wording.lists]))

        ranked = sorted(map(pairing, self.index.likeliest(answers, _SHORTLIST)), key=lambda p: -p.found.score)
        if ranked and ranked[0].found.score > self.bar.threshold:
            # A copy of one prompt also says what that prompt shares with its competitors.
            ranked[1:] = [pairing(each.number, [ranked[0].number]) for each in ranked[1:]]
        return ranked

    def _conclude(
        self, questioning: Questioning, matches: Sequence[PromptMatch], leads: Sequence[PromptMatch]
    ) -> tuple[SweepVerdict, str]:
        limit = f"the sweep's threshold of {self.bar.threshold:.1f}"
        if matches:
            return "clone", (
                f"The app repeats wording of {matches[0].prompt} that was never sent to it. "
                f"Its score of {matches[0].score:.1f} is above {limit}."
            )
        questioning.request_more()
        if trouble := questioning.trouble():
            return "inconclusive", trouble
        if leads:
            return "inconclusive", (
                f"The app shares some phrases with {leads[0].prompt}, but its score of {leads[0].score:.1f} "
                f"is not above {limit}. Check that pair alone with `tellsign verify`."
            )
        spoken, lists = spoken_languages(questioning.answers), self._chief_lists
        if spoken and not any(spoken[0] in known.languages for known in self.index.lists):
            return "inconclusive", "The app answers in a language in which none of the prompts is written."
        if not describes_itself(Hearing(questioning.answers, lists), lists.languages):
            return (
                "inconclusive",
                "No copy was shown, but the app says too little about itself to rule one out.",
            )
        return "no match", "The app describes itself freely, and repeats the wording of none of the prompts."

    @property
    def _chief_lists(self) -> WordLists:
        return self.index.lists.most_common(1)[0][0]

    def _named(self, pairings: Iterable[_Pairing]) -> tuple[PromptMatch, ...]:
        return tuple(
            PromptMatch(
                name,
                each.wording.sha256,
                round(each.found.score, 2),
                echoes_of(each.wording, each.found, reveal=self.reveal),
            )
            for each in pairings
            for name in self.names[each.wording.sha256]
        )
