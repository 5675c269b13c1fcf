"""Torchvision's ops for detectors. ONNX's are written with the same functions."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import product
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch._library.fake_impl import FakeImplCtx

from ..aten.arithmetic import widened
from ..fault import Stage, fault
from .control_flow import while_loop


def survivors(corners: Sequence[Tensor], is_candidate: Tensor, most_overlap: Tensor, most: Tensor) -> Tensor:
    """Which boxes no better one suppresses. Each tensor is [row, box], with the best box of a row first."""
    # One more box, which is no candidate, spares the steps an empty row.
    is_candidate, *corners = (torch.cat([x, x.new_zeros(x.shape[0], 1)], 1) for x in (is_candidate, *corners))
    return keep_in_turn(corners, is_candidate, most_overlap, most)[:, :-1]


def keep_in_turn(
    corners: Sequence[Tensor], is_candidate: Tensor, most_overlap: Tensor, most: Tensor
) -> Tensor:
    """A step keeps the best that is left of each row, so the loop runs as often as a row keeps boxes."""

    def step(is_left: Tensor, is_kept: Tensor, count: Tensor, *others: Tensor) -> list[Tensor]:
        *corners, areas, places, limit, _ = others
        best = torch.where(is_left, places, math.inf).amin(1, True)
        is_best = places == best
        own = [torch.where(is_best, x, -math.inf).amax(1, True) for x in (*corners, areas)]
        width, height = (
            (corners[axis + 2].minimum(own[axis + 2]) - corners[axis].maximum(own[axis])).clamp(min=0)
            for axis in (0, 1)
        )
        is_covered = width * height / (areas + own[4] - width * height) > limit
        return [is_left & ~is_best & ~is_covered, is_kept | is_best, count + 1]

    def goes_on(is_left: Tensor, _: Tensor, count: Tensor, *others: Tensor) -> Tensor:
        return is_left.any() & (count < others[-1])

    areas = (corners[2] - corners[0]) * (corners[3] - corners[1])
    places = torch.arange(is_candidate.shape[1]).float()
    carried = is_candidate.clone(), torch.zeros_like(is_candidate), torch.zeros((), dtype=torch.int64)
    return while_loop(goes_on, step, carried, *corners, areas, places, most_overlap, most)[1]


@fault(Stage.DECOMPOSITIONS, "torchvision.nms")
def suppression(boxes: Tensor, scores: Tensor, most_overlap: float) -> Tensor:
    """torch-mlir drops a box that has no area."""
    order = scores.sort(0, True)[1]
    corners = [x[None] for x in widened(boxes)[order].unbind(1)]
    if corners[0].dtype == torch.float32 and float(rounded := np.float32(most_overlap)) > most_overlap:
        # Torchvision compares in float64, where an overlap of 3 / 10 in float32 is above 0.3.
        most_overlap = float(np.nextafter(rounded, np.float32(-math.inf)))
    limit, most = torch.scalar_tensor(most_overlap, dtype=corners[0].dtype), torch.full((), 2**62)
    is_kept = survivors(corners, torch.ones_like(corners[0], dtype=torch.bool), limit, most)[0]
    return order[is_kept.nonzero()[:, 0]]


def with_any_count() -> AbstractContextManager[object]:
    """Torchvision tells the export that at least 2 boxes are kept, and a call with fewer would then fail."""
    return patch.object(FakeImplCtx, "create_unbacked_symint", FakeImplCtx.new_dynamic_size)


def _read(pixels: Tensor, places: Tensor) -> Tensor:
    return F.embedding(places.flatten(), pixels).view(*places.shape, pixels.shape[1])


def aligned_samples(
    x: Tensor, images: Tensor, boxes: Tensor, scale: float, bins: Sequence[int], ratio: int, is_aligned: bool
) -> tuple[list[Tensor], Tensor]:
    """The four weighted neighbours of each sample, as [box, bin, bin, sample, sample, channel], and how many
    samples each box has in a bin."""
    pixels, sides = widened(x).permute(0, 2, 3, 1).reshape(-1, x.shape[1]), []
    boxes, total = widened(boxes) * scale - 0.5 * is_aligned, torch.ones(())
    for axis, count in enumerate(bins):
        first, size = boxes[:, 1 - axis, None, None], x.shape[2 + axis]
        span = boxes[:, 3 - axis, None, None] - first
        step = (span if is_aligned else span.clamp(min=1)) / count
        samples = torch.full_like(step, ratio) if ratio > 0 else step.ceil()
        # The zero stands in for the boxes, if there are none.
        most = ratio if ratio > 0 else F.pad(samples.flatten(), (0, 1)).amax().long().clamp(min=1).item()
        torch._check(most >= 1)
        numbers, end = torch.arange(most), torch.scalar_tensor(size - 1, dtype=boxes.dtype)
        points = first + torch.arange(count)[:, None] * step + (numbers + 0.5) * step / samples
        counts = (numbers < samples) & (points >= -1) & (points <= end + 1)
        points = points.where(counts & (points > 0), 0).minimum(end)
        low, total = points.floor(), total * samples.clamp(min=0)
        pairs = (low, 1 - (points - low)), ((low + 1).minimum(end), points - low)
        spread = (slice(None), *[None] * axis, slice(None), None, slice(None), *[None] * (1 - axis))
        sides.append([(place.long()[spread], weight[spread], counts[spread]) for place, weight in pairs])
    starts = images.long()[:, None, None, None, None] * x.shape[2]
    return [
        (_read(pixels, (starts + row) * x.shape[3] + column) * (a * b)[..., None]).where(
            (p & q)[..., None], 0
        )
        for (row, a, p), (column, b, q) in product(*sides)
    ], total.clamp(min=1)[..., None]


@fault(Stage.DECOMPOSITIONS, "torchvision.roi_align")
def roi_align(
    x: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int, is_aligned: bool
) -> Tensor:
    """torch-mlir has no lowering for this op."""
    terms, count = aligned_samples(x, rois[:, 0], rois[:, 1:], scale, (height, width), ratio, is_aligned)
    return (sum(terms[1:], terms[0]).sum((3, 4)) / count).permute(0, 3, 1, 2).to(x.dtype).contiguous()


@fault(Stage.DECOMPOSITIONS, "torchvision.deform_conv2d")
def deformable_convolution(
    x: Tensor, weight: Tensor, offsets: Tensor, mask: Tensor, bias: Tensor, *settings: int
) -> Tensor:
    """torch-mlir has no lowering for this op."""
    strides, pads, dilations = (settings[at : at + 2] for at in (0, 2, 4))
    groups, moved, has_mask = settings[6:]
    batch, kernel, (rows, columns) = x.shape[0], weight.shape[2:], offsets.shape[2:]
    pixels = widened(x).unflatten(1, (moved, -1)).permute(0, 1, 3, 4, 2).flatten(0, 3)
    # These are [image, row, column, tap, group of offsets].
    shifts = widened(offsets).unflatten(1, (moved, -1, 2)).permute(3, 0, 4, 5, 2, 1)
    taps, sides = (
        [tap.reshape(-1, 1) for tap in torch.meshgrid(*map(torch.arange, kernel), indexing="ij")],
        [],
    )
    for axis, count in enumerate((rows, columns)):
        corners = (torch.arange(count) * strides[axis] - pads[axis])[(..., *[None] * (3 - axis))]
        points = corners + taps[axis] * dilations[axis] + shifts[axis]
        low = points.floor()
        pairs = [
            (place, share, (place >= 0) & (place < x.shape[2 + axis]))
            for place, share in ((low, 1 - (points - low)), (low + 1, points - low))
        ]
        sides.append(
            [(place.where(is_inside, 0).long(), share, is_inside) for place, share, is_inside in pairs]
        )
    planes = torch.arange(batch)[:, None, None, None, None] * moved + torch.arange(moved)
    terms = [
        (_read(pixels, (planes * x.shape[2] + row) * x.shape[3] + column) * (a * b)[..., None]).where(
            (p & q)[..., None], 0
        )
        for (row, a, p), (column, b, q) in product(*sides)
    ]
    samples = sum(terms[1:], terms[0])
    if has_mask:
        samples = samples * mask.unflatten(1, (moved, -1)).permute(0, 3, 4, 2, 1)[..., None]
    parts = zip(
        samples.flatten(4).chunk(groups, 4), widened(weight).permute(0, 2, 3, 1).chunk(groups), strict=True
    )
    result = torch.cat([F.linear(part.flatten(3), own.flatten(1)) for part, own in parts], 3) + bias
    return result.permute(0, 3, 1, 2).to(x.dtype).contiguous()
