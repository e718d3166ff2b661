"""Prompts in the rows of a spreadsheet."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path, PurePath
from typing import Any

from tellsign.clones.prompts.prompt import Prompt
from tellsign.errors import InputError
from tellsign.files import StrPath, Unreadable
from tellsign.logs import read_rows
from tellsign.logs.times import date_order_of, parse_time
from tellsign.tables import MissingColumn
from tellsign.tables.header import bare_name

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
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
    return PurePath(path).suffix.lower() in _SUFFIXES


def table_prompts(path: Path) -> list[Prompt]:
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
