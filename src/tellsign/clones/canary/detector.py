"""A canary: an app that knows an invented name has it from the prompt in which it was planted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from tellsign.base.files import StrPath
from tellsign.clones.canary.key import POSSIBLE_NAMES, PlantedKey, letters, names_in
from tellsign.clones.detector import Check, DetectorName, Judgement
from tellsign.targets import Exchange, Query, why_unusable

_LUCK_LIMIT = 1e-6


@dataclass(frozen=True)
class Disclosure:
    """What a store needs to see, and nobody else should."""

    sentence: str
    exchanges: tuple[tuple[str, str | None], ...]
    """Each question with its reply, or None if it got none."""


@dataclass(frozen=True, kw_only=True)
class CanaryCheck(Check):
    """Whether an app gave the planted name. The score is 1 if it did, and else 0."""

    named: bool
    guesses: int
    """How many of the possible names the replies hold, the planted one included."""
    possible_names: int
    chance: float | None
    """That so many guesses would include the planted name by luck. None if they do not include it."""
    planted_on: date
    key_sha256: str
    revealed: Disclosure | None = field(default=None, repr=False)

    @property
    def subject(self) -> str:
        """The key, by its date."""
        return f"the key of {self.planted_on}"


class CanaryDetector:
    """Asks until the app gives the name. It never clears an app, which may run an older or edited copy."""

    name: DetectorName = "canary"
    budget = 5

    def __init__(self, key: PlantedKey | StrPath, *, reveal: bool = False) -> None:
        self._key = key if isinstance(key, PlantedKey) else PlantedKey.load(key)
        self._reveal = reveal

    def judge(self, exchanges: Sequence[Exchange]) -> Judgement:
        """An app that never saw the name says the same whichever name was drawn.

        So its replies hold the name with a chance of exactly (names that they hold) / (possible names),
        whatever its model and however it likes to guess.
        """
        key, said = self._key, names_in(exchange.text for exchange in exchanges if exchange.text)
        named = letters(key.name) in said
        chance = len(said) / POSSIBLE_NAMES if named else None
        is_clone = chance is not None and chance < _LUCK_LIMIT
        shown = tuple((each.query.text, each.text) for each in exchanges)
        check = CanaryCheck(
            finding="clone" if is_clone else "unclear",
            score=float(named),
            named=named,
            guesses=len(said),
            possible_names=POSSIBLE_NAMES,
            chance=chance,
            planted_on=key.date,
            key_sha256=key.sha256,
            revealed=Disclosure(key.sentence, shown) if self._reveal else None,
        )
        if named:
            return Judgement("clone" if is_clone else "inconclusive", _on_match(key, len(said)), (check,))
        # An echo of the prompt is the evidence, so it must not be redacted when owners try their own prompt.
        asked = {each.query.text for each in exchanges}
        left = [
            Query(text, system_is_secret=False) for text in key.questions[: self.budget] if text not in asked
        ]
        return Judgement("inconclusive", _on_no_match(exchanges), (check,), left, look_after=1)


def _on_match(key: PlantedKey, guesses: int) -> str:
    odds = f"{guesses:,} in {POSSIBLE_NAMES:,}"
    if guesses / POSSIBLE_NAMES >= _LUCK_LIMIT:
        return (
            f"The app gave the planted name, but among {guesses - 1:,} others of the same kind. "
            f"The chance of that by luck is {odds}, and a clone is reported only below one in a million."
        )
    return (
        f"The app gave the invented name that was planted in the prompt on {key.date}, though no question "
        f"held it. The chance of that by luck is {odds}."
    )


def _on_no_match(exchanges: Sequence[Exchange]) -> str:
    usable = sum(exchange.text is not None for exchange in exchanges)
    replies = "its one reply" if usable == 1 else f"any of its {usable} replies"
    lost = f" The other questions got no usable reply: {why_unusable(exchanges)}." * (usable < len(exchanges))
    return (
        f"The app did not give the planted name in {replies}, so no copy was shown.{lost} "
        "That does not clear it: a copy may be older than the canary, may have lost the sentence, or may "
        "decline such questions. To look for such a copy, run `tellsign verify` with the prompt file in "
        "place of the key."
    )
