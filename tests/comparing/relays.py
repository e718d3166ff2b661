"""Loopback APIs that answer questions for years from recorded runs."""

import random

from tellsign.evidence.table import shipped_table
from tests.counts.real import AT_HAND
from tests.evidence.apps import App, second_run

DEAR, CHEAP = "claude-sonnet-4.6", "claude-3.5-haiku"


def official(model, **options):
    [record] = (record for record in shipped_table().records if record.name == model)
    # Where the model's own vocabulary is not at hand, a gateway estimates the counts.
    counts = next((name for name in record.tokenizers if name in AT_HAND), "cl100k")
    return App(record.runs[0], **{"counts": counts} | options)


def relayed(model, **options):
    return App(second_run(model), **{"counts": official(model).counts} | options)


def mixed(real, other, share, seed=0):
    chance = random.Random(seed)
    return lambda seen: (other if chance.random() < share else real)(seen)


def billing(app, prompt=0, reply=lambda tokens, seen: tokens):
    """With `prompt` more prompt tokens, and other reply tokens."""

    def answer(seen):
        sent = app(seen)
        usage = sent.body["usage"]
        usage["prompt_tokens"] += prompt
        usage["completion_tokens"] = reply(usage["completion_tokens"], seen)
        return sent

    return answer


def selling(models):
    def answer(seen):
        if not seen.data:
            return {"data": [{"id": name} for name in models]}
        sent = models[seen.json["model"]](seen)
        sent.body["id"] = f"chatcmpl-relay{seen.number}"
        return sent

    return answer
