"""Faster linear layers on a CPU, without altering the caller's model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


class PackedLinear(TorchFunctionMode):
    """Sends float32 products to oneDNN, which beats the default BLAS at the few hundred rows used here.

    Weights are laid out for it once, as far as `capacity` bytes of second copies allow.
    """

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._room = capacity
        self._weights: dict[int, Tensor] = {}
        self._available = torch.backends.mkldnn.is_available()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3 and self._suits(args[0]):
            inputs, weight, bias = args
            return torch.ops.mkldnn._linear_pointwise(inputs, self._laid_out(weight), bias, "none", [], "")
        return func(*args, **(kwargs or {}))

    def _suits(self, inputs: Tensor) -> bool:
        return (
            self._available and inputs.is_cpu and inputs.dtype == torch.float32 and not inputs.requires_grad
        )

    def _laid_out(self, weight: Tensor) -> Tensor:
        if id(weight) not in self._weights and isinstance(weight, torch.nn.Parameter):
            if weight.nbytes > self._room:
                return weight
            self._room -= weight.nbytes
            self._weights[id(weight)] = torch.ops.mkldnn._reorder_linear_weight(weight, 512)
        return self._weights.get(id(weight), weight)
