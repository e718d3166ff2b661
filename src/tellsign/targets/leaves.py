"""A response of unknown shape, taken apart into its values and the labels that stand beside each."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tellsign.targets.documents import Documents

EACH = "[*]"
Place = tuple[int, str]
"""A label's place: the step of the list whose items it tells apart, and its path inside an item."""


def vocabulary(listed: str) -> frozenset[str]:
    """Words to look for among those of a name."""
    return frozenset(listed.split())


_DEEPEST = 24
_KIND = re.compile(r"(.*type|event|kind|role|phase|channel|author|sender|from|op|action|target|msg)", re.I)
_STATE = re.compile(r"(status|state|stage|step|node|name|source|category|mode|p|path)", re.I)
_LABEL = re.compile(r"[\w.:/-]{1,48}")
_RIVALS = ("choices", "candidates")
_REASONING = vocabulary("reasoning reason think thinking thought thoughts analysis commentary cot")
_ASIDES = _REASONING | vocabulary(
    "status progress typing loading info notice debug log logs trace error warning ping pong heartbeat "
    "ack tool tools function search source sources citation citations reference references document "
    "documents docs context retriever suggestion suggestions suggested follow followup followups related "
    "title disclaimer user human system prompt input question query run usage"
)
_ENDS = vocabulary("done end ended finish finished complete completed final stop eos last")


@cache
def words(name: str) -> frozenset[str]:
    """Of a name in any case style. "in_progress" is one word, as it marks the reply itself."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("in_progress", "inprogress")
    return frozenset(re.findall(r"[a-z]+", spaced))


def is_prose(text: str) -> bool:
    """Whether it has several words."""
    return re.search(r"[^\W\d]\W?\s+\W{0,2}[^\W\d]|[\u0e00-\u0e7f\u3040-\u9fff]{3}", text) is not None


def is_html(text: str) -> bool:
    """Whether a server has rendered it already."""
    return re.match(r"\s*(<|&lt;)(p|div|h\d|ul|ol|span|pre|table|blockquote)\b", text) is not None


def _label_words(place: Place, label: object) -> frozenset[str]:
    return words(place[1].rpartition(".")[2] if label is True else str(label))


@dataclass(frozen=True)
class Leaf:
    """One value."""

    steps: tuple[str, ...]
    """Its JSONPath, with `EACH` for lists of like items and for the events of a stream."""
    labels: Mapping[Place, object]
    value: Any
    owner: object = None
    """The nearest id around it."""
    event: int = 0
    """The number of the stream's event that brought it."""

    @property
    def name(self) -> str:
        return next(
            (step.strip('.[]"') for step in reversed(self.steps) if step[1] not in "*-0123456789"), ""
        )

    @property
    def kinds(self) -> dict[Place, object]:
        """The labels that say what kind of thing it is in, as against what state that is in."""
        found = self.labels.items()
        return {place: label for place, label in found if _KIND.fullmatch(place[1].rpartition(".")[2])}

    @property
    def asides(self) -> dict[Place, object]:
        """The labels that mark it as reasoning, status, a source or the user's own words."""
        return {place: label for place, label in self.labels.items() if _label_words(place, label) & _ASIDES}

    @property
    def is_aside(self) -> bool:
        return bool(self.asides or words(" ".join(self.steps)) & _ASIDES)

    @property
    def is_reasoning(self) -> bool:
        marks = [words(" ".join(self.steps)), *(_label_words(*label) for label in self.labels.items())]
        return isinstance(self.value, str) and any(found & (_REASONING - {"reason"}) for found in marks)

    @property
    def is_turn(self) -> bool:
        """It is in a list whose items each have a speaker."""
        speakers = (step for step, path in self.labels if words(path) & {"role", "sender", "author", "from"})
        return any(step > 0 for step in speakers)


def are_turns(series: list[Leaf]) -> bool:
    """Whether they are a conversation's messages. One to an event, they may be the pieces of a message."""
    first = series[0]
    return first.is_turn and (first.steps[0] != EACH or len({leaf.event for leaf in series}) < len(series))


