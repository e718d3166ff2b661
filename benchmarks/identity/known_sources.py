"""Unseen prompts of the corpus's own sources, and unseen answers to the probes.

The first fifth of the prompts is left out and scored. The style calibration is fitted on the other folds. The
static calibration and the one weight of the fusion have seen the scored answers.
"""

from dataclasses import replace

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import table
from benchmarks.identity.setting import SEED, SIZES, UNSCORED, Study, Tally, arguments, judge
from tellsign.base.progress import silent
from tellsign.evidence.hypotheses import SAME
from tellsign.evidence.style.classifier import Bags
from tellsign.identity import identify
from tellsign.identity import training as product
from tellsign.identity.catalogue import Fusion, prompt_key
from tellsign.identity.fusion import ProbePart, fuse
from tellsign.identity.training import Hybrid
from tellsign.identity.training.corpus import members
from tellsign.identity.training.trials import CrossValidation, folds

LIKE_THE_PAPERS = [
    "claude-3.5-sonnet-20240620",
    "deepseek-coder-v2",
    "gemini-1.5-flash",
    "gemma-2-27b",
    "gpt-3.5-turbo-0125",
    "gpt-4-0613",
    "gpt-4o-2024-05-13",
    "llama-3-70b",
    "llama-3.1-405b",
    "llama-3.1-70b",
    "mixtral-8x22b",
    "mixtral-8x7b",
    "phi-3-medium-4k",
    "qwen2.5-72b",
]


def cells(study, fold):
    rows = np.flatnonzero(fold.held_out)
    found = ([study.corpus.replies[row] for row in rows[own]] for own in members(study.corpus.cells[rows]))
    return [replies for replies in found if replies[0].family not in UNSCORED]


def all_models(reference, pools, bags, random):
    tally = Tally()
    for replies in (pool for pool in pools if len(pool) >= 10):
        readings, first = reference.read(replies[: 10 * bags]), replies[0]
        for size in SIZES:
            for _ in range(bags):
                result = judge(reference, readings[random.permutation(len(readings))[:size]])
                outcomes = {
                    "top family": result.families[0].family == first.family,
                    "top model": result.candidates[0].model == first.model,
                    "right family named": result.family == first.family,
                    "wrong family named": result.family not in (first.family, None),
                    "wrong model named": result.model not in (first.model, None),
                }
                for figure, outcome in outcomes.items():
                    tally.add((figure, size), first.source, first.model, outcome)
    print(f"All models: {tally.cells(('top family', 10))} pairs of a model and a source\n")
    table(["replies", *outcomes], [[n, *(tally.show((figure, n)) for figure in outcomes)] for n in SIZES])


def fourteen(study, fold, reference, pools, random):
    def wanted(reply):
        return reply.source == "arena_hard_en" and reply.model in LIKE_THE_PAPERS

    seen = [
        reply
        for reply, held in zip(study.corpus.replies, fold.held_out, strict=True)
        if wanted(reply) and not held
    ]
    words = TfidfVectorizer(
        token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), lowercase=False, sublinear_tf=True, min_df=3
    )
    baseline = make_pipeline(words, LinearSVC(random_state=SEED))
    baseline.fit([reply.response for reply in seen], [reply.model for reply in seen])
    tally = Tally()
    for replies in (pool for pool in pools if wanted(pool[0])):
        readings, model = reference.read(replies), replies[0].model
        margins = baseline.decision_function([reply.response for reply in replies])
        for size in SIZES:
            for _ in range(40):
                bag = random.permutation(len(replies))[:size]
                best = judge(reference, readings[bag], LIKE_THE_PAPERS).candidates[0].model
                tally.add(("tellsign", size), "", model, best == model)
                tally.add(
                    ("svm", size), "", model, baseline.classes_[margins[bag].sum(axis=0).argmax()] == model
                )
    table(
        ["14 models, replies", "Tellsign", "linear SVM"],
        [[n, tally.show(("tellsign", n)), tally.show(("svm", n))] for n in SIZES],
    )


