"""ONNX's Resize, one axis at a time, as gathers. Their positions are constants wherever the sizes are."""

import math
from contextlib import nullcontext
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..aten.arithmetic import widened
from ..fault import TOSA, CannotRepair, TensorType
from ..onnx.sampling import MOST_GATHERS, cubic_weights
from .pytorch import within_tosa_limits

Operand = Tensor | np.ndarray

_NEGLIGIBLE_WEIGHT = 2**-30


class _Axis(NamedTuple):
    """A dim that is resized. Each size may be symbolic, and the scale a tensor."""

    old: Any
    new: Any
    scale: Any

    @property
    def is_static(self) -> bool:
        return all(isinstance(number, int | float) for number in self)


class _Sampling(NamedTuple):
    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    antialias: int = 0
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0


def resize(
    x: Tensor,
    roi: Tensor | np.ndarray | None = None,
    scales: Tensor | np.ndarray | None = None,
    sizes: Tensor | np.ndarray | None = None,
    *,
    result: TensorType,
    output_type: str | None,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    extrapolation_value: float = 0,
    **attributes: Any,
) -> Tensor:
    sampling, dims = _Sampling(**attributes), [axis % x.dim() for axis in axes or range(x.dim())]
    grid = sampling.coordinate_transformation_mode
    crops = grid == "tf_crop_and_resize"
    if crops and not isinstance(roi, np.ndarray):
        raise CannotRepair("only a run can tell its roi")
    if sampling.mode != "nearest" and not x.is_floating_point():
        raise CannotRepair("it interpolates integers")
    if scales is not None and scales.shape[0]:
        changes = _by_scales(x, dims, scales, result)
    else:
        changes = _by_sizes(x, dims, sizes, result, keep_aspect_ratio_policy)
    if output_type == TOSA and _is_tosas_bilinear(x, changes, sampling):
        size = [changes[dim].new if dim in changes else x.shape[dim] for dim in (2, 3)]
        return F.interpolate(x, size, mode="bilinear", align_corners=grid == "align_corners")
    # ONNX Runtime copies a tensor that keeps its shape, whatever the scales.
    if not crops and all(axis.is_static and axis.old == axis.new for axis in changes.values()):
        return x.clone()
    if (
        not crops
        and scales is not None
        and scales.shape[0]
        and all(map(_may_keep_its_size, changes.values()))
    ):
        changes = _unscaled_if_the_shape_stays(changes)
        # A constant scale that may keep a size is above 1, where antialiasing does nothing.
        sampling = sampling._replace(antialias=0) if isinstance(scales, np.ndarray) else sampling
    x = x if sampling.mode == "nearest" else widened(x)
    for index, dim in enumerate(dims):
        window = roi[index :: len(dims)].tolist() if crops else [0, 1]  # type: ignore[index]
        if dim in changes or window != [0, 1]:
            axis = changes.get(dim, _Axis(x.shape[dim], x.shape[dim], 1.0))
            x = _resized(x, dim, axis, window, sampling, extrapolation_value)
    return x.to(result.dtype)


def _float(number: Any) -> Tensor:
    return number.float() if isinstance(number, Tensor) else torch.scalar_tensor(number, dtype=torch.float32)


def _size(number: Tensor) -> Any:
    size = number.long().item()
    torch._check(size >= 1)
    return size


def _dims_that_may_change(x: Tensor, dims: list[int], result: TensorType) -> list[int]:
    """Exporters copy the sizes of the batch and the channels, so a check at run time does for those."""
    is_image = len(dims) == x.dim() > 2
    return [dim for dim in dims if not (is_image and dim < 2 and result.shape[dim] is None)]


def _require_unchanged(holds: Any) -> None:
    message = "a Resize changes its batch or its channels by an amount that only the run has told"
    torch.ops.aten._assert_scalar(holds, message)


def _by_scales(x: Tensor, dims: list[int], scales: Operand, result: TensorType) -> dict[int, _Axis]:
    changes = {}
    for index, dim in enumerate(dims):
        old, scale = x.shape[dim], scales[index]
        if isinstance(scale, Tensor) and dim not in _dims_that_may_change(x, dims, result):
            _require_unchanged(_size((scale == 1).long() + 1) == 2)
        elif isinstance(scale, Tensor):
            changes[dim] = _Axis(old, result.shape[dim] or _size(scale * _float(old)), scale)
        elif scale != 1 and isinstance(old, int):
            changes[dim] = _Axis(old, int(scale * np.float32(old)), float(scale))
        elif scale != 1:
            new = _size(_float(old) * float(scale)) if scale % 1 else old * int(scale)
            changes[dim] = _Axis(old, new, float(scale))
    return changes


