"""Reads the field that the user named as the response, and keeps other speakers' words out of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tellsign.files import Unreadable
from tellsign.logs import names
from tellsign.logs.fields import Fields
from tellsign.logs.formats import chats
from tellsign.logs.formats.endings import described
from tellsign.logs.formats.messages import role
from tellsign.logs.formats.turns import conversation_of
from tellsign.logs.hints import REPLY_LIKE, shown
from tellsign.logs.shapes import RowShape
from tellsign.logs.values import AMOUNTS, NO_TEXT, Generation, Record, Skip, TurnRow, completed, first
from tellsign.tables.header import bare_name

_FACTS = ("app", "time", "model", "request", "team", "host", *AMOUNTS)


class NamedResponse:
    def __init__(self, fields: Fields) -> None:
        self._path = fields.response or ""
        self._along = fields.along_response
        self._assistants = {bare_name(name) for name in (fields.assistant or "").split(",") if name}
        taken = set(map(bare_name, fields.named.values()))
        self._role_names = [name for name in names.ROLE if name not in taken]
        self._strangers: set[str] = set()
        self._knows_user = False

    def read(self, record: Record, shape: RowShape) -> Iterable[Generation | TurnRow | Skip]:
        if not self._path:  # The user says that the log has no text.
            return shape.plain.read_value(NO_TEXT, record)
        *holders, value = self._along(record)
        if value is None:
            return shape.unread(record)
        turns = [turn | {"role": self._role(turn)} for turn in chats.turns_in(value)]
        if any(turn["role"] == "user" for turn in turns):
            return shape.read_chats([(turns, chats.setting(record))], record)
        # Beside a column called `answer`, a role is that of the person who asked.
        is_a_turn = not REPLY_LIKE.search(self._path.rpartition(".")[2])
        roles = (self._role(holder) for holder in reversed(holders) if is_a_turn and isinstance(holder, dict))
        speaker = next(filter(None, roles), None)
        if speaker not in (None, "assistant"):
            return [TurnRow(conversation_of(record), str(speaker), value if isinstance(value, str) else "")]
        found = self._with_facts(shape.plain.read_value(value, record), record, shape, holders[-1])
        if speaker is None:
            return found
        return [
            TurnRow(conversation_of(record), speaker, f) if isinstance(f, Generation) else f for f in found
        ]

    def _with_facts(
        self, found: Iterable[Generation | Skip], record: Record, shape: RowShape, holder: Any
    ) -> Iterable[Generation | Skip]:
        """A known format still says which app and model it was."""
        if log_format := shape.format_of(record):
            known = next((item for item in log_format.read(record) if isinstance(item, Generation)), None)
            if known:
                facts = {name: getattr(known, name) for name in (*_FACTS, "requested_model")}
                return completed(found, **facts)
        if holder is record or not (model := described("", holder).model):
            return found
        return [replace(f, model=f.model or model) if isinstance(f, Generation) else f for f in found]

    def _role(self, turn: Record) -> str | None:
        speaker = first(turn, *self._role_names)
        if self._assistants and speaker is not None:
            return (
                "assistant"
                if bare_name(str(speaker)) in self._assistants
                else role(turn)
                if role(turn) == "system"
                else "user"
            )
        if known := role(turn):
            self._knows_user |= known == "user"
            return known
        if not isinstance(speaker, str):
            return None
        if not self._knows_user:
            self._strangers.add(speaker)
        if len(self._strangers) > 1:
            one, other = map(shown, sorted(self._strangers))
            advice = "say which is the model with --field assistant=NAME"
            raise Unreadable(f"its turns are by speakers such as `{one}` and `{other}`; {advice}")
        return "assistant"
