"""Dify's chat apps."""

from tellsign.targets.answer import FILTERED, Answer
from tellsign.targets.diagnosis import check_body
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import Turn, Wire, token_counts
from tellsign.targets.transport import Request


class Dify(Wire):
    parameters = frozenset()
    chat_path = "/chat-messages"
    model_is_optional = True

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
