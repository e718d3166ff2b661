"""Anthropic Messages."""

from tellsign.targets.answer import FILTERED, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import SAMPLING, Turn, Wire, present
from tellsign.targets.transport import Request


class Anthropic(Wire):
    parameters = SAMPLING - {"logprobs"} | {"stream"}

    def request(self, turn: Turn) -> Request:
        query = turn.query
        body = {
            "model": self.model,
            "system": query.system,
            "messages": [{"role": "user", "content": query.text}],
            "max_tokens": query.max_tokens,
            "temperature": query.temperature and min(query.temperature, 1.0),
            "stream": "stream" in turn.rejected,
        }
        headers = {"x-api-key": self.key, "anthropic-version": "2023-06-01"}
        return Request(self.endpoint("/messages"), present(body), present(headers))

    def read(self, documents: Documents) -> Answer:
        documents.require("$.content", "$.message.content")
        stop = documents.last("$.stop_reason", "$.delta.stop_reason")
        blocks = documents.strings("$.content[*].type", "$.content_block.type")
        return Answer(
            documents.text("$.content[?@.type=='text'].text", "$.delta.text"),
            documents.last("$.model", "$.message.model"),
            FILTERED if stop == "refusal" else None,
            cut=stop == "max_tokens",
            reasoned=any(block.endswith("thinking") for block in blocks),
        )
