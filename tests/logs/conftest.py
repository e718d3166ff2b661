import json
from collections import Counter

import pytest

from tellsign.logs import read_replies


@pytest.fixture
def read(tmp_path):
    """Write a log and read it back as (replies, skipped). A list is written as JSON Lines."""

    def write_and_read(content, name="log.jsonl", **options):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=2)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        skipped = Counter()
        return list(read_replies(tmp_path / name, skipped=skipped, **options)), dict(skipped)

    return write_and_read
