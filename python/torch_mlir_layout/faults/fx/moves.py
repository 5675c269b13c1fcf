"""Scatters, gathers and distances that torch-mlir lacks, and for which PyTorch has only kernels."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._prims_common import is_contiguous_or_false
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._python_dispatch import _disable_current_modes

from ..aten.arithmetic import widened
from ..fault import TOSA, Stage, fault
from .ordering import MOST_COMPARED


@fault(Stage.DECOMPOSITIONS, "aten.index_reduce")
def index_reduce(x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, **keywords: Any) -> Tensor:
    """torch-mlir lacks this op."""
    if not x.dim():
        return index_reduce(x[None], 0, index, source.reshape(1), reduce, **keywords)[0]
    places = index.long().reshape(-1)[(..., *[None] * (x.dim() - 1 - dim % x.dim()))].expand(source.shape)
    return x.scatter_reduce(dim, places, source, reduce, **keywords)


@fault(Stage.DECOMPOSITIONS, "aten.scatter.reduce aten.scatter.value_reduce")
def reducing_scatter(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str) -> Tensor:
    """torch-mlir lacks these ops."""
    source = source if isinstance(source, Tensor) else torch.full_like(index, source, dtype=x.dtype)
    return x.scatter_reduce(dim, index, source, "sum" if reduce == "add" else "prod")


@fault(Stage.DECOMPOSITIONS, "aten.scatter.src aten.scatter_add aten.scatter_reduce.two", output_types=[TOSA])
def scatter_by_comparing(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str = "",
    *,
    include_self: bool = True,
    name: str,
) -> Any:
    """torch-mlir has no lowering for these, and TOSA's scatter may not write one position twice."""
    if not x.dim() or not index.dim():
        old, index, source = map(torch.atleast_1d, (x, index, source))
        return scatter_by_comparing(
            old, 0, index, source, reduce, include_self=include_self, name=name
        ).reshape(x.shape)
    if not isinstance(count := x.numel() * index.shape[dim], int) or count > MOST_COMPARED or not count:
        return NotImplemented
    source, dim = source[tuple(map(slice, index.shape))], dim % x.dim()
    widths = [
        n
        for axis in reversed(range(x.dim()))
        for n in (0, (x.shape[axis] - index.shape[axis]) * (axis != dim))
    ]
    places = torch.constant_pad_nd(index, widths, -1).movedim(dim, -1).unsqueeze(-2)
    values = widened(torch.constant_pad_nd(source, widths)).movedim(dim, -1)
    hits, old = places == torch.arange(x.shape[dim])[:, None], widened(x).movedim(dim, -1)
    counts, reduce = hits.sum(-1), "sum" if name.endswith("add") else reduce
    if not reduce:
        last = torch.where(hits, torch.arange(values.shape[-1]), 0).amax(-1)
        new = values.gather(-1, last)
    elif reduce in ("amax", "amin"):
        # Any value that is written there can stand in for those that are not.
        extreme, stand_in = getattr(torch, reduce), values.gather(-1, hits.int().argmax(-1))
        new = extreme(values.unsqueeze(-2).where(hits, stand_in[..., None]), -1)
        new = extreme(torch.stack([new, old]), 0) if include_self else new
    elif reduce == "prod":
        new = torch.where(hits, values.unsqueeze(-2), 1).prod(-1) * (old if include_self else 1)
    else:
        new = torch.where(hits, values.unsqueeze(-2), 0).sum(-1) + (old if include_self else 0)
        if reduce == "mean":
            rounding = None if x.is_floating_point() else "floor"
            new = torch.div(new, (counts + include_self).clamp(min=1), rounding_mode=rounding)
    return new.to(x.dtype).where(counts > 0, old.to(x.dtype)).movedim(-1, dim)


@fault(Stage.DECOMPOSITIONS, "aten.gather")
def gather_of_a_scalar(x: Tensor, dim: int, index: Tensor, **_: Any) -> Any:
    """torch-mlir has no lowering if the tensor or the index has rank 0."""
    if x.dim() and index.dim():
        return NotImplemented
    return torch.atleast_1d(x).gather(0, torch.atleast_1d(index)).reshape(index.shape)


@fault(Stage.DECOMPOSITIONS, "aten.put")
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """torch-mlir lacks this op."""
    places, flat = index.reshape(-1), x.reshape(-1)
    places = torch.where(places < 0, places + x.numel(), places)
    return (flat.scatter_add if accumulate else flat.scatter)(0, places, source.reshape(-1)).reshape(x.shape)


