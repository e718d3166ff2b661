"""Faster linear layers on a CPU, without altering the caller's model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from typing_extensions import override

_TINY = 1e-12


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
            return self.product(*args)
        return func(*args, **(kwargs or {}))

    def product(self, inputs: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        """What `torch.nn.functional.linear` gives."""
        found: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weights, bias, "none", [], "")
        return found


class Int8Linear(FastLinear):
    """Multiplies by the model's weights in 8 bits, which is about twice as fast, and slightly off.

    The first input that a layer sees sets the centre and scale of its channels, as in SmoothQuant (Xiao et
    al., 2023). Each token then has a scale of its own, so a row's result does not depend on its batch.
    """

    def __init__(self) -> None:
        super().__init__()
        self._layers: dict[int, Callable[[Tensor], Tensor]] = {}

    @override
    def product(self, inputs: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        if not isinstance(weights, torch.nn.Parameter):  # The keys or values of attention.
            return super().product(inputs, weights, bias)
        rows = inputs.flatten(0, -2)
        if id(weights) not in self._layers:
            self._layers[id(weights)] = _quantised(rows, weights, bias)
        return self._layers[id(weights)](rows).view(*inputs.shape[:-1], -1)


def _quantised(sample: Tensor, weights: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    centre, spread = sample.mean(0), sample.std(0, correction=0)
    smoothing = ((spread + 0.3 * spread.median() + _TINY) / (weights.square().mean(0).sqrt() + _TINY)).sqrt()
    smoothed, offset = weights * smoothing, torch.nn.functional.linear(centre, weights, bias)
    steps = smoothed.abs().amax(1) / 127 + _TINY
    packed = torch.ops.onednn.qlinear_prepack((smoothed / steps[:, None]).round().to(torch.int8), None)
    shift, scale, zeros = -centre / smoothing, 1 / smoothing, torch.zeros_like(steps, dtype=torch.long)

    def layer(rows: Tensor) -> Tensor:
        rows = torch.addcmul(shift, rows, scale)
        step = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)) / 127 + _TINY
        rounded = rows.div_(step).add_(128.5).to(torch.uint8)
        found: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, packed, steps, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return found.mul_(step).add_(offset)

    return layer


def cpu_has(instructions: str) -> bool:
    """Whether it has a family of instructions, such as "vnni", at any vector width."""
    return any(has for name, has in torch.cpu.get_capabilities().items() if name.endswith(instructions))


def _suits(inputs: Tensor, weights: Tensor) -> bool:
    """Quantised weights are a subclass with a product of its own."""
    is_plain = inputs.is_cpu and inputs.dtype == torch.float32 and not inputs.requires_grad
    return is_plain and type(weights) in (Tensor, torch.nn.Parameter) and torch.backends.mkldnn.is_available()
