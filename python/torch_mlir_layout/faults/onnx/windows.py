"""ONNX's pads and transposed convolutions, and the pads of every op that has windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..aten.windows import constant_pad, cropped
from ..fault import CannotRepair

Ints = Sequence[int]
Ends = list[tuple[Any, Any]]
"""The pads before and after each spatial dim, which may be symbolic."""


class Windows(NamedTuple):
    """The attributes that convolutions and pools share."""

    kernel_shape: Ints
    strides: Ints
    dilations: Ints
    pads: Ints
    auto_pad: str

    @classmethod
    def of(
        cls,
        weight: Tensor | None = None,
        *,
        kernel_shape: Ints = (),
        strides: Ints = (),
        dilations: Ints = (),
        pads: Ints = (),
        auto_pad: str = "NOTSET",
    ) -> "Windows":
        """Fills in the defaults. The kernel of a convolution is by default that of its `weight`."""
        kernel = kernel_shape or weight.shape[2:]  # type: ignore[union-attr]
        ones, pads = [1] * len(kernel), pads if pads and auto_pad != "VALID" else [0, 0] * len(kernel)
        return cls(kernel, strides or ones, dilations or ones, pads, auto_pad)

    def ends(self, x: Tensor) -> Ends:
        rank = len(self.kernel_shape)
        if not self.auto_pad.startswith("SAME"):
            return list(zip(self.pads[:rank], self.pads[rank:], strict=True))
        ends = []
        for size, taps, stride, dilation in zip(
            x.shape[2:], self.kernel_shape, self.strides, self.dilations, strict=True
        ):
            reach = (taps - 1) * dilation
            # torch-mlir has no remainder of sizes.
            total = reach - (size - 1 - (size - 1) // stride * stride) if reach and stride > 1 else reach
            if reach and reach < stride - 1:
                if not isinstance(total, int):
                    raise CannotRepair("its strides skip entries of a dynamic size, with `auto_pad`")
                total = max(total, 0)
            before = (total + (self.auto_pad == "SAME_LOWER")) // 2
            ends.append((before, total - before))
        return ends


def padded(x: Tensor, ends: Ends, fill: float) -> Tensor:
    """A pad that is symbolic is not negative. One that is a negative number crops."""
    widths = [width for pair in reversed(ends) for width in pair]
    if symbolic := [width for width in widths if not isinstance(width, int)]:
        for width in symbolic:
            torch._check(width >= 0)
        x = torch.constant_pad_nd(x, [0 if isinstance(width, int) else width for width in widths], fill)
    return constant_pad(x, [width if isinstance(width, int) else 0 for width in widths], fill)


def pad(
    x: Tensor,
    pads: Tensor | np.ndarray,
    value: Tensor | np.ndarray | None = None,
    axes: np.ndarray | None = None,
    *,
    mode: str = "constant",
) -> Tensor:
    dims = range(x.dim()) if axes is None else (axes % x.dim()).tolist()
    if isinstance(pads, Tensor):
        if mode == "constant":
            raise CannotRepair("only a run can tell its pads")
        for index, dim in enumerate(dims):
            x = _gathered(x, dim, pads[index], pads[len(dims) + index], mode)
        return x
    ends = {dim: (int(a), int(b)) for dim, a, b in zip(dims, *pads.reshape(2, -1), strict=True) if a or b}
    if mode == "constant":
        widths = [width for dim in reversed(range(x.dim())) for width in ends.get(dim, (0, 0))]
        if isinstance(value, Tensor):
            is_inside = constant_pad(torch.ones_like(x), widths, 0) != 0
            return torch.where(is_inside, constant_pad(x, widths, 0), value.reshape(()))
        return constant_pad(x, widths, 0 if value is None or not value.size else value.item())
    for dim, (before, after) in ends.items():
        if isinstance(x.shape[dim], int) or mode == "edge":
            x = _extended(cropped(x, dim, before, after), dim, max(before, 0), max(after, 0), mode)
        else:  # The pad may be wider than the tensor.
            x = _gathered(x, dim, before, after, mode)
    return x


def _gathered(x: Tensor, dim: int, before: Any, after: Any, mode: str) -> Tensor:
    """Each width is a number or a tensor. What is cropped is not there to be repeated."""
    count = before + after + x.shape[dim]
    count = count.item() if isinstance(count, Tensor) else count
    torch._check(count >= 0)
    before, after = (torch.as_tensor(width) for width in (before, after))
    size = before.clamp(max=0) + after.clamp(max=0) + x.shape[dim]
    positions = torch.arange(count) - before.clamp(min=0)
    if mode == "edge":
        positions = torch.minimum(positions.clamp(min=0), size - 1)
    elif mode == "wrap":
        positions = positions % size
    else:
        period = (2 * size - 2).clamp(min=1)
        positions = torch.minimum(positions % period, -positions % period)
    return x.index_select(dim, positions - before.clamp(max=0))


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


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    **windows: Any,
) -> Tensor:
    kernel, strides, dilations, pads, auto_pad = Windows.of(weight, **windows)
    rank, zeros = len(kernel), [0] * len(kernel)
    widths: list[int] = []
    for dim, (stride, extra) in enumerate(zip(strides, output_padding or zeros, strict=True)):
        before, after = pads[dim::rank]
        overhang = (kernel[dim] - 1) * dilations[dim] + 1 + extra - stride
        if output_shape and not isinstance(x.shape[2 + dim], int):
            raise CannotRepair("it has an `output_shape` for a dynamic size")
        if output_shape or auto_pad.startswith("SAME"):
            total = overhang + (x.shape[2 + dim] * stride - output_shape[dim - rank] if output_shape else 0)
            before = max(total // 2 if auto_pad == "SAME_UPPER" else total - total // 2, 0)
            after = total - before if output_shape else max(total, 0) - before
        widths[:0] = -before, extra - after
    whole = torch.convolution(x, weight, None, strides, zeros, dilations, True, zeros, group)
    image = constant_pad(whole, widths, 0)
    return image if bias is None else image + bias.view(-1, *[1] * rank)
