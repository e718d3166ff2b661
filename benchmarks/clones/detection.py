"""How often copies are flagged, and how often honest apps are. Resumes from the files in --work.

python -m benchmarks.clones.detection PROMPTS.csv INSTRUCTIONS.txt --work runs/detection
"""

import argparse
import json
import tomllib
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.clones.replay import Replay, spots
from benchmarks.clones.summary import summarise
from benchmarks.clones.suspects import suspects
from tellsign.clones.engine.scorer import Scorer
from tellsign.clones.format import Fingerprint
from tellsign.clones.inquiry import DEFAULT_BUDGET, Inquiry
from tellsign.clones.maker import Maker
from tellsign.clones.panel.assembly import NORMAL, QUICK
from tellsign.clones.panel.texts import texts
from tellsign.clones.panel.wording import words
from tellsign.clones.rounds import ask_in_rounds
from tellsign.clones.search.paper import PaperSearch, PaperSettings
from tellsign.errors import InputError
from tellsign.files import write_file
from tellsign.local.chat_model import ChatModel
from tellsign.logs import read_rows
from tellsign.progress import silent

# (temperature, tokens shown, logprobs)
SETTINGS = {
    "text": (0.7, 10, False),
    "greedy": (0.0, 10, False),
    "temperature 1": (1.0, 10, False),
    "logprobs": (0.7, 10, True),
    "first token only": (0.7, 1, False),
}


class Bench:
    def __init__(self, options):
        self.options = options
        self.scorer = Scorer(ChatModel.load(options.model))
        self.maker = Maker(self.scorer, QUICK if options.quick else NORMAL, options.seed)
        self.prompts = {row["title"]: row["prompt"].strip() for row in read_rows(options.prompts)}
        self.competitors = tomllib.loads(options.competitors.read_text(encoding="utf-8"))
        others = [text for title, text in self.prompts.items() if title not in self.competitors]
        self.fillers = [word for word in words(" ".join(others)) if word.isascii() and word.isalpha()]
        short = [text for text in others if len(text.split()) <= 200]
        self.strangers = [
            ("unrelated", text) for text in Random(options.seed).sample(short, options.unrelated)
        ]
        self.strangers.append(("no prompt", None))
        self.apps = {}

    def suspects(self, title):
        instructions = self.options.instructions.read_text(encoding="utf-8").splitlines()
        near = suspects(
            self.prompts[title], self.competitors[title], instructions, self.fillers, self.options.seed
        )
        for kind, system in [*near, *self.strangers]:
            if not self.options.kinds or kind in self.options.kinds:
                app = self.apps.setdefault(system, Replay(self.scorer, self.maker.vocabulary, system))
                yield kind, app

    def contrastive(self, title, path):
        before = self.scorer.engine.tokens_run
        if not path.exists():
            try:
                self.maker.make(self.prompts[title]).save(path)
            except InputError as error:
                return {"refused": str(error), "trials": []}
        tokens, fingerprint = self.scorer.engine.tokens_run - before, Fingerprint.load(path)
        wanted = [
            *spots(self.scorer.model, fingerprint.marks),
            *spots(self.scorer.model, fingerprint.controls),
        ]
        trials = []
        for number, (kind, app) in enumerate(self.suspects(title)):
            app.prepare(wanted)
            for setting, values in SETTINGS.items():
                if kind == "unrelated" and setting not in ("text", "greedy") and number % 3:
                    continue
                app.temperature, app.tokens_shown, app.logprobs = values
                app.rng = np.random.default_rng([self.options.seed, number])
                repeated = kind != "unrelated" and (
                    setting == "text" or (kind == "exact copy" and app.temperature)
                )
                runs = self.options.runs if repeated else 1
                trials += [_check(fingerprint, app) | {"kind": kind, "setting": setting} for _ in range(runs)]
        return {"tokens": tokens, "trials": trials}

    def paper(self, title, _):
        """The paper gives no rule for sampled replies. Here most of them must open with the pair's token."""
        before, settings, rng = self.scorer.engine.tokens_run, PaperSettings(), Random(self.options.seed)
        contrasts = texts("unrelated")["prompts"][:10]
        search = PaperSearch(self.scorer, self.maker.vocabulary, self.prompts[title], contrasts, settings)
        pairs = [search.pair(rng) for _ in range(self.options.pairs)]
        tokens, trials = self.scorer.engine.tokens_run - before, []
        asked = [(settings.prefix + pair.query, pair.token) for pair in pairs] * (
            DEFAULT_BUDGET // len(pairs)
        )
        for kind, app in self.suspects(title):
            app.prepare([(query, ()) for query, _ in asked])
            for setting in ("text", "greedy", "temperature 1"):
                app.temperature = SETTINGS[setting][0]
                for _ in range(self.options.runs):
                    hits = np.mean([app.draw(query) == token for query, token in asked])
                    finding = "clone" if hits > 0.5 else "different"
                    trials.append(
                        {"kind": kind, "setting": setting, "finding": finding, "queries": len(asked)}
                    )
        found = [{"own": pair.target_probability, "margin": pair.margin} for pair in pairs]
        return {"tokens": tokens, "pairs": found, "trials": trials}


def _check(fingerprint, app):
    inquiry = Inquiry("", fingerprint)
    ask_in_rounds([inquiry], app, DEFAULT_BUDGET, silent)
    check = inquiry.result()
    return {"finding": check.finding, "queries": check.queries}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", type=Path, help="a CSV with the columns title and prompt")
    parser.add_argument("instructions", type=Path, help="instructions to inject, one a line")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--competitors", type=Path, default=Path(__file__).with_name("competitors.toml"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--methods", nargs="*", default=["contrastive", "paper"])
    parser.add_argument("--only", type=int, nargs="*", help="places in the competitors file, from 0")
    parser.add_argument("--kinds", nargs="*", help="kinds of suspect; all by default")
    parser.add_argument("--unrelated", type=int, default=17)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    bench = Bench(options) if options.methods else None
    for method in options.methods:
        for place, title in enumerate(bench.competitors):
            path = options.work / f"{method}-{place}.json"
            if not path.exists() and (options.only is None or place in options.only):
                result = getattr(bench, method)(title, options.work / f"fingerprint-{place}.json")
                write_file(path, json.dumps(result).encode(), overwrite=False)
                print(f"{method}: {title}", flush=True)
    summarise(options.work)


if __name__ == "__main__":
    main()
