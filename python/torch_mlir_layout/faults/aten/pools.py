"""Pools whose windows overhang the input, differ in size, or have three dims."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ... import operators
from ..fault import CannotRepair, TensorType
from .windows import constant_pad

Ints = list[int]


def padded(
    x: Tensor, counts: Any, kernel: Ints, strides: Ints, pads: Ints, dilations: Ints, fill: float
) -> Tensor:
    """Pad or crop so that exactly `counts` windows fit. `pads` are those before each dim."""
    if None in counts:
        raise CannotRepair("it pools a dynamic size")
    widths: Ints = []
    for size, count, taps, stride, before, dilation in zip(
        x.shape[-len(kernel) :], counts, kernel, strides, pads, dilations, strict=True
    ):
        widths[:0] = before, (count - 1) * stride + (taps - 1) * dilation + 1 - before - size
    return constant_pad(x, widths, fill)


def max_with_ceil_mode(
    x: Tensor, kernel: Ints, strides: Ints, pads: Ints, dilations: Ints, _: bool, *, result: TensorType
) -> Tensor:
    rank, strides = len(kernel), strides or kernel
    fill = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    x = padded(x, result.shape[-rank:], kernel, strides, pads[:rank], dilations, fill)
    return (F.max_pool1d, F.max_pool2d, F.max_pool3d)[rank - 1](x, kernel, strides, 0, dilations)


def max_with_indices(x: Tensor, kernel: Ints, strides: Ints, *rest: Any, name: str) -> tuple[Tensor, Tensor]:
    """Plain pools find the values, and the last NaN of each window."""
    rank, windows = 1 if "1d" in name else 2, (kernel, strides or kernel, *rest)
    plain, indexed = (getattr(torch.ops.aten, f"max_pool{rank}d{end}") for end in ("", "_with_indices"))
    positions = torch.arange(math.prod(x.shape[-rank:])).view(x.shape[-rank:]).double()
    last_nan = plain(positions.where(x.isnan(), -1), *windows)
    # A window of minus infinities would get the index 0.
    _, indices = indexed(x.clamp(min=torch.finfo(x.dtype).min), *windows)
    return plain(x, *windows), last_nan.long().where(last_nan >= 0, indices)


def max_by_taps(
    x: Tensor,
    kernel: Ints,
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    _: bool,
    *,
    result: TensorType,
    name: str,
) -> tuple[Tensor, Tensor]:
    """Along one dim at a time, from the last, which finds the first maximum or the last NaN of a window."""
    rank = int(name.partition("pool")[2][0])
    kernel, strides, pads, dilations = (
        (one * rank)[:rank] for one in (kernel, strides or kernel, pads, dilations)
    )
    counts: Any = result.shape[-rank:]
    values = padded(x, counts, kernel, strides, pads, dilations, 0)
    for size, count, taps, stride, dilation, before in zip(
        x.shape[-rank:], counts, kernel, strides, dilations, pads, strict=True
    ):
        if not taps_counted(size, count, taps, stride, dilation, (before, 0), False).all():
            raise CannotRepair("one of its windows has only padding, and so no index")
    indices = torch.arange(math.prod(x.shape[-rank:]), dtype=torch.int32).view(x.shape[-rank:])
    indices = padded(indices, counts, kernel, strides, pads, dilations, -1).expand(values.shape)
    for dim in range(-1, -rank - 1, -1):
        (best, at), *others = (
            [
                torch.ops.aten.slice(
                    one, dim, start, start + (counts[dim] - 1) * strides[dim] + 1, strides[dim]
                )
                for one in (values, indices)
            ]
            for start in range(0, kernel[dim] * dilations[dim], dilations[dim])
        )
        for value, index in others:
            wins = (index >= 0) & ((at < 0) | (value > best) | (value != value))
            best, at = value.where(wins, best), index.where(wins, at)
        values, indices = best, at
    return values.clone(), indices.long()


def adaptive(x: Tensor, sizes: Ints, *, name: str) -> Tensor:
    """Along one dim at a time, which leaves a few slices in place of a gather for each tap."""
    reduce = torch.amax if "max" in name else torch.mean
    pooled = x.float() if x.is_floating_point() and x.itemsize < 4 else x
    for dim, new in enumerate(sizes, x.dim() - len(sizes)):
        old = x.shape[dim]
        if isinstance(new, int) and new == 1:
            pooled = reduce(pooled, dim, True) if not isinstance(old, int) or old > 1 else pooled
        elif not isinstance(old, int) or not isinstance(new, int):
            pooled = _gathered_windows(pooled, dim, new, "max" in name)
        elif old % new:
            bounds = [(index * old // new, -(-(index + 1) * old // new)) for index in range(new)]
            pooled = torch.cat([reduce(pooled.narrow(dim, a, b - a), dim, True) for a, b in bounds], dim)
        elif old > new:
            pooled = reduce(pooled.unflatten(dim, (new, -1)), dim + 1)
    return pooled.to(x.dtype).clone()


def _gathered_windows(x: Tensor, dim: int, new: int, takes_the_max: bool) -> Tensor:
    """Gathers as many entries for each window as the longest can have."""
    old, counts = x.shape[dim], torch.arange(new)[:, None]
    starts = torch.div(counts * old, new, rounding_mode="trunc")
    ends = torch.div((counts + 1) * old + (new - 1), new, rounding_mode="trunc")
    positions = starts + torch.arange((old + 2 * new - 2) // new)
    taps = torch.ops.aten.index(x, [*[None] * dim, torch.minimum(positions, ends - 1)])
    if takes_the_max:
        return taps.amax(dim + 1)
    spread = (..., *[None] * (x.dim() - 1 - dim))
    sums = taps.masked_fill((positions >= ends)[spread], 0).sum(dim + 1)
    return sums / (ends - starts).squeeze(1)[spread]


def average_by_planes(
    x: Tensor,
    kernel: Ints,
    strides: Ints,
    pads: Ints,
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
    *,
    result: TensorType,
) -> Tensor:
    """Each plane is pooled, and then the planes, with channels last throughout."""
    if None in result.shape:
        raise CannotRepair("it pools a dynamic size")
    kernel, strides, pads = ((values * 3)[:3] for values in (kernel, strides or kernel, pads))
    counts: Any = result.shape[-3:]

    def pool(image: Tensor, dims: slice, unpooled: int) -> Tensor:
        taps, steps = ([*values[dims], *[1] * unpooled] for values in (kernel, strides))
        wanted = [*counts[dims], *image.shape[2:3] * unpooled]
        whole = padded(image.permute(0, 3, 1, 2), wanted, taps, steps, [*pads[dims], 0][:2], [1, 1], 0)
        return F.avg_pool2d(whole, taps, steps).permute(0, 2, 3, 1)

    channels, depth, height, width = x.shape[-4:]
    planes = pool(x.movedim(-4, -1).reshape(-1, height, width, channels), slice(1, 3), 0)
    means = pool(planes.reshape(-1, depth, counts[1] * counts[2], channels), slice(1), 1)
    means = means.reshape(*x.shape[:-4], *counts, channels).movedim(-1, -4)
    for dim, (size, count) in enumerate(zip(x.shape[-3:], counts, strict=True)):
        taps = taps_counted(size, count, kernel[dim], strides[dim], 1, (pads[dim], pads[dim]), counts_pads)
        if divisor is None and (taps != kernel[dim]).any():
            means = means * torch.tensor(kernel[dim] / taps, dtype=x.dtype).view(-1, *[1] * (2 - dim))
    return means if divisor is None else means * (math.prod(kernel) / divisor)


def average(
    x: Tensor, kernel: Ints, strides: Ints, pads: Ints, *settings: Any, name: str, result: TensorType
) -> Tensor:
    """An image is a volume of one plane."""
    if name.endswith("3d"):
        return average_by_planes(x, kernel, strides, pads, *settings, result=result)
    kernel, strides, pads = ((values * 2)[:2] for values in (kernel, strides or kernel, pads))
    deep = result._replace(shape=(*result.shape[:-2], 1, *result.shape[-2:]))
    lists = [1, *kernel], [1, *strides], [0, *pads]
    return average_by_planes(x.unsqueeze(-3), *lists, *settings, result=deep).squeeze(-3)


def taps_counted(
    size: int, count: int, taps: int, stride: int, dilation: int, pads: Sequence[int], counts_pads: object
) -> np.ndarray:
    """What an average divides each window along one dim by."""
    positions = np.add.outer(np.arange(count) * stride, np.arange(taps) * dilation) - pads[0]
    low, high = (-pads[0], size + pads[1]) if counts_pads else (0, size)
    return ((low <= positions) & (positions < high)).sum(1)


def with_its_strides(x: Tensor, kernel: Ints, _: Ints, *settings: Any, name: str) -> Any:
    return operators.call(name, [x, kernel, kernel, *settings])


def as_one_row(x: Tensor, kernel: Ints, strides: Ints, pads: Ints, *rest: Any, name: str) -> Tensor:
    windows = x.unsqueeze(-2), [1, *kernel], [1, *(strides or kernel)], [0, *pads]
    if name == "aten.avg_pool1d":
        return F.avg_pool2d(*windows, *rest).squeeze(-2)
    return F.max_pool2d(*windows, [1, *rest[0]], rest[1]).squeeze(-2)


def in_a_batch(x: Tensor, *settings: Any, name: str) -> list[Tensor]:
    pooled = operators.call(name, [x[None], *settings])
    return [one[0] for one in ([pooled] if isinstance(pooled, Tensor) else pooled)]
