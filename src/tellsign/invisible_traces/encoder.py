"""A pretrained text encoder, and the batching of texts of unequal length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tellsign.errors import InputError
from tellsign.local.loading import choose_device, fetch, revision_of
from tellsign.progress import Progress

_BATCH = 16
# No real token is longer than this on average, so the rest of a huge reply need not be tokenised.
_CHARACTERS_A_TOKEN = 32


@dataclass(frozen=True)
class Encoder:
    """A Hugging Face network with its tokenizer."""

    network: Any
    tokenizer: Any
    revision: str
    max_tokens: int

    @classmethod
    def load(cls, name: str, max_tokens: int, device: str | None, revision: str | None = None) -> "Encoder":
        """Frozen and in float32. `revision` is the one that a stored classifier was trained on."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        place = choose_device(device)
        tokenizer = fetch(transformers.AutoTokenizer.from_pretrained, name, revision=revision)
        network = fetch(
            transformers.AutoModel.from_pretrained,
            name,
            revision=revision,
            dtype=torch.float32,
            use_safetensors=True,
        )
        # The hub serves the revision asked for; a folder holds whatever was last put there.
        found = revision if revision and not revision.startswith("sha256:") else revision_of(name)
        if revision not in (None, found):
            raise InputError(f"The weights in {name} have changed since the classifier was trained on them.")
        if max_tokens > (context := network.config.max_position_embeddings):
            raise InputError(f"{name} reads at most {context:,} tokens, not {max_tokens:,}.")
        return cls(network.to(place).eval().requires_grad_(False), tokenizer, found, max_tokens)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return torch.device(self.network.device)

    def tokens(self, texts: Sequence[str]) -> list[Tensor]:
        """The ids of each text's first `max_tokens` tokens."""
        limit = self.max_tokens * _CHARACTERS_A_TOKEN
        starts = (text[:limit].encode(errors="replace").decode() for text in texts)
        return [
            torch.tensor(self.tokenizer.encode(start, truncation=True, max_length=self.max_tokens))
            for start in starts
        ]


def pad(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Rows of [length, ...] as [rows, longest, ...], and a mask of [rows, longest] that marks their own."""
    padded = pad_sequence(list(rows), batch_first=True)
    mask = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return padded.to(device), mask.to(device)


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    """[rows, length, width] to [rows, width]."""
    return states.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


@torch.no_grad()
def map_batches(
    function: Callable[[Sequence[Tensor]], Sequence[Tensor] | Tensor],
    rows: Sequence[Tensor],
    stage: str,
    progress: Progress,
) -> list[Tensor]:
    """One result a row, in order and on the CPU. Rows of like length go together, to save padding."""
    order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
    found: dict[int, Tensor] = {}
    for start in range(0, len(rows), _BATCH):
        batch = order[start : start + _BATCH]
        found.update(zip(batch, (out.cpu() for out in function([rows[i] for i in batch])), strict=True))
        progress(stage, len(found), len(rows))
    return [found[index] for index in range(len(rows))]
