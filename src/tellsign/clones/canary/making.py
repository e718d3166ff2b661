"""`plant`: from a prompt file to a marked copy of it and a key."""

import secrets
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tellsign.clones.canary.details import Detail, draw_detail, is_planted
from tellsign.clones.canary.key import PlantedKey
from tellsign.clones.canary.names import POSSIBLE_NAMES, draw_name
from tellsign.clones.canary.placing import file_with_sentence, with_sentence
from tellsign.clones.prompts import is_table, read_prompt, stored_kind, without_variables
from tellsign.clones.prompts.documents import PROSE_SUFFIXES
from tellsign.errors import InputError
from tellsign.files import StrPath, check_output, read_text, write_file
from tellsign.text import language_of

_LARGEST_EDITED = 4 << 20


@dataclass(frozen=True)
class Planting:
    prompt_file: Path
    key_file: Path
    key_sha256: str
    line: int
    """Where the new file has the sentence."""
    language: str
    """Of the sentence."""
    prompt_language: str | None
    possible_names: int
    sentence: str | None = field(default=None, repr=False)
    """Only with `reveal`."""


def plant(
    prompt_file: StrPath, output: StrPath, key_file: StrPath, *, overwrite: bool = False, reveal: bool = False
) -> Planting:
    """Write `output`, which is `prompt_file` with one more sentence, and the key that asks about it.

    `overwrite` applies to `output` alone. A key is never replaced.
    """
    source, output, key_file = Path(prompt_file), Path(output), Path(key_file)
    _check_paths(source, output, key_file, overwrite)
    prompt = read_prompt(source)
    if is_planted(prompt):
        raise InputError(
            f"{source} already has a planted detail, which a second could contradict; "
            "keep using its key, or plant in the original prompt."
        )
    language = language_of(without_variables(prompt))
    detail = draw_detail(prompt, language)
    key = new_key(detail)
    text = _planted_text(source, output, prompt, key.sentence)
    # The key goes first: a crash must not leave a planted prompt without one.
    key.save(key_file)
    try:
        write_file(output, text.encode(), overwrite=overwrite, private=True)
    except InputError:
        key_file.unlink()
        raise
    with suppress(OSError):  # Whatever could read the old file must be able to read the new one.
        output.chmod(stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)
    line = text.count("\n", 0, text.index(key.sentence)) + 1
    sentence = key.sentence if reveal else None
    return Planting(output, key_file, key.sha256, line, detail.language, language, POSSIBLE_NAMES, sentence)


def new_key(detail: Detail) -> PlantedKey:
    name = draw_name()
    return PlantedKey(
        date=datetime.now(UTC).date(),
        salt=secrets.token_hex(16),
        name=name,
        sentence=detail.sentence.format(name),
        questions=detail.questions,
    )


def _check_paths(source: Path, output: Path, key_file: Path, overwrite: bool) -> None:
    # Without case, as on macOS and Windows: there the new prompt would replace the key just written.
    if len({str(path.resolve()).casefold() for path in (source, output, key_file)}) < 3:
        raise InputError("The prompt, the new prompt and the key must be three different files.")
    if key_file.exists():
        raise InputError(f"{key_file} already exists, and a key is never replaced; choose another name.")
    if output.is_dir():
        raise InputError(f"{output} is a folder; give the name of the new prompt file.")
    if kind := stored_kind(output):
        raise InputError(f"{output} is a Tellsign {kind}; choose another name for the new prompt.")
    check_output(output, overwrite=overwrite)
    check_output(key_file, overwrite=False)


def _planted_text(source: Path, output: Path, prompt: str, sentence: str) -> str:
    """The new file has the old one's form, unless its name asks for the prompt alone."""
    is_text = output.suffix.lower() in PROSE_SUFFIXES
    wants_prompt_alone = is_text and source.suffix.lower() not in PROSE_SUFFIXES
    is_editable = source.is_file() and not is_table(source) and source.suffix.lower() != ".png"
    if is_editable and not wants_prompt_alone:
        edited = file_with_sentence(read_text(source, limit=_LARGEST_EDITED), source, prompt, sentence)
        if edited is not None:
            return edited
    if is_text:
        return with_sentence(prompt, sentence) + "\n"
    raise InputError(
        f"The sentence cannot be added inside {source}; give the new file a name that ends in .txt, "
        "to get the new prompt alone."
    )
