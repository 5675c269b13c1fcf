"""Sorts, scans and searches that torch-mlir lacks."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..aten.arithmetic import widened
from ..fault import LINALG, STABLEHLO, TOSA, Stage, fault

# A search with no loop compares each value with each entry.
MOST_COMPARED = 2**24
# The top few are sought among the blocks of so many entries that have the largest maxima.
_BLOCK = 32


def sorting_network(x: Tensor, dim: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """A stable sort with no loop, in steps that each order pairs of entries. NaNs are the largest."""
    if not x.dim():
        return x.clone(), torch.zeros((), dtype=torch.int64)
    if not isinstance(count := x.shape[dim], int):
        raise ValueError("a median, a mode, or a sort on this output needs a static length")
    if not count:
        return x.clone(), torch.zeros_like(x, dtype=torch.int64)
    rows, width = x.movedim(dim, -1), 1 << max(count - 1, 0).bit_length()
    keys = rows.float() if rows.itemsize < 4 else rows
    # These decide among equal keys, so they also set apart infinities, NaNs and the padding.
    ties = torch.arange(count, dtype=torch.int32) + torch.full_like(keys, width, dtype=torch.int32)
    if keys.is_floating_point():
        ties = torch.where(keys != keys, ties + (-width if descending else width), ties)
        keys = keys.masked_fill(keys != keys, math.inf)
    if descending:
        keys = -keys if keys.is_floating_point() else -1 - keys
    if width > count:
        keys = torch.cat([keys, keys.amax(-1, True).expand(*keys.shape[:-1], width - count)], -1)
        ties = F.pad(ties, (0, width - count), value=3 * width)
    for run in range(width.bit_length() - 1):
        for step in reversed(range(run + 1)):
            keys, ties = _ordered_pairs(keys, ties, 1 << step, is_mirrored=step == run)
    indices = (ties.reshape(*rows.shape[:-1], width)[..., :count] & width - 1).long()
    return rows.gather(-1, indices).movedim(-1, dim), indices.movedim(-1, dim)


def _ordered_pairs(keys: Tensor, ties: Tensor, distance: int, is_mirrored: bool) -> list[Tensor]:
    """Two sorted runs merge if the second is mirrored, and then pairs at halving distances are ordered."""
    halves = [x.reshape(-1, 2 * distance).split(distance, 1) for x in (keys, ties)]
    (a, b), (i, j) = halves = [
        (low, high.flip(1) if is_mirrored and distance > 1 else high) for low, high in halves
    ]
    stays = (a < b) | ((a == b) & (i < j))
    return [torch.cat([low.where(stays, high), high.where(stays, low)], 1) for low, high in halves]


@fault(Stage.DECOMPOSITIONS, "aten.sort.stable")
def stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """torch-mlir lacks this op."""
    return sorting_network(x, dim, descending) if stable else torch.sort(x, dim, descending)


@fault(Stage.DECOMPOSITIONS, "aten.sort.stable", output_types=[LINALG])
def stable_sort_of_any_length(
    x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False
) -> Any:
    """torch-mlir lacks this op for a dynamic length too. Its plain sort swaps no equal entries."""
    needs_a_network = stable and (not x.dim() or isinstance(x.shape[dim], int))
    return sorting_network(x, dim, descending) if needs_a_network else torch.sort(x, dim, descending)


def gains_by_blocks(count: Any, k: Any) -> bool:
    return isinstance(count, int) and isinstance(k, int) and 0 < 8 * _BLOCK * k <= count


def top_by_blocks(x: Tensor, k: int, dim: int) -> tuple[Tensor, Tensor]:
    """The k largest entries all lie in the k blocks with the largest maxima, or past the last whole block."""
    rows, count = x.movedim(dim, -1), x.shape[dim]
    if not gains_by_blocks(count, k):
        values, indices = rows.sort(-1, True)
        return values[..., :k].movedim(-1, dim), indices[..., :k].movedim(-1, dim)
    whole = count - count % _BLOCK
    blocks = top_by_blocks(rows[..., :whole].unflatten(-1, (-1, _BLOCK)).amax(-1), k, -1)[1].sort(-1)[0]
    places = (blocks[..., None] * _BLOCK + torch.arange(_BLOCK)).flatten(-2)
    if whole < count:
        places = torch.cat([places, torch.arange(whole, count) + torch.zeros_like(places[..., :1])], -1)
    values, chosen = top_by_blocks(rows.gather(-1, places), k, -1)
    return values.movedim(-1, dim), places.gather(-1, chosen).movedim(-1, dim)


@fault(Stage.DECOMPOSITIONS, "aten.topk", output_types=[LINALG])
def top_few(x: Tensor, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Any:
    """torch-mlir sorts all the entries."""
    is_long = x.dim() and gains_by_blocks(x.shape[dim], k)
    return top_by_blocks(x, k, dim) if largest and is_long else NotImplemented


def _taken(pair: Any, dim: int, places: Tensor, keepdim: bool) -> tuple[Tensor, ...]:
    return tuple(
        part.gather(dim, places) if keepdim else part.gather(dim, places).squeeze(dim) for part in pair
    )


@fault(Stage.DECOMPOSITIONS, "aten.median.default aten.median.dim aten.nanmedian.default aten.nanmedian.dim")
def median(x: Tensor, dim: int | None = None, keepdim: bool = False, *, name: str) -> Any:
    """torch-mlir lacks these ops."""
    if dim is None:
        if 0 in (size for size in x.shape if isinstance(size, int)):
            raise ValueError("an empty tensor has no median")
        return median(x.flatten(), 0, name=name)[0]
    if not x.dim():
        return sorting_network(x)
    numbers = (x == x).sum(dim, True)
    places = (numbers - 1).clamp(min=0) >> 1
    # Unless NaNs are passed over, the first of them is the result.
    places = places if "nan" in name else torch.where(numbers < x.shape[dim], numbers, places)
    return _taken(sorting_network(x, dim), dim, places, keepdim)


@fault(Stage.DECOMPOSITIONS, "aten.mode")
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """torch-mlir lacks this op.

    It is the smallest of the commonest values, where that comes last.
    """
    if not x.dim():
        return sorting_network(x)
    values, indices = (part.movedim(dim, -1) for part in sorting_network(x, dim))
    places = torch.arange(x.shape[dim])
    is_new = torch.cat(
        [torch.ones_like(values[..., :1], dtype=torch.bool), values[..., 1:] != values[..., :-1]], -1
    )
    (starts,) = _scan(lambda a, b: [a.maximum(b)], -1, places * is_new)
    lengths = places - starts
    last = torch.where(lengths == lengths.amax(-1, True), places, x.shape[dim]).amin(-1, True)
    return _taken((values.movedim(-1, dim), indices.movedim(-1, dim)), dim, last.movedim(-1, dim), keepdim)


@fault(Stage.DECOMPOSITIONS, "aten.mode", output_types=[LINALG])
def mode_with_a_nan(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """PyTorch's answer for a row with a NaN is an accident of its sort, so such a call must fail."""
    if x.is_floating_point() and x.dim():
        torch.ops.aten._assert_async.msg((x == x).all(), "aten.mode has a NaN among its entries")
    return mode(x, dim, keepdim)


