"""ONNX's AffineGrid, and its GridSample as gathers from the flattened image, which lower at any size."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..fault import CannotRepair

MOST_GATHERS = 4
"""More taps than these are read by one gather and added up by a reduction, which compiles faster."""
_CUBIC_COEFFICIENT = -0.75


def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    if "cubic" in mode and x.dim() != 4:
        raise CannotRepair("it is cubic, and not in two dims")
    points = grid.flatten(1, -2).to(torch.promote_types(grid.dtype, torch.float32))
    sizes = [torch.scalar_tensor(size, dtype=points.dtype) for size in x.shape[2:]]
    # The grid gives the innermost coordinate first.
    taps = [
        _taps(points[:, None, :, -1 - axis], size, mode, padding_mode, align_corners)
        for axis, size in enumerate(sizes)
    ]
    index, weight = taps[0]
    for (entries, shares), size in zip(taps[1:], x.shape[3:], strict=True):
        index = (index[:, :, None] * size + entries[:, None]).flatten(1, 2)
        weight = (weight[:, :, None] * shares[:, None]).flatten(1, 2)
    flat = x.flatten(2)

    def read(index: Tensor) -> Tensor:
        return flat.gather(2, index.expand(-1, x.shape[1], -1))

    def weighted(values: Tensor, weight: Tensor) -> Tensor:
        """An entry with no weight may be an infinity or a NaN."""
        return values.where(weight != 0, 0) * weight

    if index.shape[1] <= MOST_GATHERS:
        total = reduce(torch.add, map(weighted, map(read, index.split(1, 1)), weight.split(1, 1)))
    else:
        total = weighted(read(index.flatten(1)[:, None]).unflatten(2, index.shape[1:]), weight[:, None]).sum(
            2
        )
    return total.to(x.dtype).unflatten(2, grid.shape[1:-1])


def _taps(
    coordinate: Tensor, size: Tensor, mode: str, padding_mode: str, align_corners: int
) -> tuple[Tensor, Tensor]:
    """The entries that are read along one axis, and their weights, which are 0 outside the image.

    The dims of both are the batch, the tap and the point.
    """
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    position = (coordinate + 1) / 2 * span if align_corners else ((coordinate + 1) * span - 1) / 2
    # ONNX Runtime takes the image's first edge for a position that is no number, or that no integer holds.
    position = position.where(position.abs() <= 2.0**62, low)

    def within(position: Tensor) -> Tensor:
        if padding_mode == "reflection":
            period = 2 * span.clamp(min=1)
            past = (position - low).abs()
            past = past - (past / period).floor() * period
            position = low + torch.minimum(past, period - past)
        return position if padding_mode == "zeros" else torch.minimum(size - 1, position.clamp(min=0))

    if mode == "nearest":
        entries, weights = within(position.round()), torch.ones_like(position)
    else:
        offsets = torch.arange(*((-1, 3) if "cubic" in mode else (2,)), dtype=size.dtype)[:, None]
        distances = (position - position.floor() - offsets).abs()
        entries = within(position.floor() + offsets)
        weights = cubic_weights(distances, _CUBIC_COEFFICIENT) if "cubic" in mode else 1 - distances
    inside = (entries >= 0) & (entries < size)
    return entries.where(inside, 0).long(), weights.where(inside, 0)


def cubic_weights(distances: Tensor, a: float) -> Tensor:
    """Keys's kernel of a cubic interpolation, whose coefficient is `a`."""
    d = distances
    near, far = ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
    return near.where(d <= 1, far.where(d < 2, 0))


def affine_grid(theta: Tensor, size: np.ndarray, *, align_corners: int = 0) -> Tensor:
    ends = [1 if align_corners else 1 - 1 / count for count in size[2:]]
    # A lone point between aligned corners lies at 1, as in ONNX Runtime.
    lines = np.meshgrid(*map(np.flip, map(np.linspace, ends, np.negative(ends), size[2:])), indexing="ij")
    # A point has its innermost coordinate first, and a 1 for the translation last.
    points = torch.tensor(np.stack([*lines[::-1], np.ones_like(lines[0])], -1), dtype=theta.dtype)
    return (points.flatten(0, -2) @ theta.mT).unflatten(1, points.shape[:-1])
