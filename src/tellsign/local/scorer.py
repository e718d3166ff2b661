"""From text to first-token distributions, exactly as a server would tokenise it."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from tellsign.local.chat_model import ChatModel
from tellsign.local.engines import Engine, proven
from tellsign.local.kernels import Int8Linear
from tellsign.local.packed import PackedEngine
from tellsign.local.tokens import Row, Tokens, common_length

_ANY_PROMPT = "Be brief."
_REMEMBERED = 512


class Scorer:
    """First-token logits for many messages under many system prompts. All messages open with `lead`."""

    def __init__(
        self, model: ChatModel, engine: Engine | None = None, lead: str = "", kernel: Int8Linear | None = None
    ) -> None:
        """With a `kernel`, logits come faster and are slightly off."""
        self.model, self.lead, self.kernel = model, lead, kernel
        self.engine = engine or PackedEngine(model)
        self.start = lru_cache(_REMEMBERED)(self._start)
        """The tokens before the place of a message, under a system prompt."""
        self._ending = lru_cache(_REMEMBERED)(self._own_tokens)
        self._is_usual = lru_cache(_REMEMBERED)(self._has_usual_endings)
        first, second = (self._ending(word) or () for word in ("a", "b"))
        self.after = first[len(first) - common_length(first[::-1], second[::-1]) :]
        """The template's tokens between a message and its reply."""
        self._checked = 0

    def tokens(self, system: str | None, message: str) -> Tokens:
        """All that the model reads before it replies."""
        return tuple(self.model.encode(self.model.render(system, self.lead + message)))

    def message_tokens(self, message: str) -> Tokens | None:
        """None for a message that merges with the text before it, and so has no tokens of its own."""
        ending = self._ending(message)
        return (
            ending[: -len(self.after) or None]
            if ending and ending[-len(self.after) :] == self.after
            else None
        )

    def logits(self, asked: Sequence[tuple[str | None, str]]) -> Tensor:
        """(asked, vocabulary), for pairs of a system prompt and a message."""
        return self.read(self.rows(asked))

    def read(self, rows: Sequence[Row]) -> Tensor:
        """The same for tokens."""
        if self.kernel and isinstance(self.engine, PackedEngine):
            return self.engine.logits(rows, self.kernel)
        return self.engine.logits(rows)

    def rows(self, asked: Sequence[tuple[str | None, str]]) -> list[Row]:
        """Each pair's tokens, cut where those that depend on the message begin."""
        rows = []
        for system, message in asked:
            start, ending = self.start(system), self._ending(message)
            if ending is None or not self._is_usual(system):
                whole = self.tokens(system, message)
                shared = common_length(start, whole)
                start, ending = whole[:shared], whole[shared:]
            self.model.check_fits(len(start) + len(ending))
            rows.append((start, ending))
        return rows

    def soft_logits(self, asked: Sequence[tuple[str | None, Tensor]]) -> Tensor:
        """The same with gradients, for messages that are given as (tokens, width) embeddings."""
        after = self.model.embed(self.after)
        rows = [(self.start(system), torch.cat([soft.to(after.dtype), after])) for system, soft in asked]
        return self.engine.soft_logits(rows)

    def _start(self, system: str | None) -> Tokens:
        first, second = (self.tokens(system, word) for word in ("a", "b"))
        return first[: common_length(first, second)]

    def _has_usual_endings(self, system: str | None) -> bool:
        """Not so where the template puts other text before the message, as some do without a prompt."""
        return self.tokens(system, "a")[len(self.start(system)) :] == self._ending("a")

    def _own_tokens(self, message: str) -> Tokens | None:
        """Those of the message and what follows it, which are the same under most system prompts."""
        start, whole = self.start(_ANY_PROMPT), self.tokens(_ANY_PROMPT, message)
        return whole[len(start) :] if whole[: len(start)] == start else None

    def check(self, system: str) -> None:
        """Move to a slower engine if this one changes the model's output under this prompt."""
        rows = [self.tokens(system, message) for message in ("Name a colour", "Why not?")]
        # Faults of position and window show only at some length, so a much longer prompt is checked anew.
        if len(rows[0]) > 1.5 * self._checked:
            shared = common_length(*rows)
            self.engine = proven(self.engine, rows[0][:shared], [row[shared:] for row in rows])
            self._checked = len(rows[0])
