"""What a response of no known protocol says beside its reply: token counts, the model, and how it ended."""

import re
from collections.abc import Mapping
from typing import Any

from tellsign.targets.answer import Answer
from tellsign.targets.documents import Documents
from tellsign.targets.leaves import is_prose, leaves, path_of, vocabulary, words
from tellsign.targets.protocols.base import ENDINGS, is_cut, token_counts, why_withheld
from tellsign.token_counts import names_counts

_MODEL = re.compile(r"(llm_?)?model(_?(name|id|slug|version|used))?", re.I)
_SIDES = {
    "prompt_tokens": vocabulary("prompt input in"),
    "reply_tokens": vocabulary("completion output out reply response"),
}
_COUNTING = vocabulary("token tokens usage")
_FILLERS = _COUNTING | vocabulary("count num total")
_OF_ANOTHER_CALL = vocabulary("request default embedding title tool models")


def find_facts(documents: Documents) -> dict[str, Any]:
    """The settings of an app.toml that say where the counts and the model's name are."""
    found: dict[str, Any] = {}
    usage: list[str] = []
    for leaf in leaves(documents):
        name, around = words(leaf.name), words(" ".join(leaf.steps[:-1]))
        if not leaf.value or around & _OF_ANOTHER_CALL:
            continue
        if isinstance(leaf.value, str) and _MODEL.fullmatch(leaf.name):
            found["served_model"] = path_of(leaf.steps)
        elif type(leaf.value) is int and names_counts((leaf.name,)):
            usage.append(path_of(leaf.steps[:-1]))
        elif type(leaf.value) is int and (name | around | words(str([*leaf.kinds.values()]))) & _COUNTING:
            sides = (side for side, names in _SIDES.items() if name & names and name <= names | _FILLERS)
            found |= dict.fromkeys(sides, path_of(leaf.steps))
    if not usage:
        return found
    in_last_order = [*dict.fromkeys(reversed(usage))][::-1]
    return {name: path for name, path in found.items() if name not in _SIDES} | {"usage": in_last_order}


def answer_with_facts(text: str, documents: Documents, paths: Mapping[str, Any]) -> Answer:
    """`paths` are such settings, and `text` is the reply that was read from `documents`."""
    counts = token_counts(documents, *paths.get("usage", ()))
    counts |= {side: documents.count(paths[side]) for side in _SIDES if paths.get(side)}
    thoughts = (leaf.value for leaf in leaves(documents) if leaf.is_reasoning and leaf.value not in text)
    ending = documents.last(*ENDINGS)
    return Answer(
        text,
        documents.last(paths["served_model"]) if paths.get("served_model") else None,
        why_withheld(ending),
        cut=is_cut(ending),
        reasoned=bool(counts["reasoning_tokens"]) or is_prose("".join(thoughts)),
        **counts,
    )
