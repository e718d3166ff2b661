"""A chat page, which takes a typed message and nothing else."""

from tellsign.targets.answer import Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import Turn, Wire, is_cut, why_withheld
from tellsign.targets.transport import Request


class Typed(Wire):
    """Reads the one document in which the page's channel sums up what it saw."""

    parameters = frozenset()
    model_is_optional = True

    def request(self, turn: Turn) -> Request:
        return Request(self.url, text=turn.query.text)

    def read(self, documents: Documents) -> Answer:
        ending = documents.last("$.ending")
        return Answer(
            documents.text("$.reply"),
            documents.last("$.served_model"),
            why_withheld(ending),
            cut=is_cut(ending),
            reasoned=documents.marks("$.reasoned"),
            prompt_tokens=documents.count("$.prompt_tokens"),
            reply_tokens=documents.count("$.reply_tokens"),
        )
