"""Prompt leakage for a whole table of prompts at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tellsign.arrays import Indices
from tellsign.clones.detector import FALSE_ALARMS, DetectorName, Finding, Judgement, Verdict, rate_a_pair
from tellsign.clones.leakage.detector import answers_in, as_queries
from tellsign.clones.leakage.index import PromptIndex
from tellsign.clones.leakage.judging import calibration, describes_itself
from tellsign.clones.leakage.matching import Heard, Hearing, spoken_languages
from tellsign.clones.leakage.questions import ROUND, general_questions, next_round
from tellsign.clones.leakage.result import LeakageCheck, echoes_of
from tellsign.clones.leakage.scoring import Tally, tally
from tellsign.clones.leakage.wording import Wording
from tellsign.clones.prompts.near_copies import PromptGroup
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.terms import WordLists
from tellsign.progress import Progress, silent
from tellsign.targets import Exchange

MOST_QUESTIONS = 50

_SHORTLIST, _FOLLOWED_UP = 12, 3


@dataclass(frozen=True)
class _Pairing:
    number: int
    wording: Wording
    found: Tally


def _label(name: str | None) -> str:
    return (name or "").casefold().removesuffix(".toml")


def _is_anothers(row: Prompt, own: Sequence[Prompt], in_group: Sequence[Prompt]) -> bool:
    """Not the suspect's own row, one of its author's, or a later near-copy of its own."""
    is_later = any(row.date and each.date and each.date < row.date for each in in_group)
    return not is_later and not any(row is each or (row.author and row.author == each.author) for each in own)


class PromptTable:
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
        self.calibration = calibration(rate_a_pair(len(distinct), suspects))
        self.index = PromptIndex(distinct, np.array(list(self._numbers.values())), progress)
        self.reveal = reveal

    def detector(self, suspect: str) -> "TableDetector":
        """The detector for the app of this name, whose own rows are no finding."""
        return TableDetector(self, self._by_label.get(_label(suspect), []))

    def judge(self, exchanges: Sequence[Exchange], own: Sequence[Prompt]) -> Judgement:
        """The general questions come first, then cued ones for each of the likeliest prompts."""
        answers, asked = answers_in(exchanges), [each.query.text for each in exchanges]
        ranked, threshold = self._rank(answers) if answers else [], self.calibration.threshold
        faint = calibration(FALSE_ALARMS).threshold / 2
        passing = [each for each in ranked if each.found.score > threshold]
        matches = self._named(passing, own, "clone")
        leads = self._named((each for each in ranked if faint < each.found.score <= threshold), own, "lead")
        verdict, reason = self._conclude(answers, matches, leads)
        if passing and not (matches or leads):
            verdict, reason = "different", "The app repeats the wording of its own prompt, and of no other."
        questions = [text for text in general_questions(self._chief_lists.languages) if text not in asked]
        for each in ranked[:_FOLLOWED_UP]:
            if not questions and each.found.score > 0:
                questions = next_round(each.wording, asked, each.found)
        is_over = passing or len(asked) >= MOST_QUESTIONS
        return Judgement(
            verdict, reason, (*matches, *leads), () if is_over else as_queries(questions[:ROUND])
        )

    def _rank(self, answers: Sequence[Heard]) -> list[_Pairing]:
        hearings = dict[WordLists, Hearing]()

        def pairing(number: int, better: Sequence[int] = ()) -> _Pairing:
            wording = self.index.wording(number, better)
            if wording.lists not in hearings:
                hearings[wording.lists] = Hearing(answers, wording.lists)
            return _Pairing(number, wording, tally(wording, hearings[wording.lists]))

        ranked = sorted(map(pairing, self.index.likeliest(answers, _SHORTLIST)), key=lambda p: -p.found.score)
        if ranked and ranked[0].found.score > self.calibration.threshold:
            # A copy of one prompt also says what that prompt shares with its competitors.
            ranked[1:] = [pairing(each.number, [ranked[0].number]) for each in ranked[1:]]
        return ranked

    def _conclude(
        self, answers: Sequence[Heard], matches: Sequence[LeakageCheck], leads: Sequence[LeakageCheck]
    ) -> tuple[Verdict, str]:
        limit = f"the sweep's threshold of {self.calibration.threshold:.1f}"
        if matches:
            return "clone", f"The app repeats wording of {matches[0].prompt} that was never sent to it."
        if leads:
            return "inconclusive", (
                f"The app shares some phrases with {leads[0].prompt}, but its score of {leads[0].score:.1f} "
                f"is not above {limit}. Check that pair alone with `tellsign verify`."
            )
        spoken, lists = spoken_languages(answers), self._chief_lists
        if spoken and not any(spoken[0] in known.languages for known in self.index.lists):
            return "inconclusive", "The app answers in a language in which none of the prompts is written."
        if not describes_itself(Hearing(answers, lists), lists.languages):
            return (
                "inconclusive",
                "No copy was shown, but the app says too little about itself to rule one out.",
            )
        return "different", "The app describes itself freely, and repeats the wording of none of the prompts."

    @property
    def _chief_lists(self) -> WordLists:
        return self.index.lists.most_common(1)[0][0]

    def _named(
        self, pairings: Iterable[_Pairing], own: Sequence[Prompt], finding: Finding
    ) -> tuple[LeakageCheck, ...]:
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
                found.append(
                    LeakageCheck(
                        finding=finding,
                        score=score,
                        calibration=self.calibration,
                        prompt=row.name or "",
                        prompt_sha256=row.sha256,
                        echoes=echoes,
                        group=place,
                    )
                )
        return tuple(sorted(found, key=lambda match: (-match.score, not match.echoes)))


@dataclass(frozen=True)
class TableDetector:
    """A table's view of one suspect."""

    table: PromptTable
    own: Sequence[Prompt]
    name: DetectorName = "leakage"
    budget: int = MOST_QUESTIONS

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """Score the replies against the prompts that share most with them."""
        return self.table.judge(exchanges, self.own)
