"""`conversations.json` from a ChatGPT data export."""

import re

from tellsign.logs.formats.messages import message_text
from tellsign.logs.values import NO_TEXT, NOT_A_GENERATION, Format, Found, Generation, Record, dig, first

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")


def _visible_branch(conversation: Record) -> list[Record]:
    nodes, branch = dict(conversation["mapping"]), []
    place = conversation.get("current_node") or next(reversed(nodes), None)
    while node := nodes.pop(str(place), None):  # Popping ends a cycle.
        branch.append(dig(node, "message"))
        place = dig(node, "parent")
    return [message for message in reversed(branch) if isinstance(message, dict)]


def _is_shown(message: Record) -> bool:
    return (
        dig(message, "content", "content_type") in (None, "text", "multimodal_text")
        and message.get("recipient") in (None, "all")
        and not dig(message, "metadata", "is_visually_hidden_from_conversation")
    )


def _read(conversation: Record) -> Found:
    messages, prompt = _visible_branch(conversation), None
    if not any(dig(message, "author", "role") == "assistant" for message in messages):
        yield NO_TEXT
    for message in messages:
        role, text = dig(message, "author", "role"), message_text(message.get("content"))
        if role == "user" and _is_shown(message):
            prompt = text
        elif role == "assistant" and not _is_shown(message):
            yield NOT_A_GENERATION
        elif role == "assistant":
            yield Generation(
                _CITATION.sub("", text),
                app=first(conversation, "gizmo_id") or dig(message, "metadata", "gizmo_id") or "ChatGPT",
                prompt=prompt,
                time=message.get("create_time") or conversation.get("create_time"),
                model=dig(message, "metadata", "model_slug"),
                key=message.get("id"),
            )


FORMAT = Format(lambda record: isinstance(record.get("mapping"), dict), _read)
