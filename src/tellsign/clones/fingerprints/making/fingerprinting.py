"""The public way to make fingerprints. Input is checked here, before PyTorch is even imported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tellsign import extras
from tellsign.clones.fingerprints.conclusion import WITHOUT_A_FINGERPRINT
from tellsign.clones.fingerprints.format import Fingerprint, Method
from tellsign.clones.fingerprints.making.panel import wording
from tellsign.clones.fingerprints.making.panel.assembly import NORMAL, QUICK
from tellsign.clones.fingerprints.making.panel.writer import written_lookalikes
from tellsign.clones.fingerprints.making.sharing import Sharing
from tellsign.errors import InputError
from tellsign.progress import Progress, silent
from tellsign.targets import Target

_CONTRASTS_FOR_OTHER_LANGUAGES = 8
_MOST_CONTRASTS = 100
_HOSTED = re.compile(
    r"://|\.toml$|^(?:(?:openai|anthropic|google|x-?ai|models)[/.])?(?:gpt-(?!oss)|chatgpt|o\d|claude|gemini|grok)",
    re.IGNORECASE,
)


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
    """A smaller panel and smaller trees."""
    device: str | None = None


DEFAULTS = Options()


def fingerprint(
    prompt: str, model: str, options: Options = DEFAULTS, *, progress: Progress = silent
) -> Fingerprint:
    """Fingerprint the text of a system prompt on a Hugging Face chat model, given by id or folder."""
    check_request(model, options)
    prompt = checked(prompt, options)
    workshop = Workshop(model, options)  # before a writer is paid
    return workshop.make(prepare(prompt, options), progress)


@dataclass(frozen=True)
class Order:
    prompt: str = field(repr=False)
    contrasts: tuple[str, ...] = field(repr=False)


class Workshop:
    """One loaded model, in this process or in a Ray actor."""

    def __init__(self, model: str, options: Options, sharing: Sharing | None = None) -> None:
        extras.require("local", "Making a fingerprint")
        from tellsign.clones.fingerprints.making.maker import Maker
        from tellsign.local.chat_model import ChatModel
        from tellsign.local.engine.scorer import Scorer

        try:
            scorer = Scorer(ChatModel.load(model.removeprefix("hf:"), device=options.device))
        except InputError as error:
            raise InputError(f"{error} {WITHOUT_A_FINGERPRINT}") from error
        self._maker = Maker(scorer, QUICK if options.quick else NORMAL, options.seed, sharing)
        self._method, self._pairs = options.method, options.pairs

    def make(self, order: Order, progress: Progress = silent) -> Fingerprint:
        return self._maker.make(
            order.prompt, method=self._method, contrasts=order.contrasts, pairs=self._pairs, progress=progress
        )


def prepare(prompt: str, options: Options) -> Order:
    """`prompt` has been `checked`."""
    written = written_lookalikes(prompt, options.writer) if options.writer else []
    contrasts = (text.strip() for text in (*options.contrasts, *written))
    return Order(prompt, tuple(text for text in contrasts if text not in ("", prompt)))


def checked(prompt: str, options: Options) -> str:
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


def check_request(model: str, options: Options) -> None:
    if _HOSTED.search(model) and not Path(model).is_dir():
        # The name is left out: a URL may hold a key.
        raise InputError(
            "--model names an app or a hosted model, but a fingerprint is computed from a model's weights. "
            + WITHOUT_A_FINGERPRINT
        )
    if options.method not in ("contrastive", "paper"):
        raise InputError(f"The method is contrastive or paper, not {options.method!r}.")
    if not 1 <= options.pairs <= 50:
        raise InputError("The number of pairs must be between 1 and 50.")
    if len(options.contrasts) > _MOST_CONTRASTS:
        raise InputError(f"At most {_MOST_CONTRASTS} contrast prompts can be used.")
