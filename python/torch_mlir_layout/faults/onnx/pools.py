"""ONNX's pools. Each pads first, so that its windows fit."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..aten.arithmetic import widened
from ..aten.pools import taps_counted
from .windows import Windows, padded


class _Axis(NamedTuple):
    """How the windows lie along one dim. The size and the pads may be symbolic."""

    size: Any
    taps: int
    stride: int
    dilation: int
    before: Any
    after: Any
    overhang: Any
    """How far the last window may reach past the input."""

    @property
    def count(self) -> Any:
        return (
            self.before + self.size + self.overhang - (self.taps - 1) * self.dilation - 1
        ) // self.stride + 1


def _axes(x: Tensor, ceil_mode: int = 0, **attributes: Any) -> list[_Axis]:
    windows, axes = Windows.of(**attributes), []
    for size, taps, stride, dilation, (before, after) in zip(
        x.shape[2:], windows.kernel_shape, windows.strides, windows.dilations, windows.ends(x), strict=True
    ):
        reach = (taps - 1) * dilation
        # With `ceil_mode` a window may end anywhere, but has to start within the input.
        is_rounded_up = ceil_mode and not windows.auto_pad.startswith("SAME")
        axis = _Axis(
            size,
            taps,
            stride,
            dilation,
            before,
            after,
            min(after + stride - 1, reach) if is_rounded_up else after,
        )
        if isinstance(size, int):  # TOSA wants nothing left over.
            axis = axis._replace(overhang=(axis.count - 1) * stride + reach + 1 - before - size)
        axes.append(axis)
    return axes


def _fitted(x: Tensor, axes: Sequence[_Axis], fill: float) -> Tensor:
    return padded(x, [(axis.before, axis.overhang) for axis in axes], fill)


def _taps(x: Tensor, axes: Sequence[_Axis]) -> Iterator[Tensor]:
    """For each position in a window, its entry in every window."""
    cuts = [
        [slice(tap * a.dilation, (tap + 1 - a.taps) * a.dilation or None, a.stride) for tap in range(a.taps)]
        for a in axes
    ]
    return (x[:, :, *cut] for cut in product(*cuts))


def _sums(x: Tensor, axes: Sequence[_Axis]) -> Tensor:
    terms = _fitted(x, axes, 0)
    _, kernel, strides, dilations, *_ = zip(*axes, strict=True)
    if max(dilations) > 1:
        first, *others = _taps(terms, axes)
        return sum(others, first)
    return (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[len(axes) - 1](terms, kernel, strides) * math.prod(
        kernel
    )


def average_pool(x: Tensor, *, count_include_pad: int = 0, **windows: Any) -> Tensor:
    axes = _axes(x, **windows)
    means, static = _sums(widened(x), axes), np.ones(())
    for dim, a in enumerate(axes, 2):
        if isinstance(a.size, int):
            counted = taps_counted(
                a.size, a.count, a.taps, a.stride, a.dilation, (a.before, a.after), count_include_pad
            )
        else:
            positions = torch.arange(means.shape[dim])[:, None] * a.stride + torch.arange(a.taps) * a.dilation
            low, high = (
                (0, a.size + a.before + a.after) if count_include_pad else (a.before, a.size + a.before)
            )
            inside = ((positions >= low) & (positions < high)).to(means.dtype).sum(1).clamp(min=1)
            means, counted = means / inside[:, *[None] * (x.dim() - 1 - dim)], np.ones(1)
        static = np.multiply.outer(static, counted)
    return (means / torch.tensor(np.maximum(static, 1), dtype=means.dtype)).to(x.dtype)


def lp_pool(x: Tensor, *, p: int = 2, **windows: Any) -> Tensor:
    return (_sums(widened(x).abs() ** p, _axes(x, **windows)) ** (1 / p)).to(x.dtype)


def max_pool(x: Tensor, *, has_indices: bool = False, storage_order: int = 0, **windows: Any) -> list[Tensor]:
    axes = _axes(x, **windows)
    _, kernel, strides, dilations, *_ = zip(*axes, strict=True)
    # Only bytes are pooled among the integers, and float32 holds them.
    values = _fitted(x if x.is_floating_point() else x.float(), axes, -math.inf)
    if not has_indices:
        pool: Any = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[len(axes) - 1]
        return [pool(values, kernel, strides, 0, dilations).to(x.dtype)]
    # An index counts through the whole tensor. `storage_order` reverses the dims of a plane.
    spatial = range(2, x.dim())
    positions = torch.zeros((), dtype=torch.int64)
    for dim in (0, 1, *(spatial[::-1] if storage_order else spatial)):
        positions = positions * x.shape[dim] + torch.arange(x.shape[dim])[:, *[None] * (x.dim() - 1 - dim)]
    (best, index), *others = zip(_taps(values, axes), _taps(_fitted(positions, axes, -1), axes), strict=True)
    for value, position in others:
        wins = (value > best) | (index < 0)
        best, index = value.where(wins, best), position.where(wins, index)
    return [best.to(x.dtype), index]


def max_pool_with_indices(x: Tensor, **attributes: Any) -> list[Tensor]:
    return max_pool(x, has_indices=True, **attributes)


def max_unpool(x: Tensor, indices: Tensor, shape: np.ndarray | None = None, **windows: Any) -> Tensor:
    kernel, strides, _, pads, _ = Windows.of(**windows)
    sizes = [*x.shape[:2]] + [
        (size - 1) * stride + taps - sum(pads[dim :: len(kernel)])
        for dim, (size, taps, stride) in enumerate(zip(x.shape[2:], kernel, strides, strict=True))
    ]
    sizes = sizes if shape is None else shape.tolist()
    return x.new_zeros(math.prod(sizes)).scatter(0, indices.flatten(), x.flatten()).view(sizes)
