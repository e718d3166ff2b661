"""What every front end answers: markdown that rendering would lose, and that depends on the message."""

import json
import re
import sys
import zlib

THOUGHT = (
    "Let me weigh what is being asked here, and then lay out an answer that is short and to the point. " * 4
)


def reply_to(message, earlier=0):
    """`earlier` counts the conversation's turns before this one, so that a reused conversation shows."""
    mark = zlib.crc32(message.encode())
    if "year" in message:
        return str(1500 + mark % 400 + earlier)
    return (
        f"## Answer {mark}\n\nThis is turn **{earlier + 1}**, and _you_ wrote "
        f"{len(message)} characters — café 茶 🍵.\n\n"
        "* Keep the `fern` out of [direct sun](https://plants.example/sun).\n*  Water it weekly.\n\n"
        '1) Mist it\n2) Wait\n\n```python\nprint("a < b")\n```\n\nThat is all.'
    )


def pieces(text):
    return re.findall(r"\s*\S{1,12}|\s+", text)


if __name__ == "__main__":
    reply = reply_to(sys.stdin.buffer.read().decode(), int(sys.argv[1]))
    json.dump([pieces(THOUGHT), pieces(reply)], sys.stdout)
