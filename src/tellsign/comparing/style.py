"""Compares by stylometry: for a log, for the user's own questions, and for a model that gives no years.

A permutation test says whether the sides differ at all, and the separation, an effect size, says by how much.
No step of the preparation looks at which side wrote a reply. If both sides are one endpoint, the replies to a
question therefore stay exchangeable, which is all that the test assumes.
"""

import os
import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tellsign.base.arrays import Indices, Mask, Reals
from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text, tidy_prompt
from tellsign.comparing.result import Contrast, Verdict
from tellsign.comparing.sides import REPEATS, LoggedApp, Side, in_runs
from tellsign.evidence.assessment import is_measuring
from tellsign.evidence.style.ngrams import character_kernel
from tellsign.logs import read_rows
from tellsign.names import families_in
from tellsign.stats.permutation import max_t_p_value
from tellsign.stats.sequential import spent_alpha
from tellsign.targets import Exchange, Query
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


def _contrast(candidate: str, paired: Paired, *, looks: int, final: bool) -> Contrast:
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


_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zip"}
_MOST_QUESTIONS = 100_000
_MOST_BYTES = 16 << 20


def everyday_questions(seed: int) -> Iterator[str]:
    """Endless and without repeats. There are millions, so a relay cannot keep a list of them."""
    bank = tomllib.loads((files(__package__) / "questions.toml").read_text(encoding="utf-8"))
    rng, seen = random.Random(seed), set()
    while True:
        for shape in rng.sample(bank["shapes"], len(bank["shapes"])):
            core = _fill(shape, bank["slots"], rng)
            if core not in seen:
                seen.add(core)
                text = rng.choice(bank["openings"]) + core + rng.choice(bank["closings"])
                yield text.lower() if rng.random() < 0.15 else text


def _fill(shape: str, slots: dict[str, list[str]], rng: random.Random) -> str:
    unused = {name: rng.sample(words, len(words)) for name, words in slots.items()}
    return re.sub(r"\{(\w+)\}", lambda slot: unused[slot[1]].pop(), shape)


def _own_questions(questions: StrPath | Iterable[str], seed: int) -> list[str]:
    """Distinct and shuffled. A string is the path of a table with a `prompt` column, or of lines of text."""
    texts = _read(Path(questions)) if isinstance(questions, str | os.PathLike) else questions
    distinct: set[str] = set()
    for text in filter(None, map(tidy_prompt, texts)):
        distinct.add(text)
        if len(distinct) > _MOST_QUESTIONS:
            raise InputError(f"There are more than {_MOST_QUESTIONS:,} questions; give a sample of them.")
    if not distinct:
        raise InputError(
            "There is no question; give one a line, or a table with a `prompt` column.", argument="questions"
        )
    return random.Random(seed).sample(sorted(distinct), len(distinct))


def _read(path: Path) -> Iterable[str]:
    if path.suffix.lower() not in _TABLES:
        lines = read_text(path, limit=_MOST_BYTES).strip().split("\n")
        if "prompt" not in lines[0].casefold().strip().split("\t"):
            return lines
        if "\t" not in lines[0]:
            return lines[1:]
    return (str(row["prompt"]) for row in read_rows(path) if row.get("prompt") is not None)


_FIRST_LOOK = 12


def looks(budget: int) -> list[int]:
    """The requests to a side after which the evidence is judged. Each look spends false alarms."""
    found, size = [], _FIRST_LOOK
    while size + REPEATS < budget:
        found.append(size)
        size += REPEATS * max(2, size // 9)
    return [*found, budget]


def prose_queries(
    sides: Sequence[Side], questions: StrPath | Iterable[str] | None, like: Query, seed: int
) -> Iterable[Query]:
    """With the settings of `like`: each question several times, and a list as often as is needed."""
    own = None if questions is None else _own_questions(questions, seed)
    recorded = next((side.recorded for side in sides if side.recorded), ())
    if isinstance(sides[0].app, LoggedApp):
        return recorded
    if not recorded:
        texts = cycle(own or everyday_questions(seed))
        return (replace(like, text=text) for text in texts for _ in range(REPEATS))
    # A record can answer only what it was asked, so the live sides are asked that, in the same way.
    chosen = [query for query in recorded if (query.text in own if own else not is_measuring(query.text))]
    if not chosen and own:
        advice = "leave them out to ask what it holds"
        raise InputError(f"The transcript holds none of your questions; {advice}.", argument="questions")
    return in_runs(chosen)


class ProseComparison:
    """One suspect against its candidates. With `full`, the replies are judged only once, at the end."""

    def __init__(
        self, suspect: Side, candidates: Sequence[Side], queries: Iterable[Query], full: bool
    ) -> None:
        self._suspect, self._candidates, self._waiting = suspect, candidates, iter(queries)
        # A sheet is filled in once, so it gets all the questions together.
        at_once = full or any(side.is_export for side in (suspect, *candidates))
        self._looks = [suspect.left] if at_once else looks(suspect.left)
        self._asked: Counter[Query] = Counter()
        self._is_cached = self._is_final = self._is_over = False
        self._found = {s.name: Contrast(s.name, "inconclusive", 0, 0, method="style") for s in candidates}

    def run(self) -> tuple[Contrast, ...]:
        """Spend what is left of the suspect's budget, or stop once every candidate is ruled out."""
        self._suspect.run(lambda _: [] if self._is_over else self._next_round(), self._hear, patient=True)
        if not self._is_over:  # The questions ran out just at a look.
            self._is_final = True
            self._hear([])
        return tuple(_with_control(side, self._candidates, self._found) for side in self._candidates)

    def _next_round(self) -> list[Query]:
        asked, taken = self._asked, list[tuple[int, Query]]()
        size = next(size for size in self._looks if size > asked.total())
        for query in islice(self._waiting, REPEATS * (size - asked.total())):
            if not (self._is_cached and asked[query]):
                asked[query] += 1
                taken.append((asked[query], query))
            if asked.total() == size:
                break
        self._is_final = size == self._looks[-1] or asked.total() < size
        # The askings of one query are spread out.
        return [query for _, query in sorted(taken, key=lambda asking: asking[0])]

    def _hear(self, exchanges: Sequence[Exchange]) -> None:
        if self._suspect.trouble():
            self._is_over = True
            return
        left = [side for side in self._candidates if self._found[side.name].verdict != "different"]
        ours = self._suspect.replies
        for side in left:
            # What the suspect does not answer is not paid for elsewhere.
            side.ask([exchange.query for exchange in exchanges if exchange.text is not None], patient=True)
            theirs = side.replies
            paired = pair_up((ours[query], theirs.get(query, ())) for query in self._asked if query in ours)
            self._found[side.name] = _contrast(
                side.name, paired, looks=len(self._looks), final=self._is_final
            )
        is_settled = all(found.verdict == "different" for found in self._found.values())
        self._is_over = self._is_final or is_settled or any(side.trouble() for side in left)
        self._is_cached = any(side.repeats_itself for side in (self._suspect, *left))


def _with_control(side: Side, candidates: Sequence[Side], found: dict[str, Contrast]) -> Contrast:
    """A sibling that these very replies told apart is the proof that they could."""
    own, family = found[side.name], families_in(side.promised or "")
    siblings = (each for each in candidates if each is not side and family & families_in(each.promised or ""))
    is_proven = own.alike and any(found[each.name].distinguishable for each in siblings)
    return replace(own, verdict="same") if is_proven else own
