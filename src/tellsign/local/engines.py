"""Ordinary batched transformers: the reference for the packed engine, and its fallback."""

import copy
import logging
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.cache_utils import DummyLayer, DynamicLayer, DynamicSlidingWindowLayer

from tellsign.base.errors import InputError
from tellsign.local.chat_model import ChatModel
from tellsign.local.kernels import FastLinear, Int8Linear, cpu_has
from tellsign.local.loading import first_line
from tellsign.local.packed import PackedEngine
from tellsign.local.tokens import Row, Tokens, by_start

_PLAIN_BATCH_TOKENS = 2048


class PlainEngine:
    """Ordinary batched transformers: the reference for the other engines, and their fallback."""

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.tokens_run = 0

    @torch.no_grad()
    def logits(self, rows: Sequence[Row]) -> Tensor:
        """(rows, vocabulary): the logits of the token that follows each row."""
        groups = by_start(rows)
        found = [self._after(start, [rows[index][1] for index in each]) for start, each in groups.items()]
        return torch.cat(found)[torch.tensor([index for each in groups.values() for index in each]).argsort()]

    def _after(self, start: Tokens, endings: Sequence[Tokens]) -> Tensor:
        network = self.model.network
        order = sorted(range(len(endings)), key=lambda index: len(endings[index]))
        rows = []
        # Batches of equal length need no padding, which some architectures mishandle.
        for length, indices in groupby(order, key=lambda index: len(endings[index])):
            ids = torch.tensor([start + endings[index] for index in indices], device=network.device)
            self.tokens_run += ids.numel()
            for batch in ids.split(max(1, _PLAIN_BATCH_TOKENS // (len(start) + length))):
                rows.append(network(input_ids=batch, use_cache=False, logits_to_keep=1).logits[:, -1])
        return torch.cat(rows)[torch.tensor(order).argsort()].float()

    def soft_logits(self, rows: Sequence[tuple[Tokens, Tensor]]) -> Tensor:
        """(rows, vocabulary), with gradients, for endings that are given as (tokens, width) embeddings."""
        found = []
        for start, ending in rows:
            inputs = torch.cat([self.model.embed(start), ending])[None]
            self.tokens_run += 2 * inputs.shape[1]
            found.append(
                self.model.network(inputs_embeds=inputs, use_cache=False, logits_to_keep=1).logits[0]
            )
        return torch.cat(found).float()


_STATES_KEPT = 16  # The search takes turns between a dozen prompts.
_MOST_ROWS = 16
_BATCH_TOKENS = 8192  # Each row holds its own copy of the prompt's keys and values.


class ResumedEngine(PlainEngine):
    """For models whose queries cannot be packed: each resumes from a copy of the state after the prompt.

    Gradients take the plain way: a recurrent state is updated in place, which they cannot pass.
    """

    def __init__(self, model: ChatModel) -> None:
        super().__init__(model)
        self._state_after = lru_cache(_STATES_KEPT)(self._read)

    def _after(self, start: Tokens, endings: Sequence[Tokens]) -> Tensor:
        if not start:
            return super()._after(start, endings)
        size = min(_MOST_ROWS, max(1, _BATCH_TOKENS // (len(start) + max(map(len, endings)))))
        batches = (endings[first : first + size] for first in range(0, len(endings), size))
        return torch.cat([self._continue(start, batch) for batch in batches])

    def _read(self, start: Tokens) -> Any:
        return self._forward([start], None, 1).cache

    def _continue(self, start: Tokens, rows: Sequence[Tokens]) -> Tensor:
        """(rows, vocabulary). Padding comes last, where no token that is read can see it."""
        device, places = self.model.network.device, sorted({len(row) - 1 for row in rows})
        state = copy.deepcopy(self._state_after(start))
        state.reorder_cache(torch.zeros(len(rows), dtype=torch.long, device=device))
        padded = [row + row[-1:] * (places[-1] + 1 - len(row)) for row in rows]
        logits: Tensor = self._forward(padded, state, torch.tensor(places, device=device)).logits
        return logits[range(len(rows)), [places.index(len(row) - 1) for row in rows]].float()

    def _forward(self, rows: Sequence[Tokens], state: Any, keep: int | Tensor) -> Any:
        ids = torch.tensor(rows, device=self.model.network.device)
        self.tokens_run += ids.numel()
        with FastLinear():
            return self.model.network(input_ids=ids, cache=state, use_cache=True, logits_to_keep=keep)


Engine = PackedEngine | PlainEngine

# How the code of an unforeseen architecture fails.
_FAULTS = (TypeError, ValueError, LookupError, AttributeError, RuntimeError, ImportError)
_ATTENTION_ALONE = (DynamicLayer, DynamicSlidingWindowLayer, DummyLayer)

_ROUGH_TOLERANCE = 0.2

_log = logging.getLogger(__name__)


def proven(engine: Engine, start: Tokens, endings: Sequence[Tokens]) -> Engine:
    """`engine`, or the next slower one that agrees with plain transformers. A change is logged."""
    model = engine.model
    if type(engine) is PlainEngine:
        return engine
    # Packed, the last in order follows the others, so it is the one that they could disturb.
    endings = sorted(endings)
    try:
        expected = PlainEngine(model).logits([(start, endings[-1])])
    except _FAULTS as error:
        raise InputError(f"transformers cannot run {model.name} here: {first_line(error)}.") from error
    fault = _fault(engine, start, endings, expected)
    if fault and isinstance(engine, PackedEngine):
        engine, unpacked = ResumedEngine(model), fault
        if not (fault := _fault(engine, start, endings, expected)):
            _log.warning("%s runs on a slower engine, because with queries packed %s.", model.name, unpacked)
    if fault:
        slow = "%s runs on plain transformers, about ten times slower, because with the prompt kept %s."
        _log.warning(slow, model.name, fault)
        return PlainEngine(model)
    return engine


def quantised(engine: Engine, sample: Sequence[Row]) -> Int8Linear | None:
    """An 8-bit kernel that is fitted to the sample. None unless it runs here and stays near the model."""
    network, kernel = engine.model.network, Int8Linear()
    is_plain = network.device.type == "cpu" and network.dtype == torch.float32
    # Without these instructions, oneDNN's 8-bit products overflow.
    if not (isinstance(engine, PackedEngine) and is_plain and cpu_has("vnni")):
        return None
    rough, exact = (engine.logits(sample, each).softmax(-1) for each in (kernel, None))
    return kernel if (rough - exact).abs().sum(-1).mean() < _ROUGH_TOLERANCE else None


def _fault(engine: Engine, start: Tokens, endings: Sequence[Tokens], expected: Tensor) -> str | None:
    try:
        # In 16 bits, what a running state carries from one query into the next could pass for rounding.
        if isinstance(engine, PackedEngine) and _keeps_state(engine.model):
            return "its recurrent or compressing layers would carry each into the next"
        actual = engine.logits([(start, ending) for ending in endings])[-1:]
    except _FAULTS as error:
        return f"it fails ({first_line(error)})"
    tolerance = 1e-3 if engine.model.network.dtype == torch.float32 else 0.15
    distance = (actual.softmax(-1) - expected.softmax(-1)).abs().sum()
    return None if distance < tolerance else "its output changes"


def _keeps_state(model: ChatModel) -> bool:
    layers = DynamicCache(config=model.network.config).layers
    return any(type(layer) not in _ATTENTION_ALONE for layer in layers)
