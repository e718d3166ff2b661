"""Each method's probabilities as (sizes, apps, models), the models in alphabetical order."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax
from transformers import AutoTokenizer

from tellsign import InputError, identify, train
from tellsign.base.progress import silent
from tellsign.invisible_traces import (
    LLMmap,
    LLMmapSettings,
    ModernBERT,
    ModernBERTSettings,
    manual_probabilities,
    weighted_sum,
)
from tellsign.invisible_traces.classifier import map_batches


def modernbert(data, sizes, options):
    """Also the last layer's embedding of each test reply, and its family."""
    settings = ModernBERTSettings(max_tokens=options.tokens, epochs=options.epochs, seed=options.seed)
    classifier = ModernBERT.train(data.replies, settings)
    tested = list(dict.fromkeys(reply for app in data.apps for reply in app.replies))
    embeddings = []

    def judge(rows):
        states = classifier._upper(classifier._lower(rows))
        embeddings.extend(zip(map(id, rows), states.tolist(), strict=True))
        return classifier._output(classifier._standardise(states)).log_softmax(-1)

    tokens = classifier._encoder.tokens([reply.response for reply in tested])
    scores = dict(zip(tested, (row.numpy() for row in map_batches(judge, tokens, "", silent)), strict=True))
    by_row = dict(embeddings)
    return {
        "scores": [
            [softmax(sum(scores[reply] for reply in app.replies[:size])).tolist() for app in data.apps]
            for size in sizes
        ],
        "embeddings": [by_row[id(row)] for row in tokens],
        "labels": [(reply.family, reply.model) for reply in tested],
    }


def llmmap(data, sizes, options):
    settings = LLMmapSettings(max_tokens=options.tokens, steps=options.steps, seed=options.seed)
    sets = [app.answers[:size] for size in sizes for app in data.apps]
    scores = LLMmap.train(data.answers, settings).set_log_probabilities(sets)
    return {"scores": np.exp(scores).reshape(len(sizes), len(data.apps), -1).tolist()}


def tellsign(data, sizes, options, *, probes, cut):
    """`identify`, trained on the same replies. With `cut` it reads only what the neural classifiers read."""
    tokenizer = AutoTokenizer.from_pretrained(ModernBERTSettings().encoder)

    def shown(replies):
        return [_cut(reply, tokenizer, options.tokens) for reply in replies] if cut else replies

    try:
        reference = train(shown(data.replies + data.answers * probes), seed=options.seed)
    except InputError as error:
        return {"refused": str(error)}
    models = sorted({app.model for app in data.apps})

    def judge(app, size):
        replies = shown(app.replies[:size] + app.answers[:size] * probes)
        found = {c.model: c.probability for c in identify(replies=replies, reference=reference).candidates}
        return [found.get(model, 0.0) for model in models]

    return {"scores": [[judge(app, size) for app in data.apps] for size in sizes]}


def manual(data, sizes):
    families = dict(sorted({(reply.model, reply.family) for reply in data.replies}))
    return np.stack([[manual_probabilities(app.claim, families) for app in data.apps]] * len(sizes))


def combinations(dynamic, static, claims):
    """The seven rows of the paper's Table 1."""
    return {
        "ModernBERT": dynamic,
        "LLMmap": static,
        "Manual": claims,
        "LLMmap + manual": weighted_sum(static, claims),
        "ModernBERT + LLMmap": weighted_sum(static, dynamic),
        "ModernBERT + manual": weighted_sum(claims, dynamic),
        "All three": weighted_sum(weighted_sum(static, claims), dynamic),
    }


def _cut(reply, tokenizer, tokens):
    kept = tokenizer.encode(reply.response, truncation=True, max_length=tokens)
    return replace(
        reply, response=tokenizer.decode(kept, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    )
