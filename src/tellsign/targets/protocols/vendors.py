"""The protocols of Anthropic, Gemini, Ollama and Dify."""

from dataclasses import replace

import httpx2
from typing_extensions import override

from tellsign.targets.answer import FILTERED, TOP_LOGPROBS, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import (
    SAMPLING,
    Turn,
    Wire,
    first_logprobs,
    is_cut,
    messages,
    pairs,
    present,
    token_counts,
    why_withheld,
)
from tellsign.targets.transport import Request, check_body


class Anthropic(Wire):
    """The Messages API."""

    parameters = SAMPLING - {"logprobs"} | {"stream"}
    chat_path = "/messages"
    complete_base = r"/v\d+$"
    cap_is_optional = False
    hottest = 1.0

    @override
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

    @override
    def catalogue(self, earlier: Documents | None) -> Request | None:
        if earlier and True not in earlier.find("$.has_more"):
            return None
        url = self.endpoint("/models", limit=1000, after_id=earlier.last("$.last_id") if earlier else None)
        return Request(url, None, self._headers(), "GET")

    def _headers(self) -> dict[str, str]:
        return present({"x-api-key": self.key, "anthropic-version": "2023-06-01"})

    @override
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


_PARTS = "$.candidates[0].content.parts"
_LOGPROBS = "$.candidates[0].logprobsResult"


class Gemini(Wire):
    """generateContent, on Google's API and on Vertex."""

    chat_path = "/models/[^/]+:(streamG|g)enerateContent"
    base = "/v1beta"
    complete_base = r"/v\d\w*$|/publishers/google$"
    least_cap = 16  # A smaller one can leave a candidate without any content.

    @override
    def needs_model(self) -> bool:
        return not httpx2.URL(self.url).path.lower().endswith("generatecontent")

    @override
    def request(self, turn: Turn) -> Request:
        query = turn.query
        settings = {
            "maxOutputTokens": turn.unless_rejected("max_tokens", query.max_tokens),
            "temperature": query.temperature,
            "thinkingConfig": turn.thinking_off({"thinkingBudget": 0}),
            **({"responseLogprobs": True, "logprobs": TOP_LOGPROBS} if query.logprobs else {}),
        }
        body = {
            "contents": [
                {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
                for role, text in query.turns
            ],
            "systemInstruction": None if query.system is None else {"parts": [{"text": query.system}]},
            "generationConfig": present(settings),
        }
        path = f"/models/{(self.model or '').removeprefix('models/')}:generateContent"
        url = self.endpoint(path) if self.needs_model() else self.url
        return Request(url, present(body), self._headers())

    @override
    def catalogue(self, earlier: Documents | None) -> Request | None:
        token = earlier.last("$.nextPageToken") if earlier else None
        if earlier and not token:
            return None
        return Request(self.endpoint("/models", pageSize=1000, pageToken=token), None, self._headers(), "GET")

    @override
    def model_names(self, page: Documents) -> list[str]:
        page.require("$.models")
        methods = "@.supportedGenerationMethods"
        names = page.strings(f"$.models[?!{methods}[0] || {methods}[?@=='generateContent']].name")
        return [name.removeprefix("models/") for name in names]

    def _headers(self) -> dict[str, str]:
        return present({"x-goog-api-key": self.key})

    @override
    def read(self, documents: Documents) -> Answer:
        # Without alt=sse, a stream comes as one array.
        chunks = tuple(c for i in documents.items for c in (i if isinstance(i, list) else [i]))
        documents = replace(documents, items=chunks)
        documents.require("$.candidates", "$.promptFeedback", "$.usageMetadata")
        documents.require_end("$.candidates[0].finishReason", "$.promptFeedback.blockReason")
        finish = documents.last("$.candidates[0].finishReason")
        withheld = FILTERED if documents.last("$.promptFeedback.blockReason") else why_withheld(finish)
        if not (withheld or is_cut(finish) or finish in (None, "STOP")):
            withheld = FILTERED  # Google reports filters that it does not name as OTHER.
        return Answer(
            documents.text(f"{_PARTS}[?@.thought!=true].text"),
            documents.last("$.modelVersion"),
            withheld,
            cut=is_cut(finish) or not documents.find("$.candidates[0]"),
            reasoned=any(documents.find(f"{_PARTS}[*].thought", "$.usageMetadata.thoughtsTokenCount")),
            **token_counts(documents, "$.usageMetadata"),
            first_token=documents.first(f"{_LOGPROBS}.chosenCandidates[0]").text("$.token"),
            top=pairs(
                documents.first(f"{_LOGPROBS}.topCandidates[0]").find("$.candidates[*]"), "logProbability"
            ),
        )


class Ollama(Wire):
    """The native chat API."""

    chat_path = "/chat"
    base = "/api"
    complete_base = "/api$"

    @override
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

    @override
    def catalogue(self, earlier: Documents | None) -> Request | None:
        return None if earlier else Request(self.endpoint("/tags"), None, self.bearer(), "GET")

    @override
    def model_names(self, page: Documents) -> list[str]:
        page.require("$.models")
        return page.strings("$.models[*].name")

    @override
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


class Dify(Wire):
    """A chat or agent app, which takes a message and no parameter."""

    parameters = frozenset()
    chat_path = "/chat-messages"
    model_is_optional = True

    @override
    def request(self, turn: Turn) -> Request:
        body = {
            "query": turn.query.text,
            "inputs": {},
            "user": "tellsign",
            "conversation_id": "",
            "response_mode": "streaming",  # Agent apps refuse the blocking mode.
            "auto_generate_name": False,
        }
        return Request(self.endpoint("/chat-messages"), body, self.bearer())

    @override
    def read(self, documents: Documents) -> Answer:
        check_body(_events(documents, "workflow_finished"), "$.data.error")
        documents.require("$.answer", "$.event")
        # An agent's stream may end with a `message` that repeats the whole answer.
        plain = _events(documents, "message", None).text("$.answer")
        text = plain or _events(documents, "agent_message").text("$.answer")
        # With moderation on, a reply that was not flagged is "replaced" by itself.
        if any(new != text for new in _events(documents, "message_replace").find("$.answer")[-1:]):
            return Answer("", withheld=FILTERED)
        documents.require_end("$[?@.event=='message_end' || @.event=='workflow_finished']")
        return Answer(
            text,
            **token_counts(documents, "$.metadata.usage"),
        )


def _events(documents: Documents, *names: str | None) -> Documents:
    return Documents(tuple(i for i in documents.items if isinstance(i, dict) and i.get("event") in names))
