"""Pads, slices, scatters, transposed convolutions and empty tensors."""

from typing import Any

import torch
from torch import Tensor

from ..fault import CannotRepair, TensorType
from .arithmetic import widened


def cropped(x: Tensor, dim: int, before: int, after: int) -> Tensor:
    if min(before, after) >= 0:
        return x
    return torch.ops.aten.slice(x, dim, max(-before, 0), after if after < 0 else None)


def constant_pad(x: Tensor, widths: list[int], value: Any) -> Tensor:
    """It pads before it crops, since one end may crop what the other has added."""
    if any(width > 0 for width in widths):
        x = torch.constant_pad_nd(x, [max(width, 0) for width in widths], value)
    for index in range(len(widths) // 2):
        x = cropped(x, x.dim() - 1 - index, *widths[2 * index : 2 * index + 2])
    return x


def pad_by_joining(x: Tensor, widths: list[int], value: Any) -> Tensor:
    for index, width in enumerate(widths):
        if width:
            dim = x.dim() - 1 - index // 2
            edge = x.new_full([*x.shape[:dim], width, *x.shape[dim + 1 :]], value)
            x = torch.cat([x, edge] if index % 2 else [edge, x], dim)
    return x


def only_padding(x: Tensor, widths: list[int], value: Any) -> Tensor:
    sizes = list(x.shape)
    for index, width in enumerate(widths):
        sizes[-1 - index // 2] += width
    return torch.full(sizes, value, dtype=x.dtype)


def edge_pad(x: Tensor, widths: list[int], *, name: str) -> Tensor:
    for index in range(len(widths) // 2):
        dim, (before, after) = x.dim() - 1 - index, widths[2 * index : 2 * index + 2]
        last, places = x.shape[dim] - 1, torch.arange(x.shape[dim] + before + after) - before
        mirrored = -(places.abs() - last).abs() + last
        x = x.index_select(dim, mirrored if "reflection" in name else places.clamp(0, last))
    return x


def slice_in_two(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    """Without its last entry, the slice spans a multiple of its step."""
    first, *_, last = [*range(x.shape[dim])[start:end:step]] * 2
    tail = x.narrow(dim, last, 1)
    return torch.cat([torch.ops.aten.slice(x, dim, first, last, step), tail], dim) if first < last else tail


def broadcast_choice(condition: Tensor, chosen: Any, other: Any) -> Tensor:
    condition, *_ = torch.broadcast_tensors(
        condition, *(one for one in (chosen, other) if isinstance(one, Tensor))
    )
    return torch.where(condition, chosen, other)


def overlapping_sums(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    _transposed: bool,
    extras: list[int],
    groups: int,
) -> Tensor:
    """A transposed convolution that computes each tap at each entry, and adds those up where they land."""
    kernel, rank = weight.shape[2:], weight.dim() - 2
    filters = widened(weight).flatten(1).unflatten(0, (groups, -1)).mT.flatten(0, 1)
    taps = (torch.conv1d, torch.conv2d, torch.conv3d)[rank - 1](
        widened(x), filters[(..., *[None] * rank)], groups=groups
    )
    for axis in reversed(range(rank)):
        stride, pad, dilation, extra = (
            (one * rank)[axis] for one in (strides, pads, dilations, extras or [0])
        )
        later, added = (
            [0, 0] * (rank - 1 - axis),
            (kernel[axis] - 1) * dilation + 1 - stride - 2 * pad + extra,
        )
        if stride > 1:
            spaced = torch.constant_pad_nd(taps.unsqueeze(3 + axis), [*later, 0, stride - 1])
            taps = spaced.flatten(2 + axis, 3 + axis)
        terms = [
            constant_pad(tap, [*later, index * dilation - pad, added - index * dilation + pad], 0)
            for index, tap in enumerate(taps.unflatten(1, (-1, kernel[axis])).unbind(2))
        ]
        taps = sum(terms[1:], terms[0])
    return (taps if bias is None else taps + bias[(..., *[None] * rank)]).to(x.dtype)


def by_planes(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: list[int],
    pads: list[int],
    dilations: list[int],
    *rest: Any,
) -> Tensor:
    """A convolution of three dims as a sum of ones of two, whose batch is the planes that a tap meets."""
    (stride, *strides), (pad, *pads), (dilation, *dilations) = (
        (one * 3)[:3] for one in (strides, pads, dilations)
    )
    planes, taps = constant_pad(widened(x).movedim(2, 1), [0] * 6 + [pad] * 2, 0), weight.shape[2]
    terms = []
    for tap, filters in enumerate(widened(weight).unbind(2)):
        met = planes[:, tap * dilation : (tap + 1 - taps) * dilation or None : stride]
        terms.append(torch.conv2d(met.flatten(0, 1), filters, None, strides, pads, dilations, rest[-1]))
    total = sum(terms[1:], terms[0]).unflatten(0, met.shape[:2]).movedim(1, 2)
    return (total if bias is None else total + bias[:, None, None, None]).to(x.dtype)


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


def masked_write(x: Tensor, indices: list[Tensor | None], values: Tensor, accumulates: bool) -> Tensor:
    """Chooses between the old and the new at each position, so that no size depends on the mask."""
    (first, given), *others = ((dim, index) for dim, index in enumerate(indices) if index is not None)
    if others:
        raise CannotRepair("it has other indices beside its mask")
    mask, after = given.bool(), x.dim() - first - given.dim()
    along = values.dim() - 1 - after
    if along >= 0 and not (isinstance(values.shape[along], int) and values.shape[along] == 1):
        positions = (mask.flatten().cumsum(0) - 1).clamp(min=0).view(mask.shape)
        padded = torch.constant_pad_nd(values, [0, 0] * after + [0, 1])  # It may be empty.
        values = torch.ops.aten.index(padded, [*[None] * along, positions])
    elif along >= 0:
        values = values[(*[slice(None)] * along, *[None] * (mask.dim() - 1))]
    return torch.where(mask[(..., *[None] * after)], x + values if accumulates else values, x).to(x.dtype)


def masked_read(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    places: list[Tensor | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        places += index.nonzero().unbind(1) if index is not None and is_mask else [index]
    return torch.ops.aten.index(x, places)


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    return masked_read(x.reshape(-1), [mask.reshape(-1)])


def sort(x: Tensor, dim: int, descending: bool) -> Any:
    from ..fx.ordering import sorting_network

    return sorting_network(x, dim, descending)


def _differ(size: int, other: int) -> bool:
    return isinstance(size, int) and isinstance(other, int) and size != other


def nothing(*_: Any, result: TensorType) -> Tensor:
    return torch.zeros([size or 0 for size in result.shape], dtype=result.dtype)
