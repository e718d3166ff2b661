"""`tellsign enroll`."""

import hashlib
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from tellsign.base.files import check_output
from tellsign.cli.console import ForceOption, JsonOption, ReferenceOption, print_json, progress_bars, terminal
from tellsign.cli.log_options import Command as Command
from tellsign.cli.log_options import FieldOption, RepliesOption, remark_on_skipped, stored_replies
from tellsign.cli.target_options import TARGET_HELP, TargetOptions, with_target_options


@with_target_options
def command(
    name: Annotated[str, typer.Argument(help="What to call the new model.", metavar="NAME")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    target: Annotated[str | None, typer.Argument(help=TARGET_HELP, metavar="[TARGET]")] = None,
    replies: RepliesOption = None,
    family: Annotated[
        str | None, typer.Option(help="Its family, if its name does not say.", metavar="F")
    ] = None,
    budget: Annotated[int, typer.Option(help="Most requests to send to the target.", metavar="N")] = 60,
    journal: Annotated[
        Path | None, typer.Option(help="Keep the target's replies, as a corpus for train.", metavar="FILE")
    ] = None,
    field: FieldOption = None,
    reference: ReferenceOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    *,
    target_options: TargetOptions,
) -> None:
    """Add a model to a copy of the reference. After an interruption, the same command resumes."""
    from tellsign.identity.enrolment import enroll, transcript_beside

    check_output(output, overwrite=force)
    # The name ties unfinished work to its target, so that another's replies are never taken up.
    run = hashlib.sha256(repr((name, target, target_options.model)).encode()).hexdigest()[:8]
    unfinished = output.resolve().with_name(f"{output.resolve().name}.{run}.unfinished.jsonl")
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        result = enroll(
            name,
            None if target is None else target_options.open(target),
            replies=stored_replies(replies, field, skipped),
            family=family,
            reference=reference,
            budget=budget,
            journal=journal or unfinished,
            progress=progress,
        )
    result.reference.save(output, overwrite=force)
    for path in (unfinished, transcript_beside(unfinished)):
        path.unlink(missing_ok=True)
    remark_on_skipped(skipped + Counter(result.skipped))
    if as_json:
        return print_json({key: value for key, value in vars(result).items() if key != "reference"})
    rival = f"; its nearest rival is {result.confused_with}" if result.confused_with else ""
    learnt = {"years": result.years, "replies": result.model.replies}
    by_style = (
        "By style it is named only for replies that closely match these, as ten of its own did in "
        f"{result.matched:.0%} of the tests."
    )
    terminal().print(
        f"Enrolled {result.model.name} (family {result.model.family}) from "
        f"{' and '.join(f'{count} {what}' for what, count in learnt.items() if count)}.",
        f"It came first in {result.recognised:.0%} of the tests on its left-out answers{rival}.",
        *(["It can be named in any live app that will give years."] if result.years else []),
        *([by_style] if result.model.replies else []),
        *result.notes,
        *([result.usage.sentence()] if result.usage else []),
        f"Use it with --reference {output}",
        sep="\n",
    )
