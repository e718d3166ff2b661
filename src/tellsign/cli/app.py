"""The `tellsign` program: its commands, and errors turned into exit statuses."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from tellsign.cli.console import Exit
from tellsign.errors import TargetError, TellsignError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _program() -> None:
    """Which model is behind an LLM app, and is it running a copy of your system prompt?"""


for _name in ("identify", "scan", "enroll", "train", "models", "fingerprint", "verify", "demo"):
    if find_spec(f"tellsign.cli.{_name}"):
        _module = import_module(f"tellsign.cli.{_name}")
        app.command(_name, cls=getattr(_module, "Command", None))(_module.command)


def main() -> None:
    try:
        app()
    except TellsignError as error:
        typer.echo(f"tellsign: {error}", err=True)
        sys.exit(Exit.COULD_NOT_TELL if isinstance(error, TargetError) else Exit.BAD_INPUT)
