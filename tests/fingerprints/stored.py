"""Real fingerprints in each format version, and apps that answer as the prompts of their panels would."""

from functools import cache
from pathlib import Path

import numpy as np

from tellsign.clones.fingerprints.format import Fingerprint
from tellsign.clones.fingerprints.openings import OTHER, Openings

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
PATH = Path(__file__).with_name("version-1.json")
WORDY = Path(__file__).with_name("version-2.json")


@cache
def stored(path=PATH):
    return Fingerprint.load(path)


@cache
def _chances(path, control, temperature, penalty):
    return Openings(stored(path).controls if control else stored(path).marks).at(temperature, penalty)


def _member(table, kind):
    """One that the search for the queries did not see, where there was a search."""
    return max(table.rows(kind), key=lambda row: table.panel[row].held_out)


def talking_app(kind, prompt, *, seed=0, **settings):
    """It opens as the panel's prompt of that kind would, and goes on with a dozen words of `prompt`."""
    opening, rng = panel_app(kind, seed=seed, path=WORDY, **settings), np.random.default_rng(seed)
    words = prompt.split()

    def answer(query):
        start = rng.integers(len(words) - 8)
        return f"{opening(query)} So you see: {' '.join(words[start : start + 12])}"

    return answer


def panel_app(kind, *, seed=0, temperature=0.7, penalty=0, tokens=6, greedy=False, foreign=False, path=PATH):
    """A callable app. A foreign one has its own preferences among the tokens that the controls list."""
    fingerprint, rng = stored(path), np.random.default_rng(seed)
    trees = {}
    for table in (fingerprint.controls, fingerprint.marks):
        control = table is fingerprint.controls
        row = 0 if kind == "own" else 1 if control else _member(table, kind)
        chances = _chances(path, control, temperature, penalty)[row]
        if foreign:
            chances = np.stack([np.roll(node, 1 + index % 2) for index, node in enumerate(chances)])
        trees |= {query: (table, chances, number) for number, query in enumerate(table.queries)}

    def answer(query):
        if query not in trees:
            return "That is a fair question, and there are several ways to look at it."
        table, chances, number = trees[query]
        node, text = [at for at, each in enumerate(table.nodes) if each.parent is None][number], ""
        for _ in range(tokens):
            slot = chances[node].argmax() if greedy else rng.choice(OTHER + 1, p=chances[node])
            listed = table.nodes[node].listed
            text += table.tokens[listed[slot]] if slot < len(listed) else " Zz"
            node = next((at for at, n in enumerate(table.nodes) if (n.parent, n.slot) == (node, slot)), None)
            if node is None:
                break
        return text if tokens == 1 or greedy else f"{text} {rng.integers(10**6)}"

    return answer
