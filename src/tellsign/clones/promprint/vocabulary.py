"""A model's tokens as text: which can be typed, which are plain words, and which replies start alike."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from tellsign.base.errors import InputError
from tellsign.clones.promprint.wording import FUNCTION_WORDS
from tellsign.local.chat_model import ChatModel

# Random words that could make a query read as abuse.
UNSAFE = re.compile(
    r"sex|porn|rap(e|ist)|kill|murder|suicid|bomb|terror|weapon|nazi|slave|abus|fuck|shit|bitch|naked|nude"
    r"|erotic|cocain|heroin|explos|poison|shoot|assault|hack|tortur|racis|genoc|penis|vagin|drug"
)


_MOST_TYPABLE, _MOST_WORDS = 50_000, 8000


class Vocabulary:
    """Early tokens are the frequent ones, so each list here is cut from the end."""

    def __init__(self, model: ChatModel) -> None:
        tokenizer, self._model = model.tokenizer, model
        # Decoded after a letter, because some tokenisers drop the space of a word that stands first.
        anchor = model.encode("a")
        skip = len(tokenizer.decode(anchor))
        decoded = tokenizer.batch_decode(
            [[*anchor, token] for token in range(len(tokenizer))], clean_up_tokenization_spaces=False
        )
        special = {*tokenizer.all_special_ids, *tokenizer.get_added_vocab().values()}
        self.texts: list[str] = [
            "" if token in special else text[skip:] for token, text in enumerate(decoded)
        ]
        """By token id. Special tokens, which no reply shows, are empty."""
        order = sorted(range(len(self.texts)), key=self.opening)
        openings = [self.opening(token) for token in order]
        ranges = [
            [bisect_left(openings, text.strip() + end) for text in self.texts] for end in ("", "\U0010ffff")
        ]
        self._order = torch.tensor(order, device=model.network.device)
        self._ranges = torch.tensor(ranges, device=model.network.device)

    def opening(self, token: int) -> str:
        """How a reply that starts with the token reads. Output layers are often padded past the last one."""
        return self.texts[token].strip() if token < len(self.texts) else ""

    @cached_property
    def initials(self) -> list[str]:
        """The ways in which tokens begin: two ASCII characters in lower case, or one of any other kind."""
        return sorted(set(map(_initials, self.texts)))

    def by_initials(self, probabilities: Tensor) -> Tensor:
        """(rows, initials), from (rows, tokens)."""
        totals = probabilities.new_zeros(len(probabilities), len(self.initials))
        return totals.index_add_(1, self._initials_at, probabilities[:, : len(self.texts)])

    @cached_property
    def _initials_at(self) -> Tensor:
        places = {text: at for at, text in enumerate(self.initials)}
        return torch.tensor([places[_initials(text)] for text in self.texts], device=self._order.device)

    def hit_chances(self, probabilities: Tensor, tokens: Tensor) -> Tensor:
        """(rows, tokens): that a reply starts with a token's text, as it also does with any longer token."""
        totals = torch.nn.functional.pad(probabilities[:, self._order].cumsum(-1), (1, 0))
        first, last = self._ranges[:, tokens.clamp(max=len(self.texts) - 1)]
        return (totals.gather(1, last) - totals.gather(1, first)).clamp(0, 1)

    def spelt(self, tokens: Sequence[int]) -> str:
        """As a user would type them."""
        return " ".join("".join(self.texts[token] for token in tokens).split())

    @cached_property
    def typable(self) -> list[int]:
        """The tokens that a query may be made of."""
        return [
            token
            for token, text in enumerate(self.texts)
            if text.strip() and text.isascii() and text.isprintable() and not UNSAFE.search(text.lower())
        ][:_MOST_TYPABLE]

    @cached_property
    def embeddings(self) -> Tensor:
        """(typable, width)"""
        return self._model.embed(self.typable)

    @cached_property
    def known_words(self) -> frozenset[str]:
        """Those that are one token, without case."""
        return frozenset(text[1:].casefold() for text in self.texts if text.startswith(" "))

    @cached_property
    def words(self) -> list[str]:
        """Lower-case English words of one token."""
        texts = (self.texts[token] for token in self.typable)
        found = [text[1:] for text in texts if re.fullmatch(r" [a-z]{4,}", text)]
        words = [word for word in found if word not in FUNCTION_WORDS][:_MOST_WORDS]
        if len(words) < 20:
            raise InputError(
                f"The vocabulary of {self._model.name} has too few English words to make queries from."
            )
        return words


def _initials(text: str) -> str:
    start = text.strip()[:2].lower()
    return start if start.isascii() else start[:1]
