"""From a file to the prompts in it, or to a refusal that says why there are none."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

from tellsign.base.errors import InputError
from tellsign.base.files import StrPath, Unreadable, read_text, tidy_prompt
from tellsign.base.wording import bare_name
from tellsign.clones.prompts.configs import AS_TEXT, JSON_SUFFIXES, embedded_card, prompts_of
from tellsign.clones.prompts.prompt import Prompt, without_variables
from tellsign.logs import read_rows
from tellsign.logs.values import date_order_of, parse_time
from tellsign.tables import MissingColumn

_HEAD_BYTES = 1 << 16
_FORMAT = re.compile(r'"format"\s*:\s*"tellsign-([a-z-]+)"')
_HEADER = '{"format":"tellsign-'
# Any part of a file shows some of these, whatever order a formatter has put them in.
_TRACES = {
    "fingerprint": re.compile(
        r'"(?:marks|controls)"\s*:\s*\{\s*"(?:queries|nodes)"|"listed"\s*:\s*\[\s*\d|"held_out"\s*:'
        r'|"(?:template_sha256|edited_copy|word_tags|pair_tags)"\s*:|"tellsign-f|\A[A-Za-z0-9+/]{200,}=*"?[\s}]*\Z'
        r'|(?:"[0-9a-f]{4,6}"\s*:\s*[\d.]+\s*,\s*){3}'
        r'|"surprise"\s*:\s*"[A-Za-z0-9+/]{40}|\A[A-Za-z0-9+/=]*"\s*\}\s*(?:\}\s*\Z|,\s*"controls")'
        # Version 3: the panel, and the joints within and between pairs.
        r'|(?:"(?:own|edit|lookalike|unrelated)"\s*,\s*){5}'
        r'|"(?:probability|others)"\s*:\s*[\d.e-]+\s*,\s*"(?:others|probability)"'
        r'|[A-Za-z0-9+/=]{40}"\s*(?:,\s*"(?:token|max_tokens)"|\}\s*(?:,\s*\{\s*"query"|\]\s*,\s*"controls"))'
    ),
    "key": re.compile(r'"planted_\w+"\s*:|"tellsign-k'),
}


def stored_kind(path: StrPath) -> str | None:
    """Which of Tellsign's files this is or was: "fingerprint", "key", "transcript" and so on.

    None for any other file, a folder, or a path that cannot be read.
    """
    try:
        if not Path(path).is_file():  # Looking into a pipe would use it up.
            return None
        with Path(path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return None
    # The traces are ASCII, which this finds in any encoding and among damaged bytes.
    return kind_of(head.replace(b"\0", b"").decode("ascii", "ignore"))


def kind_of(text: str) -> str | None:
    """The same as `stored_kind`, for a file that was already read."""
    head = text[:_HEAD_BYTES]
    if traced := next((kind for kind, trace in _TRACES.items() if trace.search(head)), None):
        return traced
    if named := _FORMAT.search(head):
        return named[1]
    packed = "".join(head.split())
    return "file" if packed and _HEADER.startswith(packed) else None


_LARGEST_FILE = 4 << 20
_LARGEST_JSON = 128 << 20
"""A store's export of many prompts."""
_UNREAD = {
    "source code": ".py .js .mjs .ts .jsx .tsx .go .rs .java .kt .cs .rb .php .swift .sh .ps1 .ipynb",
    "a settings file of a kind that Tellsign does not read": ".env .ini .cfg .conf .properties .jsonc .json5",
    "a formatted document": ".rtf .pdf .doc .docx .odt .pages .html .htm",
}


def read_prompt(path: StrPath) -> str:
    """The one system prompt in a text file, Modelfile, config, character card or table.

    Template variables are kept, as the model reads something in their place: see `without_variables`.
    """
    prompts = {name: text for name, text in read_prompt_table(path).items() if text}
    if len(distinct := set(prompts.values())) > 1:
        raise InputError(
            f"{path} holds {len(distinct):,} different prompts; save the one that you mean as a .txt file, "
            "or check them all with `tellsign sweep`."
        )
    return distinct.pop()


def read_prompt_table(path: StrPath) -> dict[str, str]:
    """Every prompt in a file, in order, by a unique name. A table's row that has none gives an empty text."""
    return {prompt.name or "": prompt.text for prompt in read_prompts(path)}


