"""ONNX's ops that only move or choose entries."""

import torch
from torch import Tensor

from ..aten.windows import broadcast_choice

_REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def move_blocks(x: Tensor, *, name: str, blocksize: int, mode: str = "DCR") -> Tensor:
    """The channels hold the rows and columns of a block first in the mode DCR, and last in CRD."""
    if name == "onnx.SpaceToDepth":
        blocks = x.unflatten(3, (-1, blocksize)).unflatten(2, (-1, blocksize))
        return blocks.permute(0, *((3, 5, 1) if mode == "DCR" else (1, 3, 5)), 2, 4).flatten(1, 3)
    if mode == "DCR":
        blocks = x.unflatten(1, (blocksize, blocksize, -1)).permute(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.unflatten(1, (-1, blocksize, blocksize)).permute(0, 1, 4, 2, 5, 3)
    return blocks.flatten(4, 5).flatten(2, 3)


def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    indices = torch.where(indices < 0, indices + x.shape[axis], indices).long()
    if reduction == "none":
        return x.scatter(axis, indices, updates)
    return x.scatter_reduce(axis, indices, updates, _REDUCTIONS[reduction])


def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    times = torch.arange(x.shape[time_axis]).unsqueeze(batch_axis)
    rows, lengths = torch.arange(x.shape[batch_axis]).unsqueeze(time_axis), lengths.unsqueeze(time_axis)
    sources = torch.where(times < lengths, lengths - 1 - times, times)
    return x[rows, sources] if time_axis else x[sources, rows]


def where(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    return broadcast_choice(condition, chosen, other)
