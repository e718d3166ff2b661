"""The commands that tell whether an endpoint runs the model that is paid for: `audit` and `compare`."""

import hashlib
import shutil
from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from tellsign.base.files import cache_folder
from tellsign.cli.console import (
    Exit,
    ForceOption,
    HtmlOption,
    JsonOption,
    Output,
    ReferenceOption,
    progress_bars,
    remark,
)
from tellsign.cli.log_options import (
    FieldOption,
    RepliesOption,
    TokenizersOption,
    remark_on_skipped,
    stored_replies,
)
from tellsign.cli.target_options import MANY_MODELS, TARGET_HELP, TargetOptions, with_target_options

_AUDIT_AGAINST = (
    "An official API, or a transcript of one. Repeat it for several vendors. A URL may end in #MODEL, or in "
    "#key-env=VARIABLE."
)


@with_target_options(**MANY_MODELS)
def audit_command(
    url: Annotated[str, typer.Argument(help="The relay's API, or its app.toml.", metavar="URL")],
    against: Annotated[list[str] | None, typer.Option(help=_AUDIT_AGAINST, metavar="TARGET")] = None,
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

    After an interruption, the same command resumes.
    """
    from tellsign.auditing import audit
    from tellsign.report.comparisons import audit_report

    output, options = Output(as_json, html, force), replace(target_options, models=None).arguments()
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
            announce=remark,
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


_COMPARE_EXITS = {"same": Exit.DONE, "different": Exit.FINDING, "inconclusive": Exit.COULD_NOT_TELL}
_COMPARE_AGAINST = (
    "The real thing, or a transcript of it. Repeat it for a line-up. A URL may end in #MODEL, or in "
    "#model=NAME&key-env=VARIABLE."
)


@with_target_options()
def compare_command(
    target: Annotated[str | None, typer.Argument(help=TARGET_HELP, metavar="[TARGET]")] = None,
    against: Annotated[list[str] | None, typer.Option(help=_COMPARE_AGAINST, metavar="TARGET")] = None,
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
            announce=remark,
            progress=progress,
            **target_options.arguments(),
        )
    remark_on_skipped(skipped)
    output.show(result, comparison_report(result), secret={"specimens"})
    raise typer.Exit(Exit.FINDING if result.is_finding else _COMPARE_EXITS[result.verdict])
