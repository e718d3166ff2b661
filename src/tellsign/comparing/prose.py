"""Compares by how the sides write: which questions to ask, when to look at the replies, and when to stop."""

import os
import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

from tellsign.comparing.result import Contrast
from tellsign.comparing.sides import REPEATS, LoggedApp, Side, in_runs
from tellsign.comparing.style import contrast, pair_up
from tellsign.errors import InputError
from tellsign.evidence.assessment import is_measuring
from tellsign.files import StrPath, read_text, tidy_prompt
from tellsign.logs import read_rows
from tellsign.names import families_in
from tellsign.targets import Exchange, Query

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
            self._found[side.name] = contrast(side.name, paired, looks=len(self._looks), final=self._is_final)
        is_settled = all(found.verdict == "different" for found in self._found.values())
        self._is_over = self._is_final or is_settled or any(side.trouble() for side in left)
        self._is_cached = any(side.repeats_itself for side in (self._suspect, *left))


def _with_control(side: Side, candidates: Sequence[Side], found: dict[str, Contrast]) -> Contrast:
    """A sibling that these very replies told apart is the proof that they could."""
    own, family = found[side.name], families_in(side.promised or "")
    siblings = (each for each in candidates if each is not side and family & families_in(each.promised or ""))
    is_proven = own.alike and any(found[each.name].distinguishable for each in siblings)
    return replace(own, verdict="same") if is_proven else own
