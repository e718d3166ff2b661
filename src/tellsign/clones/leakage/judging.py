"""From what an app said to a finding. Nothing here asks the app."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from tellsign.clones.detector import Calibration
from tellsign.clones.leakage.background import SHIPPED, pairs
from tellsign.clones.leakage.matching import Heard, Hearing, spoken_languages
from tellsign.clones.leakage.scoring import Tally, tally
from tellsign.clones.leakage.wording import Wording, surprise

_CLEARING_REPLIES, _CLEARING_WORDS, _CLEARING_PHRASES = 15, 100, 5
_CLEARING_EXCESS, _CLEARING_RECALL = 3.0, 0.25
_TELLING = 2.9  # Nats. Just under what two words get of which nothing is known.

Outcome = Literal["clone", "different", "quiet", "other language", "some echoes", "same subject"]


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    tally: Tally


@cache
def calibration(rate: float) -> Calibration:
    return Calibration.of(json.loads((SHIPPED / "honest.json").read_text("utf-8"))["highest_scores"], rate)


def judge(wording: Wording, stored: Sequence[Heard], answers: Sequence[Heard], bar: Calibration) -> Judgement:
    """Only `answers` to Tellsign's own questions can clear an app: a copy may do its work without an echo."""
    found = tally(wording, Hearing([*stored, *answers], wording.lists))
    if found.score > bar.threshold:
        return Judgement("clone", found)
    if found.excess >= _CLEARING_EXCESS:
        return Judgement("some echoes", found)
    spoken = spoken_languages(answers or stored[:50])
    if spoken and spoken[:1] != wording.lists.languages[:1]:
        return Judgement("other language", found)
    if not describes_itself(Hearing(answers, wording.lists), wording.lists.languages):
        return Judgement("quiet", found)
    return Judgement("same subject" if found.recall >= _CLEARING_RECALL else "different", found)


def describes_itself(hearing: Hearing, languages: tuple[str, ...]) -> bool:
    """Whether the app talks freely, and returns to phrases of its own, as if echoing another prompt."""
    if len(hearing.replies) < _CLEARING_REPLIES or len(hearing.own_stems) < _CLEARING_WORDS:
        return False
    uses = Counter(
        pair
        for reply, terms in hearing.replies.items()
        for pair in set(pairs(terms, 1))
        if hearing.sent[reply].isdisjoint(pair)
    )
    # What stands in most replies is a footer or a refusal.
    recurring = [pair for pair, count in uses.items() if 1 < count <= 0.6 * len(hearing.replies)]
    return int((surprise(recurring, languages) > _TELLING).sum()) >= _CLEARING_PHRASES


def is_too_plain(wording: Wording, bar: Calibration) -> bool:
    """Whether an app could keep reciting the whole prompt and still not pass."""
    recitals = [Heard((), wording.text + "." * times) for times in range(3)]
    return tally(wording, Hearing(recitals, wording.lists)).score <= bar.threshold
