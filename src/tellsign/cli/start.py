"""The commands to start with: `connect` and `demo`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tellsign import connecting
from tellsign.cli.console import Exit, ForceOption, JsonOption, print_json, terminal
from tellsign.cli.target_options import TargetOptions
from tellsign.report.content import printable


def connect_command(
    source: Annotated[
        str,
        typer.Argument(help='A chat page\'s URL, a file from "Copy as cURL", a HAR file, or a ws:// URL.'),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The app.toml to write.", metavar="FILE")],
    said: Annotated[
        str | None, typer.Option(help="The message that you typed in the copied request.", metavar="TEXT")
    ] = None,
    login: Annotated[
        bool, typer.Option("--login", help="First open a window to log in to the page.")
    ] = False,
    ca_bundle: Annotated[Path | None, typer.Option(help="A private CA's certificate.", metavar="PEM")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds for one query.", metavar="N")] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Work out how to ask a chat app, and write a target that every command takes."""
    if login:
        terminal(stderr=True).print("Log in in the window that opens, then close its tab.")
    limits = TargetOptions(timeout=timeout).arguments()["limits"]
    connection = connecting.connect(
        source, output, said=said, login=login, ca_bundle=ca_bundle, limits=limits, overwrite=force
    )
    if as_json:
        print_json(connection)
    else:
        terminal().print(printable("\n\n".join(_paragraphs(connection))), soft_wrap=True)
    if connection.doubts:
        raise typer.Exit(Exit.COULD_NOT_TELL)


def _paragraphs(connection: "connecting.Connection") -> Iterator[str]:
    if connection.doubts:
        yield f"Not ready: {connection.file} is written, but needs a look."
    else:
        yield f"Connected. Next: tellsign identify {shlex.quote(str(connection.file))}"
    yield from connection.doubts
    for candidate in connection.candidates:
        yield "\n".join(f"  {line}" for line in (*candidate.lines, f"gives: {candidate.excerpt}"))
    yield from connection.notes
    if connection.secrets_file:
        yield f"Cookies and tokens are in {connection.secrets_file}. Do not share or commit it."
    if connection.claimed_model:
        yield f"The app calls its model {connection.claimed_model}."
    if connection.reply is not None:
        yield f"Question: {connection.question}\nReply: {connection.reply}"


def demo_command() -> None:
    """Try identify, scan, audit and a fingerprint on a small local model, with honest and dishonest apps."""
    from tellsign.base import extras

    extras.require("local", "The demo")
    from tellsign.cli.tour import show_all

    show_all()
