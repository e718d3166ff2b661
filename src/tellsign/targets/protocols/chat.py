"""OpenAI Chat Completions, as spoken also by Azure, Poe, vLLM, llama.cpp and most gateways."""

from dataclasses import replace

from tellsign.targets.answer import FILTERED, TOP_LOGPROBS, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import SAMPLING, Turn, Wire, first_logprobs, messages, present
from tellsign.targets.transport import Request

_MESSAGE = "$.choices[0]['message','delta']"


class Chat(Wire):
    parameters = SAMPLING | {"stream"}
    model_is_optional = True  # A server with one model takes any name, or none.

    def request(self, turn: Turn) -> Request:
        query = turn.query
        # Ollama would ignore the newer name of the cap, whereas OpenAI says when it wants it.
        cap = "max_completion_tokens" if "max_tokens" in turn.rejected else "max_tokens"
        body = {
            "model": self.model,
            "messages": messages(query),
            cap: query.max_tokens,
            "temperature": query.temperature,
            "stream": "stream" in turn.rejected,
            **({"logprobs": True, "top_logprobs": TOP_LOGPROBS} if query.logprobs else {}),
        }
        return Request(self.endpoint("/chat/completions"), present(body), self.bearer())

    def read(self, documents: Documents) -> Answer:
        documents.require("$.choices[0].message", "$.choices[0].delta", "$.choices[0].finish_reason")
        finish = documents.last("$.choices[0].finish_reason")
        thoughts = documents.find(
            f"{_MESSAGE}['reasoning','reasoning_content']",
            f"{_MESSAGE}.content[?@.type=='thinking']",
            "$.usage.completion_tokens_details.reasoning_tokens",
        )
        text = documents.text(f"{_MESSAGE}.content", f"{_MESSAGE}.content[?@.type=='text'].text")
        withheld = None
        if finish == "content_filter" or documents.text(f"{_MESSAGE}.refusal"):
            withheld = FILTERED
        elif finish == "error":
            withheld = "the app ended the reply with an error"
        elif not text and documents.find(f"{_MESSAGE}.tool_calls[0]"):
            withheld = "the model called a tool instead of replying"
        return Answer(
            text,
            documents.last("$.model"),
            withheld,
            cut=finish == "length",
            reasoned=any(thoughts),
            **first_logprobs(documents, "$.choices[0].logprobs.content[0]"),
        )


class Azure(Chat):
    """A deployment's URL carries its `api-version`; a bare resource gets the unversioned API."""

    def request(self, turn: Turn) -> Request:
        url = self.endpoint("/chat/completions", base="/openai/v1")
        return replace(super().request(turn), url=url, headers=present({"api-key": self.key}))
