"""What both neural classifiers share: a text encoder, settings, training, and storage."""

import hashlib
import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import safetensors.torch
import torch
import transformers
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import get_linear_schedule_with_warmup

from tellsign.base.arrays import Floats
from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, read_text, refuse_newer, write_folder
from tellsign.base.progress import Progress, silent
from tellsign.local.loading import choose_device, fetch, revision_of
from tellsign.logs.record import Reply

_BATCH = 16
# No real token is longer than this on average, so the rest of a huge reply need not be tokenised.
_CHARACTERS_A_TOKEN = 32


@dataclass(frozen=True)
class Encoder:
    """A Hugging Face network with its tokenizer."""

    network: Any
    tokenizer: Any
    revision: str
    max_tokens: int

    @classmethod
    def load(cls, name: str, max_tokens: int, device: str | None, revision: str | None = None) -> "Encoder":
        """Frozen and in float32. `revision` is the one that a stored classifier was trained on."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        place = choose_device(device)
        tokenizer = fetch(transformers.AutoTokenizer.from_pretrained, name, revision=revision)
        network = fetch(
            transformers.AutoModel.from_pretrained,
            name,
            revision=revision,
            dtype=torch.float32,
            use_safetensors=True,
        )
        # The hub serves the revision asked for; a folder holds whatever was last put there.
        found = revision if revision and not revision.startswith("sha256:") else revision_of(name)
        if revision not in (None, found):
            raise InputError(f"The weights in {name} have changed since the classifier was trained on them.")
        if max_tokens > (context := network.config.max_position_embeddings):
            raise InputError(f"{name} reads at most {context:,} tokens, not {max_tokens:,}.")
        return cls(network.to(place).eval().requires_grad_(False), tokenizer, found, max_tokens)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return torch.device(self.network.device)

    def tokens(self, texts: Sequence[str]) -> list[Tensor]:
        """The ids of each text's first `max_tokens` tokens."""
        limit = self.max_tokens * _CHARACTERS_A_TOKEN
        starts = (text[:limit].encode(errors="replace").decode() for text in texts)
        return [
            torch.tensor(self.tokenizer.encode(start, truncation=True, max_length=self.max_tokens))
            for start in starts
        ]


def pad(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows of [length, ...] as [rows, longest, ...], and a mask of [rows, longest] that marks their own."""
    padded = pad_sequence(list(rows), batch_first=True)
    mask = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return padded.to(device), mask.to(device)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """[rows, length, width] to [rows, width]."""
    return states.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


@torch.no_grad()
def map_batches(
    function: Callable[[Sequence[Tensor]], Sequence[Tensor] | Tensor],
    rows: Sequence[Tensor],
    stage: str,
    progress: Progress,
) -> list[Tensor]:
    """One result a row, in order and on the CPU. Rows of like length go together, to save padding."""
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    found: dict[int, Tensor] = {}
    for start in range(0, len(rows), _BATCH):
        batch = order[start : start + _BATCH]
        found.update(zip(batch, (out.cpu() for out in function([rows[i] for i in batch])), strict=True))
        progress(stage, len(found), len(rows))
    return [found[index] for index in range(len(rows))]


class Settings(BaseModel):
    """What both classifiers can be told. A wrong or unknown setting raises InputError."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    encoder: str
    """A Hugging Face id or folder."""
    max_tokens: Annotated[int, Field(ge=4)] = 512
    per_model: PositiveInt | None = None
    """Train on a seeded sample of at most this many replies a model."""
    seed: int = 0

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"The setting {fault['loc'][0]} is wrong: {fault['msg'].lower()}.") from error


@dataclass(frozen=True)
class Examples:
    """The replies that a classifier is trained on."""

    replies: list[Reply]
    labels: Tensor
    """For each reply, its model's place in `families`."""
    families: dict[str, str]
    """Each model's family."""

    @classmethod
    def choose(cls, replies: Iterable[Reply], settings: Settings) -> "Examples":
        """Check the labels, drop blank replies, and sample as the settings say."""
        groups: dict[str, list[Reply]] = defaultdict(list)
        families: dict[str, str] = {}
        for reply in replies:
            if not reply.model or not reply.family:
                raise InputError("Every training reply needs a model and a family.")
            if families.setdefault(reply.model, reply.family) != reply.family:
                raise InputError(f"{reply.model} is listed under {families[reply.model]} and {reply.family}.")
            if reply.response.strip():
                groups[reply.model].append(reply)
        if len(groups) < 2:
            raise InputError("Training needs replies from at least two models.")
        rng, models = random.Random(settings.seed), sorted(groups)
        sizes = [min(len(groups[model]), settings.per_model or len(groups[model])) for model in models]
        chosen = [
            reply
            for model, size in zip(models, sizes, strict=True)
            for reply in rng.sample(groups[model], size)
        ]
        labels = torch.repeat_interleave(torch.tensor(sizes))
        return cls(chosen, labels, {model: families[model] for model in models})


