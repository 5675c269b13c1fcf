"""Space and depth beside a convolution or a linear layer, and the heads of detectors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F

from .case import Case, first, last


@dataclass(frozen=True)
class Resampled:
    """A case, and what its TOSA may keep when images come and go channels last."""

    case: Case
    left: dict[str, int] = field(default_factory=dict)
    """The number of copies of each kind."""


def _case(name: str, x: tuple[int, ...], program: Callable[..., Any], **constants: tuple[int, ...]) -> Case:
    return Case(name, {"x": x}, program, constants=dict(constants))


def phases(t: torch.Tensor, *starts: tuple[int, int], step: tuple[int, int] = (2, 2)) -> torch.Tensor:
    return torch.cat([t[..., row :: step[0], column :: step[1]] for row, column in starts], 1)


def normalised(t: torch.Tensor, mean: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return F.batch_norm(t, mean, scale.abs() + 1, scale, mean)


def merged_patches(x: torch.Tensor, g: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """Merges patches, as Swin does between its stages."""
    t = last(x)
    t = torch.cat([t[:, row::2, column::2] for row, column in FOCUS], -1)
    return first(F.linear(F.layer_norm(t, g.shape, g), w))


def blocks_first(t: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """TensorFlow's depth to space, whose channels are the innermost factor."""
    n, _, h, w = t.shape
    return t.view(n, rows, columns, -1, h, w).permute(0, 3, 4, 1, 5, 2).reshape(n, -1, h * rows, w * columns)


FOCUS = ((0, 0), (1, 0), (0, 1), (1, 1))
SCRAMBLED = ((1, 1), (0, 0), (1, 0), (0, 1))
IMAGE = (2, 3, 12, 18)
SQUARE = (2, 2, 4, 4)

INTO_STRIDED = [
    Resampled(
        _case(
            "unshuffle_by_three",
            IMAGE,
            lambda x, w, b: F.conv2d(F.pixel_unshuffle(x, 3), w, b, (2, 1), (1, 2)),
            w=(5, 27, 3, 2),
            b=(5,),
        )
    ),
    Resampled(
        _case(
            "unshuffle_of_equal_extents",
            SQUARE,
            lambda x, w: F.conv2d(F.pixel_unshuffle(x, 2), w),
            w=(2, 8, 2, 2),
        )
    ),
    Resampled(
        _case(
            "unshuffle_into_groups",
            (1, 4, 6, 8),
            lambda x, w: F.conv2d(F.pixel_unshuffle(x, 2), w, groups=2),
            w=(6, 8, 1, 1),
        ),
        {"cat": 1},
    ),
    Resampled(
        _case(
            "unshuffle_then_batch_norm",
            IMAGE,
            lambda x, m, s, w: F.conv2d(normalised(F.pixel_unshuffle(x, 2), m, s).relu(), w, padding=1),
            m=(12,),
            s=(12,),
            w=(5, 12, 3, 3),
        )
    ),
    Resampled(_case("focus", IMAGE, lambda x, w: F.conv2d(phases(x, *FOCUS), w, padding=1), w=(5, 12, 3, 3))),
    Resampled(
        _case(
            "scrambled_focus_then_relu",
            IMAGE,
            lambda x, w: F.conv2d(phases(x, *SCRAMBLED).relu(), w, padding=1),
            w=(5, 12, 3, 3),
        )
    ),
    Resampled(
        _case(
            "oblong_phases",
            IMAGE,
            lambda x, w: F.conv2d(phases(x, *product((1, 0), (2, 0, 1)), step=(2, 3)), w),
            w=(5, 18, 2, 1),
        )
    ),
    Resampled(
        _case("one_phase", IMAGE, lambda x, w: F.conv2d(x[..., 1::2, ::3], w, padding=1), w=(5, 3, 3, 3))
    ),
    Resampled(_case("patch_merging", IMAGE, merged_patches, g=(12,), w=(5, 12))),
    Resampled(
        _case(
            "patches_into_linear",
            IMAGE,
            lambda x, w, b: F.linear(F.unfold(x, (2, 3), stride=(2, 3)).transpose(1, 2), w, b),
            w=(5, 18),
            b=(5,),
        )
    ),
    Resampled(
        _case(
            "overlapping_patches",
            IMAGE,
            lambda x, w: F.linear(F.unfold(x, (3, 2), (1, 2), 1, (2, 1)).transpose(1, 2), w),
            w=(5, 18),
        )
    ),
    Resampled(
        _case(
            "weight_times_patches",
            IMAGE,
            lambda x, w: (w @ F.unfold(x, 3, padding=1)).view(2, 5, 12, 18),
            w=(5, 27),
        )
    ),
    Resampled(
        _case(
            "patches_by_views",
            IMAGE,
            lambda x, w: x.view(2, 3, 4, 3, 9, 2).permute(0, 2, 4, 3, 5, 1).reshape(2, 36, 18) @ w,
            w=(18, 5),
        )
    ),
]

