"""Knows Tellsign's own files, even in pieces. Taken for a prompt, one would clear every copy."""

import re
from pathlib import Path

from tellsign.files import StrPath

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
