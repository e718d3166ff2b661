"""What an API lets slip about its model. It can be forged, so it names nothing, but it can accuse."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellsign.evidence.hypotheses import HYPOTHESES, SAME, STRANGER, Observation
from tellsign.evidence.table import Table
from tellsign.names import covers, families_in
from tellsign.targets import Exchange

_WEIGHT = np.log(3)
"""Of each hint. It orders a ranking on which nothing else is known, and little more."""
_SHOWN = 3


@dataclass(frozen=True)
class _Vendor:
    name: str
    families: tuple[str, ...]
    id_shape: str = "(?!)"
    usage_fields: tuple[str, ...] = ()
    """Any of these is the vendor's own. Fields that compatible APIs copy are not."""


_VENDORS = (
    _Vendor(
        "Anthropic", ("claude",), r"msg_(bdrk_|vrtx_)?01[A-Za-z\d]{22}", ("inference_geo", "cache_creation")
    ),
    _Vendor("OpenAI", ("gpt",), r"chatcmpl-(?=.*[A-Z])[A-Za-z\d]{29}|resp_[a-f\d]{48,50}"),
    _Vendor("Google", ("gemini", "gemma"), usage_fields=("promptTokensDetails", "thoughtsTokenCount")),
    _Vendor("xAI", ("grok",), usage_fields=("num_sources_used", "cost_in_usd_ticks")),
    _Vendor("DeepSeek", ("deepseek",), usage_fields=("prompt_cache_miss_tokens",)),
    _Vendor("Z.AI", ("glm",), r"20\d{12}[a-f\d]{16}"),
)


@dataclass(frozen=True)
class Admission:
    """A model that the app's own responses name. Both texts are untrusted."""

    name: str
    place: str
    responses: int
    """That have this name."""
    of: int
    """All responses."""

    @property
    def is_partial(self) -> bool:
        """Whether other responses lack the name, as where only some requests go to that model."""
        return self.responses < self.of

    def sentence(self) -> str:
        """Where to see it."""
        return f"The API's own {self.place} names {self.name} in {self.responses} of {self.of} responses."


def stated_names(exchanges: Sequence[Exchange]) -> list[Admission]:
    """The commonest first. A name that only repeats the request says nothing, and is left out."""
    found = Counter(
        (name, place)
        for exchange in exchanges
        for place, name in exchange.metadata.names
        if name != exchange.metadata.requested
    )
    answered = sum(not (exchange.failed or exchange.absent) for exchange in exchanges)
    return [Admission(name, place, count, answered) for (name, place), count in found.most_common()]


def admissions(exchanges: Sequence[Exchange], promised: str) -> list[Admission]:
    """The stated models that cannot be the `promised` one. A provider may host any, and so admits nothing."""
    models = (
        stated
        for stated in stated_names(exchanges)
        if "provider" not in stated.place.lower().rpartition(".")[2]
    )
    return [
        stated for stated in models if families_in(stated.name) and covers(promised, stated.name) is False
    ]


class MetadataEvidence:
    """Evidence from names in headers, bodies and events, and from the shapes of ids and usage."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def observe(self, exchanges: Sequence[Exchange]) -> Observation | None:
        """None if the responses name nothing, and have no vendor's shape."""
        names, shapes = stated_names(exchanges)[:_SHOWN], _shapes(exchanges)
        if not (names or shapes):
            return None
        table, likelihood = self._table, np.zeros((len(self._table.records), HYPOTHESES))
        families = {family for stated in names for family in families_in(stated.name)}
        providers = [
            vendor for vendor in _VENDORS if any(vendor.name.lower() == n.name.lower() for n in names)
        ]
        families.update(family for vendor in [*shapes, *providers] for family in vendor.families)
        models = [model for stated in names for model in table.meaning(stated.name).models]
        likelihood[np.isin(list(table.families.values()), list(families)), :STRANGER] += _WEIGHT
        likelihood[np.isin(list(table.families), models), SAME] += _WEIGHT
        sentences = [stated.sentence() for stated in names]
        sentences += (f"Its {what} as in {vendor.name}'s own API." for vendor, what in shapes.items())
        summary = " ".join([*sentences, "A relay can forge this."])
        return Observation("metadata", likelihood, lambda _: summary, names=False)


def _shapes(exchanges: Sequence[Exchange]) -> dict[_Vendor, str]:
    ids = {value for exchange in exchanges for place, value in exchange.metadata.ids if "field" in place}
    fields = {name for exchange in exchanges for name in exchange.metadata.usage_fields}
    found = {}
    for vendor in _VENDORS:
        if own := sorted(fields.intersection(vendor.usage_fields)):
            found[vendor] = f"usage has the field {own[0]},"
        elif any(re.fullmatch(vendor.id_shape, value) for value in ids):
            found[vendor] = "response ids are shaped"
    return found
