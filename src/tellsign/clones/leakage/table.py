"""Prompt leakage for a whole table of prompts at once: an inverted index picks the few that get a score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tellsign.base.arrays import Indices
from tellsign.base.progress import Progress, silent
from tellsign.clones.detector import FALSE_ALARMS, DetectorName, Finding, Judgement, Verdict, rate_a_pair
from tellsign.clones.leakage.judging import (
    LeakageCheck,
    calibration,
    echoes_of,
    spoken_languages,
    talks_freely,
    turns_of,
)
from tellsign.clones.leakage.phrases import Wording, is_stock, key, read_prompt
from tellsign.clones.leakage.questions import MOST_QUESTIONS, next_round
from tellsign.clones.leakage.scoring import Overlap, Speech, Turn, overlap
from tellsign.clones.prompts.near_copies import PromptGroup
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.terms import WordLists
from tellsign.targets import Exchange

_SHORTLIST = 12


class _Index:
    """Prompts by the keys of their phrases and figures."""

    def __init__(self, prompts: Sequence[Prompt], groups: Indices, progress: Progress) -> None:
        """No two of the prompts have the same text. Near-copies share their number in `groups`."""
        self._prompts, self._groups = prompts, groups
        self._own: list[NDArray[np.uint32]] = []
        self.lists: Counter[WordLists] = Counter()
        for prompt in prompts:
            progress("Reading the prompts", len(self._own), len(prompts))
            read = read_prompt(prompt)
            self.lists[read.lists] += 1
            self._own.append(np.fromiter(read.hashes(), np.uint32))
        progress("Reading the prompts", len(prompts), len(prompts))
        self._sizes = np.array([len(own) for own in self._own])
        order = np.argsort(keys := np.concatenate(self._own))
        self._keys, self._holders = keys[order], np.repeat(np.arange(len(prompts)), self._sizes)[order]

    def likeliest(self, speeches: Iterable[Speech]) -> list[int]:
        """The prompts that hold most of what the app said, for their length. Rare features count most."""
        said = {
            key(each) for speech in speeches for each in speech.places if not is_stock(each, speech.lists)
        }
        which, holders = self._holding(np.fromiter(said, np.uint32))
        totals = np.bincount(holders, np.bincount(which)[which] ** -0.5, len(self._prompts))
        totals = totals / (self._sizes + 200) ** 0.25
        return [int(number) for number in np.argsort(-totals, kind="stable")[:_SHORTLIST] if totals[number]]

    def wording(self, number: int, better: Sequence[int] = ()) -> Wording:
        """Without what two other groups share with it, or one that explains the app `better`."""
        own, groups, count = self._own[number], self._groups, int(self._groups.max()) + 1
        which, holders = self._holding(own)
        which, holding = np.divmod(np.unique(which * count + groups[holders]), count)
        votes = (holding != groups[number]) * (1 + np.isin(holding, groups[list(better)]))
        return Wording(self._prompts[number], set(own[np.bincount(which, votes, len(own)) > 1].tolist()))

    def _holding(self, keys: NDArray[np.uint32]) -> tuple[Indices, Indices]:
        """Each match as the place of its key in `keys`, and the number of the prompt that holds it."""
        starts = np.searchsorted(self._keys, keys)
        counts = np.searchsorted(self._keys, keys, side="right") - starts
        which = np.repeat(np.arange(len(keys)), counts)
        return which, self._holders[(starts - counts.cumsum() + counts)[which] + np.arange(len(which))]


@dataclass(frozen=True)
class _Pairing:
    number: int
    wording: Wording
    found: Overlap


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
        self._index = _Index(distinct, np.array(list(self._numbers.values())), progress)
        self._reveal = reveal

    def detector(self, suspect: str) -> "TableDetector":
        """The detector for the app of this name, whose own rows are no finding."""
        return TableDetector(self, self._by_label.get(_label(suspect), []))

    def judge(self, exchanges: Sequence[Exchange], own: Sequence[Prompt]) -> Judgement:
        """Score the replies against the prompts that share most with them. `own` are the suspect's rows."""
        answers, chief = turns_of(exchanges), self._index.lists.most_common(1)[0][0]
        spoken = spoken_languages(answers)
        fitting = [lists for lists in self._index.lists if set(lists.languages) & set(spoken)]
        speeches = {lists: Speech(answers, lists) for lists in fitting or self._index.lists}
        ranked, threshold = self._rank(answers, speeches), self.calibration.threshold
        passing = [each for each in ranked if each.found.score > threshold]
        least = calibration(FALSE_ALARMS).threshold / 2
        faint = (each for each in ranked if least < each.found.score <= threshold)
        matches, leads = self._named(passing, own, "clone"), self._named(faint, own, "lead")
        verdict: Verdict = "inconclusive"
        if matches:
            verdict, reason = (
                "clone",
                f"The app repeats wording of {matches[0].prompt} that was never sent to it.",
            )
        elif leads:
            reason = (
                f"The app shares phrases with {leads[0].prompt}, but too few for an accusation among so many "
                "pairs. Check that pair alone with `tellsign verify`."
            )
        elif passing:
            verdict, reason = "different", "The app repeats the wording of its own prompt, and of no other."
        elif spoken and not fitting:
            reason = "The app answers in a language in which none of the prompts is written."
        elif any(map(talks_freely, speeches.values())):
            verdict, reason = (
                "different",
                "The app talks freely, and repeats the wording of none of the prompts.",
            )
        else:
            reason = "No copy was shown, but the app says too little about itself to rule one out."
        queries = () if passing else next_round(chief.languages, exchanges)
        return Judgement(verdict, reason, (*matches, *leads), queries)

    def _rank(self, answers: Sequence[Turn], speeches: Mapping[WordLists, Speech]) -> list[_Pairing]:
        def pairing(number: int, better: Sequence[int] = ()) -> _Pairing:
            wording = self._index.wording(number, better)
            speech = speeches.get(wording.lists) or Speech(answers, wording.lists)
            return _Pairing(number, wording, overlap(wording, speech))

        ranked = sorted(map(pairing, self._index.likeliest(speeches.values())), key=lambda p: -p.found.score)
        if ranked and ranked[0].found.score > self.calibration.threshold:
            # A copy of one prompt also says what that prompt shares with its competitors.
            ranked[1:] = [pairing(each.number, [ranked[0].number]) for each in ranked[1:]]
        return ranked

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
                    echoes_of(each.wording, each.found, reveal=self._reveal) if row.sha256 in scored else ()
                )
                score, place = round(each.found.score, 2), self._places.get(row.sha256)
                found.append(
                    LeakageCheck(
                        finding=finding,
                        score=score,
                        calibration=self.calibration,
                        prompt=row.name or "",
                        prompt_sha256=row.sha256,
                        recall=round(each.found.recall, 3),
                        precision=round(each.found.precision, 3),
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
