"""The log formats. Each record is recognised by its own shape, so a file may mix them.

To add one, write a `Format` and list it in `FORMATS`.
"""

from tellsign.logs.formats.chats import CHATGPT, CODEX, TURN
from tellsign.logs.formats.gateways import (
    BATCH,
    BEDROCK,
    LANGFUSE,
    LANGFUSE_TRACE,
    LANGSMITH,
    LITELLM,
    NEW_API,
)
from tellsign.logs.formats.har import HAR
from tellsign.logs.formats.opentelemetry import OTLP, SPAN
from tellsign.logs.formats.responses import BODY

WRAPPERS = (OTLP, HAR, LANGFUSE_TRACE)
FORMATS = (SPAN, LITELLM, NEW_API, LANGFUSE, LANGSMITH, BEDROCK, BATCH, CHATGPT, CODEX, BODY, TURN)
"""The first that matches reads the record. Plain rows and lists of turns come after all of them."""
