"""Writes the shipped table of facts and answers.

python -m data.evidence.build_table FACTS.parquet
"""

import gzip
import json
import re
import sys
from dataclasses import asdict
from itertools import groupby

from data.evidence.runs import is_reported, read_runs
from tellsign.evidence.table import SHIPPED, Record, Table

CREDIT = "The facts, and the years that models gave for them, come from 19PINE-AI/ikp @ 2abc276 (CC BY 4.0)."

# The first pattern that a model's name starts with gives its tokenizers. None is one that is not on record.
# A floating alias, or a model whose vocabulary could not be checked, has more than one.
TOKENIZERS = {
    r"claude-(opus-4\.[78]|sonnet-5|fable)": ["claude4.7"],
    r"claude": ["claude3"],
    r"gpt-3\.5|gpt-4$|gpt-4-turbo": ["cl100k"],
    r"gpt|o[134]": ["o200k"],
    r"phi-4|olmo": ["cl100k", None],
    r"gemma-?2": ["gemma3", None],
    r"gemma|gemini": ["gemma3"],
    r"llama-4": ["llama4"],
    r"llama-3|hermes|deepseek-r1-distill-llama": ["llama3"],
    r"qwen3\.[5-9]": ["qwen3.5"],
    r"qwen-(max|plus|turbo)": ["qwen2", "qwen3.5"],
    r"qwen|qwq|mimo|deepseek-r1-distill-qwen": ["qwen2"],
    r"deepseek|step": ["deepseek3"],
    r"mistral-7b|mixtral|mistral-large-2411": ["mistral1"],
    r"mistral|ministral|nemotron": ["tekken"],
    r"smollm2": ["smollm2"],
}


def tokenizers_of(model):
    return tuple(next((names for start, names in TOKENIZERS.items() if re.match(start, model)), [None]))


def build(facts, runs):
    kept = [run for run in runs if not (run.is_second and is_reported(run.model))]
    records = tuple(
        Record(model, family, tuple(run.years for run in own), tokenizers_of(model))
        for (model, family), own in groupby(kept, lambda run: (run.model, run.family))
    )
    return Table(tuple(sorted(facts, key=lambda fact: fact.name)), records, CREDIT)


def main(path):
    table = build(*read_runs(path))
    models = [
        {
            "name": record.name,
            "family": record.family,
            "tokenizers": record.tokenizers,
            "runs": [[run.get(fact.name) for fact in table.facts] for run in record.runs],
        }
        for record in table.records
    ]
    lines = [
        ",\n".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
        for rows in (map(asdict, table.facts), models)
    ]
    text = f'{{"credit":{json.dumps(table.credit)},\n"facts":[\n{lines[0]}],\n"models":[\n{lines[1]}]}}\n'
    (SHIPPED / "table.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