def path_of(steps: tuple[str, ...], tests: tuple[tuple[Place, str, object], ...] = ()) -> str:
    """The JSONPath of `steps`, with each test of a label, by its operator, in the filter of its list."""
    written = list(steps)
    for step in {place[0] for place, _, _ in tests}:
        terms = (f"@{place[1]}{op}{_literal(label)}" for place, op, label in tests if place[0] == step)
        written[step] = f"[?{' && '.join(terms)}]"
    return "$" + "".join(written)


def leaves(documents: Documents) -> list[Leaf]:
    """In the order of arrival."""
    steps = (EACH,) if documents.events else ()
    roots = enumerate(documents.events or documents.items)
    return [replace(leaf, event=number) for number, root in roots for leaf in _walk(root, steps, {}, None)]


def end_marks(event: Mapping[str, Any]) -> list[str]:
    """Paths that find this event, if it says that the reply is over."""
    marks = []
    for leaf in _walk(event, (EACH,), {}, None):
        if leaf.steps.count(EACH) > 1 or not leaf.value or not _is_label(leaf.value):
            continue
        own, said = words(leaf.name), words(str(leaf.value))
        named = _KIND.fullmatch(leaf.name) or _STATE.fullmatch(leaf.name)
        if leaf.asides or (said if named else own) & _ASIDES - {"reason", "run"}:
            continue
        if (leaf.value is True and own & _ENDS) or (named and said & _ENDS):
            marks.append(path_of((EACH,), (((0, "".join(leaf.steps[1:])), "==", leaf.value),)))
        elif own in ({"finish", "reason"}, {"stop", "reason"}):
            marks.append(path_of(leaf.steps))
    return marks


def _walk(
    value: Any, steps: tuple[str, ...], labels: Mapping[Place, object], owner: object
) -> Iterator[Leaf]:
    if len(steps) > _DEEPEST:
        return
    if isinstance(value, dict):
        own = _labels(value, steps)
        owner = value["id"] if isinstance(value.get("id"), str) else owner
        for key, item in value.items():
            # A value is no label of itself.
            beside = {place: label for (name, place), label in own.items() if name != key}
            yield from _walk(item, (*steps, _step(key)), {**labels, **beside}, owner)
    elif isinstance(value, list):
        alike = all(isinstance(item, dict) for item in value) and "".join(steps[-1:])[1:] not in _RIVALS
        for index, item in enumerate(value):
            step = EACH if alike else "[-1]" if index and index == len(value) - 1 else f"[{index}]"
            yield from _walk(item, (*steps, step), labels, owner)
    else:
        yield Leaf(steps, labels, value, owner)


def _labels(value: dict[str, Any], steps: tuple[str, ...]) -> dict[tuple[str, Place], object]:
    """Only the items of a list can be filtered, so only they have labels."""
    if EACH not in steps:
        return {}
    scope = len(steps) - 1 - steps[::-1].index(EACH)
    found: dict[tuple[str, Place], object] = {}
    for key, item in value.items():
        inside = "".join(steps[scope + 1 :]) + _step(key)
        if isinstance(item, dict) and _KIND.fullmatch(key) and "role" in item:
            inside, item = f"{inside}.role", item["role"]
        is_flag = item is True and words(key) & (_REASONING | {"user"})
        is_named = item is not True and (_KIND.fullmatch(key) or _STATE.fullmatch(key))
        if is_flag or (is_named and _is_label(item)):
            found[key, (scope, inside)] = item
    return found


def _is_label(value: object) -> bool:
    if isinstance(value, str):
        return _LABEL.fullmatch(value) is not None
    return value is True or (type(value) is int and 0 <= value < 100)


def _step(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key, re.A) else f"[{json.dumps(key)}]"


def _literal(label: object) -> str:
    return f"'{label}'" if isinstance(label, str) else json.dumps(label)
