"""Builds a reference from labelled replies, and checks it on replies that it was not fitted on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from tellsign.base import extras
from tellsign.base.arrays import Indices
from tellsign.base.errors import InputError
from tellsign.base.progress import Progress, silent
from tellsign.evidence.style.classifier import SELDOM, Bags, Profiles, Space, can_profile, own_matches
from tellsign.evidence.style.embedding import Embedding
from tellsign.identity.catalogue import (
    MIN_REPLIES,
    Catalogue,
    Fusion,
    Language,
    NeuralName,
    PartName,
    Probe,
    Source,
    known_models,
    prompt_key,
)
from tellsign.identity.fusion import NeuralPart, Part, ProbePart, fit_fusion, fuse, naming_threshold
from tellsign.identity.reference import Reference
from tellsign.identity.training.calibration import beats_chance, calibrate, is_portable, validate
from tellsign.identity.training.corpus import Corpus, gather, members
from tellsign.identity.training.trials import CrossValidation, Trial, deal, folds
from tellsign.logs import Reply
from tellsign.logs.reader import Replies, each_reply

NeuralOptions = Mapping[str, Any]
"""Fields of `neural.ModernBERTSettings` or `neural.LLMmapSettings`."""

_SIZES = (1, 2, 3, 5, 8)
_TESTED = 30
"""Left-out replies a model on which a fusion is fitted."""
_FEWEST_SAMPLES = 4
"""Answers that a model must have given to a probe, on average, for the answers to be worth learning."""


@dataclass(eq=False)
class Hybrid:
    """Gathers further classifiers in `parts`, and how each is joined to style in `fusions`."""

    corpus: Corpus
    space: Space
    probes: list[Probe]
    dealt: Indices
    trial: Trial
    """The replies of part 0 of `dealt`, in a style space that was fitted without them."""
    families: dict[str, str]
    seed: int
    parts: dict[PartName, Part] = field(default_factory=dict)
    fusions: list[Fusion] = field(default_factory=list)

    @property
    def _keys(self) -> frozenset[str]:
        return frozenset(probe.key for probe in self.probes)

    def probe_answers(self) -> tuple[Corpus, Indices] | None:
        """The answers to the probes and their parts, or None if they are too few.

        Each probe is a source, numbered in the order of the keys.
        """
        keys = np.array([prompt_key(reply.prompt) for reply in self.corpus.replies])
        rows = np.flatnonzero(np.isin(keys, list(self._keys)))
        groups = [rows[own] for own in members(self.corpus.models[rows])]
        groups = [
            own for own in groups if len(own) >= max(MIN_REPLIES, _FEWEST_SAMPLES * len(set(keys[own])))
        ]
        if len(groups) < 2:
            return None
        rows = np.concatenate([own[np.argsort(keys[own], kind="stable")] for own in groups])
        answers = (replace(self.corpus.replies[row], source=str(keys[row])) for row in rows)
        sources = np.searchsorted(sorted(self._keys), keys[rows])
        return replace(Corpus.arrange(answers, self.families), sources=sources), self.dealt[rows]

    def add_probes(self, progress: Progress) -> None:
        """Add a style space of the probes' answers alone, if those are enough and beat chance."""
        if (found := self.probe_answers()) is None:
            return
        answers, dealt = found
        validation = CrossValidation(answers, self.seed, self.space.vocabulary)
        planned, fits, tried = folds(answers, dealt), [], []
        for done, fold in enumerate(planned, 1):
            fits.append(validation.fit(fold))
            tried += validation.run(fold, fits[-1])
            progress("Learning the probes' answers", done, len(planned))
        if beats_chance(answers, tried):
            # An app is asked several probes, so bags are drawn across them.
            calibration = calibrate(
                replace(answers, sources=np.zeros_like(answers.sources)), tried, self.seed
            )
            self._join("probes", ProbePart(validation.space(fits[0], calibration), self._keys))
            self.parts["probes"] = ProbePart(validation.space(validation.fit(), calibration), self._keys)

    def add_neural(self, name: NeuralName, options: NeuralOptions, progress: Progress) -> None:
        """Train one on all but the first part of the prompts, and fit its fusion on that part."""
        from tellsign import invisible_traces as neural

        replies = [reply for reply, part in zip(self.corpus.replies, self.dealt, strict=True) if part]
        settings = {"seed": self.seed, **options}
        classifier: neural.ModernBERT | neural.LLMmap
        if name == "modernbert":
            classifier = neural.ModernBERT.train(
                replies, neural.ModernBERTSettings(**settings), progress=progress
            )
        elif self.probes:
            keys = self._keys
            answers = [reply for reply in replies if prompt_key(reply.prompt) in keys]
            classifier = neural.LLMmap.train(answers, neural.LLMmapSettings(**settings), progress=progress)
        else:
            raise InputError("The probe-set classifier needs prompts that several models answered.")
        self.parts[name] = NeuralPart(name, classifier, self._keys)
        self._join(name, self.parts[name])

    def _join(self, name: PartName, part: Part) -> None:
        random, trial = np.random.default_rng(self.seed), self.trial
        replies = [self.corpus.replies[row] for row in trial.rows]
        read = np.flatnonzero([part.reads(reply) for reply in replies])
        pools = [
            random.permutation(read[own])[:_TESTED] for own in members(self.corpus.models[trial.rows[read]])
        ]
        drawn = [
            random.permutation(pool)[:size] for pool in pools for size in _SIZES * (1 + 30 // len(pools))
        ]
        if not drawn:
            raise InputError(f"The corpus has too few replies to test the {name} classifier on.")
        style = replace(self.space, centroids=trial.centroids)
        probabilities = style.probabilities(
            Bags.of([trial.vectors[own] for own in drawn]), len(self.families)
        )
        opinions = part.opinions([[replies[row] for row in own] for own in drawn], list(self.families))
        truth = [int(self.corpus.models[trial.rows[own[0]]]) for own in drawn]
        fusion = fit_fusion(name, probabilities, opinions, truth)
        if isinstance(part, NeuralPart):
            fused = fuse(probabilities, opinions, fusion)
            fusion = replace(fusion, threshold=naming_threshold(fused, truth, sum(map(len, pools))))
        self.fusions.append(fusion)


@dataclass(frozen=True, eq=False)
class _Trained:
    language: Language
    corpus: Corpus
    space: Space
    probes: list[Probe]
    parts: Indices
    first_trial: Trial


def train(
    corpus: Replies,
    *,
    seed: int = 0,
    siblings: Sequence[Sequence[str]] = (),
    apps: Sequence[str] = (),
    credits: Mapping[str, str] | None = None,
    keep_prompts: bool = True,
    neural: Mapping[NeuralName, NeuralOptions] | None = None,
    progress: Progress = silent,
) -> Reference:
    """Fit, calibrate and validate a reference. One that does no better than chance is refused.

    `siblings` are groups of sources so alike that they must be left out together. `apps` are the sources most
    like real apps, which get a figure of their own. `credits` maps sources to their makers and licences.
    Without `keep_prompts`, probes are stored as hashes only. `neural` names the neural classifiers to add,
    with their settings.
    """
    if seed < 0:
        raise InputError("The seed must not be negative.")
    if neural:
        extras.require("local", "A neural classifier")
    by_language, skipped = gather(each_reply(corpus), seed)
    groups = _usable_languages(by_language, skipped)
    replies = [reply for group in groups.values() for reply in group]
    sources = Counter(str(reply.source) for reply in replies)
    for name in sorted(
        {*(credits or {}), *apps, *(name for group in siblings for name in group)} - set(sources)
    ):
        raise InputError(f"The corpus has no source {name!r}; it has {', '.join(sorted(sources))}.")

    today = date.today().isoformat()
    models = known_models(replies, today)
    families = {model.name: model.family for model in models}
    corpora = {name: Corpus.arrange(group, families) for name, group in groups.items()}
    main, *others = _train_languages(corpora, siblings, apps, seed, progress)
    (main, *others), notes = _guarded([main, *others], list(families))
    hybrid = Hybrid(main.corpus, main.space, main.probes, main.parts, main.first_trial, families, seed)
    hybrid.add_probes(progress)
    for part, options in (neural or {}).items():
        hybrid.add_neural(part, options, progress)
    catalogue = Catalogue(
        trained=today,
        seed=seed,
        models=models,
        sources=tuple(
            Source(name, count, (credits or {}).get(name)) for name, count in sorted(sources.items())
        ),
        languages=tuple(trained.language for trained in (main, *others)),
        skipped=dict(skipped),
        probes=tuple(probe if keep_prompts else replace(probe, text=None) for probe in main.probes),
        fusions=tuple(hybrid.fusions),
        notes=tuple(notes),
    )
    return Reference(catalogue, tuple(trained.space for trained in (main, *others)), hybrid.parts)


def _usable_languages(by_language: dict[str, list[Reply]], skipped: Counter[str]) -> dict[str, list[Reply]]:
    """Those with two models to tell apart, the largest first."""
    usable = {}
    for name, group in sorted(by_language.items(), key=lambda item: -len(item[1])):
        if len({reply.model for reply in group}) > 1:
            usable[name] = group
        else:
            skipped["the only model in its language"] += len(group)
    if not usable:
        cause = (
            "; ".join(f"{reason}: {count:,}" for reason, count in skipped.most_common()) or "it has no rows"
        )
        raise InputError(
            f"Training needs two models with {MIN_REPLIES} distinct replies each in one language, in the "
            f"fields `model` and `response`, and this corpus lacks them ({cause})."
        )
    return usable


def source_groups(corpus: Corpus, siblings: Sequence[Sequence[str]]) -> list[str]:
    """For each reply, the name of the group of sources that is left out with it."""
    group_of = {source: group[0] for group in siblings for source in group}
    return [group_of.get(str(reply.source), str(reply.source)) for reply in corpus.replies]


def _train_languages(
    corpora: Mapping[str, Corpus],
    siblings: Sequence[Sequence[str]],
    apps: Sequence[str],
    seed: int,
    progress: Progress,
) -> Iterator[_Trained]:
    for number, (name, corpus) in enumerate(corpora.items()):
        stage, is_main = f"Fitting and testing ({name})", number == 0
        progress(stage, 0, None)
        validation = CrossValidation(corpus, seed)
        fit = validation.fit()
        probes = validation.probes(fit) if is_main else []
        parts = deal(corpus, {probe.key for probe in probes}, seed)
        planned, tried = folds(corpus, parts, source_groups(corpus, siblings)), []
        for done, fold in enumerate(planned, 1):
            tried += validation.run(fold, validation.fit(fold))
            progress(stage, done, len(planned))
        if is_main and not beats_chance(corpus, tried):
            raise InputError(
                "On left-out replies the models cannot be told apart better than by chance, so no reference "
                "was made; check the labels, or add more and longer replies."
            )
        calibration = calibrate(corpus, tried, seed)
        checks = validate(corpus, tried, calibration, apps if is_main else (), seed)
        language = Language(name, corpus.source_names, tuple(checks), is_portable(corpus, tried))
        yield _Trained(language, corpus, validation.space(fit, calibration), probes, parts, tried[0])


def _guarded(trained: Sequence[_Trained], models: Sequence[str]) -> tuple[list[_Trained], list[str]]:
    """Profiles for a reference that is about particular apps, and a note wherever names are limited."""
    found, notes = [], []
    for own in trained:
        name, space, matches = own.language.name, own.space, dict[int, float]()
        if not trained[0].language.portable:
            space, matches = _with_profiles(own.space, name, own.corpus)
        found.append(replace(own, space=space))
        if own.language.portable:
            continue
        cause = f"The replies in {name} come from one source or few families"
        if not matches:
            notes.append(f"{cause}, so models are ranked in that language and none is named.")
            continue
        notes.append(
            f"{cause}, so a model is named only from five or more replies that closely match those it was "
            "trained on: in practice, in the same app."
        )
        if weak := [models[model] for model, share in matches.items() if share < SELDOM]:
            notes.append(
                f"The replies in {name} cannot support a name for {', '.join(weak)}: ten of them seldom "
                "match the rest. Give 100 or more for each model."
            )
    return found, notes


def _with_profiles(space: Space, language: str, corpus: Corpus) -> tuple[Space, dict[int, float]]:
    """The space with a profile for each cell, and how often each model's own replies match it.

    A space overrates the replies that it was fitted on, so they are gauged in the shipped reference's.
    """
    shipped = Reference.load()
    pairs = zip(shipped.catalogue.languages, shipped.spaces, strict=True)
    lender = next((own for known, own in pairs if known.name == language and can_profile(own)), None)
    if lender is None:
        return space, {}
    vectors = lender.embed(corpus.texts)
    profiles, matches = Profiles.none(lender.dimensions), dict[int, float]()
    for rows in members(corpus.cells):
        model = int(corpus.models[rows[0]])
        matches[model] = max(matches.get(model, 0), own_matches(vectors[rows]))
        if len(rows) >= MIN_REPLIES:
            profiles = profiles.including(model, vectors[rows])
    return replace(
        space, profiles=profiles, borrowed=Embedding(lender.vocabulary, lender.projection)
    ), matches
