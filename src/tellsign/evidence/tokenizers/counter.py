"""Counts the tokens of texts under one vocabulary: a job on stdin, a JSON list on stdout.

It runs as a process of its own, because a vocabulary takes up to 260 MB that its library never gives back.
It imports nothing of Tellsign, so that it starts at once.
"""

import gc
import json
import sys
import zipfile
from binascii import a2b_base64
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic_core import from_json

_Count = Callable[[str], int]
_Job = Mapping[str, Any]


def _content(job: _Job) -> bytes:
    root = Path(job["root"])
    return ((zipfile.Path(root) if root.is_file() else root) / str(job["file"])).read_bytes()


def _tokenizer_json(job: _Job) -> _Count:
    """Built apart from the rest of the file, Gemma's byte pairs take a third less memory."""
    from tokenizers import Tokenizer, models

    stored = from_json(_content(job))
    model = stored["model"]
    if "merges" in model:
        stored["model"] = {"type": "BPE", "vocab": {}, "merges": []}
    tokenizer = Tokenizer.from_str(json.dumps(stored))
    if "merges" in model:
        for place, pair in enumerate(model["merges"]):
            model["merges"][place] = tuple(pair.split(" ") if isinstance(pair, str) else pair)
        tokenizer.model = models.BPE(**{k: v for k, v in model.items() if k != "type" and v is not None})
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: len(tokenizer.encode_batch_fast([text], add_special_tokens=False)[0])


def _byte_pairs(tokens: list[str], pattern: str) -> _Count:
    from tiktoken import Encoding

    ranks = {a2b_base64(token): rank for rank, token in enumerate(tokens)}
    encoding = Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))


def _ranks(job: _Job) -> _Count:
    return _byte_pairs(_content(job).decode().split()[::2][: job.get("size")], job["pattern"])


def _tekken(job: _Job) -> _Count:
    stored = from_json(_content(job))
    size = stored["config"]["default_vocab_size"] - stored["config"]["default_num_special_tokens"]
    return _byte_pairs([each["token_bytes"] for each in stored["vocab"][:size]], stored["config"]["pattern"])


def _ctok(job: _Job) -> _Count:
    sys.path.append(job["root"])
    count = import_module("ctok").token_count
    frame = count("a", job["version"]) - 1
    return lambda text: int(count(text, job["version"]) - frame)


_FORMATS = {"json": _tokenizer_json, "ranks": _ranks, "tekken": _tekken, "ctok": _ctok}


def main() -> None:
    """Any failure ends the process with a traceback, whose last line the caller reports."""
    gc.disable()  # A vocabulary is a million small objects, and none is garbage.
    job = json.load(sys.stdin)
    count = _FORMATS[job["format"]](job)
    json.dump([count(text.encode(errors="replace").decode()) for text in job["texts"]], sys.stdout)


if __name__ == "__main__":
    main()
