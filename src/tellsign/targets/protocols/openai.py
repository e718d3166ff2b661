"""OpenAI's Chat Completions and Responses, as spoken also by Azure, vLLM, llama.cpp and most gateways."""

from dataclasses import replace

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
_PARTS = "$.output[?@.type=='message' && @.phase!='commentary'].content"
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
        refused = whole.find(f"{_PARTS}[?@.type=='refusal']")
        return Answer(
            whole.text(f"{_PARTS}[?@.type=='output_text'].text"),
            whole.last("$.model"),
            FILTERED if refused else why_withheld(stop or whole.last("$.status")),
            cut=is_cut(stop),
            reasoned=any(whole.find(*_THOUGHTS)),
            **token_counts(whole, "$.usage"),
            **first_logprobs(whole, f"{_PARTS}[*].logprobs[0]"),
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
