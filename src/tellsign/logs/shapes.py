"""Which format a record is in, judged first by its keys, which most rows of a log share."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from tellsign.logs import names
from tellsign.logs.formats import FORMATS, WRAPPERS, chats
from tellsign.logs.formats.messages import role
from tellsign.logs.formats.plain import Plain
from tellsign.logs.hints import has_other_reply
from tellsign.logs.values import (
    AMOUNTS,
    FAILED,
    UNRECOGNISED,
    Format,
    Generation,
    Record,
    Skip,
    TurnRow,
    first,
    spellings,
)
from tellsign.tables.header import bare_name

HEADER_NAMES = (
    *names.RESPONSE,
    *(name for usual in names.USUAL.values() for name in usual),
    *(mark for wrapper in WRAPPERS for mark in wrapper.marks),
    *(mark for log_format in FORMATS for mark in log_format.marks),
    *names.ROLE,
    *names.REQUEST,
    *chats.COLUMNS,
)


class RowShape:
    def __init__(self, keys: tuple[str, ...]) -> None:
        bare = spellings(keys).keys()
        self.plain = Plain(keys)
        self.wrappers = [w for w in WRAPPERS if not bare.isdisjoint(map(bare_name, w.marks))]
        self._formats = [f for f in FORMATS if not bare.isdisjoint(map(bare_name, f.marks))]
        self.dotted = [key for key in keys if "." in key]
        self.is_simple = bool(self.plain.responses) and not self.wrappers and not self.dotted
        """Whether a row of this shape is one record as it stands."""

    def format_of(self, record: Record) -> Format | None:
        for log_format in self._formats:
            if log_format.matches(record):
                return log_format
        return None

    def read(self, record: Record) -> Iterable[Generation | TurnRow | Skip]:
        if self._formats and (log_format := self.format_of(record)):
            return self._filled(log_format.read(record), record)
        if self.plain.responses:  # Beside a response, messages are only its history.
            return self.plain.read(record)
        if (found := list(chats.find(record))) and not self._hides_reply(record, found[0][0]):
            return self.read_chats(found, record)
        return self.unread(record)

    def read_chats(self, found: list[chats.Chat], record: Record) -> Iterable[Generation | TurnRow | Skip]:
        of_one_reply = ("prompt", "request", "history", "requested_model", *AMOUNTS)
        return self._filled(chats.read(found), record, *of_one_reply)

    def unread(self, record: Record) -> Iterable[Generation | Skip]:
        """A row without a reply is still a request if it names a model, or an app and a prompt."""
        for found in self.plain.read_value(UNRECOGNISED, record):
            if isinstance(found, Generation) and _is_request(found):
                yield found
            else:
                yield FAILED if isinstance(found, Generation) and found.text is FAILED else UNRECOGNISED

    def _hides_reply(self, record: Record, turns: list[Record]) -> bool:
        """Whether the reply stands under a name that is not known, among the turns or after them."""
        is_open = role(turns[-1]) != "assistant" or "prompt" in self.plain.fields(record)
        return chats.has_strangers(turns) or (is_open and has_other_reply(record))

    def _filled(
        self, found: Iterable[Generation | TurnRow | Skip], record: Record, *left_out: str
    ) -> Iterator[Generation | TurnRow | Skip]:
        """What a format does not know may stand in the record under a usual name."""
        known = {f: v for f, v in self.plain.fields(record).items() if f not in ("key", *left_out)}
        if first(record, "input", "inputs") is known.get("prompt"):  # The format has read it as the request.
            known.pop("prompt", None)
        for item in found:
            if isinstance(generation := item.said if isinstance(item, TurnRow) else item, Generation):
                for field, value in known.items():
                    if getattr(generation, field) is None:
                        setattr(generation, field, value)
            yield item


def _is_request(found: Generation) -> bool:
    return bool(
        found.model or found.requested_model or first(found.request, "model") or (found.app and found.prompt)
    )


@lru_cache(maxsize=512)
def shape_of(keys: tuple[str, ...]) -> RowShape:
    return RowShape(keys)
