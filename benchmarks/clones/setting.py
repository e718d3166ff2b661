"""Fingerprints of the benchmark's prompts, and really sampled apps to try them on.

Everything costly is kept under WORK, so a killed run resumes.
"""

import hashlib
import tomllib
from functools import cached_property
from pathlib import Path

from benchmarks.leakage import cases
from benchmarks.leakage.apps import ReplyStore, SampledApp
from tellsign.clones.fingerprints.asking.answers import Answers
from tellsign.clones.fingerprints.asking.rounds import DEFAULT_BUDGET, ask_in_rounds
from tellsign.clones.fingerprints.asking.subjects import Subject
from tellsign.clones.fingerprints.format import Fingerprint
from tellsign.logs import read_rows
from tellsign.progress import silent

SAMPLERS = (0, 0.7, 1, "ollama")


def arguments(description):
    parser = cases.arguments(description)
    parser.set_defaults(model="135M")
    parser.add_argument("--quick", action="store_true", help="as in `tellsign fingerprint`")
    return parser


def reported_owners():
    """In an order in which every third has over 200 words."""
    written = cases.owners("report")
    return [written[n // 3 if n % 3 == 0 else 9 + n - n // 3] for n in range(len(written))]


def public_owners(path):
    """Prompts that people published, each with three model-written competitors."""
    prompts = {row["title"]: row["prompt"].strip() for row in read_rows(path)}
    written = tomllib.loads(Path(__file__).with_name("competitors.toml").read_text("utf-8"))
    return [{"prompt": prompts[title], "rivals": rivals} for title, rivals in written.items()]


class Setting:
    def __init__(self, options):
        self.options, self._stores, self._made = options, {}, {}

    def fingerprint(self, prompt):
        """In bfloat16, as on a GPU, which halves the cost on a CPU that has it."""
        if prompt not in self._made:
            name = hashlib.sha256(prompt.encode()).hexdigest()[:16]
            path = self.options.work / f"{self.options.model}{'-quick' * self.options.quick}" / f"{name}.json"
            if not path.exists():
                self._maker.make(prompt).save(path)
            self._made[prompt] = Fingerprint.load(path)
        return self._made[prompt]

    def store(self, model=None):
        model = model or self.options.model
        if model not in self._stores:
            self._stores[model] = ReplyStore(self.options.work, model)
        return self._stores[model]

    def app(self, case, model=None):
        return SampledApp(self.store(model), case.system, case.temperature)

    @cached_property
    def _maker(self):
        import torch

        from tellsign.clones.fingerprints.making.maker import Maker
        from tellsign.clones.fingerprints.making.panel.assembly import NORMAL, QUICK
        from tellsign.local.chat_model import ChatModel
        from tellsign.local.engine.scorer import Scorer

        model = ChatModel.load(f"HuggingFaceTB/SmolLM2-{self.options.model}-Instruct", dtype=torch.bfloat16)
        return Maker(Scorer(model), QUICK if self.options.quick else NORMAL, seed=0)


def inquire(fingerprint, app, **options):
    """What `verify` does, without its call of `identify`."""
    return ask_in_rounds([Subject("", fingerprint)], Answers(app, DEFAULT_BUDGET, silent), **options)[0]
