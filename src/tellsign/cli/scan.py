"""`tellsign scan`."""

from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import Exit, JsonOption, ReferenceOption, print_json, progress_bars, terminal
from tellsign.cli.log_options import FieldOption, parse_fields, remark_on_skipped

_EXITS = {"done": Exit.DONE, "breach": Exit.FINDING, "undecided": Exit.COULD_NOT_TELL}


def command(
    logs: Annotated[
        list[str],
        typer.Argument(help="Log files, folders or archives; - is standard input.", metavar="LOG..."),
    ],
    policy: Annotated[
        Path | None, typer.Option(help="A TOML file of the models that each app may run.", metavar="FILE")
    ] = None,
    field: FieldOption = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the apps in logs with their models, mixtures, swaps and contradicted claims."""
    from tellsign.scanning import scan

    with progress_bars() as progress:
        result = scan(logs, policy=policy, reference=reference, fields=parse_fields(field), progress=progress)
    remark_on_skipped(result.skipped)
    if as_json:
        print_json(result)
    else:
        lines = [result.reason]
        for app in result.apps:
            lines.append(f"{app.app} ({app.replies:,} replies): {app.reason}")
            lines += (f"  Logged as {claim.model}: {claim.reason}" for claim in app.claims)
            lines += [f"  {app.policy.reason}"] if app.policy else []
        for line in lines:
            terminal().print("".join(c if c.isprintable() else "?" for c in line))
    raise typer.Exit(_EXITS[result.status])
