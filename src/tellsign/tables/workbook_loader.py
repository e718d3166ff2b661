"""A program that takes a workbook on standard input and prints [sheet, row number, cells] for each row.

Its arguments are limits: bytes of memory, cells in a sheet, and characters in all.
"""

import io
import json
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def main(memory: int, cells: int, characters: int) -> None:
    """Raises MemoryError past any of the limits."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such cap, and a lower one may be set.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    for place in range(len(workbook.sheet_names)):
        sheet = workbook.get_sheet_by_index(place, load_merged_cells=False)
        if sheet.end is None:
            continue
        if (sheet.end[0] + 1) * sheet.width > cells:
            raise MemoryError
        for number, row in enumerate(sheet.iter_rows(), 1):
            texts = list(map(_text, row))
            # Any number of cells may share one stored string.
            characters -= (size := sum(map(len, texts)))
            if characters < 0:
                raise MemoryError
            if size:
                sys.stdout.write(json.dumps([place, number, texts]) + "\n")


if __name__ == "__main__":
    try:
        main(*map(int, sys.argv[1:]))
    except CalamineError as error:
        sys.exit(str(error))
