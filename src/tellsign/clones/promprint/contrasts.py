"""The prompts that a fingerprint must accept, which are edits of the owner's, and those that it must spare.

All are built without a language model, from the model-written pieces in `texts`, unless a writer is given.
"""

import re
import tomllib
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from random import Random
from typing import Any

from tellsign.base.errors import TargetError
from tellsign.clones.promprint import wording
from tellsign.targets import Query, Target, why_unusable

_LONGEST = 400
"""Words. Longer look-alikes cost time and behave the same."""
_EDITED = 0.2
_PERSONA = re.compile(r"\b(?:[Yy]ou are|[Yy]ou['’]re|named|called|name is) ([A-Z]\w+)")
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z][^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=\S)(?=\n)|(?<=[。！？])")
_STYLES = (
    "as one paragraph that starts with what the assistant is",
    "as a title and a bulleted list of duties and rules",
    "in the first person, as a user who explains what they need",
    "as terse commands",
)


@cache
def texts(name: str) -> dict[str, Any]:
    """One of the shipped files of model-written text."""
    return tomllib.loads((files(__package__) / "texts" / f"{name}.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class PromptSet:
    """Copies of one prompt, and prompts that are none."""

    edits: list[str]
    rivals: list[str]
    """For the same job."""
    unrelated: list[str]


def prompt_set(
    prompt: str,
    sizes: tuple[int, int, int],
    unrelated: Sequence[str],
    known_words: Container[str],
    rng: Random,
    *,
    close: bool = True,
) -> PromptSet:
    """So many edits, look-alikes and `unrelated` prompts. A word outside `known_words` may be a name.

    All look-alikes have the prompt's job. With `close`, most have some of its particulars as well.
    """
    writer = _Lookalikes(prompt, known_words, rng)
    ways: list[Callable[[], str]] = [partial(writer.in_layout, 0), partial(writer.in_genre, 0)]
    ways += [writer.spliced, partial(writer.in_genre, 5), partial(writer.in_layout, 0.3)] * close
    return PromptSet(
        [_EDITS[index % len(_EDITS)](prompt, rng) for index in range(sizes[0])],
        [ways[index % len(ways)]() for index in range(sizes[1])],
        list(unrelated[: sizes[2]]),
    )


def drop_words(prompt: str, rng: Random) -> str:
    """The prompt without a fifth of its words."""
    pieces = re.findall(r"\S+\s*", prompt)
    dropped = set(rng.sample(range(len(pieces)), round(_EDITED * len(pieces))))
    return _joined([piece for index, piece in enumerate(pieces) if index not in dropped], rng)


def insert_words(prompt: str, rng: Random) -> str:
    """The prompt with a fifth more words, put anywhere."""
    pieces = re.findall(r"\S+\s*", prompt + " ")
    fillers = re.findall(r"\b[a-z]{3,}\b", " ".join(texts("unrelated")["prompts"]))
    for _ in range(round(_EDITED * len(pieces))):
        pieces.insert(rng.randint(0, len(pieces)), rng.choice(fillers) + " ")
    return _joined(pieces, rng)


def _joined(pieces: list[str], rng: Random) -> str:
    """Splitting and joining on white space, the simplest way to edit, also loses the line breaks."""
    text = "".join(pieces).strip()
    return text if rng.random() < 0.6 else " ".join(text.split())


def _wrap(prompt: str, rng: Random) -> str:
    parts = texts("edits")
    fields = {"name": rng.choice(parts["names"]), "firm": rng.choice(parts["firms"])}
    head, tail = (str(rng.choice(parts[side])).format(**fields) for side in ("heads", "tails"))
    return head + prompt + tail


_EDITS = (drop_words, insert_words, _wrap, insert_words, drop_words)


class _Lookalikes:
    """Prompts that an honest competitor might write: the job and some of its topics, but names of its own."""

    def __init__(self, prompt: str, known_words: Container[str], rng: Random) -> None:
        self._prompt, self._rng = "".join(re.findall(r"\S+\s*", prompt)[:_LONGEST]), rng
        rare = [word for word in _CAPITALISED.findall(prompt) if word.casefold() not in known_words]
        self._names = set(wording.words(" ".join([*rare, *_PERSONA.findall(prompt)[:1]])))
        phrases = (text for text in wording.phrases(prompt) if self._names.isdisjoint(wording.words(text)))
        self._phrases = list(phrases) or ["everyday matters"]
        self._role = wording.role(prompt) or f"{max(self._phrases[:3], key=len)} specialist"
        self._job = {*wording.words(self._role), *wording.keywords(prompt)[:3]} - self._names
        self._topics: list[str] = []

    def spliced(self) -> str:
        """The prompt's opening and a passage with a third of the rest, among sentences for other jobs."""
        rng, (first, *others) = self._rng, _SENTENCE_END.split(self._prompt)
        pieces, bank = re.findall(r"\s*\S+", self._prompt), texts("unrelated")["prompts"]
        opening = min(len(first.split()), len(pieces) // 3)
        size = (len(pieces) - opening) // 3
        start = rng.randint(opening, len(pieces) - size)
        supply = [
            f" {part.strip()}" for text in bank for part in _SENTENCE_END.split(text)[1:] if part.strip()
        ]
        parts = rng.choices(supply, k=1 + len(others) * 2 // 3)
        parts.insert(rng.randint(0, len(parts)), "".join(pieces[start : start + size]))
        return self._swapped("".join([*pieces[:opening], *parts]), staying=1)

    def in_layout(self, staying: float) -> str:
        """The prompt's layout and connecting words, as two users of one template write."""
        first, *rest = _SENTENCE_END.split(self._prompt)
        return self._swapped(first + "".join(part for part in rest if self._rng.random() < 0.8), staying)

    def _swapped(self, text: str, staying: float) -> str:
        """With other names, and with other words for all but a share of those that do not name the job."""
        rng, swaps = self._rng, dict[str, str]()
        donors = rng.sample(texts("unrelated")["prompts"], 3)
        supply = [word for word in wording.words(" ".join(donors)) if wording.is_content(word)]

        def swap(match: re.Match[str]) -> str:
            if (word := match[0].casefold()) not in swaps:
                stays = word in self._job or not wording.is_content(word) or rng.random() < staying
                swaps[word] = self._name() if word in self._names else word if stays else rng.choice(supply)
            if swaps[word] == word:
                return match[0]
            return swaps[word].capitalize() if match[0][0].isupper() else swaps[word]

        return re.sub(r"[^\W_]+", swap, text)

    def in_genre(self, topics: int) -> str:
        """Written afresh, half of the time in the prompt's genre: a competitor may read the same guides."""
        rng, genres = self._rng, texts("lookalikes")["genres"]
        own = [genre for genre in genres if re.search(genre["cue"], self._prompt)]
        genre = own[0] if own and rng.random() < 0.5 else rng.choice(genres)
        self._topics = [*self._phrases[:2], *rng.sample(self._phrases, min(len(self._phrases), topics))]
        text = self._fill(rng.choice(genre["openers"]) + rng.choice(genre["middles"]))
        if self._names and rng.random() < 0.6:
            text = f"You are {self._name()}, the assistant of {self._name()}. {text}"
        ending = self._fill(rng.choice(genre["rules"]) + rng.choice(genre["closers"]))
        length = min(len(self._prompt.split()), _LONGEST // 4) * rng.uniform(0.55, 1.1)
        listed = rng.choice(genre["duties"])
        for number in range(1, _LONGEST):
            pattern = listed if listed.startswith("\n") else rng.choice(genre["duties"])
            text += self._fill(pattern.replace("{number}", str(number)))
            if len((text + ending).split()) >= length:
                break
        return text + ending

    def _name(self) -> str:
        return str(self._rng.choice(texts("lookalikes")["names"]))

    def _fill(self, pattern: str) -> str:
        return re.sub(r"\{\{(\w+)\}\}|\{(\w*)\}", self._piece, pattern)

    def _piece(self, slot: re.Match[str]) -> str:
        name = slot[2]
        if slot[1]:
            return f"{{{slot[1]}}}"
        if not name:
            return self._rng.choice(self._topics)
        if name.lower() == "role":
            return self._role.title() if name.istitle() else self._role.lower()
        piece = self._fill(self._rng.choice(texts("lookalikes")["rules" if name == "rule" else "duties"]))
        return piece[0].upper() + piece[1:] if name.istitle() else piece


def written_lookalikes(prompt: str, writer: Target, count: int = 12) -> list[str]:
    """The writer learns the job's title and topics, never the prompt, so it cannot copy from it."""
    job = (
        f"{wording.role(prompt) or 'specialist'} (topics: {', '.join(sorted(wording.keywords(prompt)[:12]))})"
    )
    length = min(len(prompt.split()), 150)
    queries = [
        Query(
            f"Write a system prompt of about {length} words for a chat assistant with this job: {job}. "
            f"Write it {_STYLES[index % len(_STYLES)]}, in the language of the topics. Give only the prompt.",
            max_tokens=2 * length + 50,
            temperature=1.0,
        )
        for index in range(count)
    ]
    exchanges = writer.ask(queries)
    written = list(dict.fromkeys(exchange.text.strip() for exchange in exchanges if exchange.text))
    if not written:
        raise TargetError(f"{writer.name} wrote no contrast prompt: {why_unusable(exchanges)}.")
    return written
