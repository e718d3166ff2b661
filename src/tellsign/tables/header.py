"""Finds the header among a table's first rows, and names the cells below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import msgspec

from tellsign.base.errors import InputError
from tellsign.base.files import Unreadable
from tellsign.base.wording import bare_name

TITLE_ROWS = 30
"""How far down a header is looked for."""

_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)
_NUMBERS = re.compile(r"[\d\s.,%$€-]+")
_MEASURE = re.compile(r"[\s$€£+-]*\d[\d\s.,:/%$€£+TZEe-]*")

Cells = Sequence[str]


class Row(msgspec.Struct, frozen=True, gc=False):
    """One row of a table, with its cells by the names in the header."""

    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    stray: bool
    """Whether the row has text to the right of the last name, as when a cell was split at a comma."""


class MissingColumn(InputError):
    """A table has none of the columns that were asked for."""


class NoHeader(Unreadable):
    """None of a table's first rows names a column that is known."""

    error = MissingColumn

    def __init__(self, column: str, top: Sequence[Cells]) -> None:
        super().__init__(f"it has no `{column}` column")
        names = max(top[:5], key=lambda row: sum(map(bool, row)), default=())
        self.sample = (
            [dict(zip(names, row, strict=False)) for row in top[top.index(names) + 1 :]] if top else []
        )
        """The first rows under the likeliest header, from which a column can be suggested."""


def column_name(cell: object) -> str:
    """A header's cell trimmed and in lower case, with `_` for spaces."""
    return re.sub(r"[\s_]+", "_", str(cell).strip().lstrip("\ufeff")).lower()


class Columns:
    """The names by which a header is known: the `wanted` ones, and `others` that a table may have instead."""

    def __init__(self, wanted: Sequence[str], others: Iterable[str] = ()) -> None:
        self.first = column_name(wanted[0])
        self.wanted = set(map(bare_name, wanted))
        self.known = self.wanted | set(map(bare_name, others))

    def are_among(self, names: Iterable[str]) -> bool:
        """Whether any of these names is a wanted one."""
        return not self.wanted.isdisjoint(map(bare_name, names))

    def header(self, top: Sequence[Cells]) -> tuple[tuple[int, ...], int] | None:
        """How well the best of these rows serves as the header, and its place."""
        found = []
        for place, row in enumerate(top):
            cells = [cell for column, cell in enumerate(row) if not place or not _recurs(row, column, top)]
            names = {bare_name(cell) for cell in cells} | {bare_name(_parent(cell)) for cell in cells}
            if count := len(names & self.known):
                below = top[place + 1] if place + 1 < len(top) else ()
                is_title = _filled(row) == 1 < _filled(below) and self.are_among(below)
                found.append(((not is_title, count, bool(names & self.wanted), -place, len(row)), place))
        return max(found, default=None)


def _recurs(row: Cells, column: int, rows: Sequence[Cells]) -> bool:
    """A word that recurs down its column, such as `completion`, is a value and not a name."""
    same = (other for other in rows if other[column : column + 1] == row[column : column + 1])
    return any(other[1:] != row[1:] and _filled(other) > 1 < _filled(row) for other in same)


def _parent(cell: str) -> str:
    """`response`, of a flattened column such as `response.model`."""
    return cell if " " in cell.strip() else cell.partition(".")[0]


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _holds_units(rows: Sequence[Cells], is_wanted: Sequence[bool]) -> bool:
    """Whether the first row only has words such as "tokens" or "(UTC)", over columns of numbers or times."""
    places = [place for place, cell in enumerate(rows[0]) if cell.strip()] if rows else []
    for place in places:
        below = [cell for row in rows[1:] for cell in row[place : place + 1] if cell.strip()]
        is_measure = below and all(map(_MEASURE.fullmatch, below)) and not any(is_wanted[place : place + 1])
        if not is_measure or any(map(str.isdigit, rows[0][place])):
            return False
    return bool(places)


def under_header(rows: Iterable[tuple[int, Cells]], columns: Columns) -> Iterator[Row]:
    """The rows below the header, less empty ones, repeated headers, and rows of units or totals."""
    rows = iter(rows)
    top = list(islice(((number, row) for number, row in rows if _filled(row)), TITLE_ROWS))
    found = columns.header([row for _, row in top])
    if found is None:
        raise NoHeader(columns.first, [row for _, row in top])
    header = top[found[1]][1]
    names = [column_name(cell) for cell in header]
    if twice := [name for name in names if bare_name(name) in columns.wanted and names.count(name) > 1]:
        raise Unreadable(f"it has more than one `{twice[0]}` column")
    width = max(place for place, name in enumerate(names, 1) if name)
    body = top[found[1] + 1 :]
    if _holds_units([row for _, row in body], [bare_name(name) in columns.wanted for name in names]):
        del body[0]
    rest, is_total = header[1:], _TOTAL.fullmatch
    for number, row in chain(body, rows):
        if not row or not (row[0].strip() or _filled(row)):
            continue
        if row[1:] == rest and column_name(row[0]) == names[0]:  # Joined files repeat the header.
            continue
        if is_total(row[0]) and len(row) > 1 and _NUMBERS.fullmatch("".join(row[1:])):
            continue
        cells = dict(zip(names, row, strict=False))
        cells.pop("", None)
        yield Row(number, cells, len(row) > width and _filled(row[width:]) > 0)
