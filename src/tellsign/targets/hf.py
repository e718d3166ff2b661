"""A chat model in this process, asked as an app would be. Needs the extra `local`."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer
from typing_extensions import override

from tellsign.base.errors import InputError
from tellsign.local.chat_model import ChatModel
from tellsign.local.kernels import FastLinear
from tellsign.local.tokens import common_length
from tellsign.targets.answer import TOP_LOGPROBS, Answer
from tellsign.targets.credentials import Redactor
from tellsign.targets.exchange import BaseTarget, Exchange, Query, Receiver, unsent

_BATCH_ROWS = 32
_BATCH_TOKENS = 12_000


class LocalTarget(BaseTarget):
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
        self._redactor = Redactor(system=system)
        self._cache = DynamicCache(config=model.network.config)
        self._cached: list[int] = []
        # Sharing puts the padding between the common start and the rest. Full attention masks it out,
        # but a sliding window or a recurrent layer would count it.
        self._can_share = all(type(layer) is DynamicLayer for layer in self._cache.layers)
        self._encode(Query("?"))  # A prompt that is too long is refused before any query.

    @override
    def deliver(self, queries: Sequence[Query], receive: Receiver) -> None:
        prompts: dict[int, list[int]] = {}
        for index, query in enumerate(queries):
            try:
                prompts[index] = self._encode(query)
            except InputError as error:
                cause = "the query does not fit the model's context or chat template"
                receive(index, replace(unsent(query, cause), problem=str(error).rstrip("."), failed=True))
        for batch in _batches(queries, prompts):
            with FastLinear():
                exchanges = self._generate([queries[i] for i in batch], [prompts[i] for i in batch])
            for index, exchange in zip(batch, exchanges, strict=True):
                receive(index, exchange)

    def _encode(self, query: Query) -> list[int]:
        system = self._system if query.system is None else query.system
        prompt = self._model.encode(self._model.render(system, query.text, query.history))
        self._model.check_fits(len(prompt) + 1)
        return prompt

    def _cache_after(self, tokens: list[int]) -> DynamicCache:
        """A copy of the state after `tokens`, reading only those that the last batch did not start with."""
        kept = common_length(self._cached, tokens)
        if kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        if kept < len(tokens):
            rest = torch.tensor([tokens[kept:]], device=self._device)
            self._model.network(input_ids=rest, cache=self._cache, use_cache=True, logits_to_keep=1)
        self._cached = tokens
        return copy.deepcopy(self._cache)

    def _start(self, prompts: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor, Any]:
        """The tokens still to be read, the mask over the whole of each prompt, and the cache."""
        shared = common_length(*(prompt[:-1] for prompt in prompts)) if self._can_share else 0
        cache = None
        if shared:
            cache = self._cache_after(prompts[0][:shared])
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
                return [
                    self._exchange(*parts) for parts in zip(queries, prompts, replies, first, strict=True)
                ]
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

    def _exchange(
        self, query: Query, prompt: list[int], reply: list[int], first_logits: torch.Tensor
    ) -> Exchange:
        decode = self._model.tokenizer.decode
        text = decode(reply, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        answer = Answer(
            text,
            model=self._model.name,
            cut=len(reply) >= query.max_tokens,
            cap=query.max_tokens,
            prompt_tokens=len(prompt),
            reply_tokens=len(reply),
        )
        if query.logprobs:
            top = first_logits.log_softmax(0).topk(TOP_LOGPROBS)
            tokens = [decode([token]) for token in top.indices.tolist()]
            answer = replace(
                answer, first_token=text, top=tuple(zip(tokens, top.values.tolist(), strict=True))
            )
        return answer.exchange(query, self._redactor)


def _batches(queries: Sequence[Query], prompts: dict[int, list[int]]) -> Iterator[list[int]]:
    """Indexes, with prompts of like length together so that little is padding."""
    batch: list[int] = []
    longest = 0
    for index in sorted(prompts, key=lambda i: len(prompts[i])):
        size = len(prompts[index]) + queries[index].max_tokens
        if len(batch) == _BATCH_ROWS or (batch and (len(batch) + 1) * max(longest, size) > _BATCH_TOKENS):
            yield batch
            batch, longest = [], 0
        batch.append(index)
        longest = max(longest, size)
    if batch:
        yield batch
