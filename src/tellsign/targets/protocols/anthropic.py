"""Anthropic Messages."""

from dataclasses import replace

from tellsign.targets.answer import Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import (
    SAMPLING,
    Turn,
    Wire,
    is_cut,
    messages,
    present,
    token_counts,
    why_withheld,
)
from tellsign.targets.transport import Request


class Anthropic(Wire):
    parameters = SAMPLING - {"logprobs"} | {"stream"}
    chat_path = "/messages"
    complete_base = r"/v\d+$"
    cap_is_optional = False
    hottest = 1.0

    def request(self, turn: Turn) -> Request:
        query = turn.query
        body = {
            "model": self.model,
            "system": query.system,
            "messages": messages(replace(query, system=None)),
            "max_tokens": query.max_tokens,
            "temperature": query.temperature,
            "stream": turn.streams,
            "thinking": turn.thinking_off({"type": "disabled"}),
        }
        return Request(self.endpoint("/messages"), present(body), self._headers())

    def catalogue(self, earlier: Documents | None) -> Request | None:
        if earlier and True not in earlier.find("$.has_more"):
            return None
        url = self.endpoint("/models", limit=1000, after_id=earlier.last("$.last_id") if earlier else None)
        return Request(url, None, self._headers(), "GET")

    def _headers(self) -> dict[str, str]:
        return present({"x-api-key": self.key, "anthropic-version": "2023-06-01"})

    def read(self, documents: Documents) -> Answer:
        documents.require("$.content", "$.message.content")
        documents.require_end("$.stop_reason", "$.delta.stop_reason", "$[?@.type=='message_stop']")
        stop = documents.last("$.stop_reason", "$.delta.stop_reason")
        blocks = documents.strings("$.content[*].type", "$.content_block.type")
        return Answer(
            documents.text("$.content[?@.type=='text'].text", "$.delta.text"),
            documents.last("$.model", "$.message.model"),
            why_withheld(stop),
            cut=is_cut(stop),
            reasoned=any(block.endswith("thinking") for block in blocks),
            **token_counts(documents, "$.usage", "$.message.usage"),
        )
