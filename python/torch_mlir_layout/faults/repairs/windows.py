"""Pads, slices, scatters and transposed convolutions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import TensorType


def onnx_pad(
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
            return torch.where(
                constant_pad(torch.ones_like(x), widths, 0) != 0,
                constant_pad(x, widths, 0),
                value.reshape(()),
            )
        return constant_pad(x, widths, 0 if value is None or not value.size else value.item())
    for dim, (before, after) in ends.items():
        x = _extended(_cropped(x, dim, before, after), dim, max(before, 0), max(after, 0), mode)
    return x


def _cropped(x: Tensor, dim: int, before: int, after: int) -> Tensor:
    return (
        x
        if min(before, after) >= 0
        else torch.ops.aten.slice(x, dim, max(-before, 0), after if after < 0 else None)
    )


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


def constant_pad(x: Tensor, widths: list[int], value: Any) -> Tensor:
    """It pads before it crops, since one end may crop what the other has added."""
    if any(width > 0 for width in widths):
        x = torch.constant_pad_nd(x, [max(width, 0) for width in widths], value)
    for index in range(len(widths) // 2):
        x = _cropped(x, x.dim() - 1 - index, *widths[2 * index : 2 * index + 2])
    return x


def onnx_slice(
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


def onnx_conv_transpose(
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
    return _with_bias(constant_pad(whole, widths, 0), bias)


def _with_bias(image: Tensor, bias: Tensor | None) -> Tensor:
    return image if bias is None else image + bias.view(-1, *[1] * (image.dim() - 2))


def scatter(x: Tensor, dim: int, index: Tensor, source: Tensor, *rest: Any, name: str) -> Tensor:
    """Scatters into the part of `x` that the index covers."""
    dim %= max(x.dim(), 1)
    for other in range(x.dim()):
        size = index.shape[other]
        if _differ(size, source.shape[other]):
            source = source.narrow(other, 0, size)
        if other != dim and _differ(size, x.shape[other]):
            part, untouched = x.split([size, x.shape[other] - size], other)
            return torch.cat([scatter(part, dim, index, source, *rest, name=name), untouched], other)
    if name == "aten.scatter_reduce.two":
        return x.scatter_reduce(dim, index, source, rest[0], include_self=rest[1])
    return (x.scatter_add if name == "aten.scatter_add" else x.scatter)(dim, index, source)


def index_put(x: Tensor, indices: list[Tensor | None], values: Tensor, accumulates: bool) -> Tensor:
    """The indexed dims go first, where `values` has them."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    front = list(range(len(given)))
    return (
        x.movedim([*given], front).index_put((*given.values(),), values, accumulates).movedim(front, [*given])
    )


def _differ(size: int, other: int) -> bool:
    return isinstance(size, int) and isinstance(other, int) and size != other


def nothing(*_: Any, result: TensorType) -> Tensor:
    return torch.zeros([size or 0 for size in result.shape], dtype=result.dtype)


def onnx_pixel_shuffle(x: Tensor, *, blocksize: int, **_: Any) -> Tensor:
    blocks = x.unflatten(1, (-1, blocksize, blocksize)).permute(0, 1, 4, 2, 5, 3)
    return blocks.flatten(4, 5).flatten(2, 3)
