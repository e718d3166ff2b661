"""`tellsign verify`"""

from collections import Counter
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
from tellsign.cli.log_options import Command as Command
from tellsign.cli.log_options import FieldOption, RepliesOption, remark_on_skipped, stored_replies
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options

_EXITS = {"clone": Exit.FINDING, "different": Exit.DONE, "inconclusive": Exit.COULD_NOT_TELL}


@with_target_options
def command(
    arguments: Annotated[
        list[str],
        typer.Argument(
            help=f"Your prompt, a key from plant, or fingerprints. Then the app: {TARGET_HELP}",
            metavar="FILE... [TARGET]",
        ),
    ],
    replies: RepliesOption = None,
    contrast: Annotated[
        list[Path] | None,
        typer.Option(
            help="A template or other prompts. What yours shares with them is no evidence.", metavar="FILE"
        ),
    ] = None,
    questions: Annotated[
        Path | None,
        typer.Option(help="Your own questions, one a line, that make the app do its job.", metavar="FILE"),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(
            help="The most requests to send.",
            metavar="N",
            show_default="30 for a prompt, 5 for a key, 150 for fingerprints",
        ),
    ] = None,
    reveal: Annotated[
        bool,
        typer.Option("--reveal", help="Show the evidence, which quotes the prompt or the secret queries."),
    ] = False,
    field: FieldOption = None,
    reference: ReferenceOption = None,
    html: HtmlOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Check whether an app runs a copy of your system prompt."""
    from tellsign.clones.verification import verify
    from tellsign.report.clones import verification_report

    output = Output(as_json, html, force)
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        result = verify(
            arguments[:-1] or arguments,
            target_options.open(arguments[-1]) if len(arguments) > 1 else None,
            replies=stored_replies(replies, field, skipped) if replies else None,
            contrast=contrast or (),
            questions=questions or (),
            budget=budget,
            reveal=reveal,
            reference=reference,
            progress=progress,
        )
    remark_on_skipped(skipped)
    output.show(vars(result.checks[0]) | vars(result), verification_report(result))
    raise typer.Exit(_EXITS[result.verdict])
