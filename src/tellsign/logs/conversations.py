"""What had been said when a model replied."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any

from tellsign.logs.values import NOT_A_GENERATION, Generation, Skip, TurnRow

HISTORY_TURNS = 100
_OPEN_CHARACTERS = 1 << 25

Turns = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class ChatSoFar:
    system: str | None = None
    model: str | None = None
    history: Turns = ()
    prompt: str | None = None
    since: Turns = ()
    """The assistant's turns after the prompt."""
    has_tools: bool = False

    def after(self, role: str | None, text: str) -> "ChatSoFar":
        system, model, history, prompt, since = self.system, self.model, self.history, self.prompt, self.since
        if role == "tool":
            return replace(self, has_tools=True)
        if not text.strip():  # Such as a tool's result, which Anthropic's API sends in the user's name.
            return self
        if role == "user":
            history, prompt, since = self.turns, text, ()
        elif role == "assistant":
            since = (*since, (role, text))[-HISTORY_TURNS:]
        elif role == "system":
            system = f"{system}\n\n{text}" if system and prompt is None and text not in system else text
        elif role == "model":
            model = text
        return ChatSoFar(system, model, history, prompt, since, self.has_tools)

    @property
    def turns(self) -> Turns:
        asked = () if self.prompt is None else (("user", self.prompt),)
        return (*self.history, *asked, *self.since)[-HISTORY_TURNS:]

    def answered_by(self, generation: Generation) -> "ChatSoFar":
        """Tell `generation` its context, and go on after it."""
        generation.prompt = generation.prompt or self.prompt
        generation.system = generation.system or self.system
        generation.history = generation.history or self.history or None
        generation.has_tools = generation.has_tools or self.has_tools
        generation.model = generation.model or self.model
        return self.after("assistant", generation.text) if isinstance(generation.text, str) else self


class OpenConversations:
    """Follows a log that has a row for each turn. It forgets the conversations that have long been quiet."""

    def __init__(self) -> None:
        self._open: OrderedDict[Any, tuple[ChatSoFar, int]] = OrderedDict()
        self._characters = 0

    def follow(self, turn: TurnRow) -> Generation | Skip:
        key = str(turn.conversation)
        before, size = self._open.pop(key, (ChatSoFar(), 0))
        if isinstance(turn.said, str):
            # A system prompt after the user has spoken opens the next chat, where rows do not say which.
            is_new = turn.conversation is None and turn.role == "system" and before.prompt is not None
            now = (ChatSoFar(model=before.model) if is_new else before).after(turn.role, turn.said)
        else:
            now = before.answered_by(turn.said)
            now = before if before.prompt is None else now  # Stored responses alone are no conversation.
        weight = 1000 + len(now.system or "") + sum(len(text) for _, text in now.turns)
        self._open[key] = now, weight
        self._characters += weight - size
        while self._characters > _OPEN_CHARACTERS:
            self._characters -= self._open.popitem(last=False)[1][1]
        return NOT_A_GENERATION if isinstance(turn.said, str) else turn.said
