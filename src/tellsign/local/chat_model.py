"""Loading a chat model, and turning a conversation into the tokens that it would be served."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from tellsign.base.errors import InputError
from tellsign.local.loading import choose_device, fetch, load_network, load_tokenizer, revision_of

_CLOCK = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_FINAL_CHANNEL = "<|channel|>final<|message|>"


@dataclass(frozen=True)
class ChatModel:
    """A model's network and tokenizer, with its chat template fixed to one date."""

    name: str
    revision: str
    network: Any
    tokenizer: Any
    day: date
    """The date shown to templates that insert today's."""

    @classmethod
    def load(cls, name: str, *, device: str | None = None, dtype: torch.dtype | None = None) -> "ChatModel":
        """Load a Hugging Face id or folder: float32 on a CPU, bfloat16 on a GPU."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        place = choose_device(device)
        config = fetch(transformers.AutoConfig.from_pretrained, name)
        tokenizer = load_tokenizer(name, config)
        network = load_network(name, config, place, dtype)
        return cls(name, revision_of(name), network, tokenizer, date.today())

    @property
    def template_hash(self) -> str:
        """The SHA-256 of the chat template, as the model ships it."""
        return hashlib.sha256(self.tokenizer.get_chat_template().encode()).hexdigest()

    @property
    def context(self) -> int:
        """A purely recurrent model has no limit of its own."""
        config = self.network.config.get_text_config()
        return int(getattr(config, "max_position_embeddings", self.tokenizer.model_max_length))

    @property
    def has_channels(self) -> bool:
        """As in gpt-oss, whose turn holds a header for its reasoning and then one for its reply."""
        return _FINAL_CHANNEL in self._dated_template

    @property
    def must_think(self) -> bool:
        """The template opens the reasoning itself, whatever it is told."""
        return self.render(None, "?").rstrip().endswith("<think>")

    @property
    def embeds_by_layer(self) -> bool:
        """Each layer looks the tokens up again, so embeddings alone are not enough as input."""
        return bool(getattr(self.network.config.get_text_config(), "hidden_size_per_layer_input", 0))

    def render(self, system: str | None, message: str, history: Sequence[tuple[str, str]] = ()) -> str:
        """The text up to where the reply starts, with thinking switched off. `history` holds (role, text)."""
        turns = [*history, ("user", message)]
        if system is None:
            return self._apply(turns)
        try:
            text = self._apply([("system", system), *turns])
        except InputError:
            text = ""
        if system.strip() in text:
            return text
        # Where a template refuses or drops the system role, apps put the prompt in the first turn.
        return self._apply([(turns[0][0], f"{system}\n\n{turns[0][1]}"), *turns[1:]])

    def encode(self, text: str) -> list[int]:
        """Rendered text already holds its special tokens, so none is added."""
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def embed(self, tokens: Sequence[int]) -> torch.Tensor:
        """(tokens, width). Through the module, not its weights: Gemma scales its embeddings there."""
        ids = torch.tensor(tokens, dtype=torch.long, device=self.network.device)
        embedded: torch.Tensor = self.network.get_input_embeddings()(ids)
        return embedded

    def check_fits(self, tokens: int) -> None:
        """Refuse an input that is longer than the context."""
        if tokens > self.context:
            raise InputError(
                f"The prompt and a query take {tokens:,} tokens, "
                f"but the context of {self.name} holds only {self.context:,}."
            )

    @cached_property
    def _dated_template(self) -> str:
        """A run that passes midnight must not change its prompts."""
        template = self.tokenizer.get_chat_template()
        return _CLOCK.sub(lambda call: repr(self.day.strftime(call[2])), template)

    def _apply(self, turns: list[tuple[str, str]]) -> str:
        try:
            text: str = self.tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in turns],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                chat_template=self._dated_template,
            )
        except TemplateError as error:
            raise InputError(f"The chat template of {self.name} fails: {error}") from error
        return text + _FINAL_CHANNEL if self.has_channels and text.endswith("<|start|>assistant") else text