INTO_TRANSPOSED = [
    Resampled(
        _case(
            "shuffle_by_three",
            IMAGE,
            lambda x, w, b: F.pixel_shuffle(F.conv2d(x, w, b, padding=(1, 0)), 3),
            w=(18, 3, 3, 2),
            b=(18,),
        )
    ),
    Resampled(
        _case(
            "shuffle_of_equal_extents",
            (2, 2, 3, 3),
            lambda x, w: F.pixel_shuffle(F.conv2d(x, w), 2),
            w=(8, 2, 2, 2),
        )
    ),
    Resampled(
        _case(
            "batch_norm_then_shuffle",
            IMAGE,
            lambda x, w, m, s: F.pixel_shuffle(F.silu(normalised(F.conv2d(x, w, padding=1), m, s)), 2),
            w=(12, 3, 3, 3),
            m=(12,),
            s=(12,),
        )
    ),
    Resampled(
        _case(
            "shuffle_to_one_channel",
            IMAGE,
            lambda x, w: F.pixel_shuffle(F.conv2d(x, w, padding=2), 2),
            w=(4, 3, 3, 3),
        )
    ),
    Resampled(
        _case("oblong_blocks_first", IMAGE, lambda x, w: blocks_first(F.conv2d(x, w), 2, 3), w=(24, 3, 1, 1))
    ),
]

# No one convolution does these.
KEPT = [
    _case(
        "dilated_after_unshuffle",
        IMAGE,
        lambda x, w: F.conv2d(F.pixel_unshuffle(x, 2), w, dilation=2),
        w=(5, 12, 2, 2),
    ),
    _case(
        "depthwise_after_unshuffle",
        IMAGE,
        lambda x, w: F.conv2d(F.pixel_unshuffle(x, 2), w, groups=12),
        w=(12, 1, 3, 3),
    ),
    _case("three_phases", IMAGE, lambda x, w: F.conv2d(phases(x, *FOCUS[:3]), w), w=(5, 9, 1, 1)),
    _case(
        "strided_before_shuffle",
        IMAGE,
        lambda x, w: F.pixel_shuffle(F.conv2d(x, w, stride=2), 2),
        w=(8, 3, 3, 3),
    ),
]

SIDES, BINS, CLASSES = 4, 6, 3
ANCHORS = 2 * (5 * 7 + 3 * 4)


def box_head(levels: list[torch.Tensor], bins: torch.Tensor) -> torch.Tensor:
    """In this head of YOLOv8, each side of a box is the mean of a distribution over bins."""
    joined = torch.cat([level.flatten(2) for level in levels], 2)
    boxes, scores = joined.split([SIDES * BINS, CLASSES], 1)
    odds = boxes.view(2, SIDES, BINS, -1).transpose(2, 1).softmax(1)
    return torch.cat([F.conv2d(odds, bins).view(2, SIDES, -1), scores.sigmoid()], 1)


_CHANNELS = SIDES * BINS + CLASSES
HEADS = [
    Case(
        "head_after_convolutions",
        {"x": (2, 3, 5, 7)},
        lambda x, a, b, bins: box_head([F.conv2d(x, a), F.conv2d(x, b, stride=2)], bins),
        constants={"a": (_CHANNELS, 3, 1, 1), "b": (_CHANNELS, 3, 1, 1), "bins": (1, BINS, 1, 1)},
    ),
    Case(
        "head_alone",
        {"x": (2, _CHANNELS, 5, 7), "y": (2, _CHANNELS, 3, 4)},
        lambda x, y, bins: box_head([x, y], bins),
        constants={"bins": (1, BINS, 1, 1)},
    ),
]
