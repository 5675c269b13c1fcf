"""The ops of PT2E that TOSA's lowering lacks: those of uint8, by way of int8, and those by channel."""

from typing import Any

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized_decomposed ops.
from torch import Tensor

Operand = Tensor | np.ndarray
INT8 = (-128, 127, torch.int8)
_OPS = torch.ops.quantized_decomposed


def as_tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else torch.tensor(operand)


def _flipped(x: Tensor) -> Tensor:
    """With the top bit flipped, a uint8 is the int8 that is 128 less."""
    return x ^ torch.tensor(-128, dtype=torch.int8)


def quantize(x: Tensor, scale: float, zero: int, low: int, high: int, _uint8: int) -> Tensor:
    signed = _OPS.quantize_per_tensor(x, scale, zero - 128, low - 128, high - 128, torch.int8)
    return _flipped(signed).to(torch.uint8)


def dequantize(x: Operand, scale: float, zero: int, *_: Any) -> Tensor:
    if x.dtype in (np.uint8, torch.uint8):
        x = x.view(np.int8) ^ -128 if isinstance(x, np.ndarray) else _flipped(x.to(torch.int8))
        zero -= 128
    return _OPS.dequantize_per_tensor(as_tensor(x), scale, zero, *INT8)


def dequantize_per_channel(
    x: Tensor, scales: Tensor, zeros: Tensor | None, axis: int, *_: Any, result: Any
) -> Tensor:
    shape = [-1 if dim == axis % x.dim() else 1 for dim in range(x.dim())]
    values = x.float() if zeros is None else x.float() - zeros.float().view(shape)
    return (values * scales.float().view(shape)).to(result.dtype)
