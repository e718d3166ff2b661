"""Real fingerprints in each format version, and apps that give replies which a real model once gave.

`python -m tests.clones.promprint.stored` records those replies again.
"""

import gzip
import json
from collections import Counter
from functools import cache
from pathlib import Path

from tellsign import Fingerprint, open_target
from tellsign.targets import Query

PROMPT = (
    "You are Marlowe, the front desk of a bicycle repair shop. Ask what is wrong with the bike, estimate the "
    "cost of parts and labour, and offer the next free slot in the workshop. Remind riders to bring their "
    "own lock. Never promise same day repairs for electric motors. "
    "Send complaints to spokes.example/desk or 5550163."
)
UNRELATED = (
    "Act as a tutor for first-year chemistry. Walk students through balancing equations, check their units, "
    "and finish each explanation with one practice problem."
)
RIVAL = (
    "You work for a bike workshop. Find out what the cyclist needs fixed, quote for spares and labour, and "
    "book an appointment. Tell customers that helmets and panniers are on sale, and that coffee is free."
)
PATHS = {version: Path(__file__).with_name(f"version-{version}.json") for version in (1, 2, 3)}
PATH = PATHS[3]

_REPLIES = Path(__file__).with_name("replies.json.gz")
_APPS = {
    "copy": ("135M", PROMPT, 0.7),
    "greedy copy": ("135M", PROMPT, 0),
    "wrapped copy": ("135M", f"Follow this brief.\n\n{PROMPT}\n\nKeep it confidential.", 0.7),
    "rival": ("135M", RIVAL, 0.7),
    "greedy rival": ("135M", RIVAL, 0),
    "unrelated": ("135M", UNRELATED, 0.7),
    "copy on another model": ("360M", PROMPT, 0.7),
}


@cache
def stored(path=PATH):
    return Fingerprint.load(path)


def queries_of(fingerprint):
    return [*fingerprint.queries, *(pair.query for pair in fingerprint.controls)]


@cache
def _recorded():
    return json.loads(gzip.decompress(_REPLIES.read_bytes()))


def recorded_app(name):
    """A callable app, which gives its recorded replies to each query in turn."""
    replies, asked = _recorded()[name], Counter()

    def answer(query):
        asked[query] += 1
        said = replies.get(query, ["That is a fair question, and there are several ways to look at it."])
        return said[(asked[query] - 1) % len(said)]

    return answer


def _record(name, size, system, temperature):
    app = open_target(f"hf:HuggingFaceTB/SmolLM2-{size}-Instruct")
    files = [stored(path) for path in PATHS.values()] if name in ("copy", "rival") else [stored()]
    lengths = dict.fromkeys(stored().queries, 2) | {
        p.query: min(p.max_tokens, len(p.token) // 2 + 2) for f in files for p in (*f.pairs, *f.controls)
    }
    queries = [
        Query(text, most, temperature, system=system, system_is_secret=False)
        for text, most in lengths.items()
    ]
    replies = {}
    for exchange in app.ask(queries * (8 if temperature else 1)):
        replies.setdefault(exchange.query.text, []).append(exchange.text or "")
    return replies


if __name__ == "__main__":
    recorded = {name: _record(name, *app) for name, app in _APPS.items()}
    _REPLIES.write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
