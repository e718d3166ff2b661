"""The protocols of OpenAI, which most gateways speak too, and of Anthropic, Gemini, Ollama and Dify."""

from dataclasses import replace

import httpx2
from typing_extensions import override

from tellsign.targets.answer import FILTERED, TOOL_CALL, TOP_LOGPROBS, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.failure import Failure, Kind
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

_MESSAGE = "$.choices[0]['message','delta']"


class Chat(Wire):
    """Chat Completions."""

    parameters = SAMPLING | {"stream", "stream_options", "store", "template_switch", "cap_name"}
    chat_path = "/chat/completions"
    model_is_optional = True  # A server with one model takes any name, or none.

    @override
    def request(self, turn: Turn) -> Request:
        query = turn.query
        # Ollama would ignore the newer name of the cap, whereas OpenAI says when it wants it.
        cap = "max_completion_tokens" if "cap_name" in turn.rejected else "max_tokens"
        counts = {"include_usage": True} if turn.streams else None
        body = {
            "model": self.model,
            "messages": messages(query),
            cap: turn.unless_rejected("max_tokens", query.max_tokens),
            "temperature": query.temperature,
            "stream": turn.streams,
            "stream_options": turn.unless_rejected("stream_options", counts),
            "store": turn.unless_rejected("store", False),  # Or the provider may keep the secret queries.
            # OpenAI, Ollama and gateways read the first switch; vLLM and llama.cpp read the second.
            "reasoning_effort": turn.thinking_off("none"),
            "chat_template_kwargs": turn.thinking_off({"enable_thinking": False}, "template_switch"),
            **({"logprobs": True, "top_logprobs": TOP_LOGPROBS} if query.logprobs else {}),
        }
        return Request(self.endpoint("/chat/completions"), present(body), self.headers())

    def headers(self) -> dict[str, str]:
        """Those that carry the key."""
        return self.bearer()

    @override
    def catalogue(self, earlier: Documents | None) -> Request | None:
        return None if earlier else Request(self.endpoint("/models"), None, self.headers(), "GET")

    @override
    def read(self, documents: Documents) -> Answer:
        if documents.find("$.choices") and not documents.find("$.choices[0]"):
            # Relays send this when their provider fails for a moment.
            raise Failure(Kind.PASSING, "the app sent a response without any reply in it (no choices)")
        documents.require("$.choices[0].message", "$.choices[0].delta", "$.choices[0].finish_reason")
        documents.require_end("$.choices[0].finish_reason", "$.choices[0].message")
        finish = documents.last("$.choices[0].finish_reason")
        thoughts = documents.find(
            f"{_MESSAGE}['reasoning','reasoning_content','reasoning_details']",
            f"{_MESSAGE}.content[?@.type=='thinking']",
            "$.usage.completion_tokens_details.reasoning_tokens",
        )
        text = documents.text(f"{_MESSAGE}.content", f"{_MESSAGE}.content[?@.type=='text'].text")
        withheld = FILTERED if documents.text(f"{_MESSAGE}.refusal") else why_withheld(finish)
        if not (withheld or text) and documents.find(f"{_MESSAGE}.tool_calls[0]"):
            withheld = TOOL_CALL
        return Answer(
            text,
            documents.last("$.model"),
            withheld,
            cut=is_cut(finish),
            reasoned=any(thought.strip() if isinstance(thought, str) else thought for thought in thoughts),
            **token_counts(documents, "$.usage"),
            **first_logprobs(documents, "$.choices[0].logprobs.content[0]"),
        )


class Azure(Chat):
    """A deployment's URL carries its `api-version`; a bare resource gets the unversioned API."""

    base = "/openai/v1"

    @override
    def headers(self) -> dict[str, str]:
        return present({"api-key": self.key})


# Commentary is what a model says on the way to its answer.
_OUTPUT_PARTS = "$.output[?@.type=='message' && @.phase!='commentary'].content"
_THOUGHTS = (
    "$.output[?@.type=='reasoning' || @.phase=='commentary']",
    "$.usage.output_tokens_details.reasoning_tokens",
)


class Responses(Wire):
    """The Responses API."""

    parameters = SAMPLING | {"stream", "store"}
    chat_path = "/responses"
    model_is_optional = True
    least_cap = 16

    @override
    def request(self, turn: Turn) -> Request:
        query = turn.query
        logprobs = {"include": ["message.output_text.logprobs"], "top_logprobs": TOP_LOGPROBS}
        body = {
            "model": self.model,
            "input": messages(replace(query, system=None)),  # Some relays take no plain text.
            "instructions": query.system,
            "max_output_tokens": turn.unless_rejected("max_tokens", query.max_tokens),
            "temperature": query.temperature,
            "stream": turn.streams,
            "store": turn.unless_rejected("store", False),  # By default the provider keeps the queries.
            "reasoning": turn.thinking_off({"effort": "none"}),
            **(logprobs if query.logprobs else {}),
        }
        return Request(self.endpoint("/responses"), present(body), self.bearer())

    @override
    def catalogue(self, earlier: Documents | None) -> Request | None:
        return None if earlier else Request(self.endpoint("/models"), None, self.bearer(), "GET")

    @override
    def read(self, documents: Documents) -> Answer:
        whole = _whole_response(documents)
        check_body(whole)
        whole.require("$.output")
        documents.require_end("$.output", "$[?match(@.type, 'response.(completed|done|incomplete|failed)')]")
        stop = whole.last("$.incomplete_details.reason")
        refused = whole.find(f"{_OUTPUT_PARTS}[?@.type=='refusal']")
        return Answer(
            whole.text(f"{_OUTPUT_PARTS}[?@.type=='output_text'].text"),
            whole.last("$.model"),
            FILTERED if refused else why_withheld(stop or whole.last("$.status")),
            cut=is_cut(stop),
            reasoned=any(whole.find(*_THOUGHTS)),
            **token_counts(whole, "$.usage"),
            **first_logprobs(whole, f"{_OUTPUT_PARTS}[*].logprobs[0]"),
        )


def _whole_response(documents: Documents) -> Documents:
    """A stream's last event should hold the whole response. Some relays leave its output empty."""
    last = documents.find("$.response")[-1:]
    if not last or not isinstance(last[0], dict):
        return Documents(documents.items)
    pieces = {"type": "output_text", "text": documents.text("$[?@.type=='response.output_text.delta'].delta")}
    items = last[0].get("output") or documents.find("$[?@.type=='response.output_item.done'].item")
    if isinstance(items, list) and not Documents((items,)).find("$[?@.type=='message']"):
        items = [*items, {"type": "message", "content": [pieces]}]
    return Documents((last[0] | {"output": items},))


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
