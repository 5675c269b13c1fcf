"""Ops that divide a row into runs, whose lengths only a call can tell."""

import math
from typing import Any

import torch
from torch import Tensor

from ..fault import TensorType
from ..fx.indices import require_all
from .arithmetic import widened

_SUM, _MEAN = 0, 1


def _run_of_each_entry(starts: Tensor, length: Any) -> Tensor:
    marks = torch.zeros(length + 1, dtype=torch.int64).scatter_add(0, starts, torch.ones_like(starts))
    return marks.cumsum(0).narrow(0, 0, length) - 1


def repeated_indices(repeats: Tensor, output_size: int | None = None, *, result: TensorType) -> Tensor:
    counts = repeats.long()
    require_all(counts >= 0, "aten.repeat_interleave has a negative number of repeats")
    length = counts.sum().item() if output_size is None else output_size
    torch._check(length >= 0)
    if output_size is not None:
        require_all(counts.sum() == length, "aten.repeat_interleave has repeats that miss its output_size")
    return _run_of_each_entry(counts.cumsum(0) - counts, length).to(result.dtype)


def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scales_gradients: bool,
    mode: int,
    _is_sparse: bool,
    weights: Tensor | None,
    has_last_offset: bool,
    padding: int | None = None,
) -> Tensor:
    length, count, offsets = indices.shape[0], offsets.shape[0] - has_last_offset, offsets.long()
    require_all(offsets[:1] == 0, "aten.embedding_bag has a first offset that is not 0")
    require_all(offsets <= length, "aten.embedding_bag has an offset out of bounds")
    before = offsets[(torch.arange(offsets.shape[0]) - 1).clamp(min=0)]
    require_all(before <= offsets, "aten.embedding_bag has offsets that are out of order")
    bags, rows = _run_of_each_entry(offsets, length), widened(torch.embedding(table, indices))
    if has_last_offset:
        require_all(offsets[-1] == length, "aten.embedding_bag has a last offset that is not its end")
    if padding is not None and padding >= 0:
        bags = bags.masked_fill(indices == padding, count)

    def reduced(values: Tensor, reduce: str) -> Tensor:
        """A further bag takes what is left out."""
        places = bags[:, None].expand(values.shape)
        zeros = values.new_zeros(count + 1, values.shape[1])
        return zeros.scatter_reduce(0, places, values, reduce, include_self=reduce == "sum")

    if mode == _SUM:
        result = reduced(rows if weights is None else rows * weights[:, None], "sum")
    elif mode == _MEAN:
        result = reduced(rows, "sum") / reduced(rows.new_ones(length, 1), "sum").clamp(min=1)
    else:
        # PyTorch's kernel passes over each NaN but that of a bag's first row.
        positions = torch.arange(length)[:, None]
        is_later = positions != reduced(positions, "amin")[bags]
        result = reduced(rows.masked_fill(is_later & (rows != rows), -math.inf), "amax")
    return result.narrow(0, 0, count).to(table.dtype)
