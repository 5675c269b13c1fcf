"""Decomposes PyTorch's resizes before they are imported."""

import itertools
import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch._decomp.decompositions import upsample_compute_output_size
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._python_dispatch import _disable_current_modes

from ..fault import LINALG, STABLEHLO, TOSA, Stage, fault
from ..onnx.sampling import cubic_weights

aten = torch.ops.aten
# PyTorch has another kernel for an image whose two sides add up to at most this.
_SMALL_IMAGE = 128
# The positions along a dynamic dim are checked this far.
_LONGEST_SIDE = 2**14


@fault(
    Stage.DECOMPOSITIONS,
    "aten.upsample_linear1d.vec aten.upsample_bilinear2d.vec aten.upsample_trilinear3d.vec",
)
def linear_resize(
    x: torch.Tensor, size: Sequence[int] | None, align_corners: bool, scales: Sequence[float] | None
) -> Any:
    """PyTorch's decomposition makes a NaN of an infinity, and resamples a dim that keeps its size."""
    wide, rank = x.to(torch.promote_types(x.dtype, torch.float32)), x.dim() - 2
    is_bytes = x.dtype == torch.uint8
    sizes, neighbours, weights = size or upsample_compute_output_size(x.shape, size, scales), [], []
    for dim, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
        scale = scales[dim] if scales and (scales[dim] or 0) > 0 else None
        is_static = isinstance(old, int) and isinstance(new, int)
        # The weights for bytes come from float64, which TOSA has only while compiling.
        with _disable_current_modes() if is_bytes and is_static else nullcontext():
            points = _sampled_points(
                old, new, scale, align_corners, torch.float64 if is_bytes else wide.dtype
            )
            # A scale beside a size may lead past the end.
            is_loose = bool(size and scale)
            before = points.long().clamp(max=old - 1) if is_loose else points.long()
            after = _unless_the_size_stays(old, new, (before + 1).clamp(max=old - 1), before)
            weight = (points - before).clamp(max=1) if is_loose else points - before
            pair = _in_fixed_point(weight, before == after) if is_bytes else (1 - weight, weight)
        along = (..., *[None] * (rank - 1 - dim))
        neighbours.append((before[along], after[along]))
        weights.append([one[along] for one in pair])
    corners = [aten._unsafe_index(wide, [None, None, *corner]) for corner in itertools.product(*neighbours)]
    for first, second in reversed(weights):
        corners = [a * first + b * second for a, b in zip(corners[::2], corners[1::2], strict=True)]
        # The kernel for bytes rounds after each dim.
        corners = [one if x.is_floating_point() else (one + 0.5).floor() for one in corners]
    return corners[0].to(x.dtype).contiguous(memory_format=suggest_memory_format(x))


@fault(
    Stage.DECOMPOSITIONS,
    "aten.upsample_linear1d aten.upsample_bilinear2d aten.upsample_trilinear3d",
    output_types=[LINALG, STABLEHLO],
)
def linear_resize_to_a_size(x: torch.Tensor, size: Sequence[int], align_corners: bool, *scales: Any) -> Any:
    """PyTorch's decomposition makes a NaN of an infinity in these overloads too."""
    unset: Any = (None,) * len(size)
    return linear_resize(x, size, align_corners, scales + unset)


def resize_by_gathers(x: torch.Tensor, size: Sequence[int] | None, align_corners: bool, *scales: Any) -> Any:
    """The overload `vec` has its scales in one list."""
    return linear_resize(x, size, align_corners, scales[0] if len(scales) == 1 else scales)


