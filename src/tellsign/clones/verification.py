"""Is this app running a copy of my prompt? What the user has chooses the detector."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tellsign.clones.canary import CanaryDetector, PlantedKey
from tellsign.clones.detector import Check, Detector, DetectorName, Look, Verdict
from tellsign.clones.fingerprints import verification as fingerprinted
from tellsign.clones.leakage.detector import LeakageDetector
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.subjects import Sought, sort_out
from tellsign.errors import InputError
from tellsign.files import StrPath, read_text
from tellsign.identity import Reference
from tellsign.logs.reader import Replies, each_reply
from tellsign.progress import Progress, silent
from tellsign.targets import Exchange, Query, Rounds, Target, TargetSpec, Usage, is_sheet, open_target

_LARGEST_QUESTIONS = 1 << 20


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. The fields of the deciding check, such as `score`, can be read from it too."""

    verdict: Verdict
    reason: str
    queries: int
    """Those put to the app, in this run or for its transcript or sheet."""
    target: str
    detector: DetectorName
    checks: tuple[Check, ...]
    """One for each prompt, key or fingerprint. The one that decided comes first."""
    looks: tuple[Look, ...]
    """The leading score after each round."""
    waiting: int
    """Questions in the sheet that still need a reply."""
    caveats: tuple[str, ...]
    usage: Usage

    def __getattr__(self, name: str) -> Any:
        for check in vars(self).get("checks", ())[:1]:
            if name in vars(check):
                return getattr(check, name)
        raise AttributeError(f"This verification has no {name!r}.")


def verify(
    sought: Sought | Iterable[Sought],
    target: TargetSpec | None = None,
    *,
    replies: Replies | None = None,
    contrast: Prompt | StrPath | Iterable[Prompt | StrPath] = (),
    questions: StrPath | Iterable[str] = (),
    budget: int | None = None,
    reveal: bool = False,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Verification:
    """Check an app against one prompt, one planted key, or fingerprints.

    A string is a path; give the text of a prompt as `Prompt(text)`. With a prompt, `replies` are stored
    conversations, `contrast` are prompts whose wording is no evidence, and `questions` are your own, or a
    file with one a line. Only with `reveal` does the result hold text of the prompt, the queries or the app.
    """
    found = sort_out(sought)
    detector: Detector
    if found.prompts:
        if target is None and replies is None:
            raise InputError("Give an app to ask, or stored replies to read.")
        detector = LeakageDetector(
            _only(found.prompts),
            stored=None if replies is None else each_reply(replies),
            contrasts=_contrasts(contrast),
            questions=_questions(questions),
            reveal=reveal,
        )
    elif replies is not None or contrast or questions:
        raise InputError(
            "A key or a fingerprint has questions of its own; stored replies, contrast prompts and your own "
            "questions go with a prompt."
        )
    elif target is None:
        raise InputError("A key or a fingerprint needs an app to ask; give the target after it.")
    elif found.fingerprints:
        limit: Any = {} if budget is None else {"budget": budget}
        old: Any = fingerprinted.verify(
            found.fingerprints, target, reference=reference, progress=progress, **limit
        )
        return old  # type: ignore[no-any-return]
    elif len(found.keys) > 1:
        raise InputError("Check one key at a time.")
    else:
        detector = CanaryDetector(found.keys[0], reveal=reveal)
    return examine(detector, None if target is None else open_target(target), budget, progress)


def verify_planted(
    key: PlantedKey | StrPath,
    target: TargetSpec,
    *,
    budget: int | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> Verification:
    """`verify`, for a key from `plant`. Any other file is refused."""
    return examine(CanaryDetector(key, reveal=reveal), open_target(target), budget, progress)


def examine(
    detector: Detector, app: Target | None, budget: int | None = None, progress: Progress = silent
) -> Verification:
    """Ask the app what the detector wants to know, round after round, until it has decided."""
    judgement, looks = detector.judge(()), list[Look]()
    exchanges: Sequence[Exchange] = ()
    reason, waiting = None, 0
    if app:
        rounds = Rounds(app, detector.budget if budget is None else budget, progress)

        def plan(so_far: Sequence[Exchange]) -> Sequence[Query]:
            nonlocal judgement, exchanges
            if len(so_far) > len(exchanges):
                judgement, exchanges = detector.judge(so_far), tuple(so_far)
                for check in judgement.checks[:1]:
                    if check.calibration:
                        looks.append(Look(len(exchanges), check.score, check.calibration.threshold))
            return judgement.next_round[: None if is_sheet(app) else judgement.look_after]

        rounds.run(plan)
        unfinished = plan(rounds.exchanges)
        if judgement.verdict == "inconclusive":
            rounds.request_more()
            reason, waiting = rounds.trouble(), rounds.waiting.count if rounds.waiting else 0
            if unfinished and not reason and rounds.budget < detector.budget:
                reason = f"{judgement.reason} Raise the budget to ask more."
    return Verification(
        verdict=judgement.verdict,
        reason=reason or judgement.reason,
        queries=sum(bool(each.requests or each.replayed or each.text is not None) for each in exchanges),
        target=app.name if app else "stored replies",
        detector=detector.name,
        checks=judgement.checks,
        looks=tuple(looks),
        waiting=waiting,
        caveats=judgement.caveats,
        usage=Usage.of(exchanges),
    )


def _only(prompts: list[Prompt]) -> Prompt:
    distinct = {prompt.sha256: prompt for prompt in prompts if prompt.text.strip()}
    if not distinct:
        raise InputError("The prompt is empty.")
    if len(distinct) > 1:
        raise InputError(
            f"{len(distinct):,} different prompts were given; save the one that you mean as a .txt file, "
            "or check them all with `tellsign sweep`."
        )
    return distinct.popitem()[1]


def _contrasts(given: Prompt | StrPath | Iterable[Prompt | StrPath]) -> list[Prompt]:
    prompts = sort_out(given).prompts if given else []
    if given and not prompts:
        raise InputError("A contrast must be a prompt or a table of prompts.")
    return prompts


def _questions(given: StrPath | Iterable[str]) -> list[str]:
    if not isinstance(given, str | os.PathLike):
        return list(dict.fromkeys(filter(None, map(str.strip, given))))
    if found := _questions(read_text(given, limit=_LARGEST_QUESTIONS).splitlines()):
        return found
    raise InputError(f"{given} holds no question; write one a line.")
