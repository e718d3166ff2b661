"""A sample of the calls in a log that is read only once."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator

from tellsign.evidence.tokenizers.logged import LONGEST_TEXT, MOST_CALLS, Call
from tellsign.logs import Reply

_NAMES = 20


class CallSample:
    """Equally likely calls of each of the first logged names."""

    def __init__(self) -> None:
        self.calls: dict[str | None, list[Call]] = {}
        self.replies: dict[str | None, list[str]] = {}
        """The text of each of `calls`, whether or not it can be counted."""
        self.seen = Counter[str | None]()
        self._chance = random.Random(0)

    def add(self, reply: Reply) -> None:
        """Keep the call, perhaps in place of an earlier one."""
        self.seen[name := reply.model] += 1
        if name in self.calls or len(self.calls) < _NAMES:
            place = self.seen[name] - 1
            if place < MOST_CALLS or (place := self._chance.randrange(place + 1)) < MOST_CALLS:
                self.calls.setdefault(name, [])[place : place + 1] = [Call.of(reply)]
                self.replies.setdefault(name, [])[place : place + 1] = [reply.response[:LONGEST_TEXT]]

    def watch(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        """The same replies, sampled as they pass."""
        for reply in replies:
            self.add(reply)
            yield reply
