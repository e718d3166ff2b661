"""The static classifier of Invisible Traces (section 3.1.1), after LLMmap.

A frozen encoder embeds each probe and each answer, and attention without positions runs over the
set of pairs. Training draws sets of every size, so any subset in any order can be judged. Unlike
LLMmap, which reads a class token, this averages the outputs, so that each answer counts.
"""

import random
from collections import defaultdict
from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from tellsign.base.arrays import Floats
from tellsign.base.errors import InputError
from tellsign.base.progress import Progress, silent
from tellsign.invisible_traces.classifier import (
    Classifier,
    Encoder,
    Examples,
    Settings,
    Standardise,
    fit,
    log_softmax,
    map_batches,
    masked_mean,
    pad,
)
from tellsign.logs.record import Reply

_WIDTH = 128
_BATCH = 64
_LARGEST_SET = 8
_RATE = 2e-3
_PREFIX = "query: "  # E5 was trained with it.


class LLMmapSettings(Settings):
    """Each of the `steps` is a batch of random sets of answers."""

    encoder: str = "intfloat/e5-small-v2"
    steps: PositiveInt = 1000


class _SetNetwork(nn.Module):
    def __init__(self, pair_width: int, models: int) -> None:
        super().__init__()
        self.standardise = Standardise(pair_width)
        self.project = nn.Sequential(nn.Dropout(0.3), nn.Linear(pair_width, _WIDTH))
        self.attend = nn.ModuleList(
            nn.TransformerEncoderLayer(
                _WIDTH, 4, 2 * _WIDTH, activation="gelu", batch_first=True, norm_first=True
            )
            for _ in range(2)
        )
        self.output = nn.Linear(_WIDTH, models)

    def forward(self, sets: Sequence[Tensor]) -> Tensor:
        """Sets of [pairs, pair_width] to logits of [sets, models]."""
        pairs, mask = pad(sets, self.output.weight.device)
        states = self.project(self.standardise(pairs))
        for layer in self.attend:
            states = layer(states, src_key_padding_mask=~mask)
        logits: Tensor = self.output(masked_mean(states, mask))
        return logits


class LLMmap(Classifier[LLMmapSettings]):
    """A reply's `prompt` is the probe, and its `response` the answer."""

    NAME = "probe-set"
    SETTINGS = LLMmapSettings
    _trained: _SetNetwork

    def __init__(self, settings: LLMmapSettings, encoder: Encoder, families: dict[str, str]) -> None:
        super().__init__(settings, encoder, families)
        self._trained = _SetNetwork(2 * encoder.network.config.hidden_size, len(families)).to(encoder.device)

    def log_probabilities(self, replies: Sequence[Reply], *, progress: Progress = silent) -> Floats:
        """[replies, models], each reply judged as a set of one."""
        return self.set_log_probabilities([[reply] for reply in replies], progress=progress)

    def set_log_probabilities(
        self, sets: Sequence[Sequence[Reply]], *, progress: Progress = silent
    ) -> Floats:
        """[sets, models], not calibrated. Blank answers are masked, and an empty set favours no model."""
        answered = [[reply for reply in replies if reply.response.strip()] for replies in sets]
        pairs = iter(self._pairs([reply for replies in answered for reply in replies], progress))
        rows = [torch.stack([next(pairs) for _ in replies]) for replies in answered if replies]
        logits = map_batches(self._trained, rows, "Judging sets", progress)
        return log_softmax(logits, list(map(bool, answered)), len(self.models))

    def _fit(self, examples: Examples, progress: Progress) -> None:
        if not any(reply.prompt for reply in examples.replies):
            raise InputError("The set classifier needs the prompt of each reply, and these have none.")
        pairs = torch.stack(self._pairs(examples.replies, progress))
        self._trained.standardise.fit(pairs)
        # A set is drawn from one app of one model, as it will be in use.
        apps: list[dict[object, list[int]]] = [defaultdict(list) for _ in self.models]
        for row, (reply, label) in enumerate(zip(examples.replies, examples.labels.tolist(), strict=True)):
            apps[label][reply.source, reply.app].append(row)
        pools = [list(groups.values()) for groups in apps]
        rng = random.Random(self.settings.seed)

        def draw(label: int) -> Tensor:
            pool = rng.choice(pools[label])
            # Large sets are learnt at once and then teach little, so small ones are drawn more often.
            size = rng.randint(1, rng.randint(1, min(len(pool), _LARGEST_SET)))
            return pairs[rng.sample(pool, size)]

        def loss(_: int) -> Tensor:
            labels = torch.randint(len(pools), (_BATCH,))
            logits = self._trained([draw(label) for label in labels.tolist()])
            return nn.functional.cross_entropy(logits, labels.to(logits.device), label_smoothing=0.1)

        fit([(self._trained, _RATE)], loss, self.settings.steps, progress)

    def _pairs(self, replies: Sequence[Reply], progress: Progress) -> list[Tensor]:
        """The probe's embedding followed by the answer's. Each distinct text is embedded once."""
        texts = list(
            dict.fromkeys(text for reply in replies for text in (reply.prompt or "", reply.response))
        )
        tokens = self._encoder.tokens([_PREFIX + text for text in texts])
        vectors = dict(zip(texts, map_batches(self._embed, tokens, "Reading replies", progress), strict=True))
        return [torch.cat([vectors[reply.prompt or ""], vectors[reply.response]]) for reply in replies]

    def _embed(self, tokens: Sequence[Tensor]) -> Tensor:
        padded, mask = pad(tokens, self._encoder.device)
        return masked_mean(
            self._encoder.network(input_ids=padded, attention_mask=mask).last_hidden_state, mask
        )
