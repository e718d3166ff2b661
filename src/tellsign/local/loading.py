"""Finding a Hugging Face model and a device for it."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers.utils.hub import LEGACY_PROCESSOR_CHAT_TEMPLATE_FILE, cached_file

from tellsign.base.errors import InputError


def choose_device(name: str | None) -> torch.device:
    """Apple's GPU is used only when named: it lacks float64, which sampling and training here need."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if name not in present:
        raise InputError(f"This machine has no device {name!r}; it has {', '.join(present)}.")
    return torch.device(name)


def placement(device: torch.device) -> str:
    """The `device_map` of transformers. CUDA without an index spreads the layers over all GPUs."""
    return "auto" if device == torch.device("cuda") and torch.cuda.device_count() > 1 else str(device)


def fetch(loader: Callable[..., Any], name: str, **options: object) -> Any:
    """Call a `from_pretrained` without running the model's own code, and name the cause if it fails."""
    try:
        return loader(name, trust_remote_code=False, **options)
    except ImportError as error:  # It ends with the command that installs the package.
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{name} needs a package that is not installed: {cause}.") from error
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = first_line(error)
        raise InputError(f"Cannot load {name} as a Hugging Face model id or folder: {cause}.") from error


def first_line(error: Exception) -> str:
    """As much of a library's error as fits in one of Tellsign's sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def load_tokenizer(name: str, config: Any) -> Any:
    """The tokenizer with its chat template, wherever the checkpoint keeps that."""
    # Some of Mistral's tokenisers were published with a pattern that splits text unlike their servers do.
    mistral = {"fix_mistral_regex": True} if config.model_type.startswith(("mistral", "ministral")) else {}
    tokenizer = fetch(transformers.AutoTokenizer.from_pretrained, name, config=config, **mistral)
    tokenizer.chat_template = tokenizer.chat_template or _processors_template(name)
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template; use the chat or instruct version of the model.")
    return tokenizer


def _processors_template(name: str) -> str | None:
    """Multimodal checkpoints may keep it in a file that only their image processor reads."""
    try:
        path = cached_file(name, LEGACY_PROCESSOR_CHAT_TEMPLATE_FILE)
        return str(json.loads(Path(path or "").read_bytes())["chat_template"])
    except (OSError, ValueError, KeyError):
        return None


def network_class(name: str, config: Any) -> Any:
    """A multimodal model runs as a text model when it is given no picture."""
    if not config.is_encoder_decoder:
        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForCausalLM
        if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            return transformers.AutoModelForImageTextToText
    raise InputError(f"{name} is a {config.model_type} model, not one that continues a chat token by token.")


def load_network(name: str, config: Any, device: torch.device, dtype: torch.dtype | None) -> Any:
    """The network with all of its weights, frozen."""
    network, loaded = fetch(
        network_class(name, config).from_pretrained,
        name,
        config=config,
        dtype=dtype or (torch.float32 if device.type == "cpu" else torch.bfloat16),
        device_map=placement(device),  # Quantised weights cannot be moved once they are loaded.
        use_safetensors=True,
        use_kernels=False,  # On a GPU, transformers would fetch code from the hub, and fail without it.
        output_loading_info=True,
    )
    # transformers would run with random numbers in their place.
    if missing := loaded["missing_keys"]:
        raise InputError(
            f"{name} lacks {len(missing):,} of its weights, such as {min(missing)}; "
            "it is incomplete, or quantised in a format that transformers does not read."
        )
    return network.eval().requires_grad_(False)


def revision_of(name: str) -> str:
    """The hub's commit, or for a folder a hash of its weights."""
    if not Path(name).is_dir():
        return Path(cached_file(name, "config.json", local_files_only=True) or "").parent.name
    digest = hashlib.sha256()
    for weights in sorted(Path(name).glob("*.safetensors")):
        with weights.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"
