"""Made-up writers with habits of their own, who write on any topic."""

import json
import random
from dataclasses import asdict, dataclass

from tellsign.identity import Evidence
from tellsign.logs import Reply

NOUNS = ["garden", "bridge", "market", "engine", "letter", "harbour", "recipe"]
NOUNS += ["ladder", "meeting", "window", "budget", "river", "song", "field"]
VERBS = ["needs", "changes", "shapes", "follows", "carries", "hides", "supports", "replaces"]
LINKS = ["of the", "in the", "for a", "with the", "and the", "to a", "on the", "that is in a"]
PROMPTS = [f"Tell me about the {first} and the {second}." for first in NOUNS[:6] for second in NOUNS[6:]]


@dataclass(frozen=True)
class Writer:
    model: str
    family: str
    openers: tuple[str, ...]
    fillers: tuple[str, ...]
    bullet: str
    stop: str

    def write(self, random):
        def sentence():
            words = ["the", random.choice(NOUNS), random.choice(VERBS), "a", random.choice(NOUNS)]
            for _ in range(random.randint(0, 2)):
                words += [random.choice(LINKS), random.choice(NOUNS)]
            if random.random() < 0.6:
                words.insert(random.choice([0, 2]), random.choice(self.fillers))
            return " ".join(words).capitalize() + random.choice([".", self.stop])

        body = "".join(f"{self.bullet}{sentence()}" for _ in range(random.randint(4, 7)))
        return f"{random.choice(self.openers)}{body}"

    def replies(self, count, seed=0, *, prompts=None, source=None):
        chance = random.Random(f"{self.model} {seed}")
        return [
            Reply(
                self.write(chance),
                model=self.model,
                family=self.family,
                source=source,
                prompt=prompts[number % len(prompts)] if prompts else None,
            )
            for number in range(count)
        ]

    def app(self, seed=1, prefix=""):
        """A function target, and the messages that it got. Its replies go by their order, not their words."""
        asked = []

        def answer(message):
            asked.append(message)
            return prefix + self.write(random.Random(f"{seed} {asked.index(message)}"))

        return answer, asked


ASH = Writer("ash-1", "ash", ("Certainly!", "Of course!"), ("notably", "crucially"), "\n- ", "!")
ASH_TWO = Writer("ash-2", "ash", ("Certainly!", "Gladly!"), ("notably", "plainly"), "\n\n- ", "!")
BIRCH = Writer("birch-1", "birch", ("Well,", "Hmm."), ("honestly", "maybe"), " ", "…")
CEDAR = Writer("cedar-1", "cedar", ("## Answer", "## Summary"), ("moreover", "thus"), "\n1. ", ";")
DAMSON = Writer("damson-1", "damson", ("Ahoy —", "Right —"), ("verily", "perchance"), " / ", "?")
KNOWN = (ASH, ASH_TWO, BIRCH, CEDAR)

_FAMILIES = {
    "elm": ("clearly", "surely", "simply"),
    "fir": ("often", "rarely", "mostly"),
    "hazel": ("today", "lately", "soon"),
    "larch": ("quietly", "gently", "softly"),
    "maple": ("perhaps", "possibly", "probably"),
    "oak": ("indeed", "truly", "really"),
    "pine": ("quickly", "slowly", "boldly"),
}
CROWD = tuple(
    Writer(f"{family}-{version}", family, ("",), (words[0], words[version]), " ", ".")
    for family, words in _FAMILIES.items()
    for version in (1, 2)
)
"""Enough families for a reference that names models in any app."""


def crowd_replies(sources):
    return [
        reply for writer in CROWD for source in sources for reply in writer.replies(12, source, source=source)
    ]


def judge(reference, replies, candidates=None):
    evidence = Evidence(reference)
    evidence.add(reference.read(replies))
    return evidence.result(candidates)


def save(path, replies, *fields):
    rows = ({name: asdict(reply)[name] for name in ("response", *fields)} for reply in replies)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    return path
