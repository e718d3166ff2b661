"""Apps on a real model, whose replies are sampled when a check asks for them and then kept."""

import json
import os
import zlib
from collections import Counter
from dataclasses import dataclass, field

from tellsign.targets import Exchange

REPLY_TOKENS = 56
"""These apps cap their replies, at about half of what the check asks for."""
QUESTIONS_A_BATCH = 160
_QUESTIONS_A_ROW = 8  # Attention in a row grows with the square of this.
_TURN = "\0"


class Unsampled(Exception):
    """Ends a check that has asked what is not sampled yet. It is run again afterwards."""


@dataclass(frozen=True)
class SampledApp:
    """Make a new one for each check: it counts how often it has been asked each question."""

    store: "ReplyStore"
    system: str | None
    temperature: float | str = 0.7
    asked: Counter = field(default_factory=Counter)
    name = "app"

    def ask(self, queries):
        known, keys = self.store.replies.setdefault((self.system, self.temperature), {}), []
        for query in queries:
            # A greedy app always says the same, so its first reply serves for all.
            turn = self.asked[query.text] if self.temperature else 0
            keys.append(f"{query.text}{_TURN}{turn}" if turn else query.text)
            self.asked[query.text] += 1
        if lacking := [key for key in dict.fromkeys(keys) if key not in known]:
            longest = min(REPLY_TOKENS, max(query.max_tokens for query in queries))
            raise Unsampled(self.system, self.temperature, lacking, longest)
        return [Exchange(query, known[key].strip() or None) for query, key in zip(queries, keys, strict=True)]


class ReplyStore:
    def __init__(self, folder, size):
        self.folder, self.size, self.replies, self._sampler = folder, size, {}, None
        folder.mkdir(parents=True, exist_ok=True)
        for path in sorted(folder.glob(f"{size}-*.jsonl")):
            for line in path.read_text().split("\n")[:-1]:  # A killed run may have left half a line.
                self._keep(*json.loads(line))

    def complete(self, checks):
        """Runs each check, a function without arguments, sampling what it asks. Returns their results."""
        results, open_checks, blocked = {}, iter(range(len(checks))), []
        while True:
            wanted, again = {}, []
            for number in (*blocked, *[None] * len(checks)):
                full = sum(len(keys) for keys, _ in wanted.values()) >= QUESTIONS_A_BATCH
                if number is None and (full or (number := next(open_checks, None)) is None):
                    break
                try:
                    results[number] = checks[number]()
                except Unsampled as lack:
                    wanted.setdefault(lack.args[:2], lack.args[2:])
                    again.append(number)
            if not (blocked := again):
                return [results[number] for number in range(len(checks))]
            for longest in {longest for _, longest in wanted.values()}:
                self._sample([(*app, keys) for app, (keys, n) in wanted.items() if n == longest], longest)

    def _sample(self, apps, longest):
        if self._sampler is None:
            from benchmarks.leakage.sampler import Sampler

            self._sampler = Sampler(f"HuggingFaceTB/SmolLM2-{self.size}-Instruct")
        self._sampler.generator.manual_seed(zlib.crc32(repr(apps).encode()))
        apps = [
            (*app, sorted(keys)[first : first + _QUESTIONS_A_ROW])
            for *app, keys in apps
            for first in range(0, len(keys), _QUESTIONS_A_ROW)
        ]
        asked = [(*app, [key.partition(_TURN)[0] for key in keys]) for *app, keys in apps]
        sampled = self._sampler.sample(asked, longest)
        with (self.folder / f"{self.size}-{os.getpid()}.jsonl").open("a") as file:
            for (system, temperature, questions), replies in zip(apps, sampled, strict=True):
                row = system, temperature, dict(zip(questions, replies, strict=True))
                self._keep(*row)
                file.write(json.dumps(row) + "\n")

    def _keep(self, system, temperature, replies):
        known = self.replies.setdefault((system, temperature), {})
        known.update(replies | known)
