"""What the identification benchmarks share: the corpus, its split, and figures with intervals."""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from tellsign.evidence.table import NO_FAMILY
from tellsign.identity import Catalogue, Evidence, Reference
from tellsign.identity import training as product
from tellsign.identity.catalogue import HUMAN, Language, known_models
from tellsign.identity.training.corpus import Corpus
from tellsign.identity.training.trials import CrossValidation, deal, folds
from tellsign.logs.reader import each_reply

SEED = 0
SIZES = (1, 2, 5, 8, 10)
SIBLINGS = [("personality_freeflow", "personality_values"), ("dreams", "process_analyst")]
APPS = ("coachbench", "es_business", "givecare", "home_assistant", "independence", "spiral_bench")
"""The English sources most like real apps. `es_business` has a few English tasks."""
DEVELOPMENT = (
    "benchpress",
    "coachbench",
    "dreams",
    "independence",
    "legal_qa",
    "misguided",
    "personality_freeflow",
    "personality_values",
    "process_analyst",
    "slopscore",
    "sycon",
)
"""The sources on which designs were compared. The list was fixed before the first experiment."""
UNSCORED = (NO_FAMILY, HUMAN, "smollm")
"""SmolLM2 answered a few prompts of several sources, and would flatter the figures; see `live_apps.py`."""


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", nargs="+", help="labelled replies, as for `tellsign train`")
    parser.add_argument("--bags", type=int, default=3, help="bags of each size for a model in a source")
    return parser


class Study:
    """One language of the corpus, with the folds that `tellsign train` would use."""

    def __init__(self, paths, language="en"):
        by_language, skipped = product.gather(each_reply(paths), SEED)
        by_language = product._usable_languages(by_language, skipped)
        self.models = known_models([reply for group in by_language.values() for reply in group], "")
        self.families = {model.name: model.family for model in self.models}
        self.language = language
        self.corpus = Corpus.arrange(by_language[language], self.families)
        self.validation = CrossValidation(self.corpus, SEED)
        is_main = language == max(by_language, key=lambda name: len(by_language[name]))
        self.probes = self.validation.probes(self.validation.fit()) if is_main else []
        self.dealt = deal(self.corpus, {probe.key for probe in self.probes}, SEED)
        self.groups = np.array(product.source_groups(self.corpus, SIBLINGS))
        self.folds = folds(self.corpus, self.dealt, self.groups.tolist())

    def trials(self, fold):
        return self.validation.run(fold, self.validation.fit(fold))

    @cached_property
    def tried(self):
        return [trial for fold in self.folds for trial in self.trials(fold)]

    def rows_of(self, sources):
        return np.isin(self.corpus.source_names, list(sources))[self.corpus.sources]

    def blind_to(self, sources):
        """A calibration that was fitted on no reply of `sources`."""
        kept = ~self.rows_of(sources)
        return product.calibrate(self.corpus, [trial.only(kept[trial.rows]) for trial in self.tried], SEED)

    def reference(self, fold, calibration):
        """A reference that has not seen the fold."""
        space = self.validation.space(self.validation.fit(fold), calibration)
        known = set(space.centroids.models.tolist())
        models = tuple(
            replace(model, languages=(self.language,) * (number in known))
            for number, model in enumerate(self.models)
        )
        language = Language(self.language, self.corpus.source_names, (), portable=True)
        return Reference(Catalogue("", SEED, models, (), (language,), {}), (space,), {})


def judge(reference, readings, candidates=None):
    evidence = Evidence(reference)
    evidence.add(readings)
    return evidence.result(candidates)


def cells_in(paths, seed):
    """The English replies of each scored model in each source, shuffled."""
    cells, random = defaultdict(list), np.random.default_rng(seed)
    for reply in each_reply(paths):
        if reply.lang == "en" and reply.family not in UNSCORED:
            cells[reply.source, reply.model].append(reply)
    return [[own[row] for row in random.permutation(len(own))] for _, own in sorted(cells.items())]


class Tally:
    """Rates averaged over the models of each source, then over sources."""

    def __init__(self):
        self._outcomes = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))

    def add(self, figure, source, model, outcome):
        self._outcomes[figure][source][model].append(outcome)

    def show(self, figure, sources=None, *, interval=True):
        """The rate, with a 95% interval from resampling the models of each source."""
        rates = [
            np.array([np.mean(outcomes) for outcomes in models.values()])
            for source, models in self._outcomes[figure].items()
            if sources is None or source in sources
        ]
        if not rates:
            return "none"
        random = np.random.default_rng(SEED)
        resampled = np.mean([random.choice(own, (1000, len(own))).mean(axis=1) for own in rates], axis=0)
        low, high = np.quantile(resampled, [0.025, 0.975])
        rate = f"{np.mean([own.mean() for own in rates]):.1%}"
        return f"{rate} ({100 * low:.1f}-{100 * high:.1f})" if interval else rate

    def cells(self, figure, sources=None):
        return sum(
            len(models) for name, models in self._outcomes[figure].items() if not sources or name in sources
        )
