"""`tellsign audit`."""

import hashlib
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tellsign.base.errors import InputError
from tellsign.base.files import cache_folder
from tellsign.cli.console import (
    Exit,
    ForceOption,
    HtmlOption,
    JsonOption,
    Output,
    ReferenceOption,
    progress_bars,
    terminal,
)
from tellsign.cli.target_options import TargetOptions, with_target_options
from tellsign.report.content import printable

_AGAINST_HELP = (
    "An official API, or a transcript of one. Repeat it for several vendors. A URL may end in #MODEL, or in "
    "#key-env=VARIABLE."
)


@with_target_options
def command(
    url: Annotated[str, typer.Argument(help="The relay's API, or its app.toml.", metavar="URL")],
    against: Annotated[list[str] | None, typer.Option(help=_AGAINST_HELP, metavar="TARGET")] = None,
    budget: Annotated[int, typer.Option(help="Most requests for one model to each side.", metavar="N")] = 40,
    full: Annotated[bool, typer.Option("--full", help="Spend the whole budget, as for a baseline.")] = False,
    history: Annotated[
        Path | None, typer.Option(help="Add the dated results here, and pool them.", metavar="FILE")
    ] = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
    force: ForceOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Check a relay's models and bill: those of each --model, or all that it lists.

    After an interruption, the same command resumes. Here --transcript names a folder.
    """
    from tellsign.auditing import audit
    from tellsign.report.comparisons import audit_report

    output, options = Output(as_json, html, force), replace(target_options, models=None).arguments()
    if options.pop("system") is not None or options.pop("temperature") is not None:
        raise InputError("An audit sends no --system and sets its own --temperature; use compare for those.")
    unfinished = _unfinished(url, target_options.models, against, budget, full)
    with progress_bars() as progress:
        result = audit(
            url,
            target_options.models or (),
            against=against or (),
            budget=budget,
            full=full,
            history=history,
            transcript=target_options.transcript or unfinished,
            reference=reference,
            announce=lambda notice: terminal(stderr=True).print(printable(notice)),
            progress=progress,
            **{name: options[name] for name in ("protocol", "key_env", "limits")},
        )
    # A model that never answered has nothing to resume, and must not make the next run a replay.
    if all(model.is_complete or not model.specimens for model in result.models):
        shutil.rmtree(unfinished, ignore_errors=True)
    output.show(result, audit_report(result), secret={"models": {"__all__": {"specimens"}}})
    if result.is_finding:
        raise typer.Exit(Exit.FINDING)
    raise typer.Exit(Exit.DONE if result.verdict == "same" else Exit.COULD_NOT_TELL)


def _unfinished(*command: object) -> Path:
    """Where a run keeps its exchanges until it ends. Tomorrow's run of the same command starts afresh."""
    run = hashlib.sha256(repr((date.today(), command)).encode()).hexdigest()[:16]
    return cache_folder() / "audits" / run
