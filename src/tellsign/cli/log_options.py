"""How every command that reads logs lets the user name their fields."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import terminal
from tellsign.errors import InputError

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
