"""Samples an image at the points of a grid, as PyTorch's vectorised kernel does."""

from itertools import product

import torch
from torch import Tensor

from .arithmetic import widened

_BILINEAR, _NEAREST = 0, 1
_ZEROS, _REFLECTION = 0, 2
_CUBIC_SLOPE = -0.75


def grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    """An entry outside the image is 0, and keeps its weight. So a point that is not finite gives a NaN."""
    image, points = widened(x).flatten(2), widened(grid).flatten(1, -2).unsqueeze(1)
    axes = [
        _taps(points[..., -1 - dim], size, mode, padding, align_corners, x.dim() == 5)
        for dim, size in enumerate(x.shape[2:])
    ]
    terms = []
    for (place, is_inside, weight), *others in product(*axes):
        for (entry, is_an_entry, factor), size in zip(others, x.shape[3:], strict=True):
            place, is_inside, weight = place * size + entry, is_inside & is_an_entry, weight * factor
        values = image.gather(2, place.expand(-1, x.shape[1], -1))
        # The kernel for volumes passes over such an entry.
        terms.append(
            values.where(is_inside, 0) * weight if x.dim() == 4 else (values * weight).where(is_inside, 0)
        )
    return sum(terms[1:], terms[0]).to(x.dtype).unflatten(2, grid.shape[1:-1])


def _taps(
    coordinate: Tensor, length: int, mode: int, padding: int, align_corners: bool, is_volume: bool
) -> list[tuple[Tensor, Tensor, Tensor | float]]:
    """For each entry that is read along one axis: its index, whether it is in the image, and its weight."""
    size = torch.scalar_tensor(length, dtype=coordinate.dtype)
    low, span = (0, size - 1) if align_corners else (-0.5, size)

    def padded(position: Tensor) -> Tensor:
        if padding == _REFLECTION:
            past, period = (position - low).abs(), 2 * span
            past = past - (past / period).floor() * period
            position = low + torch.minimum(past, period - past)
        # A NaN becomes the last position of a volume, and the first of an image.
        inside = position.where(position < size, size) if is_volume else position
        return position if padding == _ZEROS else inside.where(inside > 0, 0).minimum(size - 1)

    position = (coordinate + 1) * (span / 2) + low
    taps: list[tuple[Tensor, Tensor | float]]
    if mode == _NEAREST:
        taps = [(padded(position).round(), 1)]
    elif mode == _BILINEAR:
        position = padded(position)
        before = position.floor()
        taps = [(before, 1 - (position - before)), (before + 1, position - before)]
    else:
        before = position.floor()
        taps = [(padded(before + step), _cubic_weight(position - before, step)) for step in range(-1, 3)]
    inside = [(entry >= 0) & (entry < size) for entry, _ in taps]
    return [
        (entry.where(kept, 0).long(), kept, weight)
        for (entry, weight), kept in zip(taps, inside, strict=True)
    ]


def _cubic_weight(share: Tensor, step: int) -> Tensor:
    distance = share - step if step <= 0 else step - share
    if step in (0, 1):
        return ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * _CUBIC_SLOPE
