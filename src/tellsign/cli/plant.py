"""`tellsign plant`"""

from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import JsonOption
from tellsign.cli.output import Output


def command(
    prompt_file: Annotated[Path, typer.Argument(help="Your system prompt, or a config that holds it.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write the new prompt.", metavar="NEW_PROMPT_FILE")
    ],
    key: Annotated[Path, typer.Option(help="Where to write the private key.", metavar="KEY_FILE")],
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the sentence that was added.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the new prompt file; never a key.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add an invented detail to your system prompt, so that a later copy gives itself away."""
    from tellsign.clones.canary import plant
    from tellsign.report.clones import planting_report

    planting = plant(prompt_file, output, key, overwrite=force, reveal=reveal)
    Output(as_json).show(planting, planting_report(planting))