@fault(Stage.DECOMPOSITIONS, "aten.kthvalue", output_types=[TOSA, STABLEHLO])
def kth_value_by_sort(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """torch-mlir has no lowering for it."""
    pair = sorting_network(x, dim)
    return tuple(
        p if not x.dim() else p.narrow(dim, k - 1, 1) if keepdim else p.select(dim, k - 1) for p in pair
    )


def _scan(combine: Callable[..., Any], dim: int, *parts: Tensor) -> tuple[Tensor, ...]:
    """Each step combines an entry with the one that lies twice as far back as in the step before."""
    if not isinstance(count := parts[0].shape[dim], int):
        raise ValueError("this scan needs a static length")
    for distance in (1 << step for step in range(max(count - 1, 0).bit_length())):
        earlier, later = ([x.narrow(dim, start, count - distance) for x in parts] for start in (0, distance))
        pairs = zip(parts, combine(*earlier, *later), strict=True)
        parts = tuple(torch.cat([old.narrow(dim, 0, distance), new], dim) for old, new in pairs)
    return tuple(x.clone() for x in parts)


@fault(Stage.DECOMPOSITIONS, "aten.cummax aten.cummin")
def running_extreme(x: Tensor, dim: int, *, name: str) -> Any:
    """torch-mlir lacks these ops."""

    def combine(a: Tensor, i: Tensor, b: Tensor, j: Tensor) -> tuple[Tensor, Tensor]:
        takes_the_later = (b != b) | (b >= a if "max" in name else b <= a)
        return b.where(takes_the_later, a), j.where(takes_the_later, i)

    if not x.dim():
        return sorting_network(x)
    places = torch.arange(x.shape[dim])[(..., *[None] * (x.dim() - 1 - dim % x.dim()))]
    return _scan(combine, dim, x, places + torch.zeros_like(x, dtype=torch.int64))


@fault(Stage.DECOMPOSITIONS, "aten.cumprod")
def running_product(x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    """torch-mlir has no lowering with a dtype, or for TOSA, and PyTorch's decomposition is quadratic."""
    dtype = dtype or (x.dtype if x.is_floating_point() or x.is_complex() else torch.int64)
    if x.dim() and not isinstance(x.shape[dim], int):
        return NotImplemented
    if not x.dim():
        return x.to(dtype, copy=True)
    if dtype.is_floating_point:
        return _scaled_products(widened(x.to(dtype)), dim).to(dtype)
    return _scan(lambda a, b: [a * b], dim, x.to(dtype))[0]


def _scaled_products(x: Tensor, dim: int) -> Tensor:
    """A run may overflow where no product from the start does, so powers of a unit are set apart."""
    unit = 2.0 ** (60 if x.dtype == torch.float32 else 500)

    def moved(x: Tensor, powers: Tensor, is_large: Tensor, is_small: Tensor) -> tuple[Tensor, Tensor]:
        x = torch.where(is_large, x / unit, torch.where(is_small, x * unit, x))
        return x, powers + is_large.to(x.dtype) - is_small.to(x.dtype)

    def near_one(x: Tensor, powers: Tensor) -> tuple[Tensor, Tensor]:
        return moved(x, powers, x.abs() > unit**0.5, x.abs() < unit**-0.5)

    firsts = near_one(*near_one(x, torch.zeros_like(x)))
    x, powers = _scan(lambda a, i, b, j: near_one(a * b, i + j), dim, *firsts)
    for _ in range(3):  # So many units reach beyond every float.
        x, powers = moved(x, powers, powers < 0, powers > 0)
    return x


def _below(entries: Tensor, values: Tensor, or_equal: bool) -> Tensor:
    """For each value, how many entries of its row come before it. PyTorch bisects, and goes on past a NaN."""
    length, stops_at = entries.shape[-1], torch.gt if or_equal else torch.ge
    if isinstance(count := length * values.numel(), int) and count > MOST_COMPARED:
        low, high = (torch.full_like(values, end, dtype=torch.int64) for end in (0, length))
        for _ in range(length.bit_length()):
            middle = ((low + high) >> 1).clamp(max=length - 1)
            stops = stops_at(entries[middle] if entries.dim() == 1 else entries.gather(-1, middle), values)
            low, high = low.where(stops, middle + 1), middle.where(stops, high)
        return low
    entries = entries if entries.dim() == 1 else entries.unsqueeze(-2)
    stops = stops_at(entries, values[..., None])
    found = (~stops & (entries == entries)).sum(-1)
    if not entries.is_floating_point():
        return found
    # A bisection reaches the end unless it stops at one of the entries that it tries on its way there.
    end = torch.scalar_tensor(length, dtype=torch.int64)
    is_tried = ((end - torch.arange(length))[:, None] == (end + 1) >> torch.arange(1, 32)).any(-1)
    return found.where((stops & is_tried).any(-1), end)


@fault(Stage.DECOMPOSITIONS, "aten.searchsorted.Tensor aten.searchsorted.Scalar")
def search(
    entries: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """torch-mlir lacks this op."""
    if not isinstance(values, Tensor):
        values = torch.scalar_tensor(values, dtype=torch.result_type(entries, values))
    entries = entries if sorter is None else entries.gather(-1, sorter)
    return _below(entries, values, right or side == "right").to(torch.int32 if out_int32 else torch.int64)


@fault(Stage.DECOMPOSITIONS, "aten.nonzero_static")
def first_nonzeros(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """torch-mlir lacks this op."""
    seen = (x != 0).flatten().long().cumsum(0)
    places, columns = _below(seen, torch.arange(size), True), []
    is_found = places < x.numel()
    for extent in reversed(x.shape):
        quotient = torch.div(places, torch.sym_max(extent, 1), rounding_mode="trunc")  # type: ignore[arg-type]
        columns.append(torch.where(is_found, places - quotient * extent, fill_value))
        places = quotient
    return torch.stack(columns[::-1], 1) if columns else places.new_zeros(size, 0)


@fault(Stage.DECOMPOSITIONS, "aten.histc")
def histogram(x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    """torch-mlir lacks this op."""
    first, last = (x.amin(), x.amax()) if low == high else (x.new_full((), end) for end in (low, high))
    first, last = first - (first == last).to(x.dtype), last + (first == last).to(x.dtype)
    places = ((x - first) * bins / (last - first)).floor().clamp(max=bins - 1).flatten()
    is_inside = ((x >= first) & (x <= last)).flatten()
    return ((places == torch.arange(bins)[:, None]) & is_inside).sum(1).to(x.dtype)