def _by_sizes(x: Tensor, dims: list[int], sizes: Any, result: TensorType, policy: str) -> dict[int, _Axis]:
    changes = {}
    for index, dim in enumerate(dims):
        old, new = x.shape[dim], sizes[index]
        if (
            isinstance(new, Tensor)
            and policy == "stretch"
            and dim not in _dims_that_may_change(x, dims, result)
        ):
            _require_unchanged(new.item() == old)
            continue
        declared = result.shape[dim] if policy == "stretch" else None
        new = declared or _size(new) if isinstance(new, Tensor) else int(new)
        is_static = isinstance(old, int) and isinstance(new, int)
        changes[dim] = _Axis(
            old, new, float(np.float32(new) / np.float32(old)) if is_static else _float(new) / _float(old)
        )
    if policy != "stretch":
        ratios = [axis.scale for axis in changes.values()]
        if all(axis.is_static for axis in changes.values()):
            ratio = (min if policy == "not_larger" else max)(ratios)
            changes = {
                d: _Axis(a.old, int(np.float32(ratio) * a.old + 0.5), ratio) for d, a in changes.items()
            }
        else:
            ratio = (torch.amin if policy == "not_larger" else torch.amax)(
                torch.stack(list(map(_float, ratios))), 0
            )
            changes = {d: _Axis(a.old, _size(ratio * _float(a.old) + 0.5), ratio) for d, a in changes.items()}
    return {dim: axis for dim, axis in changes.items() if not (axis.is_static and axis.scale == 1)}


def _may_keep_its_size(axis: _Axis) -> bool:
    if isinstance(axis.old, int) and isinstance(axis.new, int):
        return axis.old == axis.new
    return isinstance(axis.scale, Tensor) or 1 < axis.scale < 2


def _unscaled_if_the_shape_stays(changes: dict[int, _Axis]) -> dict[int, _Axis]:
    growth = reduce(torch.add, ((_float(axis.new) - _float(axis.old)).abs() for axis in changes.values()))
    return {
        dim: axis._replace(scale=_float(axis.scale).where(growth != 0, 1)) for dim, axis in changes.items()
    }


def _is_tosas_bilinear(x: Tensor, changes: dict[int, _Axis], sampling: _Sampling) -> bool:
    grid = sampling.coordinate_transformation_mode
    axes = [changes.get(dim, _Axis(x.shape[dim], x.shape[dim], 1.0)) for dim in range(2, x.dim())]
    return (
        (x.dim(), sampling.mode, sampling.antialias) == (4, "linear", 0)
        and changes.keys() <= {2, 3}
        and grid in ("half_pixel", "pytorch_half_pixel", "align_corners")
        and all(a.is_static and within_tosa_limits(a.old, a.new, grid == "align_corners") for a in axes)
        and all(a.new > 1 and math.isclose(a.new, a.scale * a.old, rel_tol=1e-6) for a in changes.values())
    )


def _resized(
    x: Tensor, dim: int, axis: _Axis, window: list[float], sampling: _Sampling, fill: float
) -> Tensor:
    grid = sampling.coordinate_transformation_mode
    # A layout can cross an interleave.
    if sampling.mode == "nearest" and (repeats := _repeats(axis, window, sampling)):
        return x.repeat_interleave(repeats, dim) if repeats > 1 else x
    along = (..., *[None] * (x.dim() - 1 - dim))

    def indices(positions: Tensor) -> Tensor:
        return torch.minimum(positions.clamp(min=0), _float(axis.old) - 1).long().flatten()

    taps: list[tuple[Tensor, Any]]
    with _disable_current_modes() if axis.is_static else nullcontext():
        points = _points(axis, grid, *window)
        outside = ((points < 0) | (points > _float(axis.old) - 1))[along]
        has_outside = grid == "tf_crop_and_resize" and (not axis.is_static or bool(outside.any()))
        if sampling.mode == "nearest":
            taps = [(indices(_nearest(points, sampling)), None)]
        else:
            positions, weights = _taps(points, axis, sampling)
            groups = (
                zip(positions, weights, strict=True)
                if len(weights) <= MOST_GATHERS
                else [(positions, weights)]
            )
            taps = [(indices(at), weight[along].to(x.dtype, copy=True)) for at, weight in groups]

    def term(at: Tensor, weight: Tensor | None) -> Tensor:
        entries = x.index_select(dim, at)
        if weight is not None and weight.dim() > x.dim() - dim:
            return (entries.unflatten(dim, weight.shape[:2]) * weight).sum(dim)
        return entries if weight is None else entries * weight

    total = reduce(torch.add, starmap(term, taps))
    return total.masked_fill(outside, fill) if has_outside else total


