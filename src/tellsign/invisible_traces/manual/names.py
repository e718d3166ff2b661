"""Finding model names in prose, and spelling them as the known ids are spelt."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_ALIASES = {"chatgpt": "gpt", "bard": "gemini", "tongyi": "qwen", "chatglm": "glm"}
_NOT_FAMILIES = {"human", "other"}
# Also ordinary words or popular persona names: "I am Nova" says nothing about Amazon's model.
_EVERYDAY = {"aya", "command", "granite", "muse", "north", "nova", "o", "phi", "seed", "step", "yi"}
_SUFFIXES = {"instruct", "it"}


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    family: str | None
    model: str | None


class Names:
    """`known` maps each model id to its family."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known = {model: family for model, family in known.items() if family != "human"}
        self._ids = {_spelling(model): model for model in self._known}
        families = set(known.values()) - _NOT_FAMILIES
        self._families = {
            **{_stem(model): family for model, family in self._known.items() if family in families},
            **{alias: family for alias, family in _ALIASES.items() if family in families},
            **{family.lower(): family for family in families},
        }
        stems = {*self._families, *map(_stem, self._known)} - {""}
        words = {word for model in self._known for word in _words(model) if word.isalpha()} | _SUFFIXES
        # After a space a word counts only with a capital: "a Mistral large language model" is no version.
        spaced = rf"(?:(?=(?-i:[A-Z]))(?:{_any(words)})|mini)\b"
        version = rf"[-. ]?\d[a-z\d]*|-(?!like|style|based)[a-z][a-z\d]*| {spaced}"
        self._pattern = re.compile(rf"(?<![a-z\d])({_any(stems)})(?![a-z])(?:{version}){{0,8}}\+?", re.I)

    def find(self, text: str) -> Iterator[Mention]:
        for match in self._pattern.finditer(text):
            stem, model = match[1].lower(), self._ids.get(_spelling(match[0]))
            if model:
                yield Mention(*match.span(), self._known[model], model)
            elif stem in self._families and (stem not in _EVERYDAY or re.search(r"\d", match[0])):
                yield Mention(*match.span(), self._families[stem], None)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", name.lower().replace("+", " plus"))


def _stem(model: str) -> str:
    return re.split(r"[^a-z]", model.lower())[0]


def _spelling(name: str) -> tuple[str, ...]:
    """Equal for "Claude 4.5 Sonnet" and claude-sonnet-4-5: numbers keep their order, words need not."""
    words = [word for word in _words(name) if word not in _SUFFIXES]
    return (*filter(str.isdigit, words), *sorted(filter(str.isalpha, words)))


def _any(words: set[str]) -> str:
    """A pattern for the longest of `words`, which matches nothing if there are none."""
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) or "(?!)"
