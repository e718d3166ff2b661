"""What is on record about each model: the years that it gave, and how it counts tokens."""

import gzip
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from tellsign.names import KnownModels

SHIPPED = Path(__file__).with_name("shipped")
NO_FAMILY = "other"
"""The label of models whose family is not known. They are no kin of each other."""
DECLINED = 0
"""In place of a year: the model was asked, and gave none."""

Event = Literal["founded", "opened", "published"]
Run = Mapping[str, int]
"""The year that a model gave for each fact that it was asked, by the fact's name."""


@dataclass(frozen=True)
class Fact:
    """An obscure thing that began in some year."""

    name: str
    thing: str
    """The name with the words that tell it from its namesakes, such as "the town of Wells in Maine"."""
    event: Event
    year: int
    """What works of reference say, which is sometimes arguable."""


@dataclass(frozen=True)
class Record:
    """One model's answers and counts."""

    name: str
    family: str
    runs: tuple[Run, ...] = field(repr=False)
    tokenizers: tuple[str | None, ...] = (None,)
    """Any of these may be the model's. None is one whose counts are not on record."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """For an enrolled model with a tokenizer of its own: the prompt tokens of each probe, by its id."""


def years_given(runs: Iterable[Run]) -> int:
    """The facts that got a year in any run."""
    return len({fact for run in runs for fact, year in run.items() if year})


class Meaning(NamedTuple):
    """What a name stands for."""

    family: str | None
    is_version: bool
    models: tuple[str, ...]
    """For a version, its releases on record."""


@dataclass(frozen=True, eq=False)
class Table:
    """The models that a live app is held against."""

    facts: tuple[Fact, ...]
    records: tuple[Record, ...]
    credit: str = ""

    def including(self, records: Iterable[Record]) -> "Table":
        """With enrolled models. One that has the name of a shipped model takes its place."""
        added = {record.name.casefold(): record for record in records}
        kept = (record for record in self.records if record.name.casefold() not in added)
        return replace(self, records=(*kept, *added.values())) if added else self

    @cached_property
    def families(self) -> dict[str, str]:
        """Each model's family, in the order of the records."""
        return {record.name: record.family for record in self.records}

    @cached_property
    def things(self) -> dict[str, Fact]:
        """Each fact, by the words in which a question speaks of it."""
        return {fact.thing: fact for fact in self.facts}

    @cached_property
    def _known(self) -> KnownModels:
        return KnownModels(self.families)

    def meaning(self, name: str) -> Meaning:
        """Finds the records that a name stands for, in any spelling."""
        return _meaning(self._known, name)


@lru_cache(maxsize=1024)
def _meaning(known: KnownModels, name: str) -> Meaning:
    family, version = known.resolve(name)
    return Meaning(family, version is not None, known.matching(name) if version else ())


@cache
def shipped_table() -> Table:
    """The file holds each run as a list in the order of the facts, with null where one was not asked."""
    stored = json.loads(gzip.decompress((SHIPPED / "table.json.gz").read_bytes()))
    facts = TypeAdapter(tuple[Fact, ...]).validate_python(stored["facts"])
    records = (
        Record(
            model["name"],
            model["family"],
            tuple(
                {fact.name: year for fact, year in zip(facts, run, strict=True) if year is not None}
                for run in model["runs"]
            ),
            tuple(model["tokenizers"]),
        )
        for model in stored["models"]
    )
    return Table(facts, tuple(records), stored["credit"])
