"""`tellsign plant`"""

from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import JsonOption, Output


def command(
    prompt_file: Annotated[Path, typer.Argument(help="Your system prompt, or a config that holds it.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write the new prompt.", metavar="NEW_PROMPT_FILE")
    ],
    key: Annotated[Path, typer.Option(help="Where to write the private key.", metavar="KEY_FILE")],
    subject: Annotated[
        str | None,
        typer.Option(
            help="What the app is about, in a word or two.",
            show_default="found in the prompt",
            metavar="WORDS",
        ),
    ] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the sentence that was added.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the new prompt file; never a key.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a canary, one invented name, to your system prompt, so that a later copy gives itself away."""
    from tellsign.clones.canary import plant
    from tellsign.report.clones import planting_report

    planting = plant(prompt_file, output, key, subject=subject, overwrite=force, reveal=reveal)
    Output(as_json).show(planting, planting_report(planting))
