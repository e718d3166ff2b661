"""OpenAI Responses."""

from dataclasses import replace

from tellsign.targets.answer import FILTERED, TOP_LOGPROBS, Answer
from tellsign.targets.diagnosis import check_body
from tellsign.targets.documents import Documents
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
from tellsign.targets.transport import Request

# Commentary is what a model says on the way to its answer.
_PARTS = "$.output[?@.type=='message' && @.phase!='commentary'].content"
_THOUGHTS = (
    "$.output[?@.type=='reasoning' || @.phase=='commentary']",
    "$.usage.output_tokens_details.reasoning_tokens",
)


class Responses(Wire):
    parameters = SAMPLING | {"stream", "store"}
    chat_path = "/responses"
    model_is_optional = True
    least_cap = 16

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

    def catalogue(self, earlier: Documents | None) -> Request | None:
        return None if earlier else Request(self.endpoint("/models"), None, self.bearer(), "GET")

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
