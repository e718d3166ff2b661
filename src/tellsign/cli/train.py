"""`tellsign train`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tellsign.base.files import check_output
from tellsign.cli.console import ForceOption, JsonOption, print_json, progress_bars, terminal
from tellsign.cli.log_options import FieldOption, remark_on_skipped, stored_replies
from tellsign.cli.models import summary

if TYPE_CHECKING:
    from tellsign.identity.catalogue import NeuralName


def _neural(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Neural classifiers (need PyTorch)")


def command(
    corpus: Annotated[
        list[str],
        typer.Argument(help="Replies with `model` and `family`: files or folders.", metavar="CORPUS..."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.", metavar="DIR")],
    siblings: Annotated[
        list[str] | None,
        typer.Option(help="Sources so alike that tests must leave them out together.", metavar="A,B"),
    ] = None,
    apps: Annotated[
        str | None, typer.Option(help="The sources most like real apps, to be reported apart.", metavar="A,B")
    ] = None,
    credits: Annotated[
        Path | None, typer.Option(help="A TOML file that gives each source a line of credit.", metavar="FILE")
    ] = None,
    keep_prompts: Annotated[
        bool, typer.Option(help="Store the probes' text, so that they can be asked.")
    ] = True,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    modernbert: Annotated[bool, _neural("Add a fine-tuned ModernBERT.")] = False,
    probe_set: Annotated[bool, _neural("Add a classifier of sets of probes and answers.")] = False,
    encoder: Annotated[str | None, _neural("Another ModernBERT to start from.", "HF_ID_OR_FOLDER")] = None,
    per_model: Annotated[int | None, _neural("Train them on at most so many replies a model.", "N")] = None,
    max_tokens: Annotated[int, _neural("Tokens that they read of a reply.", "N")] = 512,
    field: FieldOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Build a reference from labelled replies."""
    from tellsign.identity import train
    from tellsign.identity.catalogue import read_credits

    check_output(output, overwrite=force)
    limits = {"per_model": per_model, "max_tokens": max_tokens}
    neural: dict[NeuralName, dict[str, Any]] = {}
    if modernbert:
        neural["modernbert"] = limits | ({"encoder": encoder} if encoder else {})
    if probe_set:
        neural["probe-set"] = limits
    skipped: Counter[str] = Counter()
    with progress_bars() as progress:
        reference = train(
            stored_replies(corpus, field, skipped),
            seed=seed,
            siblings=[[name.strip() for name in group.split(",")] for group in siblings or ()],
            apps=[name.strip() for name in apps.split(",")] if apps else (),
            credits=None if credits is None else read_credits(credits),
            keep_prompts=keep_prompts,
            neural=neural,
            progress=progress,
        )
    reference.save(output, overwrite=force)
    remark_on_skipped(skipped + Counter(reference.catalogue.skipped))
    if as_json:
        print_json(reference.catalogue)
    else:
        terminal().print(*summary(reference.catalogue), f"Use it with --reference {output}", sep="\n")
