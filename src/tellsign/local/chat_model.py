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

from tellsign.errors import InputError
from tellsign.local.loading import choose_device, fetch, revision_of

_CLOCK = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")


@dataclass(frozen=True)
class ChatModel:
    name: str
    revision: str
    network: Any
    tokenizer: Any
    day: date
    """The date shown to templates that insert today's."""

    @classmethod
    def load(cls, name: str, *, device: str | None = None, dtype: torch.dtype | None = None) -> "ChatModel":
        """Load a Hugging Face id or folder: float32 on a CPU, bfloat16 on CUDA where there is one."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        place = choose_device(device)
        tokenizer = fetch(transformers.AutoTokenizer.from_pretrained, name)
        if not tokenizer.chat_template:
            raise InputError(f"{name} has no chat template; use the chat or instruct version of the model.")
        network = fetch(
            transformers.AutoModelForCausalLM.from_pretrained,
            name,
            dtype=dtype or (torch.bfloat16 if place.type == "cuda" else torch.float32),
            use_safetensors=True,
        )
        network.to(place).eval().requires_grad_(False)
        return cls(name, revision_of(name), network, tokenizer, date.today())

    @property
    def template_hash(self) -> str:
        return hashlib.sha256(self.tokenizer.get_chat_template().encode()).hexdigest()

    @property
    def context(self) -> int:
        return int(self.network.config.get_text_config().max_position_embeddings)

    def render(self, system: str | None, message: str) -> str:
        """The text up to where the reply starts, with thinking switched off."""
        if system is None:
            return self._apply([("user", message)])
        try:
            text = self._apply([("system", system), ("user", message)])
        except InputError:
            text = ""
        # Where a template refuses or drops the system role, apps put the prompt in the user's turn.
        return text if system.strip() in text else self._apply([("user", f"{system}\n\n{message}")])

    def encode(self, text: str) -> list[int]:
        """Rendered text already holds its special tokens, so none is added."""
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def embed(self, tokens: Sequence[int]) -> torch.Tensor:
        """(tokens, width). Through the module, not its weights: Gemma scales its embeddings there."""
        ids = torch.tensor(tokens, dtype=torch.long, device=self.network.device)
        embedded: torch.Tensor = self.network.get_input_embeddings()(ids)
        return embedded

    def check_fits(self, tokens: int) -> None:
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
        return text
