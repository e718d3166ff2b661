"""A chat model in this process, asked as an app would be. Needs the extra `local`."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from tellsign.local.chat_model import ChatModel
from tellsign.targets.exchange import Exchange, Query
from tellsign.targets.reasoning import strip_reasoning

_TOP_LOGPROBS = 20
_BATCH_ROWS = 32
_BATCH_TOKENS = 12_000


class LocalTarget:
    """Samples from the whole distribution, whatever the model's generation config suggests."""

    def __init__(
        self,
        model: ChatModel,
        system: str | None = None,
        *,
        temperature: float = 0.7,
        seed: int | None = None,
    ) -> None:
        self.name = f"hf:{model.name}"
        self._model = model
        self._system = system
        self._temperature = temperature
        self._device = model.network.device
        self._random = torch.Generator(self._device)
        self._random.manual_seed(self._random.seed() if seed is None else seed)
        configured = model.network.generation_config.eos_token_id
        ends = configured if isinstance(configured, list) else [configured]
        self._ends = {*ends, model.tokenizer.eos_token_id}
        first, second = self._encode("a"), self._encode("b")
        model.check_fits(len(first) + 1)
        self._head = [a for a, _ in takewhile(lambda p: p[0] == p[1], zip(first, second, strict=False))][:-1]

    def ask(self, queries: Sequence[Query]) -> list[Exchange]:
        prompts = [self._encode(query.text) for query in queries]
        for prompt in prompts:
            self._model.check_fits(len(prompt) + 1)
        found: dict[int, Exchange] = {}
        for batch in _batches(queries, prompts):
            exchanges = self._generate([queries[i] for i in batch], [prompts[i] for i in batch])
            found.update(zip(batch, exchanges, strict=True))
        return [found[index] for index in range(len(queries))]

    def _encode(self, message: str) -> list[int]:
        return self._model.encode(self._model.render(self._system, message))

    @cached_property
    def _head_cache(self) -> DynamicCache | None:
        """The state after the tokens that precede every query, where reusing it is exact.

        Reuse puts the padding between the head and the query. Full attention masks it out; a sliding
        window or a recurrent layer would count it.
        """
        cache = DynamicCache(config=self._model.network.config)
        if not self._head or any(type(layer) is not DynamicLayer for layer in cache.layers):
            return None
        head = torch.tensor([self._head], device=self._device)
        self._model.network(input_ids=head, cache=cache, use_cache=True, logits_to_keep=1)
        return cache

    def _start(self, prompts: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor, Any]:
        """The tokens still to be read, the mask over the whole of each prompt, and the cache."""
        shared, cache = 0, None
        if self._head_cache is not None and all(p[: len(self._head)] == self._head for p in prompts):
            shared, cache = len(self._head), copy.deepcopy(self._head_cache)
            cache.batch_repeat_interleave(len(prompts))
        width = max(map(len, prompts))
        tokens = [[0] * (width - len(p)) + p[shared:] for p in prompts]
        mask = [[1] * shared + [0] * (width - len(p)) + [1] * (len(p) - shared) for p in prompts]
        return torch.tensor(tokens, device=self._device), torch.tensor(mask, device=self._device), cache

    @torch.inference_mode()
    def _generate(self, queries: list[Query], prompts: list[list[int]]) -> list[Exchange]:
        room = [
            min(q.max_tokens, self._model.context - len(p)) for q, p in zip(queries, prompts, strict=True)
        ]
        replies: list[list[int]] = [[] for _ in queries]
        rows = list(range(len(queries)))
        tokens, mask, cache = self._start(prompts)
        first = None
        while True:
            output = self._model.network(
                input_ids=tokens,
                attention_mask=mask,
                position_ids=(mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :],
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            logits, cache = output.logits[:, -1].float(), output.cache
            first = logits if first is None else first
            chosen = self._sample(logits, [queries[row] for row in rows])
            going = []
            for place, (row, token) in enumerate(zip(rows, chosen.tolist(), strict=True)):
                if token not in self._ends:
                    replies[row].append(token)
                    if len(replies[row]) < room[row]:
                        going.append(place)
            if not going:
                return [self._exchange(*parts) for parts in zip(queries, replies, first, strict=True)]
            if len(going) < len(rows):
                cache.reorder_cache(torch.tensor(going, device=self._device))
            rows = [rows[place] for place in going]
            tokens, mask = chosen[going, None], torch.nn.functional.pad(mask[going], (0, 1), value=1)

    def _sample(self, logits: torch.Tensor, queries: list[Query]) -> torch.Tensor:
        """Logits are [rows, vocabulary]; the result is one token a row."""
        heat = logits.new_tensor(
            [self._temperature if q.temperature is None else q.temperature for q in queries]
        )
        totals = (logits / heat.clamp(min=1e-5)[:, None]).softmax(1).cumsum(1, dtype=torch.float64)
        draws = torch.rand(len(queries), 1, generator=self._random, device=self._device, dtype=torch.float64)
        sampled = torch.searchsorted(totals, draws * totals[:, -1:], right=True)[:, 0]
        return torch.where(heat > 0, sampled, logits.argmax(1))

    def _exchange(self, query: Query, reply: list[int], first_logits: torch.Tensor) -> Exchange:
        decode = self._model.tokenizer.decode
        raw = decode(reply, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        text = strip_reasoning(raw)
        if not text.strip():
            return Exchange(query, None, "the reply was empty", claimed_model=self._model.name)
        likeliest: tuple[tuple[str, float], ...] = ()
        if query.logprobs and text == raw:
            top = first_logits.log_softmax(0).topk(_TOP_LOGPROBS)
            likeliest = tuple(
                zip([decode([t]) for t in top.indices.tolist()], top.values.tolist(), strict=True)
            )
        return Exchange(query, text, first_logprobs=likeliest, claimed_model=self._model.name)


def _batches(queries: Sequence[Query], prompts: list[list[int]]) -> Iterator[list[int]]:
    """Indexes, with prompts of like length together so that little is padding."""
    batch: list[int] = []
    longest = 0
    for index in sorted(range(len(queries)), key=lambda i: len(prompts[i])):
        size = len(prompts[index]) + queries[index].max_tokens
        if len(batch) == _BATCH_ROWS or (batch and (len(batch) + 1) * max(longest, size) > _BATCH_TOKENS):
            yield batch
            batch, longest = [], 0
        batch.append(index)
        longest = max(longest, size)
    if batch:
        yield batch
