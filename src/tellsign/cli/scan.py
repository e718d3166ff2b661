"""`tellsign scan`."""

from pathlib import Path
from typing import Annotated

import typer

from tellsign.base.errors import InputError
from tellsign.base.files import check_output, write_file
from tellsign.cli.console import (
    Exit,
    ForceOption,
    HtmlOption,
    JsonOption,
    Output,
    RayOption,
    ReferenceOption,
    progress_bars,
)
from tellsign.cli.log_options import FieldOption, TokenizersOption, parse_fields, remark_on_skipped

_EXITS = {"done": Exit.DONE, "breach": Exit.FINDING, "undecided": Exit.COULD_NOT_TELL}


def command(
    logs: Annotated[
        list[str],
        typer.Argument(help="Log files, folders or archives; - is standard input.", metavar="LOG..."),
    ],
    policy: Annotated[
        Path | None, typer.Option(help="A TOML file of the models that each app may run.", metavar="FILE")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(help="Skip earlier requests: 2026-01-31, 2026-01-31T09:00 (UTC) or 7d.", metavar="TIME"),
    ] = None,
    until: Annotated[
        str | None, typer.Option(help="Skip later requests. A day counts to its end.", metavar="TIME")
    ] = None,
    field: FieldOption = None,
    tokenizers: TokenizersOption = None,
    reference: ReferenceOption = None,
    ray: RayOption = None,
    html: HtmlOption = None,
    csv: Annotated[
        Path | None, typer.Option(help="Also write a row for each app, for a spreadsheet.", metavar="FILE")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the apps in logs, find changes of model, and check them against a policy."""
    from tellsign.report.scans import scan_csv, scan_report
    from tellsign.scanning import scan

    output = Output(as_json, html, force)
    if csv:
        _check_table(csv, [*map(Path, logs), policy, html], overwrite=force)
    with progress_bars() as progress:
        result = scan(
            logs,
            policy=policy,
            since=since,
            until=until,
            reference=reference,
            fields=parse_fields(field),
            tokenizers=tokenizers,
            ray=ray,
            progress=progress,
        )
    remark_on_skipped(result.skipped)
    output.show(result, scan_report(result))
    if csv:
        write_file(csv, scan_csv(result), overwrite=force)
    raise typer.Exit(_EXITS[result.status])


def _check_table(path: Path, others: list[Path | None], *, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give --csv the name of a file.")
    if path.resolve() in (other.resolve() for other in others if other):
        raise InputError(f"{path} is also a log, the policy or the page; give --csv another name.")
    check_output(path, overwrite=overwrite)
