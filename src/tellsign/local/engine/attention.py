"""Attention for one packed row of tokens: many short branches that continue stored starts."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention


@dataclass(frozen=True)
class Span:
    """Keys and values of consecutive tokens, by layer, each (kv heads, tokens, head size)."""

    length: int
    keys: dict[int, Tensor] = field(default_factory=dict)
    values: dict[int, Tensor] = field(default_factory=dict)

    def compact(self) -> None:
        """Into one mapping of its own. On the heap, what outlives a pass fragments the memory it frees."""
        places = [(part, layer) for part in (self.keys, self.values) for layer in part]
        tensors = [part[layer] for part, layer in places]
        if all(tensor.is_cpu and tensor.dtype == tensors[0].dtype for tensor in tensors):
            memory = mmap.mmap(-1, sum(tensor.nbytes for tensor in tensors))
            pieces = torch.frombuffer(memory, dtype=tensors[0].dtype).split([t.numel() for t in tensors])
            for (part, layer), piece in zip(places, pieces, strict=True):
                part[layer] = piece.view(part[layer].shape).copy_(part[layer])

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
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """(tokens, stored and own tokens), to be added to the scores. Layers with one window share it."""
        if window not in self._masks:
            stored = torch.arange(sum(span.length for span in self.start), device=self.positions.device)
            hidden = torch.cat([self.hidden.new_zeros(len(self.hidden), len(stored)), self.hidden], dim=1)
            if window:
                hidden |= self.positions[:, None] - torch.cat([stored, self.positions]) >= window
            self._masks[window] = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
        return self._masks[window]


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
    s_aux: Tensor | None = None,
    **_: object,
) -> tuple[Tensor, None]:
    """A transformers attention function. Inputs are (1, heads, tokens, head size)."""
    layer, outputs = module.layer_idx, []
    for block in packing:
        own_keys, own_values = key[0, :, block.place], value[0, :, block.place]
        # One layer's keys are joined for a moment, once for all the queries of a block.
        keys = torch.cat([*(span.keys[layer] for span in block.start), own_keys], dim=1)
        values = torch.cat([*(span.values[layer] for span in block.start), own_values], dim=1)
        own, mask = query[:, :, block.place], block.mask(sliding_window, query.dtype)
        mask = mask.to(query.device)  # The layers may lie on several GPUs.
        outputs.append(_attend(own, keys[None], values[None], mask, scaling, softcap, s_aux))
        if block.record is not None:
            block.record.keys[layer], block.record.values[layer] = own_keys.clone(), own_values.clone()
    return torch.cat(outputs, dim=2).transpose(1, 2), None


def _attend(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    scaling: float | None,
    softcap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """A sink is a head's score for attending to nothing."""
    if not softcap and sinks is None and not query.is_cpu:
        return scaled_dot_product_attention(query, keys, values, mask, scale=scaling, enable_gqa=True)
    # On a CPU, plain products beat the fused kernel. The heads that share keys are one taller product.
    groups = (query[0] * (scaling or query.shape[-1] ** -0.5)).unflatten(0, (keys.shape[1], -1))
    outputs = []
    for head, group in enumerate(groups):
        scores = linear(group, keys[0, head], None)
        scores = (torch.tanh(scores / softcap) * softcap if softcap else scores).add_(mask)
        if sinks is not None:
            own = sinks.view(len(groups), -1, 1, 1)[head]
            scores = torch.cat([scores, own.expand(*scores.shape[:-1], 1).to(scores.dtype)], dim=-1)
        outputs.append(linear(scores.softmax(-1)[..., : keys.shape[2]], values[0, head].T.contiguous(), None))
    return torch.cat(outputs)[None]
