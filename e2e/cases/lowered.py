"""Programs that are judged on the IR that `compile` returns, where a copy cannot hide as another op."""

from dataclasses import dataclass

import torch
import torch.ao.quantization.fx._decomposed  # Defines the quantized_decomposed ops.
import torch.nn.functional as F

from .case import Case, first, last


@dataclass(frozen=True)
class Bounded:
    """A case, and the most copies of activations that `compile` may leave at its defaults."""

    case: Case
    output_type: str
    transposes: int
    gathers: int | None = None
    rank: int | None = None
    channels_last_io: bool = False


def mirrored(t: torch.Tensor, *dims: int) -> torch.Tensor:
    """A reflection pad of one element."""
    for dim in dims:
        t = torch.cat([t.narrow(dim, 1, 1), t, t.narrow(dim, -2, 1)], dim)
    return t


def rotate_pairs(t: torch.Tensor) -> torch.Tensor:
    """The rotary embedding of GPT-J."""
    return torch.stack([-t[..., 1::2], t[..., ::2]], -1).flatten(-2)


def focus(t: torch.Tensor) -> torch.Tensor:
    """YOLO's space to depth."""
    return torch.cat([t[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], 1)


_NCHW = {"x": (1, 4, 6, 8)}
_NHWC = {"x": (1, 6, 8, 4)}
_FILTERS = {"a": (4, 4, 3, 3), "b": (5, 4, 3, 3)}


def _between_convolutions(name, middle, best=None, **constants) -> Case:
    def around(function):
        return lambda x, a, b, **rest: F.conv2d(function(F.conv2d(x, a), **rest), b)

    return Case(f"{name}_between_convs", _NCHW, around(middle), best and around(best), _FILTERS | constants)


def _on_nhwc(name, op, best=None) -> Bounded:
    return Bounded(Case(f"{name}_on_nhwc", _NHWC, lambda x: last(op(first(x))), best), "torch", 0)


def _reflect(t):
    return F.pad(t, (1, 1, 1, 1), "reflect")


def _real(q):
    return torch.ops.quantized_decomposed.dequantize_per_tensor(q, 1 / 512, 0, -128, 127, torch.int8)


def _sample(t, grid):
    return F.grid_sample(t, grid.tanh(), align_corners=False)


def _into_convolution(name, program, best, weight) -> Bounded:
    return Bounded(Case(name, _NCHW, program, best, {"w": weight}), "tosa", 0, 0, channels_last_io=True)


INDEXED = [
    Bounded(
        Case(
            "rotary_pairs",
            {"x": (1, 2, 6, 8)},
            lambda x, c, s: x * c + rotate_pairs(x) * s,
            constants={"c": (6, 8), "s": (6, 8)},
        ),
        "tosa",
        transposes=0,
        gathers=0,
        rank=4,
    ),
    Bounded(_between_convolutions("reflect_pad", _reflect, lambda t: mirrored(t, 2, 3)), "tosa", 2, 0),
    Bounded(_between_convolutions("odd_nearest", lambda t: F.interpolate(t, (7, 9))), "tosa", 2),
    Bounded(_between_convolutions("grid_sample", _sample, grid=(1, 5, 5, 2)), "tosa", 2),
    _on_nhwc("reflect_pad", _reflect, lambda x: mirrored(x, 1, 2)),
    _on_nhwc(
        "nearest",
        lambda t: F.interpolate(t, scale_factor=2),
        lambda x: x.repeat_interleave(2, 1).repeat_interleave(2, 2),
    ),
    _on_nhwc("bilinear", lambda t: F.interpolate(t, scale_factor=2, mode="bilinear")),
    Bounded(
        Case(
            "index_on_one_axis",
            {"x": (2, 3, 4, 5)},
            lambda x, i: first(last(x)[:, i]),
            lambda x, i: x[:, :, i],
            {"i": torch.tensor([3, 0, 0, 2, 1])},
        ),
        "torch",
        transposes=0,
    ),
    _into_convolution(
        "strided_slices_into_conv",
        lambda x, w: F.conv2d(focus(x), w),
        lambda x, w: F.conv2d(x, w.view(5, 2, 2, 4).permute(0, 3, 2, 1), stride=2),
        (5, 16, 1, 1),
    ),
    Bounded(
        Case("group_norm", _NCHW, lambda x, w, b: F.group_norm(x, 2, w, b), None, {"w": (4,), "b": (4,)}),
        "tosa",
        transposes=0,
        gathers=0,
    ),
    Bounded(
        Case(
            "global_pool_of_nhwc",
            _NHWC,
            lambda x: F.adaptive_avg_pool2d(first(x), 1) + 1,
            lambda x: x.mean((1, 2)).view(1, 4, 1, 1) + 1,
        ),
        "tosa",
        transposes=0,
        gathers=0,
    ),
    Bounded(
        Case(
            "stack",
            dict.fromkeys("xy", (3, 4, 5)),
            lambda x, y: first(torch.stack([x.permute(1, 2, 0), y.permute(1, 2, 0)])),
            lambda x, y: torch.stack([x, y]),
        ),
        "torch",
        transposes=0,
    ),
    Bounded(
        Case(
            "sliding_windows",
            {"x": (2, 12, 3)},
            lambda x: last(x.transpose(1, 2).unfold(2, 4, 4)),
            lambda x: x.view(2, 3, 4, 3),
        ),
        "torch",
        transposes=0,
    ),
]
"""Ops that the default import turns into an index, or that the stock lowering turns into a gather."""

RESAMPLED = [
    _into_convolution(
        "unshuffle_into_conv",
        lambda x, w: F.conv2d(F.pixel_unshuffle(x, 2), w),
        lambda x, w: F.conv2d(x, w.view(5, 4, 2, 2), stride=2),
        (5, 16, 1, 1),
    ),
    _into_convolution(
        "conv_into_shuffle",
        lambda x, w: F.pixel_shuffle(F.conv2d(x, w), 2),
        lambda x, w: F.conv_transpose2d(x, first(w.view(3, 2, 2, 4)).transpose(0, 1), stride=2),
        (12, 4, 1, 1),
    ),
    _into_convolution(
        "patches_into_linear",
        lambda x, w: F.linear(F.unfold(x, 2, stride=2).transpose(1, 2), w),
        lambda x, w: last(F.conv2d(x, w.view(5, 4, 2, 2), stride=2)).flatten(1, 2),
        (5, 16),
    ),
]
"""Space to depth and back, beside a convolution or a linear layer that can take it in."""

UNLOWERED = [
    Bounded(
        Case(
            "conv_with_32_groups",
            {"x": (1, 64, 4, 4)},
            lambda x, w: F.conv2d(x, w, groups=32),
            constants={"w": (96, 2, 3, 3)},
        ),
        "tosa",
        transposes=2,
        gathers=0,
    ),
    Bounded(Case("roll_forward", _NCHW, lambda x: x.roll(1, 2)), "tosa", transposes=0, gathers=0),
    Bounded(
        Case(
            "depthwise_transposed_conv",
            _NCHW,
            lambda x, w: F.conv_transpose2d(x, w, stride=2, groups=4),
            constants={"w": (4, 1, 2, 2)},
        ),
        "tosa",
        transposes=2,
        gathers=0,
    ),
]
"""The stock pipeline does not lower these to TOSA."""

QUANTIZED_WEIGHTS = Bounded(
    Case(
        "convolutions_with_quantized_weights",
        _NCHW,
        lambda x, q: F.conv2d(F.conv2d(F.conv2d(x, _real(q)).sin(), _real(q)).sin(), _real(q), padding=1),
        constants={"q": torch.arange(-72, 72, dtype=torch.int8).view(4, 4, 3, 3)},
    ),
    "tosa",
    transposes=2,
)

BOUNDED = [*INDEXED, *RESAMPLED, *UNLOWERED, QUANTIZED_WEIGHTS]
