"""Convolutions, pools and resizes: ops on [batch, channels, *image]."""

import re

from ..builder import Builder
from ..program import Unsuitable, Value
from .registry import recipe


def _rank(op: str) -> int:
    return 2 + int(re.search(r"(\d)d", op)[1])


def _each_size(template: str) -> str:
    return " ".join(template.replace("#", str(dims)) for dims in (1, 2, 3))


def _image_dims(x: Value) -> int:
    if not 3 <= x.rank <= 5 or 0 in x.shape:
        raise Unsuitable("not a batch of images")
    return x.rank - 2


def _window(b: Builder, x: Value) -> list[int]:
    return [b.random.randint(1, min(size, 3)) for size in x.shape[2:]]


@recipe("convolution _convolution _convolution.deprecated", "weights")
@recipe(_each_size("conv#d conv#d.padding"), "weights", _rank)
@recipe("conv_transpose1d conv_transpose2d.input conv_transpose3d.input", "weights", _rank)
def convolution(b: Builder, op: str, x: Value) -> list[Value]:
    dims, channels = _image_dims(x), x.sizes[1]
    if not isinstance(channels, int):
        raise Unsuitable("the number of channels is dynamic")
    transposed = "transpose" in op or ("convolution" in op and b.chance(0.2))
    groups = b.random.choice((1, 1, channels, b.divisor(channels))) if b.wild else 1
    filters = b.random.choice((6, 4, channels) if groups == 1 else (1, 1, 2))
    leading = [channels, filters] if transposed else [filters * groups, channels // groups]
    weight = b.weight([*leading, *_window(b, x)], x.dtype)
    bias = b.weight([filters * groups], x.dtype) if b.chance(0.6) else None
    padding = (
        "valid" if op.endswith("padding") else [b.random.randint(0, not transposed) for _ in range(dims)]
    )
    return b.call(
        op,
        x,
        weight,
        bias,
        stride=[b.random.choice((1, 1, 2)) for _ in range(dims)],
        padding=padding,
        dilation=[1] * dims,
        transposed=transposed,
        output_padding=[0] * dims,
        groups=groups,
        **dict.fromkeys(("benchmark", "deterministic", "cudnn_enabled", "allow_tf32"), False),
    )


@recipe(_each_size("max_pool#d max_pool#d_with_indices avg_pool#d"), "channels", _rank)
def pool(b: Builder, op: str, x: Value) -> list[Value]:
    dims, window = _image_dims(x), _window(b, x)
    strides = [b.random.randint(1, 2) for _ in window]
    return b.call(
        op, x, window, strides, [b.random.randint(0, size // 2) for size in window], dilation=[1] * dims
    )


@recipe(_each_size("adaptive_avg_pool#d _adaptive_avg_pool#d adaptive_max_pool#d"), "channels", _rank)
def adaptive_pool(b: Builder, op: str, x: Value) -> list[Value]:
    _image_dims(x)
    return b.call(op, x, [b.random.choice((b.divisor(size), size)) for size in x.shape[2:]])


@recipe(_each_size("upsample_nearest#d upsample_nearest#d.vec"), "channels", _rank)
@recipe("upsample_bilinear2d upsample_bilinear2d.vec", "channels", _rank)
@recipe("__interpolate.size_list_scale_list", "channels", 4)
def resize(b: Builder, op: str, x: Value) -> list[Value]:
    _image_dims(x)
    sizes = [size * b.random.randint(1, 2) for size in x.sizes[2:]]
    return b.call(op, x, sizes, **{"align_corners": b.chance(0.5)} if "bilinear" in op else {})


@recipe("grid_sampler", "channels", 4)
def grid_sample(b: Builder, op: str, x: Value) -> list[Value]:
    _image_dims(x)
    return b.call(op, x, b.constant((x.sizes[0], 2, 3, 2), x.dtype), 0, 0, False)


@recipe(_each_size("reflection_pad#d replication_pad#d"), "channels", _rank)
def pad_from_edge(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, [b.random.randint(0, 1) for _ in range(2 * _image_dims(x))])


@recipe("instance_norm", "channels")
def instance_norm(b: Builder, op: str, x: Value) -> list[Value]:
    _image_dims(x)
    weight, bias = (b.weight(x.sizes[1:2], x.dtype) for _ in range(2))
    return b.call(op, x, weight, bias, None, None, True, 0.1, 1e-2, False)
