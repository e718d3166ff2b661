"""A table as a model of replies: it reads real ones into counts, and simulates others."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tellsign.arrays import Indices, Mask, Reals
from tellsign.clones.fingerprints.format import LISTED, Table
from tellsign.targets.credentials import MARK

OTHER = LISTED
"""The column of all unlisted tokens. Counts and probabilities are (..., nodes, LISTED + 1)."""

TEMPERATURES = (0.2, 0.45, 0.57, 0.7, 0.85, 1.0, 1.3)
"""Greedy decoding, top-p and top-k all look like a lower temperature."""
SAMPLERS = tuple((temperature, penalty) for penalty in (0.0, 1.75) for temperature in TEMPERATURES)
"""With the nats that a token loses for having just been used, as under Ollama's default penalty."""


def outcome(listed: Sequence[str], before: str, text: str) -> int | None:
    """Which listed token `text` starts with, after `before`; None where that cannot be seen.

    Tables are built by passing the vocabulary through this same function, so a token that merely
    starts like a listed one is counted alike on both sides.
    """
    text = text if before else text.lstrip()
    matches = [slot for slot, token in enumerate(listed) if text.startswith(token)]
    if matches:
        return max(matches, key=lambda slot: len(listed[slot]))
    # In the middle of a word, the token before may really have been a longer one.
    return None if not text or (before[-1:].isalnum() and text[0].isalnum()) else OTHER


class Openings:
    def __init__(self, table: Table) -> None:
        self.table = table
        self._listed = [[table.tokens[token] for token in node.listed] for node in table.nodes]
        self._children = {(node.parent, node.slot): index for index, node in enumerate(table.nodes)}
        self.roots = [index for index, node in enumerate(table.nodes) if node.parent is None]
        self.paths: list[tuple[str, ...]] = []
        """For each node, the tokens of the reply that lead to it."""
        for node in table.nodes:
            up = node.parent
            self.paths.append(() if up is None else (*self.paths[up], self._listed[up][node.slot]))
        self.depths = np.array([len(path) for path in self.paths])

    @property
    def probabilities(self) -> Reals:
        """(samplers, panel, nodes, outcomes), not kept: a folder of thousands would fill the memory."""
        stored = self.table.unpack()
        return np.stack([self._under(stored, *sampler) for sampler in SAMPLERS])

    @cached_property
    def _repeats(self) -> Mask:
        """(nodes, LISTED + 2): the listed tokens that stand in the query or in the reply so far."""
        found = np.zeros((len(self.paths), LISTED + 2), dtype=bool)
        for index, (node, path) in enumerate(zip(self.table.nodes, self.paths, strict=True)):
            before = f"{self.table.queries[node.query]}\n{''.join(path)}"
            for slot, token in enumerate(self._listed[index]):
                # A token with a space is mostly a whole word. Others start a line or go on with a word.
                pattern = r"{}(?![a-z])" if token[0] == " " else r"(?<! ){}"
                found[index, slot] = bool(re.search(pattern.format(re.escape(token)), before))
        return found

    def at(self, temperature: float, penalty: float = 0.0) -> Reals:
        """(panel, nodes, outcomes)"""
        return self._under(self.table.unpack(), temperature, penalty)

    def _under(self, stored: Reals, temperature: float, penalty: float) -> Reals:
        if penalty:
            stored = stored * np.exp(-penalty * self._repeats)
        rest, largest = stored[..., -1], stored[..., -2]
        # The rest is taken to be equal tokens, each half as likely as the likeliest unlisted one.
        pieces = np.maximum(1, 2 * rest / largest)
        weights = stored[..., :-1] ** (1 / temperature)
        weights[..., OTHER] += pieces * (rest / pieces) ** (1 / temperature)
        return np.asarray(weights / weights.sum(-1, keepdims=True))

    def no_counts(self) -> Reals:
        return np.zeros((len(self.table.nodes), LISTED + 1))

    def read(self, query: int, reply: str) -> tuple[Reals, str]:
        """The counts of one reply, and as much of its opening as the table lists."""
        counts, opening, rest = self.no_counts(), "", reply.partition(MARK)[0].strip()
        node: int | None = self.roots[query]
        while node is not None and (slot := outcome(self._listed[node], opening, rest)) is not None:
            counts[node, slot] = 1
            token = "" if slot == OTHER else self._listed[node][slot]
            opening, rest = opening + token, rest[len(token) :]
            node = self._children.get((node, slot))
        return counts, opening

    def simulate(self, probabilities: Reals, replies: Indices, rng: np.random.Generator) -> Reals:
        """Counts for each of (apps, nodes, outcomes) probabilities, from `replies` replies a query."""
        counts = np.zeros(probabilities.shape, dtype=int)
        for index, node in enumerate(self.table.nodes):
            first = np.full(len(counts), replies[node.query])
            reaching = first if node.parent is None else counts[:, node.parent, node.slot]
            apps = reaching.nonzero()[0]
            counts[apps, index] = rng.multinomial(reaching[apps], probabilities[apps, index])
        return counts.astype(float)