def read_prompts(path: StrPath) -> list[Prompt]:
    """Every prompt in a file, under a unique name, with the authors and dates that a table has."""
    path = Path(path)
    _refuse_other_kinds(path, stored_kind(path))
    found = _table_prompts(path) if is_table(path) else [Prompt(text, name) for name, text in _named(path)]
    if not any(character.isalpha() for prompt in found for character in without_variables(prompt.text)):
        raise InputError(f"{path} holds no prompt with words of its own.")
    prompts: dict[str | None, Prompt] = {}
    uses: Counter[str | None] = Counter()
    for prompt in found:
        unique = prompt.name
        while unique in prompts:
            uses[prompt.name] += 1
            unique = f"{prompt.name} ({uses[prompt.name] + 1})"
        prompts[unique] = replace(prompt, text=tidy_prompt(prompt.text), name=unique)
    return list(prompts.values())


def _named(path: Path) -> list[tuple[str, str]]:
    if path.suffix.lower() == ".png":
        return prompts_of(embedded_card(path), path.with_suffix(".json"))
    text = read_text(path, limit=_LARGEST_JSON if path.suffix.lower() in JSON_SUFFIXES else _LARGEST_FILE)
    _refuse_other_kinds(path, kind_of(text))
    return prompts_of(text, path)


def _refuse_other_kinds(path: Path, stored: str | None) -> None:
    if stored:
        raise InputError(f"{path} is a Tellsign {stored}, or a damaged part of one, and not a prompt.")
    for kind, suffixes in _UNREAD.items():
        if (path.suffix or path.name).lower() in suffixes.split():
            raise InputError(f"{path} is {kind}; {AS_TEXT}.")


_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
# Beside a system prompt, a `prompt` is the user's turn.
_COLUMNS = (
    "system_prompt",
    "system_message",
    "system_instructions",
    "system_instruction",
    "prompt",
    "instructions",
    "instruction",
    "pre_prompt",
    "prompt_text",
)
_COLUMN_NAMES = tuple(map(bare_name, _COLUMNS))
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_NAME_COLUMNS = ("id", "name", "title")
_AUTHOR_COLUMNS, _DATE_COLUMNS = (
    tuple(map(bare_name, names.split()))
    for names in (
        "author author_name author_id creator created_by owner developer publisher contributor",
        "created created_at created_on published published_at submitted submitted_at date timestamp",
    )
)


def is_table(path: StrPath) -> bool:
    """Whether the file's name says that it holds a prompt in each row."""
    return PurePath(path).suffix.lower() in _TABLE_SUFFIXES


def _table_prompts(path: Path) -> list[Prompt]:
    """One for each row. The text of a row without a prompt is empty."""
    try:
        rows = [
            {bare_name(name): cell for name, cell in row.items()} for row in read_rows(path, column=_COLUMNS)
        ]
    except MissingColumn as error:
        raise _no_column(path) from error
    dates = [next(_cells(row, _DATE_COLUMNS), None) for row in rows]
    order, found = date_order_of(dates), []
    for number, (row, date) in enumerate(zip(rows, dates, strict=True), 1):
        labels = tuple(str(cell).strip() for cell in _cells(row, _NAME_COLUMNS))
        author = next((str(cell).strip() for cell in _cells(row, _AUTHOR_COLUMNS)), None)
        name = labels[0] if labels else f"row {number}"
        found.append(Prompt(_prompt(row, path), name, author, _date(date, order), labels))
    return found


def _prompt(row: dict[str, Any], path: Path) -> str:
    """From the best column that the row has, even if that cell is empty."""
    column = next((column for column in _COLUMN_NAMES if column in row), None)
    if column is None and path.suffix.lower() == ".parquet":  # The other tables are known by their header.
        raise _no_column(path)
    text = str(row.get(column or "") or "")
    return text if any(map(str.isalpha, text)) else ""  # A dash or a stray separator.


def _cells(row: dict[str, Any], columns: Sequence[str]) -> Iterator[Any]:
    return (row[name] for name in columns if row.get(name) is not None and str(row[name]).strip())


def _date(cell: Any, order: str | None) -> datetime | None:
    """None where it could be read in two ways, or not at all. Its group then has no earliest prompt."""
    try:
        date = parse_time(cell, order)
    except Unreadable:
        return None
    # So few seconds are a spreadsheet's count of days.
    return _DAY_ZERO + timedelta(days=date.timestamp()) if date and 0 <= date.timestamp() < 1e5 else date


def _no_column(path: Path) -> InputError:
    return InputError(f"{path} has no `prompt` column, nor one such as `system_prompt` or `instructions`.")
