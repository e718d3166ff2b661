"""The recorded answers of the public data set as runs of years, and which of them are kept out of fitting."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import pyarrow.parquet as pq

from tellsign.evidence.knowledge.questions import read_years
from tellsign.evidence.table import DECLINED, Fact

_QUESTION = re.compile(
    r"(?:In what|What) year was (.+?)(?: formally)? (founded|established|opened|first published)\?"
)
_EVENTS = {"established": "founded", "first published": "published"}
_KIND = re.compile(
    r"the (?:.*?\b(?:journal|football club|rowing club|publishing house|railway"
    r"|(?:China|Italian|Kingdom) museum|(?:town|city|municipality|city-state) of) )?"
)
_MOST_AGREEMENT = 0.9
"""A fact on which nearly all models agree tells none apart."""


@dataclass(frozen=True)
class RecordedRun:
    name: str
    model: str
    family: str
    years: dict
    replies: dict
    is_second: bool
    """From another day, or with reasoning where the model also has a run without."""


def is_reported(model):
    """Half of the models. Their second runs are in no table, and none of their runs is a case in any fit."""
    return hashlib.sha256(model.encode()).digest()[0] % 2 == 1


def read_runs(path):
    """The facts, and every run."""
    rows = pq.read_table(path).to_pylist()
    found = {
        question: _fact(question, gold) for question, gold in {r["question"]: r["gold"] for r in rows}.items()
    }
    names = Counter(fact.name for fact in found.values() if fact)
    facts = {question: fact for question, fact in found.items() if fact and names[fact.name] == 1}
    by_run, given = defaultdict(dict), defaultdict(Counter)
    for row in rows:
        if fact := facts.get(row["question"]):
            year = read_years(row["response"] or "", (fact,)).get(fact.name, DECLINED)
            by_run[
                row["model"], row["run"].startswith("earlier"), row["thinking"], row["run"], row["family"]
            ][fact] = year, row["response"]
            given[fact].update([year] * bool(year))
    kept = [
        f for f, years in given.items() if years and max(years.values()) < _MOST_AGREEMENT * years.total()
    ]
    runs, seen = [], set()
    for (model, _, _, name, family), answers in sorted(by_run.items()):
        years, replies = ({f.name: answers[f][part] for f in kept if f in answers} for part in (0, 1))
        runs.append(RecordedRun(name, model, family, years, replies, model in seen))
        seen.add(model)
    return kept, runs


def _fact(question, gold):
    found = _QUESTION.fullmatch(" ".join(question.split()))
    if not found or not re.fullmatch(r"1\d{3}|20[0-2]\d", str(gold)) or re.search(r"\d{4}", question):
        return None
    thing, kind = found[1], _KIND.match(found[1])
    name = thing[kind.end() :] if kind else thing
    # Replies repeat a name without its place.
    name = re.sub(r" in (?!Journal).*", "", name) if "journal" not in thing else name
    return Fact(name, thing, _EVENTS.get(found[2], found[2]), int(gold))
