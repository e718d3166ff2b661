"""What was sent to a model: a request in any vendor's shape, a list of messages, or a bare prompt."""

from dataclasses import replace
from typing import Any

from tellsign.logs import names
from tellsign.logs.conversations import ChatSoFar
from tellsign.logs.formats.messages import has_tools, message_text, opened, role
from tellsign.logs.json_values import embedded
from tellsign.logs.values import Record, first

_TURNS = (
    "messages",
    "contents",
    "input",
    "prompt",
    "prompts",
    "query",
    "question",
    "message",
    "inputText",
    "turns",
)
_AROUND = ("body", "json", "kwargs", "data", "inputs")
_SYSTEM = ("system", "instructions", "systemInstruction", "system_prompt", "preamble")


def read_request(request: Any) -> ChatSoFar:
    """The conversation as it was sent, with the model that was asked for."""
    parsed = embedded(request)
    while isinstance(parsed, list) and len(parsed) == 1 and not isinstance(parsed[0], dict):
        parsed = embedded(request := parsed[0])
    if isinstance(parsed, list):
        return read_turns(parsed)
    if not isinstance(parsed, dict):
        return ChatSoFar(prompt=request if isinstance(request, str) else None)
    if role(parsed):
        return read_turns([parsed])
    inner = first(parsed, *_TURNS, *_AROUND)
    asked = read_request(inner)
    if asked.prompt is None and isinstance(inner, str) and not asked.turns:  # The user may write JSON too.
        asked = replace(asked, prompt=inner)
    system = first(parsed, *_SYSTEM) or first(first(parsed, "config"), *_SYSTEM)
    model = first(parsed, "model", "modelId")
    return replace(
        asked,
        system=message_text({"content": system}) or asked.system,
        model=model if isinstance(model, str) else asked.model,
        has_tools=asked.has_tools or has_tools(parsed),
        history=asked.history or read_turns(first(parsed, *names.USUAL["history"])).turns,
    )


def read_turns(turns: Any) -> ChatSoFar:
    conversation = ChatSoFar()
    for item in turns if isinstance(turns := embedded(turns), list) else ():
        for turn in _as_turns(item):
            conversation = conversation.after(role(turn), message_text(turn))
            if has_tools(turn):
                conversation = replace(conversation, has_tools=True)
    return conversation


def _as_turns(item: Any) -> list[Record]:
    if isinstance(item, dict):
        return [opened(item)]
    if not isinstance(item, list) or len(item) != 2:
        return []
    if role({"role": item[0]}):
        return [{"role": item[0], "content": item[1]}]
    return [{"role": "user", "content": item[0]}, {"role": "assistant", "content": item[1]}]
