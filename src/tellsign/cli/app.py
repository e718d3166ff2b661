"""The `tellsign` program: its commands, and errors turned into exit statuses."""

import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from tellsign.cli import demo, enroll, fingerprint, identify, models, scan, sweep, train, verify
from tellsign.cli.console import Exit
from tellsign.errors import TargetError, TellsignError
from tellsign.report.content import printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for _module in (identify, scan, enroll, train, models, fingerprint, verify, sweep, demo):
    app.command(_module.__name__.rpartition(".")[2], cls=getattr(_module, "Command", None))(_module.command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tellsign {version('tellsign')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Which model is behind an LLM app, and is it running a copy of your system prompt?"""


def main() -> None:
    try:
        app()
    except TellsignError as error:
        typer.echo(f"tellsign: {printable(error)}", err=True)
        sys.exit(Exit.COULD_NOT_TELL if isinstance(error, TargetError) else Exit.BAD_INPUT)
    except Exception:  # noqa: BLE001
        # Python would exit with 1, which here means a clone or a breach.
        typer.echo(printable(traceback.format_exc()), err=True)
        sys.exit(Exit.COULD_NOT_TELL)
