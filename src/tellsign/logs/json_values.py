"""JSON in a string, as loggers and Python write it."""

import ast
import json
import re
import warnings
from typing import Any

from tellsign.files import NESTING

DECODER = json.JSONDecoder(strict=False)

_OPENING = re.compile(r"""\s*+(?:\{\s*+["'}]|\[\s*+[\[{"'\]])""")
_PYTHON = re.compile(r"[\s\[]*+\{'")
_PYTHON_CHARACTERS = 1 << 20


def is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(NESTING):
        inner = (node.values() if isinstance(node, dict) else node for node in level)
        if not (
            level := [child for children in inner for child in children if isinstance(child, (dict, list))]
        ):
            return False
    return True


def embedded(value: Any) -> Any:
    """The object or list that a string holds; any other value as it is."""
    if type(value) is not str or not _OPENING.match(value):
        return value
    try:
        if _PYTHON.match(value) and len(value) < _PYTHON_CHARACTERS:  # As pandas writes a cell to CSV.
            with warnings.catch_warnings(action="ignore"):
                parsed = json.loads(json.dumps(ast.literal_eval(value.strip())))
        else:
            parsed = DECODER.decode(value)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return value if value.count("{") + value.count("[") > NESTING and is_too_deep(parsed) else parsed
