"""`tellsign compare`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tellsign.cli.console import Exit, ForceOption, HtmlOption, JsonOption, Output, progress_bars, terminal
from tellsign.cli.log_options import Command as Command
from tellsign.cli.log_options import (
    FieldOption,
    RepliesOption,
    TokenizersOption,
    remark_on_skipped,
    stored_replies,
)
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options
from tellsign.report.content import printable

_EXITS = {"same": Exit.DONE, "different": Exit.FINDING, "inconclusive": Exit.COULD_NOT_TELL}
_AGAINST_HELP = (
    "The real thing, or a transcript of it. Repeat it for a line-up. A URL may end in #MODEL, or in "
    "#model=NAME&key-env=VARIABLE."
)


@with_target_options
def command(
    target: Annotated[str | None, typer.Argument(help=TARGET_HELP, metavar="[TARGET]")] = None,
    against: Annotated[list[str] | None, typer.Option(help=_AGAINST_HELP, metavar="TARGET")] = None,
    replies: RepliesOption = None,
    app: Annotated[str | None, typer.Option(help="Which app of the log to compare.", metavar="NAME")] = None,
    questions: Annotated[
        Path | None, typer.Option(help="Your own questions: lines, or a `prompt` column.", metavar="FILE")
    ] = None,
    budget: Annotated[int, typer.Option(help="Most requests to each side.", metavar="N")] = 40,
    full: Annotated[bool, typer.Option("--full", help="Spend the whole budget; do not stop early.")] = False,
    seed: Annotated[int | None, typer.Option(help="Draw the same questions again.", metavar="N")] = None,
    history: Annotated[
        Path | None, typer.Option(help="Add the dated result here; the page plots all.", metavar="FILE")
    ] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show a log's messages on the page.")] = False,
    field: FieldOption = None,
    tokenizers: TokenizersOption = None,
    as_json: JsonOption = False,
    html: HtmlOption = None,
    force: ForceOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Tell whether an endpoint runs the model you pay for, by asking it and the real thing alike."""
    from tellsign.comparing import compare
    from tellsign.report.comparisons import comparison_report

    output = Output(as_json, html, force)
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        result = compare(
            target,
            against or (),
            replies=stored_replies(replies, field, skipped) if replies else None,
            app=app,
            questions=questions,
            tokenizers=tokenizers,
            budget=budget,
            full=full,
            seed=seed,
            history=history,
            reveal=reveal,
            announce=lambda notice: terminal(stderr=True).print(printable(notice)),
            progress=progress,
            **target_options.arguments(),
        )
    remark_on_skipped(skipped)
    output.show(result, comparison_report(result), secret={"specimens"})
    raise typer.Exit(Exit.FINDING if result.is_finding else _EXITS[result.verdict])
