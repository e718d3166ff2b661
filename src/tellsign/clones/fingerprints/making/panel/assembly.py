"""The panel of one prompt: itself, its edits, and prompts that are no copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tellsign.clones.fingerprints.format import Kind, Member
from tellsign.clones.fingerprints.making.panel import wording
from tellsign.clones.fingerprints.making.panel.edits import edits
from tellsign.clones.fingerprints.making.panel.lookalikes import lookalikes, sibling
from tellsign.clones.fingerprints.making.panel.texts import texts

Panel = list[tuple[Member, str | None]]
"""None is an app without a system prompt."""

_LONGEST_UNRELATED = 400  # words


@dataclass(frozen=True)
class Effort:
    least_reach: float
    """The share of replies that must pass a node for it to be kept."""
    edits: int
    lookalikes: int
    siblings: int
    unrelated: int
    control_prompts: int


NORMAL = Effort(0.06, 10, 10, 2, 4, 14)
QUICK = Effort(0.12, 5, 4, 1, 2, 9)


def prompt_panel(
    prompt: str, contrasts: Sequence[str], fillers: list[str], effort: Effort, rng: Random
) -> Panel:
    bank = texts("unrelated")
    # The paper's search uses the first ten, so its pairs would tell them from the prompt too easily.
    unrelated = rng.sample(bank["prompts"][10:], effort.unrelated)
    unrelated[1::2] = [_lengthen(text, prompt, rng) for text in unrelated[1::2]]
    siblings = [
        sibling(prompt, rng.choice(bank["prompts"]), 0.5 if index else 1.0, rng)
        for index in range(effort.siblings)
    ]
    return [
        *_members("own", [prompt]),
        *_members("edit", edits(prompt, effort.edits, fillers, rng)),
        *_members("lookalike", [*contrasts, *lookalikes(prompt, effort.lookalikes, rng), *siblings]),
        *_members("unrelated", [*unrelated, rng.choice(bank["generic"]), None]),
    ]


def control_panel(effort: Effort, rng: Random) -> Panel:
    """Prompts of all sorts, some of which steer the first word. It serves every prompt on a model."""
    bank, openings = texts("unrelated"), texts("edits")["openings"]
    prompts: list[str | None] = [
        f"{text} {rng.choice(openings[index // 4])}" if index in (3, 5) else text
        for index, text in enumerate(rng.sample(bank["prompts"], effort.control_prompts))
    ]
    prompts[4] = None
    return _members("unrelated", prompts)


def _members(kind: Kind, prompts: Sequence[str | None]) -> Panel:
    return [(Member(kind=kind), text) for text in prompts]


def _lengthen(text: str, prompt: str, rng: Random) -> str:
    """Mere length must not pass for likeness to a long prompt."""
    while len(wording.words(text)) < 0.6 * min(len(wording.words(prompt)), _LONGEST_UNRELATED):
        text += "\n\n" + rng.choice(texts("unrelated")["prompts"])
    return text
