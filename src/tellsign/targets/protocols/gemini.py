"""Gemini generateContent."""

from dataclasses import replace

import httpx2

from tellsign.targets.answer import FILTERED, TOP_LOGPROBS, Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import Turn, Wire, is_cut, pairs, present, token_counts, why_withheld
from tellsign.targets.transport import Request

_PARTS = "$.candidates[0].content.parts"
_LOGPROBS = "$.candidates[0].logprobsResult"


class Gemini(Wire):
    chat_path = "/models/[^/]+:(streamG|g)enerateContent"
    base = "/v1beta"
    complete_base = r"/v\d\w*$|/publishers/google$"
    least_cap = 16  # A smaller one can leave a candidate without any content.

    def needs_model(self) -> bool:
        return not httpx2.URL(self.url).path.lower().endswith("generatecontent")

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

    def catalogue(self, earlier: Documents | None) -> Request | None:
        token = earlier.last("$.nextPageToken") if earlier else None
        if earlier and not token:
            return None
        return Request(self.endpoint("/models", pageSize=1000, pageToken=token), None, self._headers(), "GET")

    def model_names(self, page: Documents) -> list[str]:
        page.require("$.models")
        methods = "@.supportedGenerationMethods"
        names = page.strings(f"$.models[?!{methods}[0] || {methods}[?@=='generateContent']].name")
        return [name.removeprefix("models/") for name in names]

    def _headers(self) -> dict[str, str]:
        return present({"x-goog-api-key": self.key})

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
