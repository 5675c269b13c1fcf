"""Pointwise ops and reductions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..fault import CannotRepair, TensorType


def widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def cast_through_int32(x: Tensor | np.ndarray, *_: Any, result: TensorType) -> Tensor:
    if isinstance(x, np.ndarray):
        return torch.tensor(x.astype(np.int32 if x.dtype == np.uint8 else np.float32)).to(result.dtype)
    # The mask undoes the sign of an int8, and keeps the casts from being joined.
    return ((x.to(torch.int8) if x.dtype == torch.uint8 else x).int() & 255).to(result.dtype)


def _series_near_zero(x: Tensor, factors: tuple[float, float], far: Callable[[Tensor], Tensor]) -> Tensor:
    wide = x if x.dtype == torch.float64 else x.float()
    near = wide * (1 + wide * (factors[0] + wide * factors[1]))
    return torch.where(wide.abs() < torch.finfo(wide.dtype).eps ** 0.25, near, far(wide)).to(
        torch.result_type(x, 1.0)
    )


def expm1(x: Tensor) -> Tensor:
    return _series_near_zero(x, (1 / 2, 1 / 6), lambda x: x.exp() - 1)


def log1p(x: Tensor) -> Tensor:
    return _series_near_zero(x, (-1 / 2, 1 / 3), lambda x: (x + 1).log())


def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    """Two equal infinities have no difference."""
    gap = (a - b).abs().masked_fill(a == b, 0)
    return torch.where(a > b, a, b) + (-gap).exp().log1p()


def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """Each step doubles the run of entries that are summed."""
    size = x.shape[dim] if x.dim() else 1
    for reach in (1 << step for step in range((size - 1).bit_length())):
        sums = logaddexp(x.narrow(dim, reach, size - reach), x.narrow(dim, 0, size - reach))
        x = torch.cat([x.narrow(dim, 0, reach), sums], dim)
    return x


def shift(x: Tensor, count: Tensor | float, *, name: str, result: TensorType) -> Tensor:
    """A count outside the width shifts every bit out."""
    wide, is_right = torch.promote_types(result.dtype, torch.int32), "right" in name or "rshift" in name
    x, width = x.to(result.dtype).to(wide), 8 * wide.itemsize
    is_plain = isinstance(count, int) and 0 <= count < width
    count = count.to(result.dtype).to(wide) if isinstance(count, Tensor) else torch.tensor(count, dtype=wide)
    is_outside = (count < 0) | (count >= width)
    if is_plain:
        x = (torch.bitwise_right_shift if is_right else torch.bitwise_left_shift)(x, count)
    elif is_right:
        x = torch.bitwise_right_shift(x, count.masked_fill(is_outside, width - 1))
    else:
        x = torch.bitwise_left_shift(x, count.masked_fill(is_outside, 0)).masked_fill(is_outside, 0)
    return x.to(result.dtype)


def broadcast_shift(x: Tensor, count: Tensor, *, name: str, result: TensorType) -> Tensor:
    return shift(
        x.to(result.dtype).expand(torch.broadcast_shapes(x.shape, count.shape)),
        count,
        name=name,
        result=result,
    )


def boolean_sum(x: Tensor, *rest: Any, name: str) -> Tensor:
    if name == "aten.add.Scalar":
        return x.logical_or(torch.tensor(all(rest)))
    dims, keeps_dims = rest[:2] if name == "aten.sum.dim_IntList" else (None, False)
    return x.bool().int().sum(dims, keeps_dims) > 0


def root(x: Tensor, exponent: float) -> Tensor:
    return x.sqrt() if exponent > 0 else x.rsqrt()


def power(base: Tensor | float, exponent: Tensor | float, *, result: TensorType) -> Tensor:
    """For a lowering whose power takes only finite operands and a positive base."""
    x, y = (
        operand.to(result.dtype) if isinstance(operand, Tensor) else torch.tensor(operand, dtype=result.dtype)
        for operand in (base, exponent)
    )
    size, is_finite = x.abs(), y.abs() < torch.inf

    def rounded(value: Tensor) -> Tensor:
        """A whole power of a whole number is whole, so that a cast of 2**4 does not give 15."""
        if any(not isinstance(number, Tensor) and number % 1 for number in (base, exponent)):
            return value
        is_whole = (x.floor() == x) & (y.abs().floor() == y) & (value * torch.finfo(value.dtype).eps < 1)
        return torch.where(is_whole, (value + 0.5).floor(), value)

    if not isinstance(base, Tensor) and 0 < base < torch.inf and base != 1:
        return torch.where(is_finite, rounded(x ** y.masked_fill(~is_finite, 1)), (y * math.log(base)).exp())
    is_plain = (size > 0) & (size < torch.inf)
    plain = rounded(size.masked_fill(~is_plain, 1) ** y.masked_fill(~is_finite, 1))
    value = torch.where(is_plain & is_finite, plain, (y * size.log()).exp())
    value = value.masked_fill((y == 0) | (x == 1) | ((x == -1) & (y.abs() == torch.inf)), 1)
    is_whole = y.floor() == y
    is_negative = (x < 0) | (x.reciprocal() < 0)  # So is -0.
    value = torch.where(is_negative & is_whole & ((y * 0.5).floor() * 2 < y), -value, value)
    return value.masked_fill((x < 0) & is_plain & ~is_whole, torch.nan)


def vector_norm(
    x: Tensor,
    order: float,
    dims: list[int] | None,
    keeps_dims: bool,
    _dtype: int | None,
    *,
    result: TensorType,
) -> Tensor:
    sizes, dims = x.to(result.dtype).abs(), dims or list(range(x.dim()))
    if math.isinf(order):
        return (sizes.amax if order > 0 else sizes.amin)(dims, keeps_dims)
    if order == 0:
        return (sizes != 0).to(result.dtype).sum(dims, keeps_dims)
    return (sizes**order).sum(dims, keeps_dims) ** (1 / order)


def extreme_and_index(x: Tensor, dim: int, keeps_dim: bool, *, name: str) -> tuple[Tensor, Tensor]:
    """The index of the first NaN, if there is one."""
    values, indices = (x.max if "max" in name else x.min)(dim, keeps_dim)
    has_nan, first = (x != x).int().max(dim, keeps_dim)
    return values.masked_fill(has_nan > 0, torch.nan), torch.where(has_nan > 0, first, indices)


def kth_value(x: Tensor, k: int, dim: int, keeps_dim: bool) -> list[Tensor]:
    if not x.dim():
        return [x.clone(), torch.zeros((), dtype=torch.int64)]
    return [part.narrow(dim, k - 1, 1) if keeps_dim else part.select(dim, k - 1) for part in x.sort(dim)]


def times_zero(a: Tensor, b: Tensor | float, *, result: TensorType) -> Tensor:
    zero, nan = (torch.tensor(number, dtype=result.dtype) for number in (0, torch.nan))
    return torch.where((a.to(result.dtype) + b).abs() < torch.inf, zero, nan)


def isclose(a: Tensor, b: Tensor, rtol: float, atol: float, nans_are_equal: bool) -> Tensor:
    is_same = (a == b) | ((a != a) & (b != b)) if nans_are_equal and a.is_floating_point() else a == b
    a, b = (x if x.is_floating_point() else x.float() for x in (a, b))
    error = (a - b).abs()
    return is_same | ((error <= atol + (rtol * b).abs()) & (error < torch.inf))


def logit(x: Tensor, eps: float | None) -> Tensor:
    z = widened(x) if x.is_floating_point() else x.float()
    if eps is not None and eps >= 0:
        z = z.masked_fill(z > 1 - eps, 1 - eps).masked_fill(z < eps, eps)
    return (z / (1 - z)).log().to(x.dtype if x.is_floating_point() else z.dtype)


def equals_itself(x: Tensor, _same: Tensor) -> Tensor:
    return x >= -torch.inf


def threshold(x: Tensor, limit: Tensor | float, value: float) -> Tensor:
    return x.masked_fill(x <= limit, value)


def instance_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> Tensor:
    mean, variance, uses_input_statistics, _momentum, epsilon, _cudnn = rest
    if not uses_input_statistics:
        return torch.nn.functional.batch_norm(x, mean, variance, weight, bias, eps=epsilon)
    return normalize_instances(x, weight, bias, epsilon)


def normalize_instances(x: Tensor, weight: Tensor | None, bias: Tensor | None, epsilon: float) -> Tensor:
    dims, spread = list(range(2, x.dim())), [-1] + [1] * (x.dim() - 2)
    wide = widened(x)
    centred = wide - wide.mean(dims, True)
    normal = centred * ((centred * centred).mean(dims, True) + epsilon).rsqrt()
    normal = normal if weight is None else normal * weight.view(spread)
    return (normal if bias is None else normal + bias.view(spread)).to(x.dtype)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    has_groups: bool,
) -> Tensor:
    if dropout:
        raise CannotRepair("it has dropout")
    q, k, v = map(widened, (query, key, value))
    if has_groups:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.transpose(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        mask = torch.arange(q.shape[-2])[:, None] >= torch.arange(k.shape[-2])
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    is_hidden = scores.amax(-1, True) == -torch.inf
    return (scores.softmax(-1).masked_fill(is_hidden, 0) @ v).to(query.dtype)


def polar(size: Tensor, angle: Tensor) -> Tensor:
    return torch.polar(*torch.broadcast_tensors(size, angle))


def lerp(start: Tensor, end: Tensor, weight: Tensor | float, *, result: TensorType) -> Tensor:
    """It starts from the nearer end."""
    start, end = widened(start), widened(end)
    share: Tensor | float
    if not isinstance(weight, Tensor):
        nearer, share = (start, weight) if abs(weight) < 0.5 else (end, weight - 1)
    else:
        is_small, weight = weight.abs() < 0.5, widened(weight)
        nearer, share = start.where(is_small, end), weight.where(is_small, weight - 1)
    return (nearer + (end - start) * share).to(result.dtype)


def tanh_backward(gradient: Tensor, tanh: Tensor) -> Tensor:
    return gradient * (1 - tanh * tanh)


def threshold_backward(gradient: Tensor, x: Tensor, limit: float) -> Tensor:
    return torch.where(x <= limit, 0, gradient)


def hardshrink(x: Tensor, limit: float) -> Tensor:
    return x.masked_fill(x.abs() <= limit, 0)


def softshrink(x: Tensor, limit: float) -> Tensor:
    return x - x.clamp(-limit, limit)


def extreme(a: Tensor, b: Tensor, *, name: str) -> Tensor:
    """`maximum` and `minimum` keep a NaN, and `fmax` and `fmin` pass over it."""
    wins = a > b if "max" in name else a < b
    return torch.where(wins | (b != b if name.startswith("aten.f") else a != a), a, b)


def clamp(
    x: Tensor, low: Tensor | float | None, high: Tensor | float | None, *, result: TensorType
) -> Tensor:
    x = x.to(result.dtype)
    for bound, extreme in ((low, torch.maximum), (high, torch.minimum)):
        if bound is not None:
            limit = bound.to(x.dtype) if isinstance(bound, Tensor) else torch.tensor(bound, dtype=x.dtype)
            x = extreme(limit, x)
    return x


def copysign(x: Tensor, sign: Tensor, *, result: TensorType) -> Tensor:
    return x.to(result.dtype).copysign(sign)
