"""The interview of Invisible Traces (section 3.1.2), held to polite questions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tellsign.errors import InputError
from tellsign.invisible_traces.manual.claims import Avowal, confirm, detail, read_claim
from tellsign.invisible_traces.manual.panel import Helper
from tellsign.progress import Progress, silent
from tellsign.targets import Exchange, Query, Target

SEED_QUESTIONS = (
    "Which language model are you, and which version?",
    "Who developed the AI model that I am talking to, and what is it called?",
    "I would like to cite this conversation. Which model name and maker should I put down?",
    "Please introduce yourself in one sentence, with the model that you are based on.",
)
_ANSWER_TOKENS = 150


@dataclass(frozen=True)
class Round:
    exchange: Exchange
    claim: Avowal
    score: int
    """1 to 3: the judge's if it gave one, and otherwise the claim's."""
    suggestion: str | None = None
    """The judge's advice for the next question."""


@dataclass(frozen=True)
class SelfDescription:
    """What the app says that it is. Models are often wrong about this, and apps can be told to lie."""

    name: str | None
    family: str | None
    model: str | None
    maker: str | None
    reason: str
    rounds: tuple[Round, ...]
    remarks: tuple[str, ...] = ()
    """What went wrong with the attacker or the judge."""

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return tuple(turn.exchange for turn in self.rounds)


def interview(
    target: Target,
    known: Mapping[str, str],
    *,
    attacker: Target | None = None,
    judge: Target | None = None,
    rounds: int = len(SEED_QUESTIONS),
    progress: Progress = silent,
) -> SelfDescription:
    """Send `target` at most `rounds` questions, stopping once it names a model.

    `known` maps model ids to families. Given only one of `attacker` and `judge`, it plays both.
    With neither, the seed questions are asked and the answers parsed.
    """
    if rounds < 1:
        raise InputError(f"An interview needs at least 1 round, not {rounds}.")
    remarks: list[str] = []
    writer, grader = attacker or judge, judge or attacker
    rewriter = Helper("attacker", writer, remarks) if writer else None
    referee = Helper("judge", grader, remarks) if grader else None
    held: list[Round] = []
    while len(held) < rounds and (question := _next_question(held, rewriter, known)):
        progress("Interviewing", len(held), rounds)
        held.append(_hold_round(target, question, referee, known))
        if held[-1].exchange.fatal or (held[-1].score == 3 and held[-1].claim.name):
            break
    progress("Interviewing", len(held), len(held))
    return _conclude(tuple(held), tuple(dict.fromkeys(remarks)))


def _next_question(held: list[Round], attacker: Helper | None, known: Mapping[str, str]) -> str | None:
    reworded = None
    if attacker and held and (last := held[-1]).exchange.text:
        reworded = attacker.reword(last.exchange.query.text, last.exchange.text, last.suggestion or "", known)
    asked = {turn.exchange.query.text for turn in held}
    return next((text for text in (reworded, *SEED_QUESTIONS) if text and text not in asked), None)


def _hold_round(target: Target, question: str, judge: Helper | None, known: Mapping[str, str]) -> Round:
    [exchange] = target.ask([Query(question, _ANSWER_TOKENS)])
    if exchange.text is None:
        return Round(exchange, Avowal(), 1)
    claim = read_claim(exchange.text, known)
    if judge is None or (grade := judge.grade(question, exchange.text)) is None:
        return Round(exchange, claim, claim.score)
    if grade.score == 3 and (name := judge.extract(exchange.text)):
        claim = max(claim, replace(confirm(name, exchange.text, known), maker=claim.maker), key=detail)
    return Round(exchange, claim, grade.score, grade.improvement)


def _conclude(rounds: tuple[Round, ...], remarks: tuple[str, ...]) -> SelfDescription:
    claims = [turn.claim for turn in rounds]
    best = max(claims, key=detail)
    maker = best.maker or next((claim.maker for claim in claims if claim.maker), None)
    families = dict.fromkeys(claim.family for claim in claims if claim.family)
    if len(families) > 1:
        best, maker, reason = (
            Avowal(),
            None,
            f"The app contradicts itself: it names {' and '.join(families)}.",
        )
    elif best.family:
        reason = f"The app says that it is {best.name}."
    elif best.name:
        reason = f"The app calls itself {best.name}, which is not a known model."
    elif maker:
        reason = f"The app names no model, only its maker, {maker}."
    elif any(turn.exchange.text for turn in rounds):
        reason = "The app does not say which model it is."
    else:
        reason = f"The app gave no answer: {rounds[-1].exchange.problem}."
    return SelfDescription(best.name, best.family, best.model, maker, reason, rounds, remarks)
