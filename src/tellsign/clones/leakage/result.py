"""What a check from the prompt alone found. It holds text of the prompt or the app only on request."""

import re
from dataclasses import dataclass

from tellsign.clones.detector import Check
from tellsign.clones.leakage.scoring import Tally
from tellsign.clones.leakage.wording import Wording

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


@dataclass(frozen=True, kw_only=True)
class LeakageCheck(Check):
    """How much of one prompt came back in an app's replies."""

    prompt: str
    """Its name."""
    prompt_sha256: str
    echoes: tuple[Echo, ...]
    stored_replies: int = 0
    group: int | None = None
    """The place of its near-copies in a sweep's `groups`."""

    @property
    def subject(self) -> str:
        """The prompt's name."""
        return self.prompt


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
