"""The tokenizers on record, and the models that share each."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from tellsign.evidence.table import NO_FAMILY, SHIPPED, Table
from tellsign.names import families_in, same_model

REGISTRY: dict[str, Any] = tomllib.loads((SHIPPED / "tokenizers.toml").read_text(encoding="utf-8"))
_ENTRIES = REGISTRY["tokenizers"].items()
LABELS: dict[str, str] = {name: entry["label"] for name, entry in _ENTRIES}
ESTIMATORS = frozenset(name for name, entry in _ENTRIES if entry.get("estimator"))
"""Gateways estimate the counts of any model with these."""
UNPUBLISHED = frozenset(name for name, entry in _ENTRIES if entry.get("unpublished"))
"""No other vendor can build on these."""
TWINS: dict[str, str] = {name: entry["twin"] for name, entry in _ENTRIES if "twin" in entry}
"""The estimator that counts most English text as a tokenizer does."""


@dataclass(frozen=True)
class Lineage:
    """The models that share a tokenizer. They need not come from one vendor."""

    tokenizer: str
    families: tuple[str, ...]


def named(tokenizers: Collection[str]) -> str:
    """For a sentence that speaks of "the tokenizer of ..."."""
    return " or ".join(LABELS.get(name, name) for name in tokenizers)


def lineage_of(table: Table, tokenizers: Collection[str]) -> Lineage:
    """The families that use any of these tokenizers."""
    users = (record.family for record in table.records if not set(tokenizers).isdisjoint(record.tokenizers))
    return Lineage(named(tokenizers), tuple(own for own in dict.fromkeys(users) if own != NO_FAMILY))


def tokenizers_of(table: Table, name: str) -> frozenset[str | None]:
    """Those that a model of this name may have. None is one that is not on record. Empty if nothing is known.

    An alias or a new version may have any of its family's, or of a family that its own has borrowed from.
    """
    family, _, models = table.meaning(name)
    records = [r for r in table.records if r.name in models and (r.name == name or same_model(name, r.name))]
    if records:
        return frozenset(each for record in records for each in record.tokenizers)
    own = _used_by(table, {family, *families_in(name)})
    return own | (_used_by(table, lineage_of(table, list(filter(None, own))).families) - {None})


def _used_by(table: Table, families: Collection[str | None]) -> frozenset[str | None]:
    return frozenset(
        each for record in table.records if record.family in families for each in record.tokenizers
    )
