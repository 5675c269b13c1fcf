"""ONNX's pointwise ops, reductions and norms."""

import numpy as np
import torch
from torch import Tensor

from ..aten.arithmetic import normalize_instances, widened
from ..fault import CannotRepair


def log_sum_exp(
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


def integer_power(x: Tensor, exponent: np.ndarray) -> Tensor:
    if (exponent != exponent.round()).any() or (exponent < 0).any():
        raise CannotRepair("an exponent is no natural number")
    exponents = exponent.astype(np.int64)
    power = torch.ones_like(x) * torch.ones(exponents.shape, dtype=x.dtype)
    for bit in range(int(exponents.max()).bit_length()):
        x = x * x if bit else x
        power = torch.where(torch.tensor(exponents >> bit & 1 == 1), power * x, power)
    return power


def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    wide = widened(x)
    norm = wide.abs().sum(axis, True) if p == 1 else (wide * wide).sum(axis, True).sqrt()
    return (wide / torch.where(norm == 0, 1, norm)).to(x.dtype)


def lrn(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1) -> Tensor:
    wide = widened(x)
    squares = torch.constant_pad_nd(wide * wide, [0, 0] * (x.dim() - 2) + [(size - 1) // 2, size // 2])
    terms = [squares.narrow(1, first, x.shape[1]) for first in range(size)]
    return (wide * (bias + alpha / size * sum(terms[1:], terms[0])) ** -beta).to(x.dtype)


def last_extreme(x: Tensor, *, name: str, axis: int = 0, keepdims: int = 1, **_: int) -> Tensor:
    first = (torch.argmax if name == "onnx.ArgMax" else torch.argmin)(x.flip(axis), axis, bool(keepdims))
    return -first + (x.shape[axis] - 1)


def instance_norm(x: Tensor, weight: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return normalize_instances(x, weight, bias, epsilon)
