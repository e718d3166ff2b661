"""Attention for one packed row of tokens: many short branches that continue stored starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Span:
    """Keys and values of consecutive tokens, by layer, each (kv heads, tokens, head size)."""

    length: int
    keys: dict[int, Tensor] = field(default_factory=dict)
    values: dict[int, Tensor] = field(default_factory=dict)

    def first(self, length: int) -> "Span":
        """A view, not a copy."""
        return Span(
            length,
            {layer: keys[:, :length] for layer, keys in self.keys.items()},
            {layer: values[:, :length] for layer, values in self.values.items()},
        )


@dataclass(frozen=True)
class Block:
    """Packed tokens that see a stored start and, as `hidden` allows, each other."""

    start: Sequence[Span]
    place: slice
    positions: Tensor
    hidden: Tensor
    """(tokens, tokens): true where the row's token does not see the column's."""
    record: Span | None = None
    """Set when the block is itself part of a start, to be stored here for later blocks."""


def packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    packing: Sequence[Block],
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """A transformers attention function. Inputs are (1, heads, tokens, head size)."""
    layer = module.layer_idx
    query = query[0] * (scaling or query.shape[-1] ** -0.5)
    outputs = []
    for block in packing:
        own_keys, own_values = key[0, :, block.place], value[0, :, block.place]
        keys = [*(span.keys[layer] for span in block.start), own_keys]
        values = [*(span.values[layer] for span in block.start), own_values]
        outputs.append(_attend(query[:, block.place], keys, values, block, sliding_window, softcap))
        if block.record is not None:
            block.record.keys[layer], block.record.values[layer] = own_keys.clone(), own_values.clone()
    return torch.cat(outputs)[None], None


def _attend(
    query: Tensor,
    keys: list[Tensor],
    values: list[Tensor],
    block: Block,
    window: int | None,
    softcap: float | None,
) -> Tensor:
    heads, tokens, size = query.shape
    # Heads that share keys become extra rows of one product, so keys are never repeated.
    rows = query.reshape(len(keys[0]), -1, size)
    scores = torch.cat([rows @ part.mT for part in keys], dim=-1).view(heads, tokens, -1)
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    scores[..., -tokens:].masked_fill_(block.hidden, -torch.inf)
    if window and scores.shape[-1] > window:
        stored = torch.arange(scores.shape[-1] - tokens, device=query.device)
        distance = block.positions[:, None] - torch.cat([stored, block.positions])
        scores.masked_fill_(distance >= window, -torch.inf)
    weights = scores.softmax(-1, dtype=torch.float32).to(query.dtype).view(*rows.shape[:2], -1)
    shares = weights.split([part.shape[1] for part in values], dim=-1)
    mixed: Tensor = shares[0] @ values[0]
    for share, part in zip(shares[1:], values[1:], strict=True):
        mixed = torch.baddbmm(mixed, share, part)
    return mixed.view(heads, tokens, -1).transpose(0, 1)