def _in_fixed_point(weight: torch.Tensor, is_one_entry: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The kernel for bytes rounds both weights to int16, with as many bits as the largest leaves."""
    weight = weight.masked_fill(is_one_entry, 0)
    unit = torch.where((torch.maximum(weight, 1 - weight).amax() * 2**15 + 0.5) < 2**15, 2.0**15, 2.0**14)
    first, second = (((one * unit + 0.5).floor() / unit).float() for one in (1 - weight, weight))
    return first, second


def _sampled_points(
    old: int, new: int, scale: float | None, align_corners: bool, dtype: torch.dtype
) -> torch.Tensor:
    counts = torch.arange(new).to(dtype)
    if align_corners:
        # The clamp keeps this product from fusing with a later subtraction, which would spoil a weight of 0.
        points = counts.mul((old - 1) / torch.sym_max(new - 1, 1)).clamp(min=0)
    else:
        points = ((counts + 0.5) * (1 / scale if scale else old / new) - 0.5).clamp(min=0)
    return _unless_the_size_stays(old, new, points, counts)


def _unless_the_size_stays(old: int, new: int, resized: torch.Tensor, kept: torch.Tensor) -> torch.Tensor:
    if statically_known_true(old == new):
        return kept
    if statically_known_true(old != new):
        return resized
    return torch.where(torch.scalar_tensor(new - old, dtype=torch.int64) == 0, kept, resized)


@fault(Stage.DECOMPOSITIONS, "aten.upsample_bilinear2d.vec", output_types=[TOSA])
def bilinear_resize(
    x: torch.Tensor, size: Sequence[int] | None, align_corners: bool, scales: Sequence[float] | None
) -> Any:
    """torch-mlir decomposes it into gathers, though TOSA has a resize.

    Keep the op wherever `tosa.resize` is legal and samples as PyTorch does.
    """
    exact_sizes = _static_output_sizes(x, size, scales)
    if exact_sizes is not None and x.is_floating_point():
        # tosa.resize takes its scale from the rounded sizes, and ignores align_corners for a size of 1.
        same_points = min(exact_sizes) >= 2 if align_corners else all(s == int(s) for s in exact_sizes)
        sizes = zip(x.shape[2:], map(int, exact_sizes), strict=True)
        if same_points and all(within_tosa_limits(old, new, align_corners) for old, new in sizes):
            return NotImplemented
    return linear_resize(x, size, align_corners, scales)


_NEAREST = "aten.upsample_nearest1d.vec aten.upsample_nearest2d.vec"


@fault(Stage.DECOMPOSITIONS, f"{_NEAREST} aten.upsample_nearest3d.vec")
def uneven_nearest_resize(x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None) -> Any:
    """torch-mlir rounds the positions otherwise than PyTorch, unless each entry is simply repeated."""
    if x.dim() < 5 and _repeats(x, size, scales):
        return NotImplemented
    sizes, indices = size or upsample_compute_output_size(x.shape, size, scales), []
    is_static = all(isinstance(number, int) for number in (*x.shape[2:], *sizes))
    has_channels_last = suggest_memory_format(x) != torch.contiguous_format and bool(x.shape[1] > 3)
    with _disable_current_modes() if is_static else nullcontext():
        for dim, (old, new) in enumerate(zip(x.shape[2:], sizes, strict=True)):
            places = _nearest_places(old, new, scales[dim] if scales else None)
            # The kernel for small images and for channels last passes over a scale that rounds to 1 or 2.
            for count in (1, 2) if scales and (len(sizes) == 2 or has_channels_last) else ():
                gap = torch.sym_max(new - old * count, old * count - new)
                gap += 0 if has_channels_last else torch.sym_max(sum(sizes) - _SMALL_IMAGE, 0)
                places = places.where(
                    torch.scalar_tensor(gap, dtype=torch.int64) != 0, torch.arange(new) // count
                )
            indices.append(places[(..., *[None] * (len(sizes) - 1 - dim))])
    return aten._unsafe_index(x, [None, None, *indices]).contiguous(memory_format=suggest_memory_format(x))


@fault(Stage.DECOMPOSITIONS, _NEAREST, output_types=[TOSA])
def nearest_resize(x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None) -> Any:
    """torch-mlir turns it into an op that has no lowering.

    Enlarge by whole factors with interleaves, which a layout can cross; otherwise gather.
    """
    if not (repeats := _repeats(x, size, scales)):
        return uneven_nearest_resize(x, size, scales)
    for dim, count in enumerate(repeats, start=2):
        x = x.repeat_interleave(count, dim) if count > 1 else x
    return x.clone()


def _nearest_places(old: int, new: int, scale: float | None) -> torch.Tensor:
    step = 1 / scale if scale else old / new
    return (torch.arange(new).float() * step).long().clamp(max=old - 1)


def _repeats(x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None) -> list[int] | None:
    """How often a nearest resize repeats each entry along each dim, if that is all that it does."""
    repeats = []
    for dim, old in enumerate(x.shape[2:]):
        count = scales[dim] if scales else size[dim] // old  # type: ignore[index]
        if not isinstance(count, int | float) or count < 1 or count % 1:
            return None
        if size and not statically_known_true(size[dim] == old * count):
            return None
        length, count = old if isinstance(old, int) else _LONGEST_SIDE, int(count)
        with _disable_current_modes():
            # In float32, 41 times the reciprocal of 41 is less than 1.
            if not _nearest_places(length, length * count, count).equal(
                torch.arange(length * count) // count
            ):
                return None
        repeats.append(count)
    return repeats


def within_tosa_limits(old: int, new: int, align_corners: bool) -> bool:
    """Whether the stock lowering's parameters for one dim pass the checks of RESIZE at TOSA's level 8K."""
    if old == 1:
        numerator, denominator, offset = new, 1, 0
    else:
        steps = (new - 1, old - 1) if align_corners else (new, old)
        numerator, denominator = (2 * count // math.gcd(*steps) for count in steps)
        offset = 0 if align_corners else (denominator - numerator) // 2
    border = denominator * (new - 1) - numerator * (old - 1) + offset
    return (
        max(old + 1, new) < 16384  # The image may get a row in front.
        and numerator <= 2048
        and numerator // denominator <= 256
        and denominator < 16 * numerator
        and -numerator <= offset < 16 * numerator
        and -16 * numerator <= border < numerator
    )


def _static_output_sizes(
    x: torch.Tensor, size: Sequence[int] | None, scales: Sequence[float] | None
) -> Sequence[float] | None:
    """The spatial sizes of a resize before rounding, or None if any size is dynamic."""
    if not all(isinstance(number, int | float) for number in (*x.shape, *(size or ()), *(scales or ()))):
        return None
    return size or [old * scale for old, scale in zip(x.shape[2:], scales or (), strict=True)]


@fault(Stage.DECOMPOSITIONS, "aten._upsample_bilinear2d_aa aten._upsample_bicubic2d_aa")
def antialiased_resize(
    x: torch.Tensor, size: Sequence[int], align_corners: bool, *scales: float | None, name: str
) -> Any:
    """torch-mlir lacks these ops."""
    if not x.is_floating_point():
        return NotImplemented
    wide, is_cubic = x.to(torch.promote_types(x.dtype, torch.float32)), "cubic" in name
    for dim, new, scale in reversed(list(zip((2, 3), size, (*scales, None, None), strict=False))):
        old = x.shape[dim]
        if statically_known_true(old == new):
            continue
        is_static = isinstance(old, int) and isinstance(new, int)
        with _disable_current_modes() if is_static else nullcontext():
            places, weights, is_read = _antialiased_taps(old, new, scale, align_corners, is_cubic, wide.dtype)
        taps = aten.index(wide, [*[None] * dim, places])
        weights, is_read = (one[..., None] if dim == 2 else one for one in (weights, is_read))
        wide = (taps * weights).where(is_read != 0, 0).sum(dim + 1)
    return wide.to(x.dtype).clone()


def _antialiased_taps(
    old: int, new: int, scale: float | None, align_corners: bool, is_cubic: bool, dtype: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Positions, weights and whether PyTorch reads them, as [new, taps].

    The filter widens with the step, if that is above 1. A NaN that is read spreads, even with a weight of 0.
    """
    first, second = (torch.scalar_tensor(size, dtype=dtype) for size in (old, new))
    if align_corners:
        step = torch.where(second > 1, (first - 1) / (second - 1), 0)
    else:
        step = torch.scalar_tensor(1 / scale, dtype=dtype) if scale else first / second
    # PyTorch leaves a dim as it is if its size stays, whatever the scale.
    step = step.where(first != second, 1)
    # No step is longer than this.
    count = 2 * (1 + is_cubic) * (old // torch.sym_max(new - 1, 1) + 1) + 1
    width, centres = step.clamp(min=1), (torch.arange(new)[:, None] + 0.5).to(dtype) * step
    places = (centres - width * (1 + is_cubic) + 0.5).floor().clamp(min=0) + torch.arange(count)
    distances = ((places + 0.5 - centres) / width).abs()
    weights = cubic_weights(distances, -0.5) if is_cubic else (1 - distances).clamp(min=0)
    ends = (centres + width * (1 + is_cubic) + 0.5).floor().minimum(first)
    is_read = (places < ends) & ((first != second) | (distances == 0))
    weights = weights.where(is_read, 0)
    if isinstance(count, int) and isinstance(new, int):
        places, weights, is_read = (one[:, is_read.any(0)] for one in (places, weights, is_read))
    return places.minimum(first - 1).long(), weights / weights.sum(1, True), is_read.to(dtype)
