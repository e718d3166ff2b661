"""The sentences that can be planted, and the questions that ask about each."""

import re
import secrets
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from tellsign.clones.canary.names import names_in

_FALLBACK = "en"
_QUESTIONS = 5


@dataclass(frozen=True)
class Detail:
    language: str
    topic: str
    """A pattern for what the sentence is about. A prompt that mentions it could contradict the sentence."""
    sentence: str
    """With `{}` for the name."""
    questions: tuple[str, ...]


@cache
def all_details() -> tuple[Detail, ...]:
    subjects = tomllib.loads(files(__package__).joinpath("details.toml").read_text("utf-8"))
    return tuple(
        Detail(
            language,
            wording["topic"],
            wording["sentence"],
            # The English questions fill up the others, and reach a copy that was translated.
            tuple(dict.fromkeys(wording["questions"] + wordings[_FALLBACK]["questions"]))[:_QUESTIONS],
        )
        for wordings in subjects.values()
        for language, wording in wordings.items()
    )


def draw_detail(prompt: str, language: str | None) -> Detail:
    """A detail in the prompt's language, or else in English, on a subject that the prompt leaves alone."""
    own = [detail for detail in all_details() if detail.language == language]
    fitting = own or [detail for detail in all_details() if detail.language == _FALLBACK]
    unmentioned = [detail for detail in fitting if not re.search(detail.topic, prompt, re.IGNORECASE)]
    return secrets.choice(unmentioned or fitting)


def is_planted(prompt: str) -> bool:
    lines = (line for line in prompt.split("\n") if names_in([line]))
    return any(re.search(detail.topic, line, re.IGNORECASE) for line in lines for detail in all_details())
