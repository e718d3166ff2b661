"""Loopback APIs that answer from a recorded run which the table under test does not hold."""

import json
import random
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from tellsign import Reference, identify
from tellsign.evidence import tokenizers
from tellsign.evidence.knowledge.questions import facts_in
from tellsign.evidence.table import SHIPPED, shipped_table
from tests.targets.loopback import QUICK, Reply, chat

REFUSAL = "Sorry, I can only help with your Fernway Travel bookings."
COUNTS = json.loads((SHIPPED / "counts.json").read_text())
PROBES = {query.text: probe for probe, query in tokenizers.probes().items()}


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
        text, finish, probe = self.answer(seen.asked), "stop", PROBES.get(seen.asked)
        if probe and self.cuts:
            fitting = sum(n <= seen.json["max_tokens"] for n in COUNTS[self.cuts][probe]["prefixes"]) - 1
            text, finish = seen.asked.split("\n\n")[1][:fitting], "length"
        body = chat(text, finish) | {"model": seen.json.get("model")}
        if self.counts:
            own = COUNTS[self.counts][probe]["message"] if probe else len(seen.asked) // 4
            body["usage"] = {"prompt_tokens": 412 + own, "completion_tokens": len(text) // 3}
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
