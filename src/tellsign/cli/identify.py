"""`tellsign identify`."""

from collections import Counter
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
from tellsign.cli.log_options import Command as Command
from tellsign.cli.log_options import (
    FieldOption,
    RepliesOption,
    TokenizersOption,
    remark_on_skipped,
    stored_replies,
)
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options

_PANEL = "Interview (shown beside the verdict, never part of it)"
_STATUS = {"match": Exit.DONE, "mismatch": Exit.FINDING, "undecided": Exit.COULD_NOT_TELL}


@with_target_options
def command(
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
