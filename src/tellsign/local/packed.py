"""Attention for one packed row of tokens: many short branches that continue stored starts."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention
from transformers import AttentionInterface

from tellsign.base.arrays import Mask
from tellsign.local.chat_model import ChatModel
from tellsign.local.kernels import FastLinear
from tellsign.local.tokens import Row, Tokens, by_start, common_length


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


@dataclass
class Trie:
    """Token sequences merged so that a common start is computed once."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)
    """For each sequence, by its index, the nodes that spell it."""

    def hidden(self) -> Mask:
        """(nodes, nodes): false where the column is the row's node or one of its ancestors."""
        hidden = np.ones((len(self.tokens), len(self.tokens)), dtype=bool)
        for path in self.paths.values():
            for depth, node in enumerate(path):
                hidden[node, path[: depth + 1]] = False
        return hidden


def build_tries(sequences: Sequence[Tokens], size: int) -> list[Trie]:
    """Tries of about `size` nodes: attention inside one grows with the square of its size."""
    tries: list[Trie] = []
    previous: Tokens = ()
    path: list[int] = []
    for index, sequence in sorted(enumerate(sequences), key=lambda item: item[1]):
        shared = common_length(previous, sequence)
        if not tries or len(tries[-1].tokens) >= size + 8 * shared:
            tries.append(Trie())
            shared = 0
        trie = tries[-1]
        path = [*path[:shared], *range(len(trie.tokens), len(trie.tokens) + len(sequence) - shared)]
        trie.tokens += sequence[shared:]
        trie.depths += range(shared, len(sequence))
        trie.paths[index] = path
        previous = sequence
    return tries


# Borrowing a handful of template tokens would cost more in split products than it saves.
_WORTH_BORROWING = 16


