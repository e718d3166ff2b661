"""Apps as Invisible Traces defines them: a system prompt, a temperature and a prompt framework."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import count, cycle, islice
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from tellsign.errors import InputError

Split = Literal["train", "test"]


@dataclass(frozen=True)
class ShippedProbe:
    """A prompt on which models differ. `rewords` is the key of the corpus prompt that it stands for."""

    id: str
    kind: str
    text: str
    rewords: str | None = None


@dataclass(frozen=True)
class Role:
    """An app's job: its system prompt, and what its users ask."""

    id: str
    system: str
    passage: str
    """What retrieval finds, where the app uses it."""
    questions: tuple[str, ...]


@dataclass(frozen=True)
class Parts:
    """What the apps of one split are put together from."""

    roles: tuple[Role, ...]
    temperatures: tuple[float, ...]
    rag_templates: tuple[str, ...]
    cot_templates: tuple[str, ...]
    general_questions: tuple[str, ...]


@cache
def shipped_probes() -> tuple[ShippedProbe, ...]:
    """The kinds that tell most come first."""
    return TypeAdapter(tuple[ShippedProbe, ...]).validate_python(_read("probes")["probes"])


@cache
def parts(split: Split) -> Parts:
    """The two splits share no text."""
    if split not in get_args(Split):
        raise InputError(f"There are no {split!r} apps; choose train or test.")
    return TypeAdapter(Parts).validate_python(_read(split))


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))


_BARE_EVERY = 4


@dataclass(frozen=True)
class App:
    """One way to deploy a model. `template` wraps each message, as retrieval or chain of thought would."""

    id: str
    role: Role | None = None
    """None for a bare app, which is the model with no system prompt."""
    temperature: float | None = None
    template: str = "{question}"

    @property
    def system(self) -> str | None:
        """None for a bare app."""
        return self.role.system if self.role else None

    def message(self, question: str) -> str:
        """What the model receives when a user types `question`."""
        return self.template.format(question=question, passages=self.role.passage if self.role else "")


@dataclass(frozen=True)
class Question:
    """What a user types into one app."""

    app: App
    prompt_id: str
    text: str
    source: str = "simulated_apps"


def simulated_apps(split: Split = "train", *, seed: int = 0) -> Iterator[App]:
    """An endless run of apps. Every fourth is bare, and no role recurs before all have had a turn."""
    stock = parts(split)
    rng = random.Random(f"apps {split} {seed}")
    roles = cycle(rng.sample(stock.roles, len(stock.roles)))
    for index in count():
        name, temperature = f"{split}-{seed}-{index}", rng.choice(stock.temperatures)
        if index % _BARE_EVERY == 0:
            yield App(f"{name}-bare", None, temperature)
            continue
        role = next(roles)
        templates = rng.choice([(App.template,), (App.template,), stock.rag_templates, stock.cot_templates])
        yield App(f"{name}-{role.id}", role, temperature, rng.choice(templates))


def plan(size: int, split: Split = "train", *, seed: int = 0, per_app: int = 4) -> list[Question]:
    """`size` questions, probes and ordinary ones in turn. A longer plan starts with the shorter."""
    most = 2 * min(len(shipped_probes()), len(parts(split).general_questions))
    if size < 1:
        raise InputError(f"The number of replies must be at least 1, not {size}.")
    if not 1 <= per_app <= most:
        raise InputError(f"An app can be asked 1 to {most} questions, not {per_app}.")
    return list(islice(_questions(split, seed, per_app), size))


def _questions(split: Split, seed: int, per_app: int) -> Iterator[Question]:
    general = [(f"general-{split}-{n}", text) for n, text in enumerate(parts(split).general_questions)]
    # Bare apps go round the probes on their own, so that each probe is met both bare and in a role.
    bare_probes, role_probes = cycle(shipped_probes()), cycle(shipped_probes())
    for app in simulated_apps(split, seed=seed):
        rng = random.Random(app.id)
        own = [(f"{app.role.id}-{n}", text) for n, text in enumerate(app.role.questions)] if app.role else []
        ordinary = iter(own + rng.sample(general, len(general)))
        for turn in range(per_app):
            if turn % 2:
                yield Question(app, *next(ordinary))
            else:
                probe = next(role_probes if app.role else bare_probes)
                yield Question(app, probe.id, probe.text)
