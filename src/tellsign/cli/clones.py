"""The commands that look for copies of a prompt: `verify`, `sweep` and `plant`."""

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
from tellsign.cli.log_options import FieldOption, RepliesOption, remark_on_skipped, stored_replies
from tellsign.cli.target_options import MANY_TARGETS, TARGET_HELP, TargetOptions, with_target_options

_VERIFY_EXITS = {"clone": Exit.FINDING, "different": Exit.DONE, "inconclusive": Exit.COULD_NOT_TELL}


@with_target_options()
def verify_command(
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
            arguments[-1] if len(arguments) > 1 else None,
            replies=stored_replies(replies, field, skipped) if replies else None,
            contrast=contrast or (),
            questions=questions or (),
            budget=budget,
            reveal=reveal,
            reference=reference,
            progress=progress,
            **target_options.arguments(),
        )
    remark_on_skipped(skipped)
    output.show(vars(result.checks[0]) | vars(result), verification_report(result))
    raise typer.Exit(_VERIFY_EXITS[result.verdict])


_SWEEP_EXITS = {"clone": Exit.FINDING, "no match": Exit.DONE, "inconclusive": Exit.COULD_NOT_TELL}


@with_target_options(**MANY_TARGETS)
def sweep_command(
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
            show_default="30 for prompts, 600 for fingerprints",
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
    """Check many apps against many prompts or fingerprints.

    With no suspects, group the near-copies in a table of prompts.
    """
    from tellsign.clones.sweeping import sweep
    from tellsign.report.clones import sweep_report

    output = Output(as_json, html, force)
    with progress_bars() as progress:
        result = sweep(
            sought,
            targets or None,
            table=suspects,
            budget=budget,
            reveal=reveal,
            reference=reference,
            progress=progress,
            **target_options.arguments(),
        )
    output.show(result, sweep_report(result))
    raise typer.Exit(_SWEEP_EXITS[result.verdict])


def plant_command(
    prompt_file: Annotated[Path, typer.Argument(help="Your system prompt, or a config that holds it.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write the new prompt.", metavar="NEW_PROMPT_FILE")
    ],
    key: Annotated[Path, typer.Option(help="Where to write the private key.", metavar="KEY_FILE")],
    subject: Annotated[
        str | None,
        typer.Option(
            help="What the app is about, in a word or two.",
            show_default="found in the prompt",
            metavar="WORDS",
        ),
    ] = None,
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the sentence that was added.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the new prompt file; never a key.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a canary, one invented name, to your system prompt, so that a later copy gives itself away."""
    from tellsign.clones.canary import plant
    from tellsign.report.clones import planting_report

    planting = plant(prompt_file, output, key, subject=subject, overwrite=force, reveal=reveal)
    Output(as_json).show(planting, planting_report(planting))