class StartStore:
    """Drops the least recently used starts once they take more than `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._starts: dict[Tokens, list[Span]] = {}
        self._memory: dict[Tokens, dict[int, int]] = {}

    def longest(self, tokens: Tokens) -> list[Span]:
        """Views of as much of the beginning of `tokens` as is stored."""
        if tokens in self._starts:
            self._starts[tokens] = self._starts.pop(tokens)
            return list(self._starts[tokens])
        nearest = max(self._starts, key=lambda known: common_length(known, tokens), default=())
        wanted = common_length(nearest, tokens)
        if wanted < _WORTH_BORROWING:
            return []
        spans = []
        for span in self._starts[nearest]:
            if wanted > 0:
                spans.append(span.first(min(wanted, span.length)))
            wanted -= span.length
        return spans

    def keep(self, tokens: Tokens, spans: Sequence[Span]) -> None:
        """Store the spans of a whole start."""
        if tokens in self._starts:
            return
        self._starts[tokens] = list(spans)
        self._memory[tokens] = dict(_allocation(span) for span in spans)
        while self.size > self._capacity and len(self._starts) > 1:
            oldest = next(iter(self._starts))
            del self._starts[oldest], self._memory[oldest]

    @property
    def size(self) -> int:
        """Bytes held. Memory that several starts view counts once."""
        return sum({key: size for memory in self._memory.values() for key, size in memory.items()}.values())


def _allocation(span: Span) -> tuple[int, int]:
    storages = [tensor.untyped_storage() for tensor in (*span.keys.values(), *span.values.values())]
    sizes = {storage.data_ptr(): storage.nbytes() for storage in storages}
    return storages[0].data_ptr(), sum(sizes.values())


_ATTENTION = "tellsign_packed"
_SPAN_TOKENS = 256
_CPU_TRIE_TOKENS, _GPU_TRIE_TOKENS = 56, 1024
_CPU_PASS_TOKENS = 512  # Larger passes spill out of the processor's cache and gain nothing.
_STORE_BYTES_AT_LEAST = 2 << 30


class PackedEngine:
    """Computes each start once, and runs the endings of many starts side by side in one pass."""

    def __init__(self, model: ChatModel) -> None:
        AttentionInterface.register(_ATTENTION, packed_attention)
        self.model = model
        self.tokens_run = 0
        """Tokens sent through the network; a pass with gradients counts twice."""
        self._device = model.network.device
        self._pass_tokens, self._trie_tokens = _CPU_PASS_TOKENS, _CPU_TRIE_TOKENS
        capacity = max(_STORE_BYTES_AT_LEAST, model.network.get_memory_footprint() // 2)
        if self._device.type == "cuda":
            gpus = {weights.device for weights in model.network.parameters() if weights.is_cuda}
            free = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)
            width = model.network.config.get_text_config().hidden_size
            capacity, self._pass_tokens = min(capacity, free // 2), max(64, free // (1024 * width))
            self._trie_tokens = min(_GPU_TRIE_TOKENS, self._pass_tokens)
        self._store = StartStore(capacity)

    @torch.no_grad()
    def logits(self, rows: Sequence[Row], kernel: FastLinear | None = None) -> Tensor:
        """(rows, vocabulary): the logits of the token that follows each row. `kernel` serves the endings."""
        tries = [
            (start, indices, trie)
            for start, indices in by_start(rows).items()
            for trie in build_tries([rows[index][1] for index in indices], self._trie_tokens)
        ]
        # Passes of even size, as a small last one would run at a fraction of the speed.
        passes = -(-sum(len(trie.tokens) for *_, trie in tries) // self._pass_tokens)
        step, order, found = -(-len(tries) // passes), list[int](), []
        for first in range(0, len(tries), step):
            blocks, ends, tokens = [], list[int](), list[int]()
            for start, indices, trie in tries[first : first + step]:
                place = slice(len(tokens), len(tokens) + len(trie.tokens))
                positions = torch.tensor(trie.depths, device=self._device) + len(start)
                hidden = torch.from_numpy(trie.hidden()).to(self._device)
                blocks.append(Block(self._spans(start), place, positions, hidden))
                order += [indices[index] for index in trie.paths]
                ends += [len(tokens) + path[-1] for path in trie.paths.values()]
                tokens += trie.tokens
            # Ids, not embeddings: some models look each token up again in every layer.
            ids = torch.tensor([tokens], device=self._device)
            found.append(self._forward(blocks, ends, kernel, input_ids=ids))
        return torch.cat(found)[torch.tensor(order).argsort()].float()

    def soft_logits(self, rows: Sequence[tuple[Tokens, Tensor]]) -> Tensor:
        """(rows, vocabulary), with gradients, for endings that are given as (tokens, width) embeddings."""
        blocks, done = [], 0
        for start, ending in rows:
            blocks.append(self._chain(self._spans(start), done, len(ending)))
            done += len(ending)
        self.tokens_run += done
        ends = [block.place.stop - 1 for block in blocks]
        return self._forward(blocks, ends, inputs_embeds=torch.cat([each for _, each in rows])[None]).float()

    @torch.no_grad()
    def _spans(self, start: Tokens) -> list[Span]:
        """The keys and values of `start`, of which only what the store lacks is computed."""
        spans = self._store.longest(start)
        while trunk := start[_length(spans) :][: self._pass_tokens]:
            blocks = []
            for first in range(0, len(trunk), _SPAN_TOKENS):
                span = Span(min(_SPAN_TOKENS, len(trunk) - first))
                blocks.append(self._chain(spans, first, span.length, span))
                spans.append(span)
            self._forward(blocks, [0], input_ids=torch.tensor([trunk], device=self._device))
            for span in spans[-len(blocks) :]:
                span.compact()
        if spans:
            self._store.keep(start, spans)
        return spans

    def _chain(self, start: Sequence[Span], first: int, size: int, record: Span | None = None) -> Block:
        """A block of tokens that simply follow each other."""
        positions = torch.arange(size, device=self._device) + _length(start)
        return Block(
            tuple(start), slice(first, first + size), positions, positions > positions[:, None], record
        )

    def _forward(
        self, blocks: Sequence[Block], ends: list[int], kernel: FastLinear | None = None, **inputs: Tensor
    ) -> Tensor:
        network = self.model.network
        config = network.config.get_text_config()
        usual, config._attn_implementation = config._attn_implementation, _ATTENTION
        try:
            with kernel or FastLinear():
                output = network(
                    **inputs,
                    position_ids=torch.cat([block.positions for block in blocks])[None],
                    logits_to_keep=torch.tensor(ends, device=self._device),
                    use_cache=False,
                    packing=blocks,
                )
        finally:
            config._attn_implementation = usual
        self.tokens_run += blocks[-1].place.stop
        logits: Tensor = output.logits[0]
        return logits


def _length(spans: Sequence[Span]) -> int:
    return sum(span.length for span in spans)
