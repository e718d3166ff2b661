"""The `tellsign` program: its commands, and errors turned into exit statuses."""

import io
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from tellsign.base.errors import TargetError, TellsignError
from tellsign.cli.clones import plant_command, sweep_command, verify_command
from tellsign.cli.console import Exit, complaint, remark
from tellsign.cli.fingerprint import fingerprint_command
from tellsign.cli.identify import identify_command, scan_command
from tellsign.cli.log_options import SeveralReplies
from tellsign.cli.references import enroll_command, models_command, train_command
from tellsign.cli.relays import audit_command, compare_command
from tellsign.cli.start import connect_command, demo_command

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_QUESTIONS: dict[str, tuple[Callable[..., None], ...]] = {
    "Which model is behind an app?": (
        identify_command,
        scan_command,
        models_command,
        enroll_command,
        train_command,
    ),
    "Is it the model that I pay for?": (audit_command, compare_command),
    "Was my prompt copied?": (verify_command, sweep_command, plant_command, fingerprint_command),
    "Getting started": (connect_command, demo_command),
}

for _question, _commands in _QUESTIONS.items():
    for _command in _commands:
        app.command(
            _command.__name__.removesuffix("_command"), cls=SeveralReplies, rich_help_panel=_question
        )(_command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"tellsign {version('tellsign')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Which model is behind an LLM app, and is it running a copy of your system prompt?"""


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # A name that the terminal's encoding lacks must not cost the verdict.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # PyTorch's threads spin while they wait, which beside other work makes a run many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    sys.exit(_status())


def _status() -> int:
    """Python and the libraries exit with 1 on a crash or a closed pipe. Here it means a finding alone."""
    try:
        app()
    except SystemExit as stop:
        is_stray = stop.code == 1 and stop.code is not Exit.FINDING
        return Exit.COULD_NOT_TELL if is_stray or isinstance(stop.code, str) else int(stop.code or 0)
    except TellsignError as error:
        _complain(complaint(error))
        return Exit.COULD_NOT_TELL if isinstance(error, TargetError) else Exit.BAD_INPUT
    except MemoryError:
        _complain("tellsign: The input needs more memory than this process may use.")
        return Exit.BAD_INPUT
    except BaseException:  # noqa: BLE001  A panic in a compiled library is no Exception.
        _complain(traceback.format_exc())
        return Exit.COULD_NOT_TELL
    return Exit.DONE


def _complain(text: str) -> None:
    with suppress(OSError):
        remark(text)
