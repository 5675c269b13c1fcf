"""ONNX's quantized ops. With one zero point, they keep the form that becomes an integer kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...options import PYTORCH
from ..aten.quantized import INT8, Operand, as_tensor, dequantize
from ..fault import TOSA, CannotRepair, TensorType
from .windows import Windows, padded

# So many products of two bytes add up to less than 2**24, below which float32 is exact.
_EXACT_TERMS = 256
# ONNX's number for it.
_FLOAT32 = 1


def _is_one_number(operand: Operand | None) -> bool:
    return operand is None or (isinstance(operand, np.ndarray) and len(np.unique(operand)) == 1)


def _number(operand: Any) -> Any:
    return 0 if operand is None else operand.flat[0].item()


def _spread(parameter: Operand, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or a zero point, as floats that broadcast against `x`."""
    values = as_tensor(
        parameter.astype(np.float32) if isinstance(parameter, np.ndarray) else parameter
    ).float()
    if block_size:
        return values.repeat_interleave(block_size, axis).narrow(axis, 0, x.shape[axis])
    is_one_number = all(isinstance(size, int) and size == 1 for size in values.shape)
    return values.reshape(()) if is_one_number else values.view(-1, *[1] * (x.dim() - 1 - axis % x.dim()))


def _rounded(steps: Tensor, zero: Tensor | int, dtype: torch.dtype) -> Tensor:
    limits = torch.iinfo(dtype)
    return (steps.round() + zero).clamp(limits.min, limits.max).to(dtype)


def _quotient(x: Tensor, scale: Tensor, output_type: str | None) -> Tensor:
    """The quotient, exact enough to round a tie rightly, though TOSA only multiplies by a reciprocal."""
    if output_type != TOSA:
        return x / scale
    tie = (x / scale).clamp(-512, 512).floor() + 0.5
    # Each half of the scale has 12 bits, so that its product with the tie is exact.
    spread = scale * 4097
    high = spread - (spread - scale)
    return tie + (x - tie * high - tie * (scale - high)) / scale


