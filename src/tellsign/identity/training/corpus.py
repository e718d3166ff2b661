"""Labelled replies, checked and arranged for training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tellsign.base.arrays import Indices
from tellsign.base.errors import InputError
from tellsign.evidence.style.embedding import MAX_CHARACTERS, is_language_code, prepare
from tellsign.evidence.style.readings import prose_of
from tellsign.evidence.table import NO_FAMILY
from tellsign.identity.catalogue import MIN_REPLIES, digest, prompt_key
from tellsign.logs import Reply
from tellsign.text import language_of, near_duplicates

_UNSTATED = "unstated"

_MAX_REPLIES = 400
"""For one model in one source and language. More hardly move its mean."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """The replies of one language, sorted by model and source. Labels are numbers."""

    replies: list[Reply]
    models: Indices
    sources: Indices
    prompts: Indices
    kin: Indices
    """For each model of the reference, a number that it shares with the rest of its family."""

    @classmethod
    def arrange(cls, replies: Iterable[Reply], families: dict[str, str]) -> "Corpus":
        """`families` maps the reference's models, in its order, to their families."""
        numbers = {model: number for number, model in enumerate(families)}
        ordered = sorted(replies, key=lambda reply: (numbers[str(reply.model)], reply.source))
        return cls(
            ordered,
            np.array([numbers[str(reply.model)] for reply in ordered]),
            _numbers(str(reply.source) for reply in ordered),
            _numbers(digest(reply.source, reply.prompt_id) for reply in ordered),
            _kinship(families),
        )

    @cached_property
    def cells(self) -> Indices:
        """A number for each pair of a model and a source."""
        return np.unique(self.models << 32 | self.sources, return_inverse=True)[1]

    @cached_property
    def families(self) -> dict[int, str]:
        """By the model's number."""
        models, first = np.unique(self.models, return_index=True)
        return {int(model): str(self.replies[row].family) for model, row in zip(models, first, strict=True)}

    @cached_property
    def source_names(self) -> tuple[str, ...]:
        """In the order of their numbers."""
        return tuple(sorted({str(reply.source) for reply in self.replies}))

    @property
    def texts(self) -> list[str]:
        """Each model's own prose, in the order of `replies`."""
        return [reply.response for reply in self.replies]


def _numbers(labels: Iterable[str]) -> Indices:
    return np.unique(list(labels), return_inverse=True)[1]


def _kinship(families: dict[str, str]) -> Indices:
    return _numbers(
        f"model {m}" if family == NO_FAMILY else f"family {family}" for m, family in families.items()
    )


def gather(replies: Iterable[Reply], seed: int) -> tuple[dict[str, list[Reply]], Counter[str]]:
    """The models' own prose, distinct and fully labelled, by language; and counts of the rest by reason."""
    skipped: Counter[str] = Counter()
    given, families = _by_model_and_source(replies, skipped)
    cells: dict[tuple[str, str, str], dict[str, Reply]] = defaultdict(dict)
    for (model, source), cell in given.items():
        for key, language, reply in _usable(cell, skipped):
            cells[language, model, source][key] = reply
    sizes: Counter[tuple[str, str]] = Counter()
    for (language, model, _), cell in cells.items():
        sizes[language, model] += len(cell)
    languages: dict[str, list[Reply]] = defaultdict(list)
    for (language, model, source), cell in sorted(cells.items()):
        if sizes[language, model] < MIN_REPLIES:
            skipped[f"a model with fewer than {MIN_REPLIES} distinct replies"] += len(cell)
            continue
        kept = _spread(cell, seed)
        skipped[f"beyond {_MAX_REPLIES} for a model in a source"] += len(cell) - len(kept)
        family = families.get(model, model)
        languages[language] += (replace(reply, family=family, source=source, lang=language) for reply in kept)
    return languages, +skipped


def _by_model_and_source(
    replies: Iterable[Reply], skipped: Counter[str]
) -> tuple[dict[tuple[str, str], dict[str, Reply]], dict[str, str]]:
    """Each cell's replies by their digests, and each model's family."""
    cells: dict[tuple[str, str], dict[str, Reply]] = defaultdict(dict)
    families: dict[str, str] = {}
    for reply in replies:
        if not reply.model:
            skipped["no model"] += 1
            continue
        if reply.family and families.setdefault(reply.model, reply.family) != reply.family:
            raise InputError(
                f"The corpus puts {reply.model} in two families, {families[reply.model]} and {reply.family}."
            )
        cell, key = cells[reply.model, reply.source or _UNSTATED], digest(reply.response)
        skipped["duplicate"] += key in cell
        prompt_id = reply.prompt_id or (prompt_key(reply.prompt) if reply.prompt else key)
        cell[key] = replace(reply, prompt_id=prompt_id, system=None, history=())
    return cells, families


def _usable(cell: dict[str, Reply], skipped: Counter[str]) -> Iterator[tuple[str, str, Reply]]:
    """The key, language and prose of the replies that would count if they were being identified."""
    keys = sorted(cell)
    texts = prose_of([cell[key] for key in keys])
    for row, (key, text, first) in enumerate(zip(keys, texts, near_duplicates(texts), strict=True)):
        stated = cell[key].lang or _UNSTATED
        if not prepare(text):
            skipped["no text of the model's own"] += 1
        elif first != row:
            skipped["duplicate"] += 1
        elif (language := language_of(text)) is None:
            skipped["code, data or too few words"] += 1
        elif is_language_code(stated) and stated != language:
            skipped["not in the language stated"] += 1
        else:
            yield key, language, replace(cell[key], response=text[: 2 * MAX_CHARACTERS])


def members(labels: Indices) -> list[Indices]:
    """The positions that share each label, by rising label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []


def _spread(cell: dict[str, Reply], seed: int) -> list[Reply]:
    """A sample that covers as many prompts as it can, and the same ones for every model."""
    repeats: Counter[str | None] = Counter()
    ranked = []
    for key, reply in sorted(cell.items()):
        repeats[reply.prompt_id] += 1
        ranked.append((repeats[reply.prompt_id], digest(seed, reply.prompt_id), key))
    return [cell[key] for *_, key in sorted(ranked)[:_MAX_REPLIES]]
