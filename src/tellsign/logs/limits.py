"""What a log may not exceed. The limits keep memory flat whatever a file holds."""

RECORD_CHARACTERS = 16 << 20
NESTING = 100
EXPANSION = 500
"""Unpacked bytes for each packed byte. Real logs reach a few dozen; deflate itself stops near 1,000."""
WORKBOOK_BYTES = 100 << 20
SHEET_CELLS = 10_000_000
"""A sheet cannot be streamed, so its size is capped."""


class Unreadable(Exception):
    """Why a file cannot be read, worded to follow "Cannot read FILE:"."""


def too_long(what: str) -> Unreadable:
    return Unreadable(f"{what} is longer than the limit of {RECORD_CHARACTERS:,} characters")


def too_deep(what: str) -> Unreadable:
    return Unreadable(f"{what} is nested deeper than the limit of {NESTING} levels")


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(RECORD_CHARACTERS, EXPANSION * packed):
        raise Unreadable(f"it unpacks to over {EXPANSION} times its size; unpack it yourself if you trust it")
