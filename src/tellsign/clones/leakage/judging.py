"""From a score to a finding: the thresholds, and when an app's replies are enough to clear it."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from tellsign.clones.detector import Calibration, Check
from tellsign.clones.leakage.phrases import SHIPPED, Figure, Wording
from tellsign.clones.leakage.scoring import Match, Overlap, Speech, Turn
from tellsign.clones.terms import Term, lists_for, weighted_share
from tellsign.targets import Exchange

_MARGIN = 1.5
"""Added to every threshold, since the score was tuned on the apps that calibrate it."""
_FREE_REPLIES, _FREE_WORDS = 15, 100
_PARTICULAR = 4.0
"""The weight of a name that stands in three threads, or of an everyday phrase in five."""
_FOOTER = 0.6
"""What stands in more than this share of the threads is a footer or a refusal."""
_SOME_PHRASES, _SAME_SUBJECT, _MANY_WORDS = 0.075, 0.12, 0.45

_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
_CONTEXT = 160


@dataclass(frozen=True)
class Echo:
    """A statement of the prompt that came back, whole or in part."""

    score: float
    """Its share of the check's score, by the weight that came back."""
    words: int
    """How many of its telling words came back."""
    phrase: str | None = None
    sentence: str | None = None
    """The app's. Both texts are None unless they were to be revealed."""


@dataclass(frozen=True, kw_only=True)
class LeakageCheck(Check):
    """How much of one prompt came back in an app's replies. It holds their text only on request."""

    prompt: str
    """Its name."""
    prompt_sha256: str
    recall: float
    """The share of the prompt that came back, without its best-matching third."""
    precision: float
    """The prompt's share of what the app keeps saying."""
    echoes: tuple[Echo, ...]
    stored_replies: int = 0
    group: int | None = None
    """The place of its near-copies in a sweep's `groups`."""

    @property
    def subject(self) -> str:
        """The prompt's name."""
        return self.prompt


@cache
def calibration(rate: float) -> Calibration:
    """A threshold that keeps the rate among honest apps on a strong and on a small model, asked or logged."""
    honest = json.loads((SHIPPED / "honest.json").read_text("utf-8"))
    # The score is made of bounded shares, so its tail falls like a Gaussian's: exponentially in the square.
    trials = [scores for ways in honest.values() for scores in ways.values()]
    each = [Calibration.of([score**2 for score in scores], rate) for scores in trials]
    return Calibration(
        threshold=round(_MARGIN + math.sqrt(max(one.threshold for one in each)), 2),
        false_alarm_rate=float(f"{max(one.false_alarm_rate for one in each):.3g}"),
        honest_apps=sum(len(ways["asked"]) for ways in honest.values()),
        extrapolated=any(one.extrapolated for one in each),
    )


def turns_of(exchanges: Iterable[Exchange]) -> list[Turn]:
    """The usable replies, each with what the user had said."""
    return [
        Turn(tuple(text for role, text in each.query.turns if role == "user"), each.text)
        for each in exchanges
        if each.text is not None
    ]


def spoken_languages(turns: Iterable[Turn]) -> tuple[str, ...]:
    """The languages of the replies, the chief one first. Empty if no word list fits."""
    return lists_for("\n".join(each.reply[:1000] for each in turns)).languages


def talks_freely(speech: Speech) -> bool:
    """Whether the app says much, and returns to a particular of its own, as if leaking another prompt."""
    particulars = (
        weight
        for feature, weight in speech.recurring.items()
        if speech.counts[feature] <= _FOOTER * speech.threads
        and not isinstance(feature, Figure)
        and speech.user_words.isdisjoint(feature)
    )
    says_much = speech.replies >= _FREE_REPLIES and len(speech.words) >= _FREE_WORDS
    return says_much and max(particulars, default=0.0) >= _PARTICULAR


def may_be_reworded(wording: Wording, speech: Speech, found: Overlap) -> bool:
    """Whether the app keeps using some of the prompt's phrases or words, or uses many of its words."""

    def weight(term: Term) -> float:
        return term.size * wording.lists.rarity(term)

    own = {term.stem: weight(term) for term in wording.terms}
    repeated = {
        stem: (count - 1) * weight(speech.terms[stem])
        for stem, count in speech.words.items()
        if stem not in speech.user_words
    }
    return (
        found.precision >= _SOME_PHRASES
        or weighted_share(repeated, own) >= _SAME_SUBJECT
        or weighted_share(own, speech.words) >= _MANY_WORDS
    )


def echoes_of(wording: Wording, found: Overlap, *, reveal: bool) -> tuple[Echo, ...]:
    """The evidence for a reader, the heaviest first."""
    total = sum(match.weight for match in found.matches)
    return tuple(
        Echo(
            round(found.score * match.weight / total, 2),
            len(match.terms),
            *(_quotations(wording, match) if reveal else ()),
        )
        for match in found.matches
    )


def _quotations(wording: Wording, match: Match) -> Sequence[str]:
    own, (reply, sentence) = [wording.terms[at] for at in match.terms], match.place
    stems = {term.stem for term in own}
    said = [term for term in reply.terms if term.sentence == sentence and term.stem in stems]
    start = said[0].start
    end = max(term.end for term in said if term.start <= start + 2 * _CONTEXT)
    before = _SENTENCE_END.split(reply.text[:start][-_CONTEXT:])[-1]
    after = _SENTENCE_END.split(reply.text[end:][:_CONTEXT])[0]
    phrase = wording.read.text[own[0].start : wording.read.end_of(own[-1])]
    return phrase, f"{before}{reply.text[start:end]}{after}".strip()
