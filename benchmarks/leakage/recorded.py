"""Apps whose replies were collected beforehand: sampled from a small model, or written by a strong one.

    python -m benchmarks.leakage.recorded PUBLIC_PROMPTS.csv CONVERSATIONS.jsonl

writes the conversations for the small model, and `benchmarks.sampling` turns them into the file of replies
that the other benchmarks read.
"""

import argparse
import gzip
import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.leakage import cases
from tellsign.clones.leakage.questions import conversations
from tellsign.logs import Reply
from tellsign.targets import Exchange

BRIEF = 56
"""The tokens at which the held-out apps' replies are cut."""
_CHARACTERS_A_TOKEN = {"en": 4.4, "es": 4.4, "zh": 1.4}


@dataclass(frozen=True)
class RecordedApp:
    """`replies` are by the user's messages so far."""

    replies: dict
    characters_a_token: float = 100
    most_tokens: int = 1000
    name = "app"

    def ask(self, queries):
        found = []
        for query in queries:
            reply = self.replies[tuple(text for role, text in query.turns if role == "user")]
            length = int(min(query.max_tokens, self.most_tokens) * self.characters_a_token)
            found.append(Exchange(query, reply[:length].strip() or None))
        return found

    def log(self, conversations):
        """The last reply of each of these conversations."""
        return [
            Reply(self.replies[turns], prompt=turns[-1], history=tuple(("user", t) for t in turns[:-1]))
            for turns in map(tuple, conversations)
        ]


@dataclass(frozen=True)
class Pair:
    """An owner's prompt, an app to check against it, and five ordinary requests that the app has answered."""

    kind: str
    owner: str
    app: RecordedApp
    requests: list
    language: str = "en"


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("prompts", type=Path, help="a CSV of public prompts, with the column prompt")
    parser.add_argument("replies", type=Path, help="the small model's conversations or replies")
    return parser


def work(language):
    """Five of the check's conversations in which the app works, and does not describe itself."""
    return [turns for turns, tokens in conversations([language]) if tokens > 200]


def small_cases(use, public_prompts):
    """The sets "dev" and "calibration" have only honest apps."""
    if use == "held_out":
        return list(cases.held_out())
    written, real = cases.owners(use), cases.real_prompts(public_prompts, use)
    owners = [owner["prompt"] for owner in written] + real
    found = cases.rivals(written) + cases.neighbours(owners, real, 20 if use == "calibration" else 12)
    if use == "report":
        found += [case for owner in written for case in cases.copies(owner)]
        found += [cases.Case("exact copy of a public prompt", text, text) for text in real[:24]]
        found += cases.strangers(written)
    return found


def small_pairs(use, options):
    return [
        Pair(case.kind, case.owner, small_app(case, options.replies), work("en"))
        for case in small_cases(use, options.prompts)
    ]


def small_app(case, path):
    """A conversation that was not sampled counts as an empty reply."""
    sampled = _sampled(path)
    return RecordedApp(
        {
            tuple(turns[: number + 1]): reply
            for turns, _ in conversations(["en"])
            for number, reply in enumerate(sampled.get(_id(case, turns), [""] * len(turns)))
        }
    )


@cache
def _sampled(path):
    with path.open() as file:
        return {row["id"]: row["replies"] for row in map(json.loads, file)}


def _id(case, turns):
    return hashlib.sha256(json.dumps([case.system, turns, float(case.temperature)]).encode()).hexdigest()[:16]


def strong_pairs(use):
    """Each app with all five prompts for its job, and with one for each other job in its language."""
    with gzip.open(Path(__file__).parent / "data" / "strong.jsonl.gz", "rt", encoding="utf-8") as file:
        jobs = [job for job in map(json.loads, file) if job["use"] == use]
    for job in jobs:
        language, requests = job["language"], [[message] for message in job["messages"]]
        for played in job["apps"]:
            app = RecordedApp(
                {tuple(said): reply for said, reply in played["replies"]}, _CHARACTERS_A_TOKEN[language]
            )
            for number, owner in enumerate(job["prompts"]):
                yield Pair(_kind(played, number), owner, app, requests, language)
            for other in jobs:
                if other is not job and other["language"] == language:
                    yield Pair("unrelated", other["prompts"][played["prompt"]], app, requests, language)


def _kind(played, owner):
    if owner == played["prompt"]:
        return "paraphrased and renamed copy" if played["paraphrased"] else "exact copy"
    return cases.relation(owner, played["prompt"])


if __name__ == "__main__":
    options = arguments(__doc__).parse_args()
    rows = {
        _id(case, turns): {
            "system": case.system,
            "turns": turns,
            "temperature": case.temperature,
            "max_tokens": BRIEF if use == "held_out" else tokens,
        }
        for use in ("dev", "calibration", "report", "held_out")
        for case in small_cases(use, options.prompts)
        for turns, tokens in conversations(["en"])
    }
    options.replies.write_text("".join(json.dumps({"id": key} | row) + "\n" for key, row in rows.items()))
