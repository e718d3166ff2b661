"""What a check from the prompt alone found. It holds text of the prompt or the app only on request."""

import re
from dataclasses import dataclass
from typing import Literal

from tellsign.clones.calibration import Calibration
from tellsign.clones.echoes.scoring import Tally
from tellsign.clones.echoes.wording import Wording
from tellsign.targets import Usage

_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
_CONTEXT = 160
_SMALLEST_SHOWN = 0.05


@dataclass(frozen=True)
class Echo:
    score: float
    """What it adds to the check's score."""
    words: int
    """Telling words of the prompt that it spans."""
    phrase: str | None = None
    sentence: str | None = None
    """The app's. Both texts are None unless they were to be revealed."""


@dataclass(frozen=True)
class Look:
    queries: int
    score: float


@dataclass(frozen=True)
class PromptVerification:
    verdict: Literal["clone", "different", "inconclusive"]
    reason: str
    queries: int
    """Those put to the app, in this run or for its transcript or sheet."""
    target: str
    prompt_sha256: str
    score: float
    calibration: Calibration
    echoes: tuple[Echo, ...]
    looks: tuple[Look, ...]
    """The score after each round."""
    stored_replies: int
    waiting: int
    """Questions in the sheet that still need a reply."""
    caveats: tuple[str, ...]
    usage: Usage


def echoes_of(wording: Wording, found: Tally, *, reveal: bool) -> tuple[Echo, ...]:
    echoes = []
    for match, credit in found.credits:
        if credit >= _SMALLEST_SHOWN:
            start, end = wording.terms[match.first].start, wording.terms[match.last].end
            before = _SENTENCE_END.split(match.reply[: match.start][-_CONTEXT:])[-1]
            after = _SENTENCE_END.split(match.reply[match.end :][:_CONTEXT])[0]
            texts = wording.text[start:end], f"{before}{match.reply[match.start : match.end]}{after}".strip()
            size = match.last - match.first + 1
            echoes.append(Echo(round(credit, 2), size, *(texts if reveal else ())))
    return tuple(echoes)
