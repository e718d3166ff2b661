"""Faster linear layers on a CPU, without altering the caller's model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class FastLinear(TorchFunctionMode):
    """Sends float32 products to oneDNN, which beats the default BLAS at the few hundred rows used here."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3 and _suits(*args[:2]):
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **(kwargs or {}))


def _suits(inputs: Tensor, weights: Tensor) -> bool:
    """Quantised weights are a subclass with a product of its own."""
    is_plain = inputs.is_cpu and inputs.dtype == torch.float32 and not inputs.requires_grad
    return is_plain and type(weights) in (Tensor, torch.nn.Parameter) and torch.backends.mkldnn.is_available()
