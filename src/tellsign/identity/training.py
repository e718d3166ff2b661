"""Builds a reference from labelled replies, and checks it on replies that it was not fitted on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from tellsign.errors import InputError
from tellsign.identity.calibrating import Cases, calibrate, draw_cases
from tellsign.identity.calibration import SAME, Calibration
from tellsign.identity.catalogue import Catalogue, KnownModel, Language, Source, Validation
from tellsign.identity.corpus import MIN_REPLIES, Corpus, gather
from tellsign.identity.discriminant import Discriminant
from tellsign.identity.inputs import Replies, each_reply
from tellsign.identity.reference import Reference
from tellsign.identity.space import Projection, Space
from tellsign.identity.trials import Trial, folds, trials
from tellsign.identity.vocabulary import Vocabulary
from tellsign.logs import Reply
from tellsign.progress import Progress, silent


def train(
    corpus: Replies,
    *,
    seed: int = 0,
    siblings: Sequence[Sequence[str]] = (),
    credits: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Reference:
    by_language, skipped = gather(each_reply(corpus), seed)
    replies = [reply for group in by_language.values() for reply in group]
    families = dict(sorted({str(reply.model): str(reply.family) for reply in replies}.items()))
    if len(families) < 2:
        raise InputError(f"Training needs two models with {MIN_REPLIES} distinct replies each.")
    languages, spaces = [], []
    for name, group in sorted(by_language.items(), key=lambda item: -len(item[1])):
        arranged = Corpus.arrange(group, families)
        texts = arranged.texts
        sources = [
            [texts[row] for row in np.flatnonzero(arranged.sources == s)] for s in np.unique(arranged.sources)
        ]
        vocabulary = Vocabulary.choose(sources, min(5000, 500 + len(texts)))
        habits = vocabulary.weigh_all(texts)
        discriminant = Discriminant(arranged, habits, vocabulary.blocks, seed)
        tried = [
            t
            for fold in folds(arranged, siblings, seed)
            for t in trials(arranged, habits, discriminant, fold)
        ]
        calibration = calibrate(draw_cases(arranged, tried, seed))
        fit = discriminant.fit(np.zeros(len(texts), np.bool_))
        frame = fit.frame()
        spaces.append(
            Space(
                vocabulary,
                Projection.quantize(fit.weights @ frame.basis, frame.origin),
                frame.styles,
                calibration,
            )
        )
        languages.append(Language(name, ()))
    today = date.today().isoformat()
    return Reference(
        Catalogue(today, seed, known_models(replies, today), (), tuple(languages), dict(skipped)),
        tuple(spaces),
    )


def known_models(replies: Sequence[Reply], day: str) -> tuple[KnownModel, ...]:
    groups = defaultdict(list)
    for reply in replies:
        groups[str(reply.model), str(reply.family)].append(reply)
    return tuple(
        KnownModel(
            model,
            family,
            len(own),
            tuple(sorted({str(reply.source) for reply in own})),
            tuple(sorted({str(reply.lang) for reply in own})),
            day,
        )
        for (model, family), own in sorted(groups.items())
    )
