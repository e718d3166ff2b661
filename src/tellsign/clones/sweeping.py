"""Which of these apps runs a copy of any of these prompts? Chooses the sweep by what the user has."""

from collections.abc import Iterable

from tellsign.clones.echoes.sweeping import PromptSweep, sweep_prompts
from tellsign.clones.fingerprints import sweeping as fingerprinted
from tellsign.clones.subjects import Sought, sort_out
from tellsign.clones.suspects import Suspects, named_apps
from tellsign.clones.verification import given_budget
from tellsign.errors import InputError
from tellsign.files import StrPath
from tellsign.identity import Reference
from tellsign.progress import Progress, silent


def sweep(
    sought: Sought | Iterable[Sought],
    suspects: Suspects | None = None,
    *,
    budget: int | None = None,
    reveal: bool = False,
    reference: Reference | StrPath | None = None,
    progress: Progress = silent,
) -> PromptSweep | fingerprinted.Sweep:
    """`sought` are prompts or fingerprints, and `suspects` targets, by name or not. `budget` is for each.

    Without suspects, it groups the near-copies among the prompts, and sends nothing.
    """
    limit, found = given_budget(budget), sort_out(sought)
    if found.keys:
        raise InputError("A sweep takes prompts or fingerprints; check a key with `tellsign verify`.")
    if found.fingerprints:
        return fingerprinted.sweep(
            found.fingerprints, suspects or (), reference=reference, progress=progress, **limit
        )
    apps = [] if suspects is None else named_apps(suspects)
    return sweep_prompts(found.prompts, apps, reveal=reveal, progress=progress, **limit)
