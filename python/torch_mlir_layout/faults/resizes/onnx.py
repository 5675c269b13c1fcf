"""ONNX's Resize, one axis at a time, as gathers at constant positions."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..fault import TOSA, CannotRepair, TensorType
from .pytorch import within_tosa_limits


def resize(
    x: Tensor,
    roi: Tensor | np.ndarray | None = None,
    scales: np.ndarray | None = None,
    sizes: Tensor | np.ndarray | None = None,
    *,
    result: TensorType,
    output_type: str | None,
    axes: list[int] | None = None,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    keep_aspect_ratio_policy: str = "stretch",
    extrapolation_value: float = 0,
    **sampling: Any,
) -> Tensor:
    dims = [axis % x.dim() for axis in axes or range(x.dim())]
    grid = coordinate_transformation_mode
    factors = _factors(x, dims, scales, sizes, result, keep_aspect_ratio_policy)
    if grid == "tf_crop_and_resize" and not isinstance(roi, np.ndarray):
        raise CannotRepair("only a run can tell its roi")
    if mode == "linear" and output_type == TOSA and _is_tosas_bilinear(x, factors, grid, sampling):
        size = [factors.get(dim, (x.shape[dim],))[0] for dim in (2, 3)]
        return F.interpolate(x, size, mode="bilinear", align_corners=grid == "align_corners")
    dtype = x.dtype
    for dim in dims:
        window = roi[dims.index(dim) :: len(dims)] if grid == "tf_crop_and_resize" else (0, 1)  # type: ignore[index]
        if dim not in factors and tuple(window) == (0, 1):
            continue
        old = x.shape[dim]
        new, scale = factors.get(dim, (old, 1))
        points = _points(old, new, np.float32(scale), grid, *window)
        along = [-1] + [1] * (x.dim() - 1 - dim)
        if mode == "nearest":
            x = _pick(x, dim, _nearest(points, sampling.get("nearest_mode", "round_prefer_floor")))
        elif not dtype.is_floating_point:
            raise CannotRepair("it interpolates integers")
        else:
            positions, weights = _taps(points, old, scale, mode, **sampling)
            terms = [
                _pick(x, dim, tap) * torch.tensor(weight, dtype=dtype).view(along)
                for tap, weight in zip(positions.T, weights.T, strict=True)
                if weight.any()
            ]
            x = sum(terms[1:], terms[0])
        if grid == "tf_crop_and_resize" and (outside := (points < 0) | (points > old - 1)).any():
            x = x.masked_fill(torch.tensor(outside).view(along), extrapolation_value)
    return x


def _factors(
    x: Tensor, dims: list[int], scales: Any, sizes: Any, result: TensorType, policy: str
) -> dict[int, tuple[int, float]]:
    """The new size and the scale of each dim that changes."""
    if scales is not None and scales.size:
        wanted = {dim: float(scale) for dim, scale in zip(dims, scales, strict=True) if scale != 1}
    elif isinstance(sizes, np.ndarray):
        wanted = {dim: int(size) for dim, size in zip(dims, sizes, strict=True)}
    else:
        # Exporters copy the sizes of the batch and the channels.
        wanted = {dim: result.shape[dim] for dim in dims if dim > 1 or isinstance(x.shape[dim], int)}  # type: ignore[misc]
    if None in wanted.values() or not all(isinstance(x.shape[dim], int) for dim in wanted):
        raise CannotRepair("it resizes a dynamic size")
    if scales is not None and scales.size:
        return {dim: (int(np.float32(scale) * x.shape[dim]), scale) for dim, scale in wanted.items()}
    ratios = {dim: size / x.shape[dim] for dim, size in wanted.items()}
    if policy != "stretch":
        ratios = dict.fromkeys(ratios, (min if policy == "not_larger" else max)(ratios.values()))
    return {dim: (int(ratio * x.shape[dim] + 0.5), ratio) for dim, ratio in ratios.items() if ratio != 1}


def _is_tosas_bilinear(
    x: Tensor, factors: dict[int, tuple[int, float]], grid: str, sampling: dict[str, Any]
) -> bool:
    sizes = [(x.shape[dim], factors.get(dim, (x.shape[dim],))[0]) for dim in range(2, x.dim())]
    return (
        x.dim() == 4
        and x.is_floating_point()
        and factors.keys() <= {2, 3}
        and grid in ("half_pixel", "pytorch_half_pixel", "align_corners")
        and not sampling.get("antialias")
        and all(within_tosa_limits(old, new, grid == "align_corners") for old, new in sizes)
        and all(new > 1 and math.isclose(new, scale * x.shape[dim]) for dim, (new, scale) in factors.items())
    )


def _points(old: int, new: int, scale: np.float32, grid: str, start: float, end: float) -> np.ndarray:
    """Where each new entry lies among the old. In float32, so that ties fall as in ONNX Runtime."""
    index = np.arange(new, dtype=np.float32)
    match grid:
        case "asymmetric":
            return index / scale
        case "tf_half_pixel_for_nn":
            return (index + 0.5) / scale
        case "align_corners":
            return index * (old - 1) / max(new - 1, 1)
        case "tf_crop_and_resize" if new > 1:
            return start * (old - 1) + index * (end - start) * (old - 1) / (new - 1)
        case "tf_crop_and_resize":
            return index + (start + end) * (old - 1) / 2
        case "pytorch_half_pixel" if new == 1:
            return index
        case "half_pixel_symmetric":
            return old / 2 * (1 - new / (scale * old)) + (index + 0.5) / scale - 0.5
    return (index + 0.5) / scale - 0.5


def _nearest(points: np.ndarray, rounding: str) -> np.ndarray:
    shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
    return (np.ceil if rounding in ("ceil", "round_prefer_floor") else np.floor)(points + shift)


def _taps(
    points: np.ndarray,
    size: int,
    scale: float,
    mode: str,
    antialias: int = 0,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    **_: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the positions that it reads and their weights."""
    stretch = min(scale, 1) if antialias else 1
    reach = math.ceil((2 if mode == "cubic" else 1) / stretch)
    positions = np.floor(points)[:, None] + np.arange(1 - reach, reach + 1)
    distance, a = np.abs(positions - points[:, None]) * stretch, cubic_coeff_a
    if mode == "cubic":
        near, far = np.polyval([a + 2, -a - 3, 0, 1], distance), a * np.polyval([1, -5, 8, -4], distance)
        weights = np.select([distance <= 1, distance < 2], [near, far])
    else:
        weights = np.maximum(1 - distance, 0)
    if exclude_outside:
        weights[(positions < 0) | (positions >= size)] = 0
    totals = weights.sum(1, keepdims=True)
    return positions, weights / np.where(totals == 0, 1, totals)


def _pick(x: Tensor, dim: int, positions: np.ndarray) -> Tensor:
    size = x.shape[dim]
    positions = positions.clip(0, size - 1).astype(np.int64)
    repeats = len(positions) // size
    # A layout can cross an interleave.
    if np.array_equal(positions, np.arange(size).repeat(repeats)):
        return x.repeat_interleave(repeats, dim) if repeats > 1 else x
    return x.index_select(dim, torch.tensor(positions))
