"""Reads fingerprints of versions 1 and 2, which hold a tree of reply openings for each query.

The most telling opening of each tree becomes a pair's token. The word tags of version 2 stay as they are.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tellsign.base.arrays import Reals
from tellsign.clones.promprint.packing import TEMPERATURES, pack, unpack

_LISTED = 6
"""The most tokens that a node lists. Two more columns hold the likeliest unlisted token, and the rest."""
_OPENING_TOKENS, _REPLY_TOKENS = 10, 48
"""What those releases asked for, and so what their transcripts hold."""


def migrated(body: dict[str, Any]) -> dict[str, Any]:
    """The body of version 3 for that of an older file."""
    panel = np.array([member["kind"] for member in body["marks"]["panel"]])
    own, rivals = panel.tolist().index("own"), panel == "lookalike"

    def contrast(chances: Reals) -> float:
        return float(np.mean(np.sqrt(chances[1:, own]) - np.sqrt(chances[1:, rivals].mean(-1))))

    tokens = _REPLY_TOKENS if body.get("words") else _OPENING_TOKENS
    pairs = list(_pairs(body["marks"], contrast, tokens))
    return {name: body[name] for name in ("method", "created", "model")} | {
        "panel": panel.tolist(),
        "pairs": sorted(pairs, key=lambda pair: pair["others"] ** 0.5 - pair["probability"] ** 0.5),
        "controls": list(_pairs(body["controls"], _firmness, _OPENING_TOKENS)),
        "words": body.get("words"),
        "original": body,
    }


def _firmness(chances: Reals) -> float:
    """Highest for the longest opening that is still usual. Any model may start with "The"."""
    return -abs(float(chances[2].mean()) - 0.5)


def _pairs(table: dict[str, Any], merit: Callable[[Reals], float], tokens: int) -> Iterator[dict[str, Any]]:
    kinds = np.array([member["kind"] for member in table["panel"]])
    stored = unpack(table["surprise"]).reshape(len(kinds), len(table["nodes"]), _LISTED + 2)
    steps = np.stack([_at(stored, temperature) for temperature in TEMPERATURES])
    openings: dict[tuple[int | None, int], tuple[str, Reals]] = {(None, 0): ("", np.ones(steps.shape[:2]))}
    by_query: dict[int, list[tuple[str, Reals]]] = {}
    for index, node in enumerate(table["nodes"]):
        text, reach = openings[node.get("parent"), node.get("slot", 0)]
        for slot, token in enumerate(node["listed"]):
            openings[index, slot] = text + table["tokens"][token], reach * steps[:, :, index, slot]
            by_query.setdefault(node["query"], []).append(openings[index, slot])
    for query, options in by_query.items():
        text, chances = max(options, key=lambda option: merit(option[1]) if option[0].strip() else -np.inf)
        yield {
            "query": table["queries"][query],
            "token": text,
            "probability": round(float(chances[-1, 0]), 4),
            "others": round(float(chances[-1, np.isin(kinds, ("lookalike", "unrelated"))].mean()), 4),
            "surprise": pack(chances),
            "max_tokens": tokens,
        }


def _at(stored: Reals, temperature: float) -> Reals:
    """The rest is taken to be equal tokens, each half as likely as the likeliest unlisted one."""
    rest, largest = stored[..., -1], stored[..., -2]
    pieces = np.maximum(1, 2 * rest / largest)
    weights = stored[..., :-1] ** (1 / temperature)
    weights[..., _LISTED] += pieces * (rest / pieces) ** (1 / temperature)
    return np.asarray(weights / weights.sum(-1, keepdims=True))
