"""The `tellsign` program: its commands, and errors turned into exit statuses."""

import sys

import typer

from tellsign.cli.console import Exit
from tellsign.errors import TargetError, TellsignError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _program() -> None:
    """Which model is behind an LLM app, and is it running a copy of your system prompt?"""


def main() -> None:
    try:
        app()
    except TellsignError as error:
        typer.echo(f"tellsign: {error}", err=True)
        sys.exit(Exit.COULD_NOT_TELL if isinstance(error, TargetError) else Exit.BAD_INPUT)
