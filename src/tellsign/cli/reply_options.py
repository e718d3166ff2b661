"""`--replies FILE...`, which takes several files where an option usually takes one."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from tellsign.cli.log_options import parse_fields

if TYPE_CHECKING:
    from tellsign.logs import Reply

RepliesOption = Annotated[
    list[str] | None,
    typer.Option("--replies", help="Logs of stored replies; - is standard input.", metavar="FILE..."),
]


class Command(TyperCommand):
    """Reads `--replies a b` as `--replies a --replies b`, as far as the words are paths of logs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeat the flag before each further path."""
        spread: list[str] = []
        for word in args:
            if spread[-2:-1] == ["--replies"] and _is_log(word):
                spread.append("--replies")
            spread.append(word)
        return super().parse_args(ctx, spread)


def _is_log(word: str) -> bool:
    if word.startswith(("-", "hf:", "export:")) or "://" in word or word.lower().endswith(".toml"):
        return word == "-"
    return Path(word).suffix[1:].isalpha() or Path(word).exists()


def stored_replies(
    paths: list[str] | None, field: list[str] | None, skipped: Counter[str]
) -> "Iterator[Reply] | tuple[()]":
    """Read lazily, counting unusable rows in `skipped`. Without paths, the empty tuple."""
    from tellsign.logs import read_replies

    return read_replies(paths, fields=parse_fields(field), skipped=skipped) if paths else ()
