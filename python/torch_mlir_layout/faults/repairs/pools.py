"""Pools whose last window overhangs the input."""

import math
from itertools import product
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import CannotRepair
from . import TensorType
from .windows import constant_pad


def _padded(
    x: Tensor,
    counts: Any,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    fill: float,
) -> Tensor:
    """So that exactly `counts` windows fit. `pads` are those before each dim."""
    if None in counts:
        raise CannotRepair("it pools a dynamic size")
    widths: list[int] = []
    for size, count, taps, stride, before, dilation in zip(
        x.shape[-len(kernel) :], counts, kernel, strides, pads, dilations, strict=True
    ):
        widths[:0] = before, (count - 1) * stride + (taps - 1) * dilation + 1 - before - size
    return constant_pad(x, widths, fill)


def max_with_ceil_mode(
    x: Tensor,
    kernel: list[int],
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    _: bool,
    *,
    result: TensorType,
) -> Tensor:
    rank, strides = len(kernel), strides or kernel
    fill = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    x = _padded(x, result.shape[-rank:], kernel, strides, pads[:rank], dilations, fill)
    return (F.max_pool1d, F.max_pool2d, F.max_pool3d)[rank - 1](x, kernel, strides, 0, dilations)


def onnx_average(
    x: Tensor,
    *,
    name: str,
    result: TensorType,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    count_include_pad: int = 0,
    p: int = 2,
    **lists: Any,
) -> Tensor:
    rank = len(kernel_shape)
    counts: Any = result.shape[2:]
    strides, dilations = (lists.get(key, [1] * rank) for key in ("strides", "dilations"))
    pads = lists.get("pads", [0] * 2 * rank)
    if auto_pad.startswith("SAME"):
        raise CannotRepair("it has both `auto_pad` and `ceil_mode`")
    wide = x.float() if x.itemsize < 4 else x
    terms = _padded(
        wide.abs() ** p if name == "onnx.LpPool" else wide,
        counts,
        kernel_shape,
        strides,
        pads[:rank],
        dilations,
        0,
    )
    if max(dilations) == 1:
        total = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[rank - 1](
            terms, kernel_shape, strides
        ) * math.prod(kernel_shape)
    else:
        cuts: list[list[Any]] = [
            [slice(tap * dilation, tap * dilation + (count - 1) * stride + 1, stride) for tap in range(taps)]
            for taps, dilation, count, stride in zip(kernel_shape, dilations, counts, strides, strict=True)
        ]
        first, *others = (terms[:, :, *cut] for cut in product(*cuts))
        total = sum(others, first)
    if name == "onnx.LpPool":
        return (total ** (1 / p)).to(x.dtype)
    sizes = np.ones(())
    for dim, size in enumerate(x.shape[2:]):
        before, after = pads[dim::rank]
        positions = np.add.outer(
            np.arange(counts[dim]) * strides[dim], np.arange(kernel_shape[dim]) * dilations[dim]
        )
        low, high = (0, before + size + after) if count_include_pad else (before, before + size)
        sizes = np.multiply.outer(sizes, ((low <= positions) & (positions < high)).sum(1))
    return (total / torch.tensor(np.maximum(sizes, 1), dtype=total.dtype)).to(x.dtype)
