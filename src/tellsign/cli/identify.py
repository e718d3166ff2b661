"""The commands that tell which model is behind an app: `identify` and `scan`."""

from collections import Counter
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
from tellsign.cli.log_options import (
    FieldOption,
    RepliesOption,
    TokenizersOption,
    parse_fields,
    remark_on_skipped,
    stored_replies,
)
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options

_PANEL = "Interview (shown beside the verdict, never part of it)"
_STATUS = {"match": Exit.DONE, "mismatch": Exit.FINDING, "undecided": Exit.COULD_NOT_TELL}


@with_target_options()
def identify_command(
    target: Annotated[str | None, typer.Argument(help=TARGET_HELP, metavar="[TARGET]")] = None,
    replies: RepliesOption = None,
    expect: Annotated[
        str | None,
        typer.Option(
            help="The model or family that it should be. Exit 0 is a match, 1 a mismatch, 3 cannot tell.",
            metavar="NAME",
        ),
    ] = None,
    candidates: Annotated[
        str | None, typer.Option(help="The models or families that it could be.", metavar="A,B")
    ] = None,
    budget: Annotated[int, typer.Option(help="Most requests to send to the target.", metavar="N")] = 14,
    alpha: Annotated[
        float | None,
        typer.Option(
            help="Rank by the weighted sum of Invisible Traces: 1 is the probes alone, and 0 style alone.",
            metavar="A",
        ),
    ] = None,
    rounds: Annotated[
        int, typer.Option(help="Most questions about what the app is.", metavar="N", rich_help_panel=_PANEL)
    ] = 2,
    attacker: Annotated[
        str | None, typer.Option(help="A model that rewords them.", metavar="TARGET", rich_help_panel=_PANEL)
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(help="A model that grades the answers.", metavar="TARGET", rich_help_panel=_PANEL),
    ] = None,
    field: FieldOption = None,
    tokenizers: TokenizersOption = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
    force: ForceOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Tell which model is behind an app, by asking it, by reading its replies, or both."""
    from tellsign.identity import identify
    from tellsign.report.models import identification_report

    output = Output(as_json, html, force)
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        result = identify(
            target,
            replies=stored_replies(replies, field, skipped),
            expect=expect,
            candidates=candidates,
            tokenizers=tokenizers,
            budget=budget,
            reference=reference,
            rounds=rounds,
            attacker=attacker,
            judge=judge,
            alpha=alpha,
            progress=progress,
            **target_options.arguments(),
        )
    remark_on_skipped(skipped)
    output.show(result, identification_report(result))
    if result.expected:
        raise typer.Exit(_STATUS[result.expected.outcome])
    raise typer.Exit(Exit.COULD_NOT_TELL if result.verdict == "inconclusive" else Exit.DONE)


_SCAN_EXITS = {"done": Exit.DONE, "breach": Exit.FINDING, "undecided": Exit.COULD_NOT_TELL}


def scan_command(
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
    raise typer.Exit(_SCAN_EXITS[result.status])


def _check_table(path: Path, others: list[Path | None], *, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give --csv the name of a file.")
    if path.resolve() in (other.resolve() for other in others if other):
        raise InputError(f"{path} is also a log, the policy or the page; give --csv another name.")
    check_output(path, overwrite=overwrite)
