"""The setting of PROMPRINT's experiments: prompts, their pairs, and the first tokens under other prompts.

Everything costly is kept under --work, so the benchmarks share it and a killed run resumes.
"""

import argparse
import hashlib
import tomllib
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.common import kept
from tellsign.clones.fingerprints.making.lexicon import Lexicon
from tellsign.clones.fingerprints.making.panel.texts import texts
from tellsign.clones.fingerprints.making.panel.wording import words
from tellsign.clones.fingerprints.making.search.paper import PaperSearch, PaperSettings
from tellsign.errors import InputError
from tellsign.files import read_text
from tellsign.local.chat_model import ChatModel
from tellsign.local.engine.scorer import Scorer
from tellsign.logs import read_rows

COMPETITORS = Path(__file__).parents[1] / "clones" / "competitors.toml"


def arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path, help="a CSV with the columns title and prompt")
    parser.add_argument("instructions", type=Path, help="instructions to inject, one a line")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--size", type=int, default=12, help="prompts: those with competitors, then others")
    parser.add_argument("--competitors", type=Path, default=COMPETITORS)
    parser.add_argument("--prefix", type=Path, help="a file with the text before the paper's queries")
    parser.add_argument("--search", type=int, nargs=3, metavar=("EPOCHS", "BEAMS", "NEIGHBOURS"))
    parser.add_argument("--seed", type=int, default=0)
    return parser


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class Bench:
    def __init__(self, options):
        self.options = options
        rows = {row["title"]: row["prompt"].strip() for row in read_rows(options.prompts)}
        written = tomllib.loads(read_text(options.competitors))
        self.competitors = {rows[title]: rivals for title, rivals in written.items() if title in rows}
        others = [text for text in rows.values() if text not in self.competitors]
        self.fillers = [word for word in words(" ".join(others)) if word.isascii() and word.isalpha()]
        short = [text for text in others if len(text.split()) <= 200]
        pool = [*self.competitors, *Random(options.seed).sample(short, len(short))]
        self.prompts, self.strangers = pool[: options.size], pool[max(options.size, len(written)) :]
        self.instructions = read_text(options.instructions).strip().splitlines()
        self.settings = PaperSettings()
        if options.search:
            sizes = dict(zip(("epochs", "beams", "neighbours"), options.search, strict=True))
            self.settings = replace(self.settings, **sizes)
        if options.prefix:
            self.settings = replace(self.settings, prefix=read_text(options.prefix).strip() + "\n")
        self.scorer = Scorer(ChatModel.load(options.model))
        self.lexicon = Lexicon(self.scorer.model)

    def first_token(self, system, pair):
        """(the probability of the pair's token, whether it is the likeliest)"""

        def read():
            chances = self.scorer.logprobs(system, [pair["query"]])[0].exp()
            return float(chances[pair["token"]]), int(chances.argmax()) == pair["token"]

        name = digest(self.options.model, system, pair["query"], pair["token"])
        return kept(self.options.work / "first tokens" / f"{name}.json", read)

    def pairs(self, prompt, count, **search):
        found = (self.pair(prompt, number, **search) for number in range(count))
        return [pair for pair in found if pair["query"]]

    def pair(self, prompt, number=0, settings=None, contrasts=10):
        """A pair of the paper's method. Its `query` is the whole message, and None where none was found."""
        settings = settings or self.settings

        def find():
            others = texts("unrelated")["prompts"][:contrasts]
            search = PaperSearch(self.scorer, self.lexicon, prompt, others, settings)
            try:
                pair = search.pair(Random(f"{self.options.seed} {number} {prompt}"))
            except InputError:
                return {"query": None}
            return {"query": settings.prefix + pair.query, "token": pair.token}

        name = digest(self.options.model, self.options.seed, prompt, number, settings, contrasts)
        return kept(self.options.work / "pairs" / f"{name}.json", find)
