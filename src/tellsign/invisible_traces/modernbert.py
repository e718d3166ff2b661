"""The dynamic classifier of Invisible Traces (section 3.2): ModernBERT, fine-tuned on single replies."""

from collections.abc import Iterable, Sequence

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from transformers.masking_utils import create_bidirectional_mask, create_bidirectional_sliding_window_mask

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

_CPU_LAYERS = 2
_BATCH = 16
_HEAD_RATE = 2e-3
_CACHE_TYPE = torch.bfloat16  # Half the memory; float16 has too little range for these activations.
_CACHE_BYTES = 4 << 30
_MASKS = {
    "full_attention": create_bidirectional_mask,
    "sliding_attention": create_bidirectional_sliding_window_mask,
}


class ModernBERTSettings(Settings):
    """On a CPU, lower `max_tokens` and `per_model` to keep training short."""

    encoder: str = "answerdotai/ModernBERT-base"
    trained_layers: PositiveInt | None = None
    """Counted from the top. None means all on a GPU and two on a CPU. All includes the embeddings."""
    epochs: PositiveInt = 4
    learning_rate: PositiveFloat = 5e-5


class ModernBERT(Classifier[ModernBERTSettings]):
    """Judges each reply by itself, and has no answer for an unknown model."""

    NAME = "modernbert"
    SETTINGS = ModernBERTSettings

    def __init__(self, settings: ModernBERTSettings, encoder: Encoder, families: dict[str, str]) -> None:
        network = encoder.network
        if network.config.model_type != "modernbert":
            raise InputError(f"{settings.encoder} is not a ModernBERT model.")
        depth, width = len(network.layers), network.config.hidden_size
        trained = min(
            depth, settings.trained_layers or (depth if encoder.device.type == "cuda" else _CPU_LAYERS)
        )
        super().__init__(settings.model_copy(update={"trained_layers": trained}), encoder, families)
        self._frozen = depth - trained
        self._standardise, self._output = Standardise(width), nn.Linear(width, len(families))
        self._body = nn.ModuleDict({"layers": network.layers[self._frozen :], "norm": network.final_norm})
        if not self._frozen:
            self._body["embeddings"] = network.embeddings
        parts = {"body": self._body, "standardise": self._standardise, "output": self._output}
        self._trained = nn.ModuleDict(parts).to(encoder.device)

    def log_probabilities(self, replies: Sequence[Reply], *, progress: Progress = silent) -> Floats:
        """[replies, models], not calibrated. A blank reply favours no model."""
        tokens = self._encoder.tokens([reply.response for reply in replies if reply.response.strip()])
        logits = map_batches(
            lambda rows: self._logits(self._lower(rows)), tokens, "Reading replies", progress
        )
        return log_softmax(logits, [bool(reply.response.strip()) for reply in replies], len(self.models))

    def _fit(self, examples: Examples, progress: Progress) -> None:
        tokens = self._encoder.tokens([reply.response for reply in examples.replies])
        size = sum(map(len, tokens)) * self._output.in_features * _CACHE_TYPE.itemsize
        if self._frozen and size > _CACHE_BYTES:
            raise InputError(
                f"The cache would take {size / 2**30:.1f} GiB, over the limit of {_CACHE_BYTES >> 30}; "
                "train on fewer replies a model or fewer tokens a reply, or on a GPU."
            )
        # The frozen layers give the same output in every epoch, and are most of the work.
        cached = map_batches(self._lower, tokens, "Reading replies", progress)
        self._standardise.fit(torch.stack(map_batches(self._upper, cached, "Scaling features", progress)))
        nn.init.zeros_(self._output.weight)
        labels = examples.labels.to(self._encoder.device)
        # How much data a model has says nothing about how likely an app is to run it.
        weights = len(labels) / len(self.models) / labels.bincount()
        batches = [
            rows for _ in range(self.settings.epochs) for rows in torch.randperm(len(labels)).split(_BATCH)
        ]

        def loss(step: int) -> Tensor:
            logits = self._logits([cached[row] for row in batches[step]])
            return nn.functional.cross_entropy(
                logits, labels[batches[step]], weights, reduction="none"
            ).mean()

        fit(
            [(self._body, self.settings.learning_rate), (self._output, _HEAD_RATE)],
            loss,
            len(batches),
            progress,
        )

    def _lower(self, tokens: Sequence[Tensor]) -> Sequence[Tensor]:
        """What the trained part reads: [length, width] a row, or the tokens if nothing is frozen."""
        if not self._frozen:
            return tokens
        network = self._encoder.network
        padded, mask = pad(tokens, self._encoder.device)
        states = self._through(network.layers[: self._frozen], network.embeddings(padded), mask)
        return [state[: len(row)].to(_CACHE_TYPE) for state, row in zip(states, tokens, strict=True)]

    def _upper(self, rows: Sequence[Tensor]) -> Tensor:
        """[rows, width], averaged over the tokens."""
        network = self._encoder.network
        padded, mask = pad(rows, self._encoder.device)
        states = padded.float() if self._frozen else network.embeddings(padded)
        return masked_mean(
            network.final_norm(self._through(network.layers[self._frozen :], states, mask)), mask
        )

    def _logits(self, rows: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self._output(self._standardise(self._upper(rows)))
        return logits

    def _through(self, layers: Iterable[nn.Module], states: Tensor, mask: Tensor) -> Tensor:
        """Some of the layers, run as the network's own forward pass runs all of them."""
        network = self._encoder.network
        places = torch.arange(states.shape[1], device=states.device)[None]
        inputs = {
            kind: {
                "attention_mask": _MASKS[kind](
                    config=network.config, inputs_embeds=states, attention_mask=mask
                ),
                "position_embeddings": network.rotary_emb(states, places, kind),
            }
            for kind in set(network.config.layer_types)
        }
        with torch.autocast("cuda", torch.bfloat16, enabled=states.is_cuda):
            for layer in layers:
                states = layer(states, **inputs[layer.attention_type])
        return states
