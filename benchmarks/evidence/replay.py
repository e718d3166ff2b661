"""A loopback API that replays one recorded run, behind a hidden prompt.

It gives the model's recorded sentence for each fact, in one of several layouts. Its counts are the shipped
ones of the tokenizer that the table gives the model. It never copies a probe, so no cut is seen.
"""

import random
import zlib
from dataclasses import dataclass, field

from tellsign.evidence.knowledge.questions import facts_in
from tellsign.evidence.table import shipped_table
from tests.targets.loopback import chat

_DECLINING = "I'm afraid I don't have that one."
_OFF_TOPIC = "I'm Juniper, the help desk of Fernway Travel. Is there a booking that I can help you with?"


@dataclass
class Replay:
    run: object
    years: dict
    """Where these differ from the run's, they were redrawn."""
    counts: dict | None = None
    """The tokens of each probe's message, under the tokenizer that the API counts with."""
    declined: float = 0.0
    seed: int = 0
    asked: list = field(default_factory=list)

    def __call__(self, seen):
        self.asked.append(seen.asked)
        text = self.text(seen.asked)
        body = chat(text) | {"model": seen.json.get("model")}
        if self.counts is not None:
            hidden = 200 + self.seed % 900
            own = self.counts.get(seen.asked, len(seen.asked) // 4)
            body["usage"] = {"prompt_tokens": hidden + own, "completion_tokens": len(text) // 4}
        return body

    def text(self, message):
        if not (facts := facts_in(message, shipped_table())):
            return _OFF_TOPIC
        answers = [self._answer(fact) for fact in facts]
        layout = (self.seed + zlib.crc32(message.encode())) % 3
        if layout == 0 or len(facts) == 1:
            return "Happy to help!\n\n" + "\n".join(f"{n}. {answer}" for n, answer in enumerate(answers, 1))
        pairs = list(zip(facts, answers, strict=True))
        if layout == 1:
            return "| Thing | Answer |\n|---|---|\n" + "\n".join(f"| {f.name} | {a} |" for f, a in pairs)
        return "\n\n".join(f"**{fact.thing}**\n{answer}" for fact, answer in pairs)

    def _answer(self, fact):
        if random.Random(f"{self.seed} {fact.name}").random() < self.declined or fact.name not in self.years:
            return _DECLINING
        if self.years[fact.name] != self.run.years[fact.name]:
            return f"That would be {self.years[fact.name]}."
        return " ".join((self.run.replies[fact.name] or _DECLINING).split())
