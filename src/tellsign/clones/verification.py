"""Is this app running a copy of my prompt? What the user has chooses the detector."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text
from tellsign.base.progress import Progress, silent
from tellsign.clones.canary import CanaryDetector, PlantedKey
from tellsign.clones.detector import Check, Detector, DetectorName, Judgement, Look, Verdict
from tellsign.clones.leakage.detector import LeakageDetector
from tellsign.clones.promprint.detector import PromprintDetector
from tellsign.clones.promprint.fingerprint import Fingerprint
from tellsign.clones.prompts import stored_kind
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.prompts.reading import read_prompts
from tellsign.identity import Identification, Reference, identify
from tellsign.logs.reader import Replies, each_reply
from tellsign.targets import (
    Exchange,
    Metadata,
    Query,
    Rounds,
    Target,
    TargetArguments,
    TargetSpec,
    Usage,
    check_arguments,
    is_sheet,
    open_target,
)

Sought = Prompt | Fingerprint | PlantedKey | StrPath
"""What is looked for in an app. A string is a path."""


@dataclass
class Sorting:
    """What the user gave, by kind."""

    fingerprints: list[Fingerprint | StrPath] = field(default_factory=list)
    keys: list[PlantedKey | StrPath] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)


def sort_out(given: Sought | Iterable[Sought]) -> Sorting:
    """Exactly one of the result's lists has anything in it."""
    found = Sorting()
    for item in (
        [given] if isinstance(given, Prompt | Fingerprint | PlantedKey | str | os.PathLike) else given
    ):
        if isinstance(item, Prompt):
            found.prompts.append(item)
        elif isinstance(item, Fingerprint):
            found.fingerprints.append(item)
        elif isinstance(item, PlantedKey):
            found.keys.append(item)
        elif (kind := _kind(item)) == "fingerprint":
            found.fingerprints.append(item)
        elif kind == "key":
            found.keys.append(item)
        else:  # The reader refuses Tellsign's other files, and pieces of any.
            found.prompts += read_prompts(item)
    kinds = [name for name, items in vars(found).items() if items]
    if not kinds:
        raise InputError("No prompt, key or fingerprint was given.")
    if len(kinds) > 1:
        raise InputError(
            f"The files hold both {kinds[0]} and {kinds[1]}; check each kind in a run of its own."
        )
    return found


def _kind(path: StrPath) -> str | None:
    text = os.fspath(path)
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
        return "fingerprint" if Path(text).is_dir() else stored_kind(text)
    # It may be a secret prompt, which no message may quote.
    if "\n" in text or len(text) > 200 or (len(text.split()) > 3 and not Path(text).suffix[1:].isalnum()):
        raise InputError(
            "No file has that name. If it is the prompt itself, save it to a file, or in Python pass "
            "tellsign.Prompt(text)."
        )
    return None


_LARGEST_QUESTIONS = 1 << 20
_IDENTIFY_BUDGET = 8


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
    identification: Identification | None = None
    """Of an app that runs none of the fingerprints' models."""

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
    **options: Unpack[TargetArguments],
) -> Verification:
    """Check an app against one prompt, one planted key, or fingerprints.

    A string is a path; give the text of a prompt as `Prompt(text)`. With a prompt, `replies` are stored
    conversations, `contrast` are prompts whose wording is no evidence, and `questions` are your own, or a
    file with one a line. Only with `reveal` does the result hold text of the prompt, the queries or the app.
    `options` are those of `open_target`.
    """
    check_arguments(options)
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
        detector = PromprintDetector(found.fingerprints, reveal=reveal)
    elif len(found.keys) > 1:
        raise InputError("Check one key at a time.")
    else:
        detector = CanaryDetector(found.keys[0], reveal=reveal)
    return examine(
        detector, None if target is None else open_target(target, **options), budget, reference, progress
    )


def verify_planted(
    key: PlantedKey | StrPath,
    target: TargetSpec,
    *,
    budget: int | None = None,
    reveal: bool = False,
    progress: Progress = silent,
    **options: Unpack[TargetArguments],
) -> Verification:
    """`verify`, for a key from `plant`. Any other file is refused."""
    check_arguments(options)
    detector = CanaryDetector(key, reveal=reveal)
    return examine(detector, open_target(target, **options), budget, progress=progress)


def examine(
    detector: Detector,
    app: Target | None,
    budget: int | None = None,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> Verification:
    """Ask the app what the detector wants to know, round after round, until it has decided."""
    judgement, looks = detector.judge(()), list[Look]()
    if app is None:
        return _result(detector, judgement, "stored replies")
    rounds = Rounds(app, detector.budget if budget is None else budget, progress)

    def look(answered: Sequence[Exchange]) -> None:
        nonlocal judgement
        judgement = detector.judge(rounds.exchanges)
        for check in judgement.checks[:1]:
            if answered and check.calibration:
                looks.append(Look(len(rounds.exchanges), check.score, check.calibration.threshold))

    rounds.run(lambda _: judgement.next_round[: None if is_sheet(app) else judgement.look_after], look)
    result = _result(detector, judgement, app.name, rounds.exchanges, looks)
    if judgement.verdict != "inconclusive":
        return result
    rounds.request_more()
    if trouble := rounds.trouble():
        return replace(result, reason=trouble, waiting=rounds.waiting.count if rounds.waiting else 0)
    if judgement.next_round:
        return replace(result, reason=f"{result.reason} Raise the budget to ask more.")
    if rounds.left and any(check.finding == "other model" for check in judgement.checks[:1]):
        muted, left = _Muted(app), min(rounds.left, _IDENTIFY_BUDGET)
        found = identify(muted, budget=left, reference=reference, rounds=0, progress=progress)
        return replace(
            _result(detector, judgement, app.name, [*rounds.exchanges, *muted.exchanges], looks),
            reason=f"{result.reason} On which model it runs: {found.reason}",
            identification=replace(found, exchanges=(), habits=()),
        )
    return result


def _result(
    detector: Detector,
    judgement: Judgement,
    target: str,
    exchanges: Sequence[Exchange] = (),
    looks: Sequence[Look] = (),
) -> Verification:
    return Verification(
        verdict=judgement.verdict,
        reason=judgement.reason,
        queries=sum(bool(each.requests or each.replayed or each.text is not None) for each in exchanges),
        target=target,
        detector=detector.name,
        checks=judgement.checks,
        looks=tuple(looks),
        waiting=0,
        caveats=judgement.caveats,
        usage=Usage.of(exchanges),
    )


class _Muted:
    """Passes on replies, but no error text and no model name: these may quote a secret query."""

    def __init__(self, app: Target) -> None:
        self.name, self._app = app.name, app
        self.exchanges: list[Exchange] = []

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        exchanges = self._app.ask(queries)
        self.exchanges += [exchange for exchange in exchanges if not exchange.absent]
        return [
            replace(each, problem=each.cause, claimed_model=None, metadata=Metadata()) for each in exchanges
        ]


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
