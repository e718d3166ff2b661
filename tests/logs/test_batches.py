"""The shortcuts that make a long log quick change nothing that is read."""

import json
import random

from tellsign.logs import reader, replies
from tellsign.text import prose
from tests.logs.products import LOGS
from tests.text.test_prose import ANSWER, REASONING, WRAPPED

OPENINGS = [
    "Okay, so, Alright, let's see. The user wants to know. ",
    "We need to answer the user. ",
    "嗯，用户想知道。",
    "\ufeff",
    "Human: Why?\nAssistant: ",
    "ChatCompletion(id='1', choices=[]) ",
    "$ERROR$ ",
    "[API ERROR] ",
    "Error code: 401 - ",
    "Traceback (most recent call last): ",
    "anthropic._exceptions.some.deeply.nested.module.of.the.client.BadRequestError: ",
    "upstream connect error ",
    "\x1b[32m",
]
WHOLE = [
    "HTTP/1.1 503 Service Unavailable",
    "HTTP/1.1 429 Too Many Requests",
    "HTTP/1.1 408 Request timed out",
    "HTTP/1.1 401 Unauthorized.",
    "Rate limit reached for this key",
    "Words\xa0without\xa0any\xa0plain\xa0space",
]


def test_no_text_that_cleaning_would_change_is_passed_over():
    texts = [*(start + ANSWER for start in (*REASONING, *OPENINGS)), *WRAPPED, *WHOLE]
    texts += [f"{ANSWER}\n{text}" for text in texts]
    cleaned = [replies._cleaned(replies.whole(text)) for text in texts]
    assert list(map(replies.clean, texts)) == cleaned
    assert list(map(prose.own_prose, texts)) == [prose._peeled(text, prose._TO_PROSE) for text in texts]
    assert sum(found != text.strip() for found, text in zip(cleaned, texts, strict=True)) > len(texts) / 3


def test_rows_read_together_give_what_they_give_one_by_one(read, monkeypatch):
    chance = random.Random(0)
    cells = {
        "response": ["Yes.", "No, not at all, and never.", "", None, "<think>a</think>So.", ["One.", "Two."]],
        "id": [1, 2, 3, "", None],
        "time": [5, "2026-01-31T09:00", None],
        "model": ["gpt-4o", "unknown", None],
        "status": [200, 200, "429"],
        "usage": [{"prompt_tokens": 3, "completion_tokens": 4, "cost": 0.5}, '{"input": 7}', None],
        "type": ["GENERATION", "note"],
    }
    rows = [{k: chance.choice(own) for k, own in cells.items() if chance.random() < 0.9} for _ in range(300)]
    for product, *_ in LOGS.values():
        place = chance.randrange(len(rows))
        rows[place:place] = product
    log = "".join(json.dumps(row) + "\n" for row in rows)
    monkeypatch.setattr(reader, "_BATCH_SECONDS", 60)
    together = read(log, textless=True)
    monkeypatch.setattr(reader, "_BATCH_SECONDS", -1)
    assert read(log, textless=True) == together
    assert len(together[0]) > 200 and together[1]["logged twice"]
