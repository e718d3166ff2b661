"""Ollama's native chat API."""

from tellsign.targets.answer import TOP_LOGPROBS, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import (
    Turn,
    Wire,
    first_logprobs,
    is_cut,
    messages,
    present,
    token_counts,
)
from tellsign.targets.transport import Request


class Ollama(Wire):
    chat_path = "/chat"
    base = "/api"
    complete_base = "/api$"

    def request(self, turn: Turn) -> Request:
        query = turn.query
        cap = turn.unless_rejected("max_tokens", query.max_tokens)
        body = {
            "model": self.model,
            "messages": messages(query),
            "options": present({"num_predict": cap, "temperature": query.temperature}),
            "stream": False,
            "think": turn.thinking_off(False),
            **({"logprobs": True, "top_logprobs": TOP_LOGPROBS} if query.logprobs else {}),
        }
        return Request(self.endpoint("/chat"), present(body), self.bearer())

    def catalogue(self, earlier: Documents | None) -> Request | None:
        return None if earlier else Request(self.endpoint("/tags"), None, self.bearer(), "GET")

    def model_names(self, page: Documents) -> list[str]:
        page.require("$.models")
        return page.strings("$.models[*].name")

    def read(self, documents: Documents) -> Answer:
        documents.require("$.message.content")
        documents.require_end("$.done", "$.done_reason")
        return Answer(
            documents.text("$.message.content"),
            documents.last("$.model"),
            cut=is_cut(documents.last("$.done_reason")),
            reasoned=bool(documents.text("$.message.thinking")),
            **token_counts(documents, "$"),
            **first_logprobs(documents, "$.logprobs[0]"),
        )