def _repeats(axis: _Axis, window: list[float], sampling: _Sampling) -> int:
    """How often the nearest entries repeat each old one, or 0 if they are no such interleave."""
    grid = sampling.coordinate_transformation_mode
    if not axis.is_static:
        # On these grids the pattern is the same at every size.
        if not isinstance(axis.scale, float) or axis.scale % 1 or grid not in ("asymmetric", "half_pixel"):
            return 0
        axis = _Axis(3, 3 * int(axis.scale), axis.scale)
    repeats = axis.new // axis.old
    with _disable_current_modes():
        positions = _nearest(_points(axis, grid, *window), sampling).clamp(0, axis.old - 1).numpy()
    is_interleave = grid != "tf_crop_and_resize" and np.array_equal(
        positions, np.arange(axis.old).repeat(repeats)
    )
    return repeats if is_interleave else 0


def _points(axis: _Axis, grid: str, start: float, end: float) -> Tensor:
    """Where each new entry lies among the old. In float32, so that ties fall as in ONNX Runtime."""
    index, (old, new, scale) = torch.arange(axis.new).float(), map(_float, axis)
    match grid:
        case "tf_crop_and_resize":
            spread = start * (old - 1) + index * (end - start) * (old - 1) / (new - 1).clamp(min=1)
            return spread.where(new > 1, (start + end) * (old - 1) / 2)
        case "asymmetric":
            points = index / scale
        case "tf_half_pixel_for_nn":
            points = (index + 0.5) / scale
        case "align_corners":
            points = index * (old - 1) / (new - 1).clamp(min=1)
        case "half_pixel":
            points = (index + 0.5) / scale - 0.5
        case "pytorch_half_pixel":
            points = ((index + 0.5) / scale - 0.5).where(new > 1, 0)
        case "half_pixel_symmetric":
            # For this grid alone it takes the last steps in float64.
            points = (old / 2 * (1 - new / (scale * old)) + (index.double() + 0.5) / scale - 0.5).float()
        case _:
            raise CannotRepair(f"it has the grid {grid}")
    return points.where(scale != 1, index)


def _nearest(points: Tensor, sampling: _Sampling) -> Tensor:
    rounding = sampling.nearest_mode
    shift = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(rounding, 0)
    return (torch.ceil if rounding in ("ceil", "round_prefer_floor") else torch.floor)(points + shift)


def _taps(points: Tensor, axis: _Axis, sampling: _Sampling) -> tuple[Tensor, Tensor]:
    """The positions that the points read, and their weights. Each has a row for each tap."""
    if sampling.antialias and isinstance(axis.scale, Tensor):
        raise CannotRepair("only a run can tell the scale that it antialiases by")
    stretch, is_cubic = min(axis.scale, 1) if sampling.antialias else 1, sampling.mode == "cubic"
    reach = math.ceil((1 + is_cubic) / stretch)
    positions = points.floor() + torch.arange(1 - reach, reach + 1, dtype=points.dtype)[:, None]
    distances = (positions - points).abs() * stretch
    weights = cubic_weights(distances, sampling.cubic_coeff_a) if is_cubic else (1 - distances).clamp(min=0)
    if sampling.exclude_outside:
        weights = weights.where((positions >= 0) & (positions < _float(axis.old)), 0)
    total = weights.sum(0)
    weights = weights / total.where(total != 0, 1)
    if is_cubic:
        # Taps that read one edge share their weight, since an infinity would meet both of its signs.
        last = _float(axis.old) - 1
        for edge in (torch.zeros_like(last), last):
            reads = torch.minimum(positions.clamp(min=0), last) == edge
            weights = weights.where(~reads, (weights * reads).sum(0) / reads.sum(0).clamp(min=1))
    if axis.is_static:
        is_read = (weights != 0).any(1) | (weights == 0).all()
        positions, weights = positions[is_read], weights[is_read]
    # Zero times an infinity would be a NaN. So that tap reads the nearest entry, and adds too little to show.
    return positions.where(weights != 0, points.round()), weights.where(weights != 0, _NEGLIGIBLE_WEIGHT)
