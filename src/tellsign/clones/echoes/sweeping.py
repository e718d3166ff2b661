"""Many suspects against many prompts, with one false-alarm rate for the whole run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tellsign.arrays import Indices
from tellsign.clones.calibration import FALSE_ALARMS, SWEEP_FALSE_ALARMS, Calibration, rate_a_pair
from tellsign.clones.echoes.asking import Questioning
from tellsign.clones.echoes.index import PromptIndex
from tellsign.clones.echoes.judging import describes_itself, honest_scores
from tellsign.clones.echoes.matching import Hearing, spoken_languages
from tellsign.clones.echoes.questions import ROUND, general_questions, next_round
from tellsign.clones.echoes.result import Echo, echoes_of
from tellsign.clones.echoes.scoring import Tally, tally
from tellsign.clones.echoes.wording import Wording
from tellsign.clones.prompts.near_copies import PromptGroup, group_numbers, groups_of
from tellsign.clones.prompts.prompt import Prompt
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
    group: int | None = None
    """The place of its near-copies in the sweep's `groups`."""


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
    calibration: Calibration | None
    """For one pair. None without suspects."""
    suspects: tuple[SweptApp, ...]
    usage: Usage
    groups: tuple[PromptGroup, ...] = ()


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
    """Without `apps`, the result is the groups of near-copies alone."""
    given = [replace(p, name=p.name or f"prompt {number}") for number, p in enumerate(prompts, 1)]
    if not (rows := [prompt for prompt in given if prompt.text.strip()]):
        raise InputError("No prompt was given.")
    numbers = group_numbers(rows, progress)
    groups = groups_of(rows, numbers, reveal=reveal)
    blank = f" Rows without a prompt: {len(given) - len(rows):,}." * (len(rows) < len(given))
    if not apps:
        grouped = sum(len(group.prompts) for group in groups)
        reason = (
            f"Groups of near-copies: {len(groups):,}, with {grouped:,} of the {len(rows):,} prompts.{blank}"
        )
        verdict: SweepVerdict = "clone" if groups else "no match"
        return PromptSweep(verdict, reason, 0, len(rows), SWEEP_FALSE_ALARMS, None, (), Usage(), groups)
    sweeper = Sweeper(rows, numbers, groups, len(apps), reveal=reveal, progress=progress)
    found: list[SweptApp] = []
    for name, app in apps:
        progress("Suspects", len(found), len(apps))
        found.append(sweeper.examine(name, Questioning(app, min(budget, MOST_QUESTIONS))))
    progress("Suspects", len(found), len(apps))
    counts = Counter(app.verdict for app in found)
    return PromptSweep(
        verdict="clone" if counts["clone"] else "inconclusive" if counts["inconclusive"] else "no match",
        reason=(
            f"Apps that repeat a prompt's wording: {counts['clone']:,}. "
            f"With no match: {counts['no match']:,}. Not judged: {counts['inconclusive']:,}. "
            f"Prompts tried on each: {len(rows):,}.{blank}"
        ),
        queries=sum(app.queries for app in found),
        prompts=len(rows),
        false_alarm_rate=SWEEP_FALSE_ALARMS,
        calibration=sweeper.bar,
        suspects=tuple(found),
        usage=sum((app.usage for app in found), Usage()),
        groups=groups,
    )


def _label(name: str | None) -> str:
    return (name or "").casefold().removesuffix(".toml")


def _is_anothers(row: Prompt, own: Sequence[Prompt], in_group: Sequence[Prompt]) -> bool:
    """Not the suspect's own row, one of its author's, or a later near-copy of its own."""
    is_later = any(row.date and each.date and each.date < row.date for each in in_group)
    return not is_later and not any(row is each or (row.author and row.author == each.author) for each in own)


class Sweeper:
    """Holds suspects against a table. `numbers` and `groups` are those of its near-copies."""

    def __init__(
        self,
        prompts: Sequence[Prompt],
        numbers: Indices,
        groups: Sequence[PromptGroup],
        suspects: int,
        *,
        reveal: bool = False,
        progress: Progress = silent,
    ) -> None:
        self._by_hash: dict[str, list[Prompt]] = defaultdict(list)
        self._by_label: dict[str, list[Prompt]] = defaultdict(list)
        self._members: dict[int, list[Prompt]] = defaultdict(list)
        self._numbers: dict[str, int] = {}
        for prompt, number in zip(prompts, numbers.tolist(), strict=True):
            self._by_hash[digest := prompt.sha256].append(prompt)
            self._members[self._numbers.setdefault(digest, number)].append(prompt)
            for label in {_label(name) for name in (prompt.name, *prompt.labels)}:
                self._by_label[label].append(prompt)
        self._places = {m.prompt_sha256: at for at, group in enumerate(groups) for m in group.prompts}
        distinct = [rows[0] for rows in self._by_hash.values()]
        self.bar = honest_scores().bar(rate_a_pair(len(distinct), suspects))
        self.index = PromptIndex(distinct, np.array(list(self._numbers.values())), progress)
        self.reveal = reveal

    def examine(self, name: str, questioning: Questioning) -> SweptApp:
        ranked, own = self._question(questioning), self._by_label.get(_label(name), [])
        faint = honest_scores().bar(FALSE_ALARMS).threshold / 2
        passing = [each for each in ranked if each.found.score > self.bar.threshold]
        matches = self._named(passing, own)
        leads = self._named((each for each in ranked if faint < each.found.score <= self.bar.threshold), own)
        verdict, reason = self._conclude(questioning, matches, leads)
        if passing and not (matches or leads):
            verdict, reason = "no match", "The app repeats the wording of its own prompt, and of no other."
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

    def _named(self, pairings: Iterable[_Pairing], own: Sequence[Prompt]) -> tuple[PromptMatch, ...]:
        """The app matches a whole group. A member that was not scored has the score of the best that was."""
        scored = {each.wording.sha256: each for each in pairings}
        best = {self._numbers[digest]: each for digest, each in reversed(scored.items())}
        found = []
        for number, leader in sorted(best.items(), key=lambda item: -item[1].found.score):
            in_group = [row for row in own if self._numbers[row.sha256] == number]
            for row in (row for row in self._members[number] if _is_anothers(row, own, in_group)):
                each = scored.get(row.sha256, leader)
                echoes = (
                    echoes_of(each.wording, each.found, reveal=self.reveal) if row.sha256 in scored else ()
                )
                score, place = round(each.found.score, 2), self._places.get(row.sha256)
                found.append(PromptMatch(row.name or "", row.sha256, score, echoes, place))
        return tuple(sorted(found, key=lambda match: (-match.score, not match.echoes)))
