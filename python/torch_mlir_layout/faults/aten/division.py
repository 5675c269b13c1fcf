"""Remainders, and quotients that are rounded to whole numbers."""

import math

import numpy as np
import torch
from torch import Tensor

from ..fault import CannotRepair, TensorType


def _operands(
    x: Tensor, divisor: Tensor | np.ndarray | float, dtype: torch.dtype
) -> tuple[Tensor, Tensor | float]:
    """Both as `dtype` holds them, but in at least single precision. A constant of one entry is a number."""
    wide = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype
    if isinstance(divisor, np.ndarray):
        divisor = divisor.astype(np.float32) if divisor.dtype.name == "bfloat16" else divisor
        divisor = divisor.item() if divisor.size == 1 and divisor.ndim <= x.dim() else torch.tensor(divisor)
    if isinstance(divisor, Tensor):
        return x.to(wide), divisor.to(dtype).to(wide)
    return x.to(wide), torch.tensor(divisor, dtype=dtype).item()


def _has_the_other_sign(rest: Tensor, divisor: Tensor | float) -> Tensor:
    if isinstance(divisor, Tensor):
        return torch.where(divisor < 0, rest > 0, rest < 0)
    return rest > 0 if divisor < 0 else rest < 0


def _size_of(divisor: Tensor | float) -> Tensor | float:
    return divisor.abs() if isinstance(divisor, Tensor) else abs(divisor)


def _fmod(x: Tensor, divisor: Tensor | float) -> Tensor:
    if not x.is_floating_point():
        return x - torch.div(x, divisor, rounding_mode="trunc") * divisor
    rest = x.abs() % _size_of(divisor)
    return torch.where(x < 0, -rest, rest)


def fmod(x: Tensor, divisor: Tensor | np.ndarray | float, *, result: TensorType) -> Tensor:
    return _fmod(*_operands(x, divisor, result.dtype)).to(result.dtype)


def remainder_from_fmod(x: Tensor, divisor: Tensor | float) -> Tensor:
    """For a lowering that takes `%` for `fmod`."""
    rest = x % divisor
    return torch.where(_has_the_other_sign(rest, divisor), rest + divisor, rest)


def long_division(x: Tensor, divisor: Tensor | np.ndarray | float, *, result: TensorType) -> Tensor:
    """The remainder, by taking off the divisor times each power of two. Each such difference is exact."""
    x, by = _operands(x, divisor, result.dtype)
    if isinstance(by, Tensor):
        raise CannotRepair("its divisor is not one constant number")
    rest, multiples = x.abs(), [abs(by)]
    if not multiples[0] > 0:
        return (x * math.nan).to(result.dtype)
    while 2 * multiples[-1] <= torch.finfo(result.dtype).max:
        multiples.append(2 * multiples[-1])
    for multiple in reversed(multiples):
        rest = torch.where(rest >= multiple, rest - multiple, rest)
    rest = torch.where(x < 0, -rest, rest) + x * 0  # An infinity has no remainder.
    return torch.where(_has_the_other_sign(rest, by), rest + by, rest).to(result.dtype)


def floor_divide(x: Tensor, divisor: Tensor | np.ndarray | float, _: str, *, result: TensorType) -> Tensor:
    """Without its remainder, the dividend is a whole multiple but for rounding."""
    if not result.dtype.is_floating_point:
        x, by = _operands(x, divisor, result.dtype)
        quotient = torch.div(x, by, rounding_mode="trunc")
        return quotient - _has_the_other_sign(x - quotient * by, by).to(result.dtype)
    x, by = _operands(x, divisor, torch.promote_types(result.dtype, torch.float32))
    rest = _fmod(x, by)
    near = (x - rest) / by - _has_the_other_sign(rest, by).to(x.dtype)
    whole = near.floor() + (near - near.floor() > 0.5).to(x.dtype)
    if isinstance(by, Tensor):
        return torch.where(by == 0, x / by, whole).to(result.dtype)
    return (whole if by else x / by).to(result.dtype)


def trunc_divide(x: Tensor, divisor: Tensor | np.ndarray | float, _: str, *, result: TensorType) -> Tensor:
    """The nearest whole quotient, less one if it overshoots."""
    x, by = _operands(x, divisor, result.dtype)
    quotient = x / by
    size = quotient.abs()
    nearest = size.floor() + (size - size.floor() > 0.5).to(x.dtype)
    whole = nearest - (nearest * _size_of(by) > x.abs()).to(x.dtype)
    return torch.where(quotient < 0, -whole, whole).to(result.dtype)
