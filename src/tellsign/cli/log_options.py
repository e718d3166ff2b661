"""The options of every command that reads logs: the files, and the names of their fields."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from tellsign.base.errors import InputError
from tellsign.cli.console import terminal

if TYPE_CHECKING:
    from tellsign.logs import Reply

FieldOption = Annotated[
    list[str] | None,
    typer.Option(
        "--field",
        metavar="FIELD=NAME",
        help="Where the log keeps a field, such as response=result.text or app=@file. The fields are "
        "response, app, prompt, system, history, time, model, prompt_tokens, reply_tokens, reasoning_tokens, "
        "requests, team, host, cost, family, source, prompt_id and lang. Also assistant=SPEAKER, and "
        "dates=day-first or dates=month-first. May be repeated.",
    ),
]
TokenizersOption = Annotated[
    Path | None,
    typer.Option(
        "--tokenizers",
        metavar="FOLDER",
        help="A folder of NAME/tokenizer.json to hold a log's token counts against. Others are "
        "downloaded once, unless TELLSIGN_OFFLINE=1.",
    ),
]


def parse_fields(options: list[str] | None) -> dict[str, str]:
    """The `fields` argument of `read_replies`."""
    fields = {}
    for option in options or ():
        field, has_name, name = option.partition("=")
        if not has_name:
            raise InputError(f"--field takes FIELD=NAME, such as response=answer, not {option!r}.")
        fields[field.strip()] = name.strip()
    return fields


def remark_on_skipped(skipped: Mapping[str, int]) -> None:
    """Say on stderr how many rows gave no reply, and why."""
    if skipped:
        reasons = ", ".join(f"{reason} ({count:,})" for reason, count in Counter(skipped).most_common())
        terminal(stderr=True).print(f"Skipped: {reasons}.")


RepliesOption = Annotated[
    list[str] | None,
    typer.Option("--replies", help="Logs of stored replies; - is standard input.", metavar="FILE..."),
]


class SeveralReplies(TyperCommand):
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
