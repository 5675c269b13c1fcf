"""Pointwise ops and reductions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from . import TensorType

_HALVES = (torch.float16, torch.bfloat16)
_BYTES = (torch.uint8, torch.int8, torch.int16)


def decomposed(*operands: Any, op: Callable[..., Any]) -> Any:
    """As PyTorch's own table of decompositions has it."""
    return op(*operands)


def in_float32(*operands: Any, op: Callable[..., Any], result: TensorType) -> Any:
    wide = tree_map_only(Tensor, lambda x: x.float() if x.dtype in _HALVES else x, operands)
    return tree_map_only(Tensor, lambda x: x.to(result.dtype) if x.is_floating_point() else x, op(*wide))


def _widened(x: Tensor) -> Tensor:
    """The lowering reads a uint8 as an int8."""
    return x.to(torch.int8).int() & 255 if x.dtype == torch.uint8 else x.int() if x.dtype in _BYTES else x


def in_int32(*operands: Any, op: Callable[..., Any], result: TensorType) -> Any:
    results = op(*tree_map_only(Tensor, _widened, operands))
    first, *others = results if isinstance(results, tuple) else (results,)
    return first.to(result.dtype), others


def cast_through_int32(x: Tensor, *_: Any, result: TensorType) -> Tensor:
    return (_widened(x) if x.dtype == torch.uint8 else x.int()).to(result.dtype)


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
