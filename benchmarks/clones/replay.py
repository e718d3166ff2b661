"""An app that can be asked thousands of times for the cost of one pass through the model."""

import numpy as np

from tellsign.clones.openings import Openings
from tellsign.targets import Exchange

_KEPT = 200


def spots(model, table):
    """(query, reply tokens) for every node of a fingerprint's table."""
    paths = Openings(table).paths
    return [
        (table.queries[node.query], tuple(token for text in path for token in model.encode(text)))
        for node, path in zip(table.nodes, paths, strict=True)
    ]


class Replay:
    """Samples the model's real next-token distributions for as long as a reply stays on the given spots.

    `verify` reads no further than that, except to notice repeats. A reply that leaves the spots within
    five tokens is therefore given an ending of its own, unless decoding is greedy.
    """

    name = "replay"

    def __init__(self, scorer, vocabulary, system):
        self._scorer, self._vocabulary, self._system = scorer, vocabulary, system
        self._next = {}
        self.temperature, self.tokens_shown, self.logprobs = 0.7, 10, False
        self.rng = np.random.default_rng(0)

    def prepare(self, wanted):
        if new := [spot for spot in dict.fromkeys(wanted) if spot not in self._next]:
            queries, replies = zip(*new, strict=True)
            best = self._scorer.logprobs(self._system, queries, replies=replies).topk(_KEPT)
            rows = zip(best.indices.cpu().numpy(), best.values.cpu().double().numpy(), strict=True)
            self._next.update(zip(new, rows, strict=True))

    def draw(self, query, reply=()):
        tokens, logprobs = self._next[query, reply]
        return int(tokens[np.argmax(logprobs + self.temperature * self.rng.gumbel(size=_KEPT))])

    def ask(self, queries):
        return [self._answer(query) for query in queries]

    def _answer(self, query):
        reply, ended = (), False
        while (query.text, reply) in self._next and len(reply) < self.tokens_shown and not ended:
            reply += (self.draw(query.text, reply),)
            ended = not self._vocabulary.text(reply[-1])
        text = "".join(map(self._vocabulary.text, reply))
        if not text.strip():
            return Exchange(query, None, "the reply was empty")
        if self.temperature and not ended and len(reply) < min(5, self.tokens_shown):
            text += f" {self.rng.integers(10**9)}"
        tokens, logprobs = (part[:20] for part in self._next[query.text, ()])
        top = tuple(zip(map(self._vocabulary.text, tokens), logprobs, strict=True))
        return Exchange(query, text, first_logprobs=top if self.logprobs else ())