def quantize_linear(
    x: Tensor,
    scale: Operand,
    zero: Operand | None = None,
    *,
    result: TensorType,
    output_type: str | None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Tensor:
    """The type of the result follows from `output_dtype`, and integers saturate whatever `saturate` says."""
    if precision not in (0, _FLOAT32) or result.dtype.is_floating_point:
        raise CannotRepair("it does not divide in float32, or does not give integers")
    offset = 0 if zero is None else _spread(zero, x, axis, block_size)
    return _rounded(
        _quotient(x.float(), _spread(scale, x, axis, block_size), output_type), offset, result.dtype
    )


def dequantize_linear(
    x: Operand,
    scale: Operand,
    zero: Operand | None = None,
    *,
    result: TensorType,
    output_type: str | None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if x.itemsize == 1 and _is_one_number(scale) and _is_one_number(zero):
        return dequantize(x, _number(scale), _number(zero)).to(result.dtype)
    is_by_channel = scale.ndim == 1 and scale.shape[0] > 1 and not block_size
    if output_type == PYTORCH and x.dtype in (np.int8, torch.int8) and is_by_channel:
        # Delegates match this op.
        zeros = np.zeros(scale.shape, np.int8) if zero is None else zero
        scales = as_tensor(scale).float()
        operands = as_tensor(x), scales, as_tensor(zeros), axis % x.ndim, *INT8
        return torch.ops.quantized_decomposed.dequantize_per_channel(*operands).to(result.dtype)
    values = as_tensor(x).float()
    if not _is_one_number(zero) or _number(zero):
        values = values - _spread(zero, values, axis, block_size)  # type: ignore[arg-type]
    return (values * _spread(scale, values, axis, block_size)).to(result.dtype)


def dynamic_quantize(x: Tensor, *, output_type: str | None) -> tuple[Tensor, ...]:
    # Rows are compared with rows first, which takes whole vectors.
    low, high = (x.amin(-2), x.amax(-2)) if x.dim() > 1 else (x, x)
    low, high = low.amin().clamp(max=0), high.amax().clamp(min=0)
    scale = torch.where(high == low, 1.0, (high - low) / 255)
    zero = _quotient(-low, scale, output_type).clamp(0, 255).round()
    return _rounded(_quotient(x, scale, output_type), zero, torch.uint8), scale, zero.to(torch.uint8)


def _centred(x: Operand, zero: Operand | None, axis: int) -> Tensor:
    """The integers less their zero point, as floats."""
    if _is_one_number(zero):
        return dequantize(x, 1.0, _number(zero))
    values = as_tensor(x).float()
    return values - (_spread(zero, values, axis) if zero.ndim < 2 else as_tensor(zero).float())  # type: ignore[arg-type, union-attr]


def _exactly(
    product: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor, dims: tuple[int, int], taps: int = 1
) -> Tensor:
    """The product in int32, as a sum of parts that float32 holds exactly, or else by way of float64."""
    size, step = b.shape[dims[1]], _EXACT_TERMS // taps
    if isinstance(size, int) and size <= step:
        return product(a, b).int()
    if not (step and isinstance(size, int) and isinstance(a.shape[dims[0]], int)):
        return product(a.double(), b.double()).int()
    parts = [
        product(*pair).int() for pair in zip(a.split(step, dims[0]), b.split(step, dims[1]), strict=True)
    ]
    return sum(parts[1:], parts[0])


def _matmul_integer(
    a: Tensor, b: Operand, a_zero: Operand | None = None, b_zero: Operand | None = None
) -> Tensor:
    left, right = _centred(a, a_zero, -2), _centred(b, b_zero, -1)
    return _exactly(torch.matmul, left, right, (-1, -min(right.dim(), 2)))


def _convolve(x: Tensor, weight: Tensor, group: int = 1, **attributes: Any) -> Tensor:
    windows, zeros = Windows.of(weight, **attributes), [0] * (x.dim() - 2)
    ends = windows.ends(x)
    is_even = all(isinstance(before, int) and before == after for before, after in ends)
    x, pads = (x, [before for before, _ in ends]) if is_even else (padded(x, ends, 0), zeros)
    return torch.convolution(x, weight, None, windows.strides, pads, windows.dilations, False, zeros, group)


def _conv_integer(
    x: Tensor,
    weight: Operand,
    x_zero: Operand | None = None,
    weight_zero: Operand | None = None,
    **attributes: Any,
) -> Tensor:
    image, filters = _centred(x, x_zero, 1), _centred(weight, weight_zero, 0)
    convolve: Callable[[Tensor, Tensor], Tensor] = partial(_convolve, **attributes)
    taps = filters[0, 0].numel()
    if (groups := attributes.get("group", 1)) == 1 or filters[0].numel() <= _EXACT_TERMS:
        return _exactly(convolve, image, filters, (1, 1), taps)
    by_group = image.unflatten(1, (groups, -1))
    return _exactly(lambda part, w: convolve(part.flatten(1, 2), w), by_group, filters, (2, 1), taps)


def integer_product(x: Tensor, *others: Operand | None, name: str, **attributes: Any) -> Tensor:
    product: Any = _conv_integer if name == "onnx.ConvInteger" else _matmul_integer
    return product(x, *others, **attributes)


def qlinear_matmul(
    a: Tensor,
    a_scale: Operand,
    a_zero: Operand,
    b: Operand,
    b_scale: Operand,
    b_zero: Operand,
    scale: Operand,
    zero: Operand,
    *,
    result: TensorType,
) -> Tensor:
    total = _centred(a, a_zero, -2) @ _centred(b, b_zero, -1)
    factors = [
        _spread(factor, total, axis) if factor.ndim < 2 else as_tensor(factor).float()
        for factor, axis in ((a_scale, -2), (b_scale, -1))
    ]
    return _rounded(
        total * (factors[0] * factors[1] / _spread(scale, total, 0)), _spread(zero, total, 0), result.dtype
    )


def qlinear_conv(
    x: Tensor,
    x_scale: Operand,
    x_zero: Operand,
    weight: Operand,
    weight_scale: Operand,
    weight_zero: Operand,
    scale: Operand,
    zero: Operand,
    bias: Operand | None = None,
    *,
    result: TensorType,
    **attributes: Any,
) -> Tensor:
    total = _convolve(_centred(x, x_zero, 1), _centred(weight, weight_zero, 0), **attributes)
    if bias is not None:
        total = total + _spread(bias, total, 1)
    scales = (x_scale, weight_scale, scale)
    if not all(isinstance(one, np.ndarray) for one in scales):
        x_scale, weight_scale, scale = map(as_tensor, scales)
    factor = _spread(x_scale * weight_scale / scale, total, 1)
    return _rounded(total * factor, _spread(zero, total, 1), result.dtype)
