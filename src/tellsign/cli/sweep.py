"""`tellsign sweep`"""

from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import (
    Exit,
    ForceOption,
    HtmlOption,
    JsonOption,
    Output,
    ReferenceOption,
    progress_bars,
)
from tellsign.cli.suspects import open_suspects
from tellsign.cli.target_options import TargetOptions, with_target_options

_EXITS = {"clone": Exit.FINDING, "no match": Exit.DONE, "inconclusive": Exit.COULD_NOT_TELL}


@with_target_options
def command(
    sought: Annotated[
        Path, typer.Argument(help="A table of prompts, or a folder of fingerprints.", metavar="PROMPTS")
    ],
    targets: Annotated[
        list[str] | None,
        typer.Argument(help="Suspects, as for verify, or folders of app files.", metavar="[TARGET]..."),
    ] = None,
    suspects: Annotated[
        Path | None, typer.Option(help="A table with a `target` column and a row a suspect.", metavar="FILE")
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            help="The most requests a suspect.",
            metavar="N",
            show_default="50 for prompts, 600 for fingerprints",
        ),
    ] = None,
    reveal: Annotated[
        bool,
        typer.Option("--reveal", help="Show the evidence, which quotes the prompts or the secret queries."),
    ] = False,
    reference: ReferenceOption = None,
    html: HtmlOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Check many apps against many prompts or fingerprints. Here --transcript names a folder.

    With no suspects, group the near-copies in a table of prompts.
    """
    from tellsign.clones.sweeping import sweep
    from tellsign.report.clones import sweep_report

    output = Output(as_json, html, force)
    apps = open_suspects(targets or [], suspects, target_options) if targets or suspects else None
    with progress_bars() as progress:
        result = sweep(sought, apps, budget=budget, reveal=reveal, reference=reference, progress=progress)
    output.show(result, sweep_report(result))
    raise typer.Exit(_EXITS[result.verdict])
