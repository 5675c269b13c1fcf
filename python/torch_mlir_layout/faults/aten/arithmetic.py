"""Pointwise ops and reductions."""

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
    return torch.where(wide.abs() < torch.finfo(wide.dtype).eps ** 0.25, near, far(wide)).to(x.dtype)


def expm1(x: Tensor) -> Tensor:
    return _series_near_zero(x, (1 / 2, 1 / 6), lambda x: x.exp() - 1)


def log1p(x: Tensor) -> Tensor:
    return _series_near_zero(x, (-1 / 2, 1 / 3), lambda x: (x + 1).log())


def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """Each step doubles the run of entries that are summed."""
    size = x.shape[dim] if x.dim() else 1
    for reach in (1 << step for step in range((size - 1).bit_length())):
        sums = x.narrow(dim, reach, size - reach).logaddexp(x.narrow(dim, 0, size - reach))
        x = torch.cat([x.narrow(dim, 0, reach), sums], dim)
    return x


def remainder(x: Tensor, divisor: Tensor | float) -> Tensor:
    rest = x % divisor
    return torch.where((rest != 0) & (rest.sign() * divisor < 0), rest + divisor, rest)


def floor_divide(x: Tensor, divisor: Tensor | float, _mode: str, *, result: TensorType) -> Tensor:
    """The nearest whole quotient, less one if it overshoots."""
    dtype = torch.promote_types(result.dtype, torch.float32)
    x = x.to(dtype)
    by = divisor.to(dtype) if isinstance(divisor, Tensor) else torch.tensor(divisor, dtype=dtype)
    nearest = (x / by).round()
    # Each half of the divisor's digits has an exact product with it.
    spread = by * (2.0 ** (27 if dtype == torch.float64 else 12) + 1)
    high = spread - (spread - by)
    rest = x - nearest * high - nearest * (by - high)
    return torch.where(torch.where(by < 0, -rest, rest) < 0, nearest - 1, nearest).to(result.dtype)


def equals_itself(x: Tensor, _same: Tensor) -> Tensor:
    return x >= -torch.inf


def threshold(x: Tensor, limit: float, value: float) -> Tensor:
    return x.masked_fill(x <= limit, value)


def instance_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *rest: Any) -> Tensor:
    _mean, _variance, uses_input_statistics, _momentum, epsilon, _cudnn = rest
    if not uses_input_statistics:
        raise CannotRepair("it uses its running statistics")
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
    _has_groups: bool,
) -> Tensor:
    if dropout:
        raise CannotRepair("it has dropout")
    q, k, v = map(widened, (query, key, value))
    if q.dim() > 2 and k.shape[-3] != q.shape[-3]:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.transpose(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        mask = torch.arange(q.shape[-2])[:, None] >= torch.arange(k.shape[-2])
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    is_hidden = scores.amax(-1, True) == -torch.inf
    return (scores.softmax(-1).masked_fill(is_hidden, 0) @ v).to(query.dtype)


def softshrink(x: Tensor, limit: float) -> Tensor:
    return x - x.clamp(-limit, limit)


def fmod(x: Tensor, divisor: Tensor | float) -> Tensor:
    return x - torch.div(x, divisor, rounding_mode="trunc") * divisor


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
