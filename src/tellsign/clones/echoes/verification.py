"""Is this app running a copy of this prompt? Asks in rounds until the answer is known."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tellsign.clones.calibration import FALSE_ALARMS, Calibration
from tellsign.clones.echoes import reasons
from tellsign.clones.echoes.asking import Questioning
from tellsign.clones.echoes.index import keys_of
from tellsign.clones.echoes.judging import Judgement, honest_scores, is_too_plain, judge
from tellsign.clones.echoes.matching import Heard
from tellsign.clones.echoes.questions import MOST_QUESTIONS, next_round
from tellsign.clones.echoes.result import Look, PromptVerification, echoes_of
from tellsign.clones.echoes.stored import read_stored
from tellsign.clones.echoes.wording import Wording
from tellsign.clones.prompts.prompt import Prompt
from tellsign.errors import InputError
from tellsign.logs.given import Replies, each_reply
from tellsign.progress import Progress, silent
from tellsign.targets import TargetSpec, Usage, open_target


def verify_prompt(
    prompt: Prompt,
    target: TargetSpec | None = None,
    *,
    replies: Replies | None = None,
    contrast: Iterable[Prompt] = (),
    budget: int = MOST_QUESTIONS,
    reveal: bool = False,
    progress: Progress = silent,
) -> PromptVerification:
    """What the prompt shares with a `contrast` prompt, such as its template, counts for nothing."""
    if target is None and replies is None:
        raise InputError("Give an app to ask, or stored replies to read (--replies).")
    wording = Wording(prompt, {key for other in contrast for key in keys_of(other)[1]})
    bar = honest_scores().bar(FALSE_ALARMS)
    questioning = None if target is None else Questioning(open_target(target), min(budget, MOST_QUESTIONS))
    stored, caveats = read_stored(() if replies is None else each_reply(replies))

    judgement, looks = judge(wording, stored, (), bar), list[Look]()
    too_plain = judgement.outcome != "clone" and is_too_plain(wording, bar)
    if questioning and not too_plain:
        judgement, looks = question(wording, questioning, bar, stored, progress)
    result = PromptVerification(
        verdict="inconclusive",
        reason=reasons.reason(judgement, bar, was_asked=bool(questioning)),
        queries=len(questioning.exchanges) if questioning else 0,
        target=questioning.app.name if questioning else "stored replies",
        prompt_sha256=wording.sha256,
        score=round(judgement.tally.score, 2),
        calibration=bar,
        echoes=echoes_of(wording, judgement.tally, reveal=reveal),
        looks=tuple(looks),
        stored_replies=len(stored),
        waiting=0,
        caveats=(*caveats, *reasons.caveats(wording)),
        usage=Usage.of(questioning.exchanges if questioning else ()),
    )
    if judgement.outcome == "clone" or judgement.outcome == "different":
        return replace(result, verdict=judgement.outcome)
    if too_plain:
        return replace(result, reason=reasons.TOO_PLAIN)
    if not questioning:
        return result if stored else replace(result, reason="The log holds no reply that could be read.")
    questioning.request_more()
    cut_short = budget < MOST_QUESTIONS and result.queries >= budget
    return replace(
        result,
        reason=questioning.trouble() or result.reason + " Raise --budget to ask more." * cut_short,
        waiting=questioning.waiting.count if questioning.waiting else 0,
    )


def question(
    wording: Wording,
    questioning: Questioning,
    bar: Calibration,
    stored: Sequence[Heard] = (),
    progress: Progress = silent,
) -> tuple[Judgement, list[Look]]:
    """The procedure that the calibration covers, early stops included."""
    judgement, looks = judge(wording, stored, (), bar), []
    while judgement.outcome not in ("clone", "different") and questioning.can_go_on:
        if not (questions := next_round(wording, questioning.asked, judgement.tally)):
            break
        progress("Asking the app", len(questioning.exchanges), questioning.budget)
        questioning.ask(questions)
        judgement = judge(wording, stored, questioning.answers, bar)
        looks.append(Look(len(questioning.exchanges), round(judgement.tally.score, 2)))
    progress("Asking the app", len(questioning.exchanges), len(questioning.exchanges))
    return judgement, looks
