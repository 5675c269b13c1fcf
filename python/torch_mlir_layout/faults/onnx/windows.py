"""ONNX's pads, slices, pools and transposed convolutions."""

import math
from itertools import product
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..aten.pools import padded, taps_counted
from ..aten.windows import constant_pad, cropped
from ..fault import CannotRepair, TensorType


def pad(
    x: Tensor,
    pads: np.ndarray,
    value: Tensor | np.ndarray | None = None,
    axes: np.ndarray | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    dims = range(x.dim()) if axes is None else axes % x.dim()
    ends = {
        int(dim): (int(a), int(b)) for dim, a, b in zip(dims, *pads.reshape(2, -1), strict=True) if a or b
    }
    if mode == "constant":
        widths = [width for dim in reversed(range(x.dim())) for width in ends.get(dim, (0, 0))]
        if isinstance(value, Tensor):
            is_inside = constant_pad(torch.ones_like(x), widths, 0) != 0
            return torch.where(is_inside, constant_pad(x, widths, 0), value.reshape(()))
        return constant_pad(x, widths, 0 if value is None or not value.size else value.item())
    for dim, (before, after) in ends.items():
        x = _extended(cropped(x, dim, before, after), dim, max(before, 0), max(after, 0), mode)
    return x


def _extended(x: Tensor, dim: int, before: int, after: int, mode: str) -> Tensor:
    size, cut = x.shape[dim], torch.ops.aten.slice
    if mode == "edge":
        parts = [cut(x, dim, 0, 1)] * before, [cut(x, dim, -1)] * after
    elif isinstance(size, int) and max(before, after) > size - (mode == "reflect"):
        return x.index_select(dim, torch.tensor(np.pad(np.arange(size), (before, after), mode)))  # type: ignore[call-overload]
    elif mode == "wrap":
        parts = [cut(x, dim, -before)] if before else [], [cut(x, dim, 0, after)] if after else []
    else:
        first = [cut(x, dim, 1, before + 1).flip(dim)] if before else []
        parts = first, [cut(x, dim, -after - 1, -1).flip(dim)] if after else []
    return torch.cat([*parts[0], x, *parts[1]], dim)


def strided_slice(
    x: Tensor, starts: np.ndarray, ends: np.ndarray, axes: np.ndarray | None, steps: np.ndarray
) -> Tensor:
    for dim, start, end, step in zip(
        range(len(starts)) if axes is None else axes, starts, ends, steps, strict=True
    ):
        dim, start, end, step = int(dim), int(start), int(end), int(step)
        if step < 0:
            # Position p of the tensor is -1 - p of its mirror image.
            size = x.shape[dim]
            start = max(start, -size) if isinstance(size, int) else start
            x, start, end, step = x.flip(dim), -1 - start, -1 - end, -step
        x = torch.ops.aten.slice(x, dim, max(start, -(2**62)), max(end, -(2**62)), step)
    return x


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    group: int = 1,
    output_shape: list[int] | None = None,
    **lists: list[int],
) -> Tensor:
    rank = x.dim() - 2
    strides, dilations = (lists.get(name, [1] * rank) for name in ("strides", "dilations"))
    extras, pads = lists.get("output_padding", [0] * rank), lists.get("pads", [0] * 2 * rank)
    widths: list[int] = []
    for dim, (stride, extra) in enumerate(zip(strides, extras, strict=True)):
        before, after = (0, 0) if auto_pad == "VALID" else pads[dim::rank]
        overhang = (weight.shape[2 + dim] - 1) * dilations[dim] + 1 + extra - stride
        if output_shape or auto_pad.startswith("SAME"):
            total = overhang + (x.shape[2 + dim] * stride - output_shape[dim - rank] if output_shape else 0)
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            after = total - before if output_shape else max(total, 0) - before
        widths[:0] = -before, extra - after
    zeros = [0] * rank
    whole = torch.convolution(x, weight, None, strides, zeros, dilations, True, zeros, group)
    image = constant_pad(whole, widths, 0)
    return image if bias is None else image + bias.view(-1, *[1] * rank)


def pixel_shuffle(x: Tensor, *, blocksize: int, **_: Any) -> Tensor:
    blocks = x.unflatten(1, (-1, blocksize, blocksize)).permute(0, 1, 4, 2, 5, 3)
    return blocks.flatten(4, 5).flatten(2, 3)


def average_pool(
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
        raise CannotRepair("it has `auto_pad` with `ceil_mode` or `dilations`")
    wide = x.float() if x.itemsize < 4 else x
    wide = wide.abs() ** p if name == "onnx.LpPool" else wide
    terms = padded(wide, counts, kernel_shape, strides, pads[:rank], dilations, 0)
    if max(dilations) == 1:
        pool = (F.avg_pool1d, F.avg_pool2d, F.avg_pool3d)[rank - 1]
        total = pool(terms, kernel_shape, strides) * math.prod(kernel_shape)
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
        window = kernel_shape[dim], strides[dim], dilations[dim], pads[dim::rank]
        sizes = np.multiply.outer(sizes, taps_counted(size, counts[dim], *window, count_include_pad))
    return (total / torch.tensor(np.maximum(sizes, 1), dtype=total.dtype)).to(x.dtype)
