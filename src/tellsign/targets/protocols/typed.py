"""A chat page, which takes a typed message and nothing else."""

from tellsign.targets.answer import Answer
from tellsign.targets.documents import Documents
from tellsign.targets.protocols.base import Turn, Wire
from tellsign.targets.transport import Request


class Typed(Wire):
    """Reads the one document in which the page's channel gives the fields of its answer."""

    parameters = frozenset()
    model_is_optional = True

    def request(self, turn: Turn) -> Request:
        return Request(self.url, text=turn.query.text)

    def read(self, documents: Documents) -> Answer:
        return Answer(**documents.items[0])
