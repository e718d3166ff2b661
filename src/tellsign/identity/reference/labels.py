"""The labels with a fixed meaning in a reference, and the names under which it knows prompts."""

import hashlib

HUMAN = "human"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def prompt_key(prompt: str | None) -> str:
    """A prompt's name, whatever its spacing and case."""
    return digest((prompt or "").casefold().split())
