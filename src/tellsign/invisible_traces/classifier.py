"""What both neural classifiers share: settings, training, and storage as NAME.json and NAME.safetensors."""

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
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup

from tellsign.arrays import Floats
from tellsign.errors import InputError
from tellsign.files import StrPath, read_text, refuse_newer, write_folder
from tellsign.invisible_traces.encoder import Encoder
from tellsign.logs.record import Reply
from tellsign.progress import Progress, silent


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
def seeded(seed: int) -> Iterator[None]:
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
        with seeded(settings.seed):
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