def with_probes(study, fold, reference):
    """The reference with a static classifier that has not seen the fold either."""
    hybrid = Hybrid(
        study.corpus,
        reference.spaces[0],
        study.probes,
        study.dealt,
        study.trials(fold)[0],
        study.families,
        SEED,
    )
    hybrid.add_probes(silent)
    answers, dealt = hybrid.probe_answers()
    validation, part = CrossValidation(answers, SEED, study.validation.vocabulary), hybrid.parts["probes"]
    space = validation.space(validation.fit(folds(answers, dealt)[0]), part.space.calibration)
    catalogue = replace(reference.catalogue, probes=tuple(study.probes), fusions=tuple(hybrid.fusions))
    return replace(reference, catalogue=catalogue, parts={"probes": ProbePart(space, part.keys)})


def replayed(study, fold, reference, bags, random):
    reference, tally, names = with_probes(study, fold, reference), Tally(), list(study.families)
    static, rows = reference.parts["probes"], np.flatnonzero(fold.held_out)
    for own in members(study.corpus.models[rows]):
        answers = {}
        for reply in filter(static.reads, (study.corpus.replies[row] for row in rows[own])):
            answers.setdefault(prompt_key(reply.prompt), []).append(reply)
        if len(answers) < max(SIZES):
            continue
        sizes = np.repeat(SIZES, 2 * bags)
        pools = list(answers.values())
        drawn = [
            [pools[p][random.integers(len(pools[p]))] for p in random.permutation(len(pools))[:n]]
            for n in sizes
        ]
        vectors = np.split(
            reference.read([reply for bag in drawn for reply in bag]).vectors, sizes.cumsum()[:-1]
        )
        dynamic = reference.spaces[0].probabilities(Bags.of(vectors), len(names))
        opinions = static.opinions(drawn, names)
        best = {
            "static": opinions.scores,
            "dynamic": dynamic,
            "weighted sum, 0.5": fuse(dynamic, opinions, Fusion("probes", "summed", 0.5)),
            "fitted": fuse(dynamic, opinions, reference.catalogue.fusions[0]),
        }
        model = study.corpus.models[rows[own[0]]]
        for bag in drawn[-2:]:
            result = identify(replies=bag, reference=reference)
            tally.add("right version named", "", model, result.model == names[model])
            tally.add("wrong version named", "", model, result.model not in (names[model], None))
            tally.add("wrong family named", "", model, result.family not in (bag[0].family, None))
        for method, scores in best.items():
            for size, found in zip(sizes, scores[..., SAME].argmax(axis=1), strict=True):
                tally.add((method, size), "", model, found == model)
    print(f"Probes replayed: {tally.cells(('fitted', 8))} models; {reference.catalogue.fusions}\n")
    table(["probes", *best], [[n, *(tally.show((method, n)) for method in best)] for n in SIZES])
    for figure in ("right version named", "wrong version named", "wrong family named"):
        print(f"{figure}, after fusion at ten probes: {tally.show(figure)}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--language", default="en")
    parser.add_argument("--only", choices=["all-models", "fourteen", "probes"])
    options = parser.parse_args()
    study, random = Study(options.corpus, options.language), np.random.default_rng(SEED)
    fold, *others = study.folds
    calibration = product.calibrate(
        study.corpus, [trial for other in others for trial in study.trials(other)], SEED
    )
    reference, pools = study.reference(fold, calibration), cells(study, fold)
    if options.only in (None, "all-models"):
        all_models(reference, pools, options.bags, random)
    if options.language == "en" and options.only in (None, "fourteen"):
        fourteen(study, fold, reference, pools, random)
    if options.language == "en" and options.only in (None, "probes"):
        replayed(study, fold, reference, options.bags, random)


if __name__ == "__main__":
    main()
