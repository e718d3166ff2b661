"""The fast engine: a prompt is computed once, and its queries run packed into one row."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import AttentionInterface

from tellsign.local.chat_model import ChatModel
from tellsign.local.engine.attention import Block, Span, packed_attention
from tellsign.local.engine.kernels import FastLinear
from tellsign.local.engine.store import StartStore
from tellsign.local.engine.trie import Trie, build_tries
from tellsign.local.tokens import Tokens

_ATTENTION = "tellsign_packed"
_SPAN_TOKENS = 256
_TRIE_TOKENS = 56
_CPU_PASS_TOKENS = 512  # Larger passes spill out of the processor's cache and gain nothing.
_STORE_BYTES_AT_LEAST = 600 << 20


class PackedEngine:
    def __init__(self, model: ChatModel) -> None:
        AttentionInterface.register(_ATTENTION, packed_attention)
        self.model = model
        self.tokens_run = 0
        """Tokens sent through the network; a pass with gradients counts twice."""
        self._device = model.network.device
        self._pass_tokens = _CPU_PASS_TOKENS
        capacity = max(_STORE_BYTES_AT_LEAST, model.network.get_memory_footprint() // 2)
        if self._device.type == "cuda":
            gpus = {weights.device for weights in model.network.parameters() if weights.is_cuda}
            free = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)
            width = model.network.config.get_text_config().hidden_size
            capacity, self._pass_tokens = free // 2, max(64, free // (1024 * width))
        self._store = StartStore(capacity)

    @torch.no_grad()
    def logits(self, start: Tokens, endings: Sequence[Tokens]) -> Tensor:
        """(endings, vocabulary): the logits of the token that follows `start` and each ending."""
        vocabulary = self.model.network.config.get_text_config().vocab_size
        logits = torch.empty(len(endings), vocabulary, device=self._device)
        for tries in self._passes(build_tries(endings, _TRIE_TOKENS)):
            # The last stretch of a new start rides along with the endings.
            spans = self._spans(start, leave=_SPAN_TOKENS)
            order = [index for trie in tries for index in trie.paths]
            logits[order] = self._run(spans, start[_length(spans) :], tries).float()
            self._store.keep(start, spans)
        return logits

    def soft_logits(self, starts: Sequence[Tokens], ending: Tensor) -> Tensor:
        """(starts, vocabulary), with gradients, for one ending given as (tokens, width) embeddings."""
        blocks = []
        for index, start in enumerate(starts):
            with torch.no_grad():
                spans = self._spans(start, leave=0)
            self._store.keep(start, spans)
            blocks.append(self._chain(spans, index * len(ending), len(ending)))
        self.tokens_run += len(starts) * len(ending)
        ends = [block.place.stop - 1 for block in blocks]
        return self._forward(blocks, ends, inputs_embeds=ending.repeat(len(starts), 1)[None]).float()

    def _passes(self, tries: list[Trie]) -> Iterator[list[Trie]]:
        """Passes of even size, as a small last one would run at a fraction of the speed."""
        passes = -(-sum(len(trie.tokens) for trie in tries) // self._pass_tokens)
        step = -(-len(tries) // passes)
        return (tries[first : first + step] for first in range(0, len(tries), step))

    def _spans(self, start: Tokens, *, leave: int) -> list[Span]:
        """The keys and values of all of `start` but at most `leave` tokens."""
        spans = self._store.longest(start)
        while len(start) - (done := _length(spans)) > leave:
            self._run(spans, start[done : done + self._pass_tokens], [])
        return spans

    def _run(self, spans: list[Span], trunk: Tokens, tries: Sequence[Trie]) -> Tensor:
        """One pass: `trunk` extends `spans`, in place, and the tries continue from its end."""
        blocks, ends = [], []
        for first in range(0, len(trunk), _SPAN_TOKENS):
            span = Span(min(_SPAN_TOKENS, len(trunk) - first))
            blocks.append(self._chain(spans, first, span.length, span))
            spans.append(span)
        tokens = list(trunk)
        for trie in tries:
            positions = torch.tensor(trie.depths, device=self._device) + _length(spans)
            hidden = torch.from_numpy(trie.hidden()).to(self._device)
            blocks.append(Block(spans, slice(len(tokens), len(tokens) + len(trie.tokens)), positions, hidden))
            ends += [len(tokens) + path[-1] for path in trie.paths.values()]
            tokens += trie.tokens
        # Ids, not embeddings: some models look each token up again in every layer.
        logits = self._forward(blocks, ends or [0], input_ids=torch.tensor([tokens], device=self._device))
        for block in blocks:
            if block.record is not None:
                block.record.compact()
        return logits

    def _chain(self, start: Sequence[Span], first: int, size: int, record: Span | None = None) -> Block:
        """A block of tokens that simply follow each other."""
        positions = torch.arange(size, device=self._device) + _length(start)
        return Block(
            tuple(start), slice(first, first + size), positions, positions > positions[:, None], record
        )

    def _forward(self, blocks: Sequence[Block], ends: list[int], **inputs: Tensor) -> Tensor:
        network = self.model.network
        config = network.config.get_text_config()
        usual, config._attn_implementation = config._attn_implementation, _ATTENTION
        try:
            with FastLinear():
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
