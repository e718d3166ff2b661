"""Finding a Hugging Face model and a device for it."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils.hub import cached_file

from tellsign.errors import InputError


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name not in ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))] and not (
        name == "cuda" and torch.cuda.is_available()
    ):
        raise InputError(f"This machine has no device {name!r}; use cpu, or cuda where there is a GPU.")
    return torch.device(name)


def fetch(loader: Callable[..., Any], name: str, **options: object) -> Any:
    try:
        return loader(name, trust_remote_code=False, **options)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(f"Cannot load {name} as a Hugging Face model id or folder: {cause}.") from error


def revision_of(name: str) -> str:
    """The hub's commit, or for a folder a hash of its weights."""
    if not Path(name).is_dir():
        return Path(cached_file(name, "config.json", local_files_only=True) or "").parent.name
    digest = hashlib.sha256()
    for weights in sorted(Path(name).glob("*.safetensors")):
        with weights.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"
