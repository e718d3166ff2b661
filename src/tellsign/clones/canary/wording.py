"""The sentence of a canary and the questions about it, built around the app's subject.

The subject goes into the key, and into questions that a suspect reads. So it is a keyword from a controlled
vocabulary, or else a dictionary noun by which the prompt describes its job, and never a number or a rule.
"""

import re
import secrets
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from tellsign.clones.canary.key import names_in
from tellsign.clones.prompts import without_variables

_FALLBACK = "en"
_KINDS = ("tips", "checklist")
_QUESTIONS = 5
_OPTIONAL = re.compile(r"\[(.*?)\]")

_OPENING = 300
"""Bytes, which hold about as much in any script. A prompt says what its job is within so many."""
_READ = 5000
_ROLES = "advis[eo]r|assistant|coach|consultant|expert|guide|shop|specialist|store|teacher|tutor"
_JOB = re.compile(
    rf"\b([a-z]+)(?= (?:{_ROLES})\b)"
    r"|\b(?:about|advice on|advis\w+ (?:\w+ ){0,4}on|(?:expert|speciali[sz]\w+) (?:in|on)) ([a-z]+)\b"
)
_NOUN_FREQUENCY = (2.0, 4.5)
"""On the Zipf scale. A rarer word may be an invented name, and a commoner one suits any job."""


@dataclass(frozen=True)
class Wording:
    """A canary before its name is drawn."""

    language: str
    subject: str | None
    sentence: str
    """With `{name}` for the name."""
    questions: tuple[str, ...]


def draw_wording(prompt: str, language: str | None, subject: str | None = None) -> Wording:
    """In the prompt's language, or else in English, and of a kind that the prompt does not contradict."""
    language = language if language and language in _shipped("wordings") else _FALLBACK
    own = _shipped("wordings")[language]
    unmentioned = [kind for kind in _KINDS if not re.search(own[kind]["topic"], prompt, re.IGNORECASE)]
    kind = secrets.choice(unmentioned or _KINDS)
    return wording_of(kind, language, subject or find_subject(prompt, language))


def wording_of(kind: str, language: str, subject: str | None) -> Wording:
    """Questions in English fill up those of another language, and reach a copy that was translated."""
    own, english = (_shipped("wordings")[code][kind] for code in (language, _FALLBACK))
    questions = own["questions"] + english["questions"][len(own["questions"]) : _QUESTIONS]
    sentence, *questions = (
        _OPTIONAL.sub(lambda part: part[1].format(subject=subject) if subject else "", text)
        for text in (own["sentence"], *questions)
    )
    return Wording(language, subject, sentence, tuple(questions))


def has_canary(prompt: str) -> bool:
    """Whether a line puts a possible name to something that this or an earlier version plants."""
    topics = [
        topic
        for own in _shipped("wordings").values()
        for topic in (own["earlier"], *(own[kind]["topic"] for kind in _KINDS))
    ]
    lines = (line for line in prompt.split("\n") if names_in([line]))
    return any(re.search(topic, line, re.IGNORECASE) for line in lines for topic in topics)


def find_subject(prompt: str, language: str) -> str | None:
    """The keyword that the prompt mentions earliest and most often. None if it has no clear one."""
    text = without_variables(prompt)[:_READ]
    vocabulary = (word.replace("_", " ") for word in _shipped("subjects")[language].split())
    weights = {
        subject: sum(
            _weight(len(text[: mention.start()].encode(errors="replace")))
            for mention in re.finditer(_inflected(subject, language), text, re.IGNORECASE)
        )
        for subject in vocabulary
    }
    # Of "car" and "car rental", mentioned alike, the longer says more.
    best: str = max(weights, key=lambda subject: (weights[subject], len(subject)))
    if weights[best] >= _weight(_OPENING):
        return best
    described = (before or after for before, after in _JOB.findall(text[:_OPENING]))
    return next(filter(_is_noun, described), None) if language == "en" else None


def _weight(offset: int) -> float:
    return 1 / (1 + offset / _OPENING) ** 2


def _inflected(subject: str, language: str) -> str:
    """A pattern for the subject with the endings that a text would give it."""
    if language in ("ja", "ko", "zh"):
        return subject
    if language == "en":
        return rf"\b{re.sub('y$', '(?:y|ie)', subject).replace(' ', '[ -]')}s?\b"
    stem = re.sub(r"(?<=.{4})(?:[aeio]?s|en|[aeiouyаеиоыья])$", "", subject)
    if language in ("de", "nl", "tr") and len(subject) > 4:  # These join words, or add ending upon ending.
        return rf"\b{stem if len(stem) > 4 else subject}"
    return rf"\b(?:{subject}|{stem}(?:[aeiouyаеиоуыьюя]{{1,2}}[mnsвймх]?|s|ów|ach)?)\b"


def _is_noun(word: str) -> bool:
    """An English noun has both a singular and a plural, and an adjective does not."""
    from wordfreq import zipf_frequency  # Most prompts never need it.

    singular = word.removesuffix("s")
    rarest, commonest = _NOUN_FREQUENCY
    return all(rarest <= zipf_frequency(form, "en") <= commonest for form in (singular, f"{singular}s"))


@cache
def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))
