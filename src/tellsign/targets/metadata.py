"""What a response says about itself, apart from the reply: names, ids and the shape of its usage."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

Labelled = tuple[tuple[str, str], ...]
"""Pairs of a place, such as "header x-request-id" or "field message.id", and the text found there."""

_NAME = re.compile(r"(model|provider)[-_]?(name|id|slug|version|used)?$", re.I)
_NOT_THE_WRITER = re.compile(
    r"request|default|fallback|embed|rerank|guard|moderat|title|judge|image|vision|tts|draft|next", re.I
)
"""Apps also name the models that they were asked for, could fall back on, or use for side jobs."""
_ID_HEADER = re.compile(r"(request|call|generation)-?id$")
_ID_FIELDS = ("id", "responseId", "message.id", "response.id", "system_fingerprint")
_USAGE_FIELDS = ("usage", "usageMetadata")
_WRAPPER = re.compile(r"message|response|data|details|info|usage|\w*meta(data)?", re.I)
"""Deeper than these lie tool results and sources, whose fields are not about the reply."""
_DEEPEST = 3
_MOST = 24


@dataclass(frozen=True)
class Metadata:
    """All of it is untrusted text, which a relay can forge."""

    names: Labelled = ()
    """Of models and providers."""
    ids: Labelled = ()
    """Of the request and the response."""
    usage_fields: tuple[str, ...] = ()
    """The names of the counts, which differ between vendors."""
    requested: str | None = None
    """The model that the request asked for, which most APIs just repeat."""

    @classmethod
    def of(cls, headers: Mapping[str, str], documents: Iterable[object]) -> "Metadata":
        """From a response's headers, and its JSON body or the events of its stream."""
        fields = list(dict.fromkeys(field for document in documents for field in _fields(document)))
        names = [(f"header {name}", value) for name, value in headers.items() if _names_the_writer(name)]
        names += ((f"field {path}", value) for path, value in fields if value and _names_the_writer(path))
        ids = {f"header {name}": value for name, value in headers.items() if _ID_HEADER.search(name)}
        ids |= {f"field {path}": value for path, value in reversed(fields) if value and path in _ID_FIELDS}
        parts = (path.split(".") for path, _ in fields)
        counts = {part[-1] for part in parts if len(part) > 1 and part[-2] in _USAGE_FIELDS}
        return cls(tuple(names[:_MOST]), tuple(ids.items())[:_MOST], tuple(sorted(counts)[:_MOST]))

    def cleaned(self, clean: Callable[[str], str]) -> "Metadata":
        """With every text passed through `clean`."""
        names, ids = (tuple((clean(a), clean(b)) for a, b in pairs) for pairs in (self.names, self.ids))
        return Metadata(
            names, ids, tuple(map(clean, self.usage_fields)), self.requested and clean(self.requested)
        )


def _names_the_writer(place: str) -> bool:
    return bool(_NAME.search(place[-40:])) and not _NOT_THE_WRITER.search(place)


def _fields(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Dotted paths, each with its value if that is text."""
    if isinstance(value, list) and not path:
        for item in value:
            yield from _fields(item) if isinstance(item, dict) else ()
    elif isinstance(value, dict):
        for key, item in value.items():
            yield ".".join((*path, key)), item if isinstance(item, str) else ""
            if len(path) < _DEEPEST and _WRAPPER.fullmatch(key[:40]):
                yield from _fields(item, (*path, key))
