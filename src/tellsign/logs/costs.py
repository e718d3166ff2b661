"""Amounts of money as logs and spreadsheets spell them."""

import re
import unicodedata
from math import isfinite
from typing import Any

from tellsign.files import Unreadable

_CURRENCY = re.compile(r"[\s$€£¥'’]|USD|EUR|GBP|CNY")
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def parse_cost(value: Any) -> float | None:
    """The amount, in whatever currency the log uses; None for what is no amount."""
    if isinstance(value, str):
        text = _CURRENCY.sub("", unicodedata.normalize("NFKC", value[:100]))
        if _AMBIGUOUS.fullmatch(text):
            advice = "save costs with a decimal point, or leave them out with --field cost="
            raise Unreadable(f"the cost {text!r} can be read in two ways; {advice}")
        has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
        value = text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", "")
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if isfinite(amount) and abs(amount) < 1e15 else None