class Standardise(nn.Module):
    """Encoders give a few huge, near-constant dimensions that would drown out the rest."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        """Take the mean and spread of each dimension from [rows, width]."""
        self.centre.copy_(vectors.mean(0))
        self.spread.copy_(vectors.std(0).clamp(min=1e-3))

    def forward(self, vectors: Tensor) -> Tensor:
        """To zero mean and unit variance."""
        return (vectors - self.centre) / self.spread


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds weights, batches and dropout, and leaves the caller's random state as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def fit(
    rates: Sequence[tuple[nn.Module, float]], loss: Callable[[int], Tensor], steps: int, progress: Progress
) -> None:
    """Minimise `loss(step)` with AdamW, each module at its own peak learning rate."""
    trained = nn.ModuleList(module for module, _ in rates).train().requires_grad_(True)
    optimiser = torch.optim.AdamW([{"params": module.parameters(), "lr": rate} for module, rate in rates])
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    for step in range(steps):
        loss(step).backward()
        nn.utils.clip_grad_norm_(trained.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        progress("Training", step + 1, steps)
    trained.eval().requires_grad_(False)


def log_softmax(logits: Sequence[Tensor], present: Sequence[bool], models: int) -> Floats:
    """[len(present), models] from the logits of the rows that are present. The others favour no model."""
    table = torch.zeros(len(present), models)
    if logits:
        table[torch.tensor(present)] = torch.stack(list(logits))
    return table.log_softmax(1).numpy()


VERSION = 1

S = TypeVar("S", bound=Settings)


class _Header(BaseModel):
    format: str
    version: int


class _Card(_Header):
    settings: dict[str, object]
    revision: str
    families: Annotated[dict[str, str], Field(min_length=2)]
    """Each model's family, in the order of the outputs."""
    weights_sha256: str


class Classifier(ABC, Generic[S]):
    """The frozen part of the encoder is not stored; its name and revision are."""

    NAME: ClassVar[str]
    SETTINGS: type[S]
    _trained: nn.Module

    def __init__(self, settings: S, encoder: Encoder, families: dict[str, str]) -> None:
        self.settings = settings
        self.models = tuple(families)
        self.families = tuple(families.values())
        self._encoder = encoder

    @classmethod
    def train(
        cls,
        replies: Iterable[Reply],
        settings: S | None = None,
        *,
        device: str | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn from replies with a `model` and a `family`, on a GPU if there is one."""
        settings = settings or cls.SETTINGS()
        examples = Examples.choose(replies, settings)
        with _seeded(settings.seed):
            encoder = Encoder.load(settings.encoder, settings.max_tokens, device)
            classifier = cls(settings, encoder, examples.families)
            classifier._fit(examples, progress)
        return classifier

    @abstractmethod
    def _fit(self, examples: Examples, progress: Progress) -> None: ...

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """Write the trained weights and the settings. No training text is stored."""
        weights = safetensors.torch.save(self._trained.state_dict())
        card = _Card(
            format=f"tellsign-{self.NAME}",
            version=VERSION,
            settings=self.settings.model_dump(),
            revision=self._encoder.revision,
            families=dict(zip(self.models, self.families, strict=True)),
            weights_sha256=hashlib.sha256(weights).hexdigest(),
        )
        with write_folder(folder, overwrite=overwrite) as staged:
            (staged / f"{self.NAME}.safetensors").write_bytes(weights)
            (staged / f"{self.NAME}.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: StrPath, *, device: str | None = None) -> Self:
        """Also fetches the encoder, at the revision on which the classifier was trained."""
        path = Path(folder, f"{cls.NAME}.json")
        card = _read_card(path, f"tellsign-{cls.NAME}")
        weights = _read_weights(path.with_suffix(".safetensors"), card.weights_sha256)
        settings = cls.SETTINGS(**card.settings)
        encoder = Encoder.load(settings.encoder, settings.max_tokens, device, card.revision)
        classifier = cls(settings, encoder, card.families)
        try:
            classifier._trained.load_state_dict(safetensors.torch.load(weights))
        except (RuntimeError, SafetensorError) as error:
            raise InputError(f"{path} does not describe the weights beside it.") from error
        classifier._trained.eval()
        return classifier


def _read_card(path: Path, kind: str) -> _Card:
    text = read_text(path)
    try:
        header = _Header.model_validate_json(text)
        if header.format != kind:
            raise InputError(f"{path} does not describe a {kind} classifier.")
        refuse_newer(path, header.version, VERSION)
        return _Card.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"{path} is damaged; train the classifier again.") from error


def _read_weights(path: Path, digest: str) -> bytes:
    try:
        weights = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if hashlib.sha256(weights).hexdigest() != digest:
        raise InputError(f"{path} is damaged or belongs to another classifier; train it again.")
    return weights
