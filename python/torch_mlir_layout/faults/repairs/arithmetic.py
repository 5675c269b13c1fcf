"""Pointwise ops and reductions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ..fault import CannotRepair
from . import TensorType

_HALVES = (torch.float16, torch.bfloat16)
_BYTES = (torch.uint8, torch.int8, torch.int16)


def in_float32(*operands: Any, op: Callable[..., Any], result: TensorType) -> Any:
    wide = tree_map_only(Tensor, lambda x: x.float() if x.dtype in _HALVES else x, operands)
    return tree_map_only(Tensor, lambda x: x.to(result.dtype) if x.is_floating_point() else x, op(*wide))


def _widened(x: Tensor | np.ndarray) -> Tensor:
    """The lowering reads a uint8 as an int8."""
    if isinstance(x, np.ndarray):
        return torch.tensor(x.astype(np.int32) if x.dtype.kind in "iu" and x.itemsize < 4 else x)
    return x.to(torch.int8).int() & 255 if x.dtype == torch.uint8 else x.int() if x.dtype in _BYTES else x


def in_int32(*operands: Tensor | np.ndarray, op: Callable[..., Any], result: TensorType) -> Any:
    results = op(*tree_map_only((Tensor, np.ndarray), _widened, operands))
    first, *others = results if isinstance(results, tuple) else (results,)
    return _narrowed(first, result.dtype), others


def _narrowed(x: Tensor, dtype: torch.dtype) -> Tensor:
    # Were the casts joined, a float would saturate as an int8.
    return (x.int() & 255 if dtype == torch.uint8 and x.is_floating_point() else x).to(dtype)


def cast_through_int32(x: Tensor | np.ndarray, *_: Any, result: TensorType) -> Tensor:
    return _narrowed(_widened(x), result.dtype)


def pool_bytes(x: Tensor, *window: Any, op: Callable[..., Any]) -> Tensor:
    """TOSA pools int8 and floats alone."""
    return _narrowed(op(_widened(x).float(), *window), x.dtype)


def reduce_booleans(x: Tensor, *rest: Any, op: Callable[..., Any]) -> Any:
    results = op(x.to(torch.int32), *rest)
    first, *others = results if isinstance(results, tuple) else (results,)
    return first != 0 if first.dtype == torch.int32 else first, others


def onnx_log_sum_exp(
    x: Tensor,
    given: np.ndarray | None = None,
    *,
    axes: list[int] | None = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Tensor:
    dims = axes or ([] if given is None else given.tolist())
    if noop_with_empty_axes and not dims:
        return x
    wide = x if x.dtype == torch.float64 else x.float()
    return wide.logsumexp(dims or list(range(x.dim())), bool(keepdims)).to(x.dtype)


def onnx_integer_power(x: Tensor, exponent: np.ndarray) -> Tensor:
    if (exponent != exponent.round()).any() or (exponent < 0).any():
        raise CannotRepair("an exponent is no natural number")
    exponents = exponent.astype(np.int64)
    power = torch.ones_like(x) * torch.ones(exponents.shape, dtype=x.dtype)
    for bit in range(int(exponents.max()).bit_length()):
        x = x * x if bit else x
        power = torch.where(torch.tensor(exponents >> bit & 1 == 1), power * x, power)
    return power


def fmod(x: Tensor, divisor: Tensor | float) -> Tensor:
    return x - torch.div(x, divisor, rounding_mode="trunc") * divisor


def maximum(a: Tensor, b: Tensor) -> Tensor:
    return torch.where((a > b) | (a != a), a, b)


def minimum(a: Tensor, b: Tensor) -> Tensor:
    return torch.where((a < b) | (a != a), a, b)


def clamp(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def onnx_is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    found = [
        x == sign * torch.inf for sign, wanted in ((-1, detect_negative), (1, detect_positive)) if wanted
    ]
    return found[0] | found[-1] if found else torch.zeros_like(x, dtype=torch.bool)


def onnx_lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    wide = x.float() if x.dtype in _HALVES else x
    norm = wide.abs().sum(axis, True) if p == 1 else (wide * wide).sum(axis, True).sqrt()
    return (wide / torch.where(norm == 0, 1, norm)).to(x.dtype)


def onnx_lrn(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Tensor:
    wide = x.float() if x.dtype in _HALVES else x
    squares = torch.constant_pad_nd(wide * wide, [0, 0] * (x.dim() - 2) + [(size - 1) // 2, size // 2])
    terms = [squares.narrow(1, first, x.shape[1]) for first in range(size)]
    return (wide * (bias + alpha / size * sum(terms[1:], terms[0])) ** -beta).to(x.dtype)
