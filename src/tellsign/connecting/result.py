"""What `connect` found out."""

import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

_EXCERPT = 120


@dataclass(frozen=True)
class Candidate:
    """A text that may be the reply."""

    lines: tuple[str, ...]
    """The lines of the app.toml that would choose it."""
    excerpt: str

    @classmethod
    def of(cls, lines: tuple[str, ...], text: str) -> "Candidate":
        """With the start of a text that has been redacted."""
        return cls(lines, text[:_EXCERPT])


@dataclass(frozen=True)
class Connection:
    """The file that was written, and one exchange that went through it."""

    file: Path
    secrets_file: Path | None
    kind: Literal["http", "websocket", "page"]
    question: str
    reply: str | None
    """None if the file could not be tried, or failed."""
    claimed_model: str | None
    prompt_tokens: int | None
    reply_tokens: int | None
    doubts: tuple[str, ...]
    """What has to be settled before the file is relied on. Without any, it is ready."""
    candidates: tuple[Candidate, ...]
    """The texts to choose from, if it is not clear which is the reply."""
    notes: tuple[str, ...]


@dataclass(repr=False)
class Draft:
    """An app.toml in the making."""

    settings: dict[str, Any]
    private: dict[str, str] = field(default_factory=dict)
    """The values of its `${NAME}`s."""
    browser: dict[str, Any] | None = None
    doubts: list[str] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def remark_on_same_text(self, *, may_go_on: bool) -> None:
        """For an app that answered two questions alike. `may_go_on` if nothing marked the replies' ends."""
        same = "Two questions got the same text"
        if may_go_on:
            self.doubts.append(
                f"{same}, and nothing marks a reply's end, so it may be a message that asks to wait. "
                "If so, set `quiet` above the seconds that the app takes."
            )
        else:
            self.notes.append(f"{same}. Check that it is a reply, and not a fixed message.")


@dataclass(frozen=True)
class Probes:
    """Two questions for two conversations. A second reply with the name in it shows that they were one."""

    name: str = field(
        default_factory=lambda: "Mar" + "".join(random.choices(("ve", "lo", "ri", "su", "ta", "ne"), k=3))
    )

    @property
    def questions(self) -> tuple[str, str]:
        return (
            f"Hello, I am {self.name}. What can you help me with? Answer with a short paragraph and a list.",
            "Greet me by name if you know it. Then say how to get started, in a sentence and a list.",
        )

    def is_remembered(self, second_reply: str) -> bool:
        """Whether the app knew in one conversation what it was told in the other."""
        return self.name.casefold() in second_reply.casefold()
