"""`tellsign fingerprint`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tellsign.base.errors import InputError
from tellsign.base.files import check_output
from tellsign.cli.console import Exit, ForceOption, JsonOption, Output, RayOption, progress_bars


def fingerprint_command(
    prompt_file: Annotated[Path, typer.Argument(help="A file with a system prompt, or a table of many.")],
    model: Annotated[
        str, typer.Option(help="The Hugging Face chat model that suspects run.", metavar="ID_OR_FOLDER")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file, or for a table the folder.")],
    method: Annotated[
        Literal["contrastive", "paper"], typer.Option(help="`paper` is PROMPRINT's own beam search.")
    ] = "contrastive",
    seed: Annotated[int | None, typer.Option(help="Makes the queries repeatable; keep it secret.")] = None,
    contrast: Annotated[
        list[Path] | None,
        typer.Option(help="Prompts that must not count as copies, such as competitors'.", metavar="FILE"),
    ] = None,
    writer: Annotated[
        str | None,
        typer.Option(help="A model that writes more such prompts. It never sees yours.", metavar="TARGET"),
    ] = None,
    writer_model: Annotated[str | None, typer.Option(help="The writer's model, for an API.")] = None,
    pairs: Annotated[int | None, typer.Option(help="How many pairs to search for.", show_default="5")] = None,
    prefix: Annotated[str | None, typer.Option(help="Text that starts every query but the controls.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A shorter search, for weaker pairs.")] = False,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda (all GPUs), cuda:N or mps.", show_default="cuda, else cpu")
    ] = None,
    ray: RayOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make the secret queries that give away a copy of your prompt on a model whose weights you have."""
    from tellsign.clones.promprint.making import Options, fingerprint, fingerprint_many
    from tellsign.clones.prompts import is_table, read_prompt_table
    from tellsign.report.clones import batch_report, fingerprint_report
    from tellsign.targets import open_target

    prompts = list(read_prompt_table(prompt_file).values())
    options = Options(
        method=method,
        seed=seed,
        contrasts=[
            prompt for file in contrast or () for prompt in read_prompt_table(file).values() if prompt
        ],
        writer=open_target(writer, model=writer_model) if writer else None,
        pairs=pairs,
        quick=quick,
        prefix=prefix,
        device=device,
    )
    if is_table(prompt_file) or len(prompts) > 1:
        if output.suffix == ".json" and not output.is_dir():
            raise InputError(f"{prompt_file} is a list of prompts, with one file each; give -o a folder.")
        with progress_bars() as progress:
            batch = fingerprint_many(
                prompts, model, output, options, overwrite=force, ray=ray, progress=progress
            )
        Output(as_json).show(batch, batch_report(batch))
        raise typer.Exit(Exit.BAD_INPUT if any(row.problem for row in batch.rows) else Exit.DONE)

    if ray:
        raise InputError("--ray spreads a table of prompts over a cluster; one prompt needs none.")
    if output.is_dir():
        raise InputError(f"{output} is a folder; give the name of the fingerprint file.")
    check_output(output, overwrite=force)
    with progress_bars() as progress:
        made = fingerprint(prompts[0], model, options, progress=progress)
    made.save(output, overwrite=force)
    summary = {"path": output, "method": made.method, "model": made.model, "pairs": len(made.pairs)}
    Output(as_json).show(summary, fingerprint_report(made, output))
