"""Ops that TOSA runs channels-last. Each chain should keep a transpose only at its two ends."""

from collections.abc import Callable

import torch
import torch.nn.functional as F

from .case import Case, first, last

_IMAGE = {"x": (1, 4, 6, 6)}
_WEIGHTS = {"u": (4, 4, 3, 3), "w": (4, 4, 1, 1), "c": (4, 1, 1)}


def between_convolutions(name: str, middle: Callable[[torch.Tensor], torch.Tensor]) -> Case:
    """A constant on each side of `middle` is what stops the stock transpose reduction."""
    return Case(
        name,
        _IMAGE,
        lambda x, u, w, c: F.conv2d(middle(F.conv2d(x, u, padding=1) * c) + c, w),
        constants=_WEIGHTS,
        tosa_transposes=2,
    )


CHANNELS_LAST = [
    between_convolutions("relu_between", F.relu),
    between_convolutions("max_pool_between", lambda t: F.max_pool2d(t, (3, 2), (1, 2), (1, 0))),
    between_convolutions("average_pool_between", lambda t: F.avg_pool2d(t, (2, 3))),
    between_convolutions("adaptive_pool_between", lambda t: F.adaptive_avg_pool2d(t, (3, 2))),
    between_convolutions("nearest_resize_between", lambda t: F.interpolate(t, scale_factor=(2, 3))),
    between_convolutions(
        "bilinear_resize_between", lambda t: F.interpolate(t, scale_factor=2, mode="bilinear")
    ),
    between_convolutions("squeeze_and_excite_between", lambda t: t * t.mean((2, 3), keepdim=True).sigmoid()),
    between_convolutions("cat_between", lambda t: torch.cat([t[:, 1:].relu(), t[:, :1]], 1)),
    between_convolutions("pad_between", lambda t: F.pad(t, (1, 0, 0, 2))),
    between_convolutions("layer_norm_between", lambda t: first(F.layer_norm(last(t), (4,)))),
    # The lowering drops this pool, so a permute put before it would have nothing to cancel.
    Case("identity_pool", _IMAGE, lambda x: F.max_pool2d(x, 1).amax((2, 3)), tosa_transposes=0),
    Case(
        "conv1d_chain",
        {"x": (2, 4, 9)},
        lambda x, w, c: F.conv1d(F.conv1d(x, w) * c, w),
        constants={"w": (4, 4, 3), "c": (4, 1)},
        tosa_transposes=2,
    ),
    Case(
        "conv3d_chain",
        {"x": (1, 4, 4, 4, 5)},
        lambda x, w, c: F.conv3d(F.conv3d(x, w) * c, w),
        constants={"w": (4, 4, 2, 2, 2), "c": (4, 1, 1, 1)},
        tosa_transposes=2,
    ),
    Case(
        "depthwise_chain",
        _IMAGE,
        lambda x, d, w, c: F.conv2d(F.conv2d(x, d, groups=4) * c, w),
        constants={"d": (8, 1, 3, 2), "w": (4, 8, 1, 1), "c": (8, 1, 1)},
        tosa_transposes=2,
    ),
    Case(
        "grouped_chain",
        _IMAGE,
        lambda x, w, c: F.conv2d(F.conv2d(x, w, groups=2) * c, w, groups=2),
        constants={"w": (4, 2, 2, 2), "c": (4, 1, 1)},
        tosa_transposes=2,
    ),
    Case(
        "transposed_chain",
        _IMAGE,
        lambda x, w, c: F.conv2d(F.conv_transpose2d(x, w, stride=2) * c, w),
        constants={"w": (4, 4, 2, 2), "c": (4, 1, 1)},
        tosa_transposes=2,
    ),
    Case(
        "already_channels_last",
        {"x": (1, 6, 6, 4)},
        lambda x, u, w, c: last(F.conv2d(F.conv2d(first(x), u) * c, w)),
        constants=_WEIGHTS,
        tosa_transposes=0,
    ),
]
