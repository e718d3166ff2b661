"""Amazon Bedrock's invocation logs."""

from collections.abc import Iterable

from tellsign.logs import names
from tellsign.logs.formats.endings import tokens
from tellsign.logs.formats.outputs import read_output
from tellsign.logs.json_values import embedded
from tellsign.logs.values import (
    FAILED,
    NOT_A_GENERATION,
    Format,
    Generation,
    Record,
    Skip,
    completed,
    dig,
    first,
)

_OTHER_MODELS = ("embed", "rerank", "image", "stability", "canvas", "reel")


def _caller(arn: object) -> str | None:
    """The role or user, without the session, which differs from call to call."""
    kind, *path = str(arn).split("/")
    return None if not path else path[0] if kind.endswith("assumed-role") else path[-1]


def _read(record: Record) -> Iterable[Generation | Skip]:
    model, sent, received = (first(record, name) for name in ("modelId", "input", "output"))
    if any(kind in str(model).rpartition("/")[2] for kind in _OTHER_MODELS):
        return [NOT_A_GENERATION]
    return completed(
        [Generation(FAILED)]
        if first(record, "errorCode")
        else read_output(embedded(dig(received, "outputBodyJson"))),
        app=first(first(record, "requestMetadata"), "app", "application")
        or _caller(dig(record, "identity", "arn")),
        team=first(first(record, "requestMetadata"), *names.USUAL["team"]),
        host=first(record, "region") and f"Bedrock {first(record, 'region')}",
        request=dig(sent, "inputBodyJson"),
        time=first(record, "timestamp"),
        model=model,
        key=first(record, "requestId"),
        **tokens(sent) | tokens(received),
    )


FORMAT = Format(("schemaType",), lambda record: first(record, "schemaType") == "ModelInvocationLog", _read)