@fault(Stage.DECOMPOSITIONS, "aten.masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """torch-mlir mistakes the shape of a mask that broadcasts."""
    x, mask = torch.broadcast_tensors(x, mask)
    # The zero is read until the mask first holds, so the source may be empty.
    places, source = mask.reshape(-1).long().cumsum(0), torch.cat([source.new_zeros(1), source.flatten()])
    return source[places].reshape(x.shape).where(mask, x)


@fault(Stage.DECOMPOSITIONS, "aten._cdist_forward aten._pdist_forward")
def distances(x: Tensor, *rest: Any, name: str) -> Tensor:
    """torch-mlir lacks these ops."""
    if "cdist" in name:
        gaps, p = x.unsqueeze(-2) - rest[0].unsqueeze(-3), rest[1]
    else:
        with _disable_current_modes():
            first, second = (side.clone() for side in torch.triu_indices(x.shape[0], x.shape[0], 1))
        gaps, p = x[first] - x[second], rest[0] if rest else 2
    if p == 0:
        return (gaps != 0).to(x.dtype).where(gaps == gaps, gaps).sum(-1)
    if p == math.inf and "cdist" in name:  # Only this kernel passes over a NaN.
        gaps = gaps.where(gaps == gaps, 0)
    return gaps.abs().amax(-1) if p == math.inf else gaps.abs().pow(p).sum(-1).pow(1 / p)


@fault(Stage.DECOMPOSITIONS, "aten.diagonal_scatter")
def diagonal_scatter(x: Tensor, values: Tensor, offset: int = 0, first: int = 0, second: int = 1) -> Tensor:
    """torch-mlir lacks this op, and PyTorch's decomposition ends in a view with strides."""
    planes = x.movedim((first, second), (-2, -1))
    rows, columns = torch.arange(planes.shape[-2])[:, None], torch.arange(planes.shape[-1])
    before = max(-offset, 0)
    by_row = torch.constant_pad_nd(values, (before, planes.shape[-2]))[..., : planes.shape[-2], None]
    return by_row.to(x.dtype).where(columns - rows == offset, planes).movedim((-2, -1), (first, second))


@fault(Stage.DECOMPOSITIONS, "aten.select_scatter")
def write_at_a_computed_position(x: Tensor, values: Tensor, dim: int, index: Any) -> Any:
    """PyTorch's decomposition asks for the sign of the position, which in a tensor only a call can tell."""
    if not free_unbacked_symbols(index):
        return decomposition_table[torch.ops.aten.select_scatter.default](x, values, dim, index)
    places = [None] * (dim % x.dim()) + [torch.full((1,), index, dtype=torch.int64)]
    return torch.ops.aten.index_put(x, places, values.to(x.dtype).unsqueeze(dim))


@fault(Stage.DECOMPOSITIONS, "aten.empty_strided")
def empty_strided(size: Any, _strides: Any, *, dtype: torch.dtype | None = None, **_: Any) -> Tensor:
    """torch-mlir has no lowering for this op, in which the decomposition of `block_diag` ends."""
    return torch.empty(size, dtype=dtype)


@fault(Stage.DECOMPOSITIONS, "aten.unbind_copy.int")
def unbind_copy(x: Tensor, dim: int = 0) -> list[Tensor]:
    """torch-mlir has no lowering for this op."""
    return [part.clone() for part in x.unbind(dim)]


@fault(Stage.DECOMPOSITIONS, "aten.split_with_sizes")
def split_at_dynamic_sizes(x: Tensor, sizes: list[int], dim: int = 0) -> Any:
    """torch-mlir splits only at sizes that are constants."""
    if all(isinstance(size, int) for size in sizes):
        return NotImplemented
    return [torch.ops.aten.slice(x, dim, sum(sizes[:at]), sum(sizes[: at + 1])) for at in range(len(sizes))]


@fault(Stage.DECOMPOSITIONS, "aten.view")
def view_of_other_strides(x: Tensor, size: list[int]) -> Any:
    """PyTorch's decomposition of attention has other strides than its kernel, so a later view may fail."""
    if is_contiguous_or_false(x):
        return NotImplemented
    try:
        with disable_proxy_modes_tracing():
            x.view(size)
    except (RuntimeError, ValueError):
        return x.clone(memory_format=torch.contiguous_format).view(size)
    return NotImplemented
