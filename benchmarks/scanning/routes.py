"""Real calls with their token counts, dealt into a development half and a reported half.

Models and tasks are dealt by a hash. A half holds the calls of its models to its tasks, so the two share
neither a route nor a task.
"""

import hashlib
import json
from collections import defaultdict

import pyarrow.parquet as pq

HALVES = ("development", "reported")


def half_of(text):
    return HALVES[hashlib.sha256(text.encode()).digest()[0] % 2]


def task_of(call):
    """The start of the first question, which stays the same where a task was reworded."""
    return next(str(turn["content"]) for turn in call["messages"] if turn["role"] == "user")[:40]


def read_routes(path, half):
    """The calls of each route, by its source and name."""
    routes = defaultdict(list)
    for call in pq.read_table(path).to_pylist():
        call |= {field: json.loads(call[field] or "null") for field in ("messages", "usage", "envelope")}
        if half_of(call["model"]) == half == half_of(task_of(call)):
            routes[call["source"], call["route"]].append(call)
    return dict(sorted(routes.items()))
