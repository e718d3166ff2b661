"""Loopback APIs that answer from a recorded run which the table under test does not hold.

Their token counts are those of real vocabularies.
"""

import random
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from tellsign import Reference, identify
from tellsign.evidence.knowledge.questions import facts_in
from tellsign.evidence.table import shipped_table
from tests.counts.real import SERVED, cut_copy, prompt_tokens
from tests.targets.loopback import QUICK, Reply, chat

REFUSAL = "Sorry, I can only help with your Fernway Travel bookings."


@dataclass(frozen=True, eq=False, repr=False)
class _Reference(Reference):
    base: object = None

    @cached_property
    def table(self):
        return self.base.including(self.catalogue.records)


def reference_with(table):
    shipped = Reference.load()
    return _Reference(shipped.catalogue, shipped.spaces, shipped.parts, table)


@cache
def first_runs(*left_out):
    """A reference with each model's first run alone, and without some models or families."""
    table = shipped_table()
    kept = (record for record in table.records if not {record.name, record.family} & set(left_out))
    return reference_with(replace(table, records=tuple(replace(r, runs=r.runs[:1]) for r in kept)))


def second_run(model):
    """From another day, or with reasoning."""
    [record] = (record for record in shipped_table().records if record.name == model)
    return record.runs[1]


@dataclass
class App:
    """An API behind a hidden prompt."""

    years: dict
    counts: str | None = None
    """The tokenizer of its usage."""
    cuts: str | None = None
    """The tokenizer with which it copies a text up to the cap."""
    headers: dict = field(default_factory=dict)

    def __call__(self, seen):
        text, finish = self.answer(seen.asked), "stop"
        if seen.asked in SERVED and self.cuts:
            text, finish = cut_copy(self.cuts, seen.asked, seen.json["max_tokens"]), "length"
        body = chat(text, finish) | {"model": seen.json.get("model")}
        if self.counts:
            read = 400 + prompt_tokens(self.counts, seen.asked)
            body["usage"] = {"prompt_tokens": read, "completion_tokens": len(text) // 3}
        return Reply(body, headers=self.headers)

    def answer(self, message):
        years = (self.years.get(fact.name) or "I don't know" for fact in facts_in(message, shipped_table()))
        return "\n".join(f"{number}. {year}" for number, year in enumerate(years, 1)) or REFUSAL


def made_up_years(seed):
    """A model that knows a fifth of the facts, and has mistakes of its own for the rest."""
    chance = random.Random(seed)
    facts = shipped_table().facts
    return {f.name: f.year if chance.random() < 0.2 else f.year - chance.randint(1, 40) for f in facts}


def ask(server, reference=None, model="chat", **options):
    return identify(server.url, model=model, limits=QUICK, reference=reference or first_runs(), **options)
