"""Which public prompts give the shipped templates and which are kept for measuring; and hosted replies."""

import zlib
from collections import defaultdict

import pyarrow.parquet as pq

from tellsign.logs import read_rows


def lot(text, lots):
    return zlib.crc32(text.encode()) % lots


def public_prompts(path, use):
    """Each prompt has one use, by its hash."""
    uses = ["dev", "calibration", "calibration", "report", "report", *["table"] * 7]
    prompts = dict.fromkeys(row["prompt"].strip() for row in read_rows(path))
    return [prompt for prompt in prompts if uses[lot(prompt, len(uses))] == use]


def grouped(path, *columns):
    """The rows of a source of the corpus, by the values of some columns."""
    groups = defaultdict(list)
    for row in pq.read_table(path).to_pylist():
        groups[tuple(row[column] for column in columns)].append(row)
    return groups
