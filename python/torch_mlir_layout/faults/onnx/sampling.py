"""ONNX's AffineGrid, and its GridSample as gathers from the flattened image, which lower at any size."""

import math
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import CannotRepair


def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    if "cubic" in mode and x.dim() == 4:
        return F.grid_sample(x, grid.to(x.dtype), "bicubic", padding_mode, bool(align_corners))
    if "cubic" in mode:
        raise CannotRepair("it is cubic, and not in two dims")
    points = grid.flatten(1, -2).to(torch.promote_types(grid.dtype, torch.float32))
    sizes = [torch.scalar_tensor(size, dtype=points.dtype) for size in x.shape[2:]]
    # The grid gives the innermost coordinate first.
    taps = [
        _taps(_position(points[:, None, :, -1 - axis], size, padding_mode, align_corners), size, mode)
        for axis, size in enumerate(sizes)
    ]
    terms = []
    for corner in product(*taps):
        index = corner[0][0]
        for (position, _), size in zip(corner[1:], x.shape[3:], strict=True):
            index = index * size + position
        values = x.flatten(2).gather(2, index.expand(-1, x.shape[1], -1))
        terms.append(values * math.prod((weight for _, weight in corner[1:]), start=corner[0][1]))
    return sum(terms[1:], terms[0]).to(x.dtype).unflatten(2, grid.shape[1:-1])


def _position(coordinate: Tensor, size: Tensor, padding_mode: str, align_corners: int) -> Tensor:
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    position = (coordinate + 1) / 2 * span if align_corners else ((coordinate + 1) * span - 1) / 2
    if padding_mode == "reflection":
        period = 2 * span.clamp(min=1)
        past = (position - low).abs()
        past = past - (past / period).floor() * period
        position = low + torch.minimum(past, period - past)
    return position if padding_mode == "zeros" else torch.minimum(size - 1, position.clamp(min=0))


def _taps(position: Tensor, size: Tensor, mode: str) -> list[tuple[Tensor, Tensor]]:
    """Each entry that is read along one axis, and its weight, which is 0 outside the image."""
    before = position.floor()
    share = position - before
    taps = (
        [(position.round(), torch.ones_like(share))]
        if mode == "nearest"
        else [(before, 1 - share), (before + 1, share)]
    )
    inside = [(entry >= 0) & (entry < size) for entry, _ in taps]
    return [
        (entry.where(kept, 0).long(), weight.where(kept, 0))
        for (entry, weight), kept in zip(taps, inside, strict=True)
    ]


def affine_grid(theta: Tensor, size: np.ndarray, *, align_corners: int = 0) -> Tensor:
    ends = [1 if align_corners else 1 - 1 / count for count in size[2:]]
    lines = np.meshgrid(*map(np.linspace, np.negative(ends), ends, size[2:]), indexing="ij")
    # A point has its innermost coordinate first, and a 1 for the translation last.
    points = torch.tensor(np.stack([*lines[::-1], np.ones_like(lines[0])], -1), dtype=theta.dtype)
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, points.shape[:-1])
