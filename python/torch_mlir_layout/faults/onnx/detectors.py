"""ONNX's ops for detectors."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from ..fault import CannotRepair
from ..fx import detectors
from ..fx.ordering import top_by_blocks


def suppress(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    most_overlap: Tensor | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    classes, first, second = scores.shape[1], boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        ends = first - second / 2, first + second / 2
    else:
        ends = first.minimum(second), first.maximum(second)
    ranked, order = scores.sort(2, True)
    corners = [
        x[:, None].expand(-1, classes, -1).gather(2, order).flatten(0, 1)
        for end in ends
        for x in end.unbind(2)
    ]
    is_candidate = (
        torch.ones_like(ranked, dtype=torch.bool) if least_score is None else ranked > least_score.reshape(())
    )
    limit = torch.zeros(()) if most_overlap is None else most_overlap.reshape(())
    most = torch.zeros((), dtype=torch.int64) if most is None else most.reshape(())
    is_kept = detectors.survivors(corners, is_candidate.flatten(0, 1), limit, most)
    places = is_kept.flatten().nonzero()[:, 0]
    rows = torch.div(places, scores.shape[2], rounding_mode="trunc")
    images = torch.div(rows, classes, rounding_mode="trunc")
    return torch.stack([images, rows - images * classes, order.flatten()[places]], 1)


def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    x, dim = (x.flatten(), 0) if axis is None else (x, axis)
    # ONNX Runtime passes over the flags that lie beyond the dim.
    is_kept = condition & (torch.arange(condition.shape[0]) < x.shape[dim])
    return x.index_select(dim, is_kept.nonzero()[:, 0])


def roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1,
) -> Tensor:
    is_aligned, bins = coordinate_transformation_mode == "half_pixel", (output_height, output_width)
    terms, count = detectors.aligned_samples(
        x, images, boxes, spatial_scale, bins, sampling_ratio, is_aligned
    )
    if mode == "avg":
        pooled = reduce(torch.add, terms).sum((3, 4)) / count
    elif sampling_ratio > 0:
        pooled = reduce(torch.maximum, terms).amax((3, 4))
    else:
        raise CannotRepair("it takes the maximum of a number of samples that only a run can tell")
    return pooled.permute(0, 3, 1, 2).to(x.dtype)


def deformable_convolution(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Sequence[int] = (1, 1),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    offset_group: int = 1,
    pads: Sequence[int] = (0, 0),
    strides: Sequence[int] = (1, 1),
) -> Tensor:
    if x.dim() != 4:
        raise CannotRepair("it has other than two spatial dims")
    bias = x.new_zeros(weight.shape[0]) if bias is None else bias
    settings = *strides, *pads[:2], *dilations, group, offset_group, mask is not None
    return detectors.deformable_convolution(x, weight, offsets, x if mask is None else mask, bias, *settings)


def top_few(
    x: Tensor, k: np.ndarray, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    return top_by_blocks(x, k.item(), axis)
