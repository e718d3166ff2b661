"""Makes fingerprints, one or many. Input is checked here, before PyTorch is even imported."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from tellsign.base import extras
from tellsign.base.cluster import Cluster, connected
from tellsign.base.errors import InputError, TellsignError
from tellsign.base.files import StrPath, check_output
from tellsign.base.progress import Progress, silent
from tellsign.clones.promprint import wording
from tellsign.clones.promprint.contrasts import written_lookalikes
from tellsign.clones.promprint.fingerprint import Fingerprint, Method
from tellsign.clones.promprint.hits import WITHOUT_A_FINGERPRINT
from tellsign.targets import TargetSpec, open_target

_CONTRASTS_FOR_OTHER_LANGUAGES = 8
_MOST_CONTRASTS, _MOST_PAIRS, _LONGEST_PREFIX = 100, 50, 1000
_PAIRS = 5
_CPUS_AN_ACTOR = 2  # Memory, not cores, limits how many copies of a model a node holds.
_HOSTED = re.compile(
    r"://|\.toml$|^(?:(?:openai|anthropic|google|x-?ai|models)[/.])?(?:gpt-(?!oss)|chatgpt|o\d|claude|gemini|grok)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Options:
    """How to make a fingerprint."""

    method: Method = "contrastive"
    seed: int | None = None
    """Whoever knows it and the prompt can work out the queries. By default it is random and not kept."""
    contrasts: Sequence[str] = ()
    """Prompts that must not be taken for a copy, such as those of honest competitors."""
    writer: TargetSpec | None = None
    """A model to write more of them. It is told the prompt's job title and topic words."""
    pairs: int | None = None
    """How many to search for."""
    quick: bool = False
    """A shorter search, against fewer prompts."""
    device: str | None = None
    prefix: str | None = None
    """Text that starts every query but the controls."""


_DEFAULTS = Options()


@dataclass(frozen=True)
class BatchRow:
    """What became of one prompt of a table."""

    number: int
    status: Literal["made", "kept", "failed"]
    path: Path | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Batch:
    """The result of `fingerprint_many`."""

    rows: tuple[BatchRow, ...]


def fingerprint(
    prompt: str, model: str, options: Options = _DEFAULTS, *, progress: Progress = silent
) -> Fingerprint:
    """Fingerprint the text of a system prompt on a Hugging Face chat model, given by id or folder."""
    _check_request(model, options)
    prompt = _checked(prompt, options)
    make = _start(model, options, progress)  # before a writer is paid
    return make(_order(prompt, options))


def fingerprint_many(
    prompts: Sequence[str],
    model: str,
    folder: StrPath,
    options: Options = _DEFAULTS,
    *,
    overwrite: bool = False,
    ray: str | None = None,
    progress: Progress = silent,
) -> Batch:
    """One file a prompt. Files from an earlier run are kept, and a bad prompt does not stop the rest.

    `ray` is the address of a cluster to work on.
    """
    _check_request(model, options)
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file; a table of prompts needs a folder as its output.")
    check_output(folder / "fingerprint", overwrite=True)
    paths = {n: folder / _name(n, prompt, model, options) for n, prompt in enumerate(prompts, 1)}
    rows = {n: _kept(n, path) for n, path in paths.items() if path.exists() and not overwrite}

    def orders() -> Iterator[tuple[int, _Order]]:
        for number in sorted(paths.keys() - rows.keys()):
            try:
                yield number, _order(_checked(prompts[number - 1], options), options)
            except InputError as error:
                rows[number] = BatchRow(number, "failed", problem=str(error))

    progress("Prompts", len(rows), len(prompts))
    if len(rows) < len(prompts):
        with connected(ray) as cluster:
            for number, made in _make_all(orders(), model, options, cluster, progress):
                if isinstance(made, Fingerprint):
                    made.save(paths[number], overwrite=True)
                    rows[number] = BatchRow(number, "made", paths[number])
                else:
                    rows[number] = BatchRow(number, "failed", problem=str(made))
                progress("Prompts", len(rows), len(prompts))
    progress("Prompts", len(rows), len(prompts))
    return Batch(tuple(rows[number] for number in paths))


@dataclass(frozen=True)
class _Order:
    prompt: str = field(repr=False)
    contrasts: tuple[str, ...] = field(repr=False)


def _order(prompt: str, options: Options) -> _Order:
    written = written_lookalikes(prompt, open_target(options.writer)) if options.writer else []
    contrasts = (text.strip() for text in (*options.contrasts, *written))
    return _Order(prompt, tuple(text for text in contrasts if text not in ("", prompt)))


def _start(model: str, options: Options, progress: Progress = silent) -> Callable[[_Order], Fingerprint]:
    """Load the model, in this process or in a Ray actor."""
    extras.require("local", "Making a fingerprint")
    from tellsign.clones.promprint.maker import NORMAL, QUICK, Maker
    from tellsign.local.chat_model import ChatModel

    try:
        loaded = ChatModel.load(model.removeprefix("hf:"), device=options.device)
    except InputError as error:
        raise InputError(f"{error} {WITHOUT_A_FINGERPRINT}") from error
    effort, pairs = QUICK if options.quick else NORMAL, options.pairs or _PAIRS
    maker = Maker(loaded, options.method, effort, prefix=options.prefix, seed=options.seed)
    return lambda order: maker.make(order.prompt, order.contrasts, pairs, progress)


def _make_all(
    orders: Iterator[tuple[int, _Order]],
    model: str,
    options: Options,
    cluster: Cluster | None,
    progress: Progress,
) -> Iterator[tuple[int, Fingerprint | TellsignError]]:
    if cluster:
        # The writer and its key stay here.
        start = partial(_start, model, replace(options, writer=None, contrasts=()))
        yield from cluster.run(start, orders, cpus=_CPUS_AN_ACTOR, use_gpus=options.device != "cpu")
        return
    make = _start(model, options, progress)
    for number, order in orders:
        try:
            yield number, make(order)
        except InputError as error:
            yield number, error


def _name(number: int, prompt: str, model: str, options: Options) -> str:
    """It follows the content, so a changed row is never mistaken for a finished one."""
    digest = hashlib.sha256(f"{model} {options.method} {prompt.strip()}".encode()).hexdigest()
    return f"{number:04d}-{digest[:8]}.json"


def _kept(number: int, path: Path) -> BatchRow:
    try:
        Fingerprint.load(path)
    except InputError as error:
        return BatchRow(number, "failed", problem=str(error))
    return BatchRow(number, "kept", path)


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
            f"for a copy; give at least {_CONTRASTS_FOR_OTHER_LANGUAGES} contrast prompts like it, "
            "or a writer to make them."
        )
    return prompt


def _check_request(model: str, options: Options) -> None:
    if _HOSTED.search(model) and not Path(model).is_dir():
        # The name is left out: a URL may hold a key.
        raise InputError(
            "That names an app or a hosted model, but a fingerprint is computed from a model's weights. "
            + WITHOUT_A_FINGERPRINT
        )
    if options.method not in ("contrastive", "paper"):
        raise InputError(f"The method is contrastive or paper, not {options.method!r}.")
    if options.pairs is not None and not 1 <= options.pairs <= _MOST_PAIRS:
        raise InputError(f"The number of pairs must be between 1 and {_MOST_PAIRS}.")
    if len(options.prefix or "") > _LONGEST_PREFIX:
        raise InputError(f"The prefix is longer than {_LONGEST_PREFIX:,} characters.")
    if len(options.contrasts) > _MOST_CONTRASTS:
        raise InputError(f"At most {_MOST_CONTRASTS} contrast prompts can be used.")
