"""The public way to make fingerprints. Input is checked here, before PyTorch is even imported."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tellsign import extras
from tellsign.clones.format import Fingerprint, Method
from tellsign.clones.panel import wording
from tellsign.clones.panel.assembly import NORMAL, QUICK
from tellsign.clones.panel.writer import written_lookalikes
from tellsign.errors import InputError
from tellsign.files import StrPath, check_output
from tellsign.progress import Progress, silent
from tellsign.targets import Target

if TYPE_CHECKING:
    from tellsign.clones.maker import Maker

_CONTRASTS_FOR_OTHER_LANGUAGES = 8
_MOST_CONTRASTS = 100


@dataclass(frozen=True)
class Options:
    method: Method = "contrastive"
    seed: int | None = None
    """Whoever knows it and the prompt can work out the queries. By default it is random and not kept."""
    contrasts: Sequence[str] = ()
    """Prompts that must not be taken for a copy, such as those of honest competitors."""
    writer: Target | None = None
    """A model to write more of them. It is told the prompt's job title and topic words."""
    pairs: int = 5
    """For the paper's method."""
    quick: bool = False
    """A smaller search and calibration, at about a third of the cost."""
    device: str | None = None


@dataclass(frozen=True)
class Row:
    number: int
    status: Literal["made", "kept", "failed"]
    path: Path | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Batch:
    rows: tuple[Row, ...]


_DEFAULTS = Options()


def fingerprint(
    prompt: str, model: str, options: Options = _DEFAULTS, *, progress: Progress = silent
) -> Fingerprint:
    """Fingerprint the text of a system prompt on a Hugging Face chat model, given by id or folder."""
    prompt = _checked(prompt, options)
    return _make(_maker(model, options), prompt, options, progress)


def fingerprint_many(
    prompts: Sequence[str],
    model: str,
    folder: StrPath,
    options: Options = _DEFAULTS,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Batch:
    """One file a prompt. Files from an earlier run are kept, and a bad prompt does not stop the rest."""
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file; a table of prompts needs a folder as its output.")
    check_output(Path(folder) / "fingerprint", overwrite=True)
    maker = _maker(model, options)
    rows = []
    for number, prompt in enumerate(prompts, 1):
        progress("Prompts", number - 1, len(prompts))
        # The name follows the content, so a changed row is never mistaken for a finished one.
        digest = hashlib.sha256(f"{model} {options.method} {prompt.strip()}".encode()).hexdigest()
        path = Path(folder) / f"{number:04d}-{digest[:8]}.json"
        try:
            if path.exists() and not overwrite:
                Fingerprint.load(path)
                rows.append(Row(number, "kept", path))
            else:
                _make(maker, _checked(prompt, options), options, progress).save(path, overwrite=overwrite)
                rows.append(Row(number, "made", path))
        except InputError as error:
            rows.append(Row(number, "failed", problem=str(error)))
    progress("Prompts", len(prompts), len(prompts))
    return Batch(tuple(rows))


def _checked(prompt: str, options: Options) -> str:
    prompt = prompt.strip()
    if not prompt:
        raise InputError("The prompt is empty.")
    if options.method == "contrastive" and wording.is_generic(prompt):
        raise InputError(
            "This prompt is too generic to fingerprint: honest authors would write much the same words."
        )
    enough = options.writer is not None or len(options.contrasts) >= _CONTRASTS_FOR_OTHER_LANGUAGES
    if not wording.is_english(prompt) and not enough:
        raise InputError(
            "Look-alikes are built for English prose only, so any prompt in this one's language would pass "
            f"for a copy; give at least {_CONTRASTS_FOR_OTHER_LANGUAGES} prompts like it with --contrast, "
            "or a model to write them with --writer."
        )
    return prompt


def _maker(model: str, options: Options) -> "Maker":
    if options.method not in ("contrastive", "paper"):
        raise InputError(f"The method is contrastive or paper, not {options.method!r}.")
    if not 1 <= options.pairs <= 50:
        raise InputError("The number of pairs must be between 1 and 50.")
    if len(options.contrasts) > _MOST_CONTRASTS:
        raise InputError(f"At most {_MOST_CONTRASTS} contrast prompts can be used.")
    extras.require("local", "Making a fingerprint")
    from tellsign.clones.engine.scorer import Scorer
    from tellsign.clones.maker import Maker
    from tellsign.local.chat_model import ChatModel

    scorer = Scorer(ChatModel.load(model.removeprefix("hf:"), device=options.device))
    return Maker(scorer, QUICK if options.quick else NORMAL, options.seed)


def _make(maker: "Maker", prompt: str, options: Options, progress: Progress) -> Fingerprint:
    written = written_lookalikes(prompt, options.writer) if options.writer else []
    contrasts = [text.strip() for text in (*options.contrasts, *written) if text.strip() not in ("", prompt)]
    return maker.make(
        prompt, method=options.method, contrasts=contrasts, pairs=options.pairs, progress=progress
    )
