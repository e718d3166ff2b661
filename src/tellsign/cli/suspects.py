"""The suspects of a sweep, from arguments and a table. All are opened before any is asked."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellsign.base.errors import InputError
from tellsign.cli.target_options import TargetOptions
from tellsign.targets.exchange import Target

_SETTINGS = ("protocol", "key_env")


@dataclass(frozen=True)
class _Entry:
    place: str
    target: str
    options: TargetOptions
    name: str = ""


def open_suspects(targets: Sequence[str], table: Path | None, options: TargetOptions) -> dict[str, Target]:
    """The apps of a sweep by name, all opened before any is asked."""
    if options.transcript and options.transcript.is_file():
        raise InputError(f"{options.transcript} is a file; a sweep keeps its transcripts in a folder.")
    apps: dict[str, Target] = {}
    seen = set()
    for entry in (*_arguments(targets, options), *(_rows(table, options) if table else ())):
        own = entry.options
        key = hashlib.sha256(repr((entry.target, own.model, own.system)).encode()).hexdigest()[:12]
        if key in seen:
            raise InputError(f"{entry.place} repeats an earlier suspect.")
        seen.add(key)
        try:
            app = replace(own, transcript=own.transcript and own.transcript / f"{key}.jsonl").open(
                entry.target
            )
        except InputError as error:
            raise InputError(f"{entry.place}: {error}", argument=error.argument) from error
        name = entry.name or app.name
        apps[f"{name} ({len(apps) + 1})" if name in apps else name] = app
    return apps


def _arguments(targets: Sequence[str], options: TargetOptions) -> Iterator[_Entry]:
    for number, target in enumerate(targets, 1):
        if "://" in target or not Path(target).is_dir():
            yield _Entry(f"Suspect {number}", target, options, Path(target).name * _is_app_file(target))
        elif files := sorted(filter(_is_app_file, map(str, Path(target).iterdir()))):
            yield from (_Entry(file, file, options, Path(file).name) for file in files)
        else:
            raise InputError(f"{target} holds no .toml app file.")


def _rows(table: Path, options: TargetOptions) -> Iterator[_Entry]:
    from tellsign.logs import read_rows

    for number, row in enumerate(read_rows(table, column="target"), 1):
        cells = {name: str(value).strip() for name, value in row.items() if value is not None}
        place, target = f"Suspect {number} of {table}", cells.get("target")
        if not target:
            raise InputError(f"{place} has no target.")
        own = replace(options, **{name: cells[name] for name in _SETTINGS if cells.get(name)})  # type: ignore[arg-type]
        if cells.get("model"):
            own = replace(own, models=[cells["model"]])
        if cells.get("system"):
            own = replace(own, system=table.parent / cells["system"])
        is_path = "://" not in target and not target.startswith(("hf:", "export:"))
        yield _Entry(place, str(table.parent / target) if is_path else target, own, cells.get("name", ""))


def _is_app_file(target: str) -> bool:
    return "://" not in target and target.lower().endswith(".toml")
