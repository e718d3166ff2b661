"""Is this app running a copy of my prompt? Chooses the check by what the user has."""

from collections.abc import Iterable
from typing import TypedDict

from tellsign.clones.echoes.result import PromptVerification
from tellsign.clones.echoes.verification import verify_prompt
from tellsign.clones.fingerprints import verification as fingerprinted
from tellsign.clones.planting import PlantedVerification, verify_planted
from tellsign.clones.prompts.prompt import Prompt
from tellsign.clones.subjects import Sought, sort_out
from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.identity import Reference
from tellsign.logs.given import Replies
from tellsign.progress import Progress, silent
from tellsign.targets import TargetSpec

AnyVerification = PromptVerification | PlantedVerification | fingerprinted.Verification


class Budget(TypedDict, total=False):
    budget: int


def verify(
    sought: Sought | Iterable[Sought],
    target: TargetSpec | None = None,
    *,
    replies: Replies | None = None,
    contrast: Prompt | StrPath | Iterable[Prompt | StrPath] = (),
    budget: int | None = None,
    reveal: bool = False,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> AnyVerification:
    """`sought` is one prompt, one planted key, or fingerprints. A string is a path; text is `Prompt(text)`.

    `replies` and `contrast` go with a prompt, and `reference` with fingerprints. Without `reveal`, the result
    for a prompt or a key holds no text of it. Every result has `verdict`, `reason`, `queries` and `usage`.
    """
    limit, found = given_budget(budget), sort_out(sought)
    if found.prompts:
        return verify_prompt(
            _only(found.prompts),
            target,
            replies=replies,
            contrast=_contrasts(contrast),
            reveal=reveal,
            progress=progress,
            **limit,
        )
    kind = "A key" if found.keys else "A fingerprint"
    if replies is not None or contrast:
        raise InputError(f"{kind} has questions of its own; --replies and --contrast go with a prompt.")
    if target is None:
        raise InputError(f"{kind} needs an app to ask; give the target after it.")
    if found.fingerprints:
        return fingerprinted.verify(
            found.fingerprints, target, reference=reference, progress=progress, **limit
        )
    if len(found.keys) > 1:
        raise InputError("Check one key at a time.")
    return verify_planted(found.keys[0], target, reveal=reveal, progress=progress, **limit)


def given_budget(budget: int | None) -> Budget:
    """As keyword arguments, since each check has its own default."""
    if budget is None:
        return {}
    fingerprinted.check_budget(budget)
    return {"budget": budget}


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
        raise InputError("--contrast takes a prompt or a table of prompts.")
    return prompts
