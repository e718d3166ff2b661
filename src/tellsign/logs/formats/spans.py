"""Spans and events under the OpenTelemetry GenAI and OpenInference conventions."""

import re
from collections.abc import Iterator
from typing import Any

from tellsign.logs.formats.bodies import completed, read_output
from tellsign.logs.formats.messages import is_assistant, last_prompt, message_text, role
from tellsign.logs.json_rows import embedded
from tellsign.logs.values import (
    FAILED,
    FILTERED,
    NOT_A_GENERATION,
    Format,
    Found,
    Generation,
    Record,
    Skip,
    first,
    objects,
)

_MARKS = {"otel.trace", "gen_ai.output.messages", "gen_ai.completion.0.content", "openinference.span.kind"}
_MODELS = ("gen_ai.response.model", "llm.response.model_name", "gen_ai.request.model", "llm.model_name")
_GENERATING = ("chat", "text_completion", "generate_content")
_PART = re.compile(r"contents\.(\d{1,6})\.message_content\.text")


def _read(span: Record) -> Found:
    kind, model = span.get("openinference.span.kind"), first(span, *_MODELS)
    operation = span.get("gen_ai.operation.name")
    if kind is not None:
        is_generation = str(kind).upper() == "LLM"
    elif operation is not None:
        is_generation = operation in _GENERATING or (operation == "invoke_agent" and model is not None)
    else:
        is_generation = model is not None or bool(_outputs(span))
    if not is_generation:
        return iter([NOT_A_GENERATION])
    if span.get("otel.failed") or span.get("error.type"):
        return iter([FAILED])
    return completed(
        _generations(span),
        app=first(span, "service.name", "openinference.project.name"),
        prompt=last_prompt(_inputs(span)),
        model=model,
        # Parent spans, events and stacked instrumentations repeat a reply within its trace.
        key=str(first(span, "otel.trace", "gen_ai.response.id") or "").lower() or None,
    )


def _generations(span: Record) -> Found:
    if messages := _outputs(span):
        for message in messages:
            if message.get("finish_reason") == "content_filter":
                yield FILTERED
            elif is_assistant(message) or not role(message):
                yield Generation(message_text(message))
    elif (output := first(span, "gen_ai.completion", "output.value")) is not None:
        yield from read_output(output)
    else:
        yield Skip("message content not captured")


def _outputs(span: Record) -> list[Record]:
    choices = (embedded(choice.get("message")) for choice in objects(span.get("otel.choices")))
    return (
        objects(embedded(span.get("gen_ai.output.messages")))
        or [{"content": message} if not isinstance(message, dict) else message for message in choices]
        or _numbered(span, "gen_ai.completion")
        or _numbered(span, "llm.output_messages")
        or _numbered(span, "llm.choices")
    )


def _inputs(span: Record) -> Any:
    return (
        first(span, "gen_ai.input.messages")
        or _numbered(span, "gen_ai.prompt")
        or _numbered(span, "llm.input_messages")
        or first(span, "gen_ai.prompt", "input.value")
    )


def _numbered(span: Record, prefix: str) -> list[Record]:
    """Messages from attributes such as `PREFIX.0.message.content`."""
    messages: dict[int, Record] = {}
    for key, value in _under(span, prefix):
        number, _, name = key.partition(".")
        if number.isdecimal() and len(number) < 7:
            name = name.removeprefix("message.").removeprefix("completion.")
            messages.setdefault(int(number), {})[name] = value
    return [_with_parts(message) for _, message in sorted(messages.items())]


def _under(span: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    for number, message in enumerate(objects(embedded(span.get(prefix)))):  # Phoenix keeps lists whole.
        yield from ((f"{number}.{name}", value) for name, value in message.items())
    yield from ((key[len(prefix) + 1 :], v) for key, v in span.items() if key.startswith(f"{prefix}."))


def _with_parts(message: Record) -> Record:
    numbers = sorted(int(match[1]) for match in map(_PART.fullmatch, message) if match)
    parts = [
        {name: message.get(f"contents.{number}.message_content.{name}") for name in ("type", "text")}
        for number in numbers
    ]
    return message | {"parts": parts} if parts else message


FORMAT = Format(lambda record: not _MARKS.isdisjoint(record), _read)
