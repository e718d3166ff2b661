"""One module a log format. Each record is recognised by its own shape, so a file may mix formats.

To add one, write a module with a `Format` and list it in `FORMATS`.
"""

from tellsign.logs.formats import (
    batch,
    bedrock,
    bodies,
    chatgpt,
    codex,
    har,
    langfuse,
    langsmith,
    litellm,
    new_api,
    otlp,
    spans,
    turns,
)

WRAPPERS = (otlp.WRAPPER, har.WRAPPER, langfuse.WRAPPER)
FORMATS = (
    spans.FORMAT,
    litellm.FORMAT,
    new_api.FORMAT,
    langfuse.FORMAT,
    langsmith.FORMAT,
    bedrock.FORMAT,
    batch.FORMAT,
    chatgpt.FORMAT,
    codex.FORMAT,
    bodies.FORMAT,
    turns.FORMAT,
)
"""The first that matches reads the record. Plain rows and lists of turns come after all of them."""
