"""`torch.export` takes no quantized tensors, so their ops become those of PT2E, on plain integers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..operators import dtype_of

_OPS = torch.ops.quantized_decomposed
_STORAGE = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}


@dataclass(frozen=True)
class Quantized:
    integers: Tensor
    scale: Any
    zero_point: Any
    axis: int | None = None
    """Along which the scales and zero points run, if they are tensors."""

    @property
    def shape(self) -> torch.Size:
        return self.integers.shape

    def dequantize(self) -> Tensor:
        return self._apply("dequantize", self.integers, self.integers.dtype)

    def centred(self) -> Tensor:
        """What an integer kernel multiplies. float64 holds its sums exactly."""
        return self.integers.double() - self.zero_point

    def _apply(self, verb: str, x: Tensor, dtype: torch.dtype) -> Any:
        limits = torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype
        if self.axis is not None:
            return getattr(_OPS, f"{verb}_per_channel")(x, self.scale, self.zero_point, self.axis, *limits)
        return getattr(_OPS, f"{verb}_per_tensor")(x, self.scale, self.zero_point, *limits)


def _quantize(x: Tensor, *parameters: Any) -> Quantized:
    *mapping, dtype = parameters
    result = Quantized(x, *mapping)
    return replace(result, integers=result._apply("quantize", x, _STORAGE[dtype_of(dtype)]))


QUANTIZED_EQUIVALENTS: dict[str, Callable[..., Any]] = {
    "aten.quantize_per_tensor": _quantize,
    "aten.quantize_per_channel": _quantize,
    "aten._make_per_tensor_quantized_tensor": Quantized,
    "aten._make_per_channel_quantized_tensor": Quantized,
    "aten.dequantize.self": Quantized.dequantize,
    "aten.dequantize.tensor": Quantized.dequantize,
    "aten.int_repr": lambda x: x.integers,
}
