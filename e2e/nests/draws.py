"""Draws layers of each kind that has a nest, at sizes around those of vectors and tiles."""

import random
from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.ao.quantization.fx._decomposed  # It defines the quantized ops.
import torch.nn.functional as F
from torch import nn

from .check import Argument, Case, Free, draw_integers

_SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 31, 33, 47, 67)
PRODUCTS = ("convolution-nest", "matmul-nest")
_FLOATS = (*[torch.float32] * 6, torch.float16, torch.bfloat16, torch.float64)
_EXACT_EPILOGUES = {
    "nothing": lambda y: y,
    "relu": torch.relu,
    "relu6": F.relu6,
    "both": lambda y: (y, y.relu()),
    "where": lambda y: torch.where(y > 0, y, y * 0.25),
    "transpose": lambda y: y.transpose(-1, -2) * 2,
    "flatten": lambda y: y.flatten(-2) + 1,
}
_EPILOGUES = _EXACT_EPILOGUES | {"gelu": F.gelu, "silu": F.silu, "hardswish": F.hardswish}
# Each keeps the sizes of the leading dims, and leaves the last no smaller.
_VIEWS = {
    "pad": lambda x: F.pad(x, (2, 1), value=0.5),
    "negative pad": lambda x: F.pad(x, (-1, 2)),
    "flip": lambda x: x.flip(-1),
    "slice": lambda x: F.pad(x, (0, 1))[..., 1:],
    "select": lambda x: torch.stack([x, -x], -1)[..., 1],
    "scale": lambda x: x * 3 - 1,
}


class _Draw(random.Random):
    """It notes what it has drawn, for the name of the case."""

    def __init__(self, kind: str, seed: int) -> None:
        super().__init__(f"{kind} {seed}")
        torch.manual_seed(seed)
        self.is_dynamic, self.notes = seed % 2 == 1, [f"{kind} {seed}"]

    def note(self, name: str, value):
        self.notes.append(f"{name}={value}")
        return value

    def named(self, functions: dict[str, Callable]) -> Callable:
        return functions[self.note("with", self.choice(list(functions)))]

    def size(self, least: int = 1, most: int = 67) -> int:
        return self.choice([least + size - 1 for size in _SIZES if size <= most])

    def free(self, least: int = 1, most: int = 67, step: int = 1) -> int | Free:
        """PyTorch's example needs a size of at least 2, also after windows that are `step` apart."""
        if not self.is_dynamic or self.random() < 0.2:
            return self.size(max(least, 1), most)
        example = max(least, 1) + step + self.randrange(1, 5)
        return Free([example, least, self.size(least, most), self.size(max(least, 1), most)])

    def dtype(self, dtypes: Sequence[torch.dtype] = _FLOATS) -> torch.dtype:
        return self.note("dtype", self.choice(dtypes))

    def epilogue(self, dtype: torch.dtype) -> Callable:
        return self.named(_EPILOGUES if dtype == torch.float32 else _EXACT_EPILOGUES)

    def view(self) -> Callable:
        return self.named(_VIEWS) if self.random() < 0.3 else lambda x: x

    def each(self, name: str, rank: int, choices: Sequence[int]) -> list[int]:
        return self.note(name, [self.choice(choices) for _ in range(rank)])

    def windows(self, rank: int) -> tuple[list[int], dict, list[int | Free]]:
        """The size of a window, the other keywords of its layer, and the sizes of an image that it fits."""
        kernel = self.each("kernel", rank, (1, 2, 3, 3, 5)[: 7 - rank - (rank == 3)])
        stride, dilation = self.each("stride", rank, (1, 1, 2, 3)), self.each("dilation", rank, (1, 1, 1, 2))
        padding = self.each("padding", rank, (0, 1, 1, 3))
        least = [max(d * (k - 1) + 1 - 2 * p, 1) for k, d, p in zip(kernel, dilation, padding, strict=True)]
        image = [self.free(n, (67, 17, 5)[rank - 1], step) for n, step in zip(least, stride, strict=True)]
        return kernel, {"stride": stride, "padding": padding, "dilation": dilation}, image

    def case(self, function: Callable, arguments: list[Argument], nests: Sequence[str], *held) -> Case:
        shapes = [[getattr(size, "sizes", size) for size in argument.shape] for argument in arguments]
        return Case(f"{' '.join(self.notes)} on {shapes}", function, arguments, nests, held)


def _batch_norm(draw: _Draw, rank: int, channels: int) -> nn.Module:
    if not draw.note("norm", draw.random() < 0.4):
        return nn.Identity()
    norm = getattr(nn, f"BatchNorm{rank}d")(channels)
    for tensor in (norm.running_mean, norm.weight.data, norm.bias.data):
        tensor.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def _convolution(draw: _Draw, is_depthwise: bool = False) -> Case:
    rank, dtype = draw.choice((1, 2, 2, 2, 3)), draw.dtype()
    kernel, keywords, image = draw.windows(rank)
    groups = draw.note("groups", draw.size(2) if is_depthwise else draw.choice((1, 1, 1, 2, 3)))
    inputs = 1 if is_depthwise else draw.size(1 + (groups > 1), 33)
    outputs = draw.note("outputs", groups * (draw.choice((1, 1, 2)) if is_depthwise else draw.size()))
    weight = torch.randn(outputs, inputs, *kernel).to(dtype) / (inputs * kernel[0]) ** 0.5
    view, epilogue = draw.view(), draw.epilogue(dtype)
    norm = _batch_norm(draw, rank, outputs).to(dtype)

    def function(norm, bias, weight, x):
        return epilogue(norm(getattr(F, f"conv{rank}d")(view(x), weight, bias, groups=groups, **keywords)))

    arguments, held = [Argument([draw.free(0, 3), groups * inputs, *image], dtype)], [weight]
    if draw.random() < 0.2:
        arguments, held = [Argument(weight.shape, dtype, is_finite=True), *arguments], []
    nests = (*PRODUCTS, *["window-nest"] * is_depthwise)
    return draw.case(function, arguments, nests, norm, torch.randn(outputs).to(dtype), *held)


def _transposed_convolution(draw: _Draw) -> Case:
    rank, groups = draw.choice((1, 2, 2)), draw.note("groups", draw.choice((1, 1, 2, 3)))
    kernel, stride = draw.each("kernel", rank, (1, 2, 3, 4, 5)), draw.each("stride", rank, (1, 2, 2, 3, 4))
    dilation = draw.each("dilation", rank, (1, 1, 2, 3))
    padding = [draw.randint(0, d * (k - 1) // 2) for k, d in zip(kernel, dilation, strict=True)]
    extra = [draw.randrange(max(pair)) for pair in zip(stride, dilation, strict=True)]
    inputs, outputs = groups * draw.size(2, 33), draw.note("outputs", groups * draw.size(1, 33))
    layer = getattr(nn, f"ConvTranspose{rank}d")(
        inputs, outputs, kernel, stride, draw.note("padding", padding), draw.note("extra", extra), groups,
        dilation=dilation,
    )  # fmt: skip
    epilogue, image = draw.epilogue(torch.float32), [draw.free(1, 17 // rank) for _ in range(rank)]
    arguments = [Argument([draw.free(1, 2), inputs, *image])]
    return draw.case(lambda layer, x: epilogue(layer(x)), arguments, PRODUCTS, layer)


def _pool(draw: _Draw) -> Case:
    rank, dtype, kind = draw.choice((1, 2, 2, 3)), draw.dtype(), draw.note("of", draw.choice(("max", "avg")))
    kernel, stride = draw.each("kernel", rank, (2, 3, 3)), draw.each("stride", rank, (1, 2, 2, 3))
    padding, rounds_up = draw.each("padding", rank, (0, 1)), draw.note("ceil", draw.random() < 0.3)
    dtype = torch.float32 if (kind, rank) == ("avg", 3) else dtype
    least = [k if rank == 3 else max(k - 2 * p, 1) for k, p in zip(kernel, padding, strict=True)]
    image = [draw.free(n, (67, 17, 5)[rank - 1], step) for n, step in zip(least, stride, strict=True)]
    pool = partial(getattr(F, f"{kind}_pool{rank}d"), ceil_mode=rounds_up)
    view, epilogue = draw.view(), draw.epilogue(dtype)
    arguments = [Argument([draw.free(1, 3), draw.free(2), *image], dtype)]
    return draw.case(lambda x: epilogue(pool(view(x), kernel, stride, padding)), arguments, ["window-nest"])


def _linear(draw: _Draw) -> Case:
    dtype, depth = draw.dtype(), draw.choice((draw.size(2), draw.size(2), 4096))
    layer = nn.Linear(depth, draw.note("outputs", draw.size()), dtype=dtype)
    rows, epilogue = [draw.free(0, 3), draw.free(0, 33)], draw.epilogue(dtype)
    arguments = [Argument([*rows, depth], dtype), Argument([*rows, layer.out_features], dtype)]
    return draw.case(lambda layer, x, skip: epilogue(layer(x) + skip), arguments, PRODUCTS, layer)


def _matmul(draw: _Draw) -> Case:
    dtype = draw.dtype((*_FLOATS, torch.int32, torch.int64))
    batch, rows, columns = [draw.free(0, 3)][: draw.randrange(2)], draw.free(0), draw.free(0)
    depth = draw.free(0)
    depth = 2 if depth == 1 else depth
    turned, epilogue = draw.each("transposed", 2, (0, 1)), draw.epilogue(dtype)
    epilogue = epilogue if dtype.is_floating_point else torch.relu
    shapes = [rows, depth][:: 1 - 2 * turned[0]], [depth, columns][:: 1 - 2 * turned[1]]

    def function(*sides):
        return epilogue(torch.matmul(*(x.mT if turn else x for x, turn in zip(sides, turned, strict=True))))

    return draw.case(function, [Argument([*batch, *shape], dtype) for shape in shapes], PRODUCTS)


def _attention(draw: _Draw) -> Case:
    batch, heads, shared = draw.free(1, 2), draw.size(1, 3), draw.note("shared", draw.choice((1, 1, 2, 3)))
    queries, keys, depth = draw.choice((1, draw.free(1, 33), draw.free(1, 33))), draw.free(), draw.size(2, 33)
    keys = 2 if keys == 1 else keys
    form = draw.note("form", draw.choice(("plain", "causal", "mask", "bias", "cap", "cache", "turned")))
    arguments = [
        Argument([batch, heads * shared, queries, depth]),
        Argument([batch, heads, keys, depth]),
        Argument([batch, heads, keys, draw.size(2, 33)]),
        Argument([batch, 1, queries, keys], torch.bool if form == "mask" else torch.float32),
    ]

    def function(q, k, v, mask=None):
        if form == "cache":
            k, v = (torch.cat([old, old[:, :, :1] * 2], 2) for old in (k, v))
        if form not in ("cap", "turned"):
            return F.scaled_dot_product_attention(q, k, v, mask, is_causal=form == "causal", enable_gqa=True)
        k, v = (one.repeat_interleave(shared, 1) for one in (k, v))
        if form == "cap":
            return (torch.tanh(q @ k.mT / 5) * 5).softmax(-1) @ v
        return v.mT @ (k @ q.mT).softmax(-2)

    return draw.case(function, arguments[: 3 + (form in ("mask", "bias"))], ["attention-nest"])


def _reduction(draw: _Draw) -> Case:
    exact = {
        "sum": lambda x, dim: x.sum(dim),
        "amax": lambda x, dim: x.amax(dim),
        "amin": lambda x, dim: x.amin((0, dim) if dim else 0),
        "centre": lambda x, dim: x - x.mean(dim, keepdim=True),
        "any": lambda x, dim: (x > 1).any(dim),
        "all": lambda x, dim: (x < 1).all(dim),
    }
    others = {
        "softmax": torch.softmax,
        "log_softmax": torch.log_softmax,
        "rms": lambda x, dim: x * torch.rsqrt(x.pow(2).mean(dim, keepdim=True) + 1e-3),
        "layer_norm": lambda x, dim: F.layer_norm(x, x.shape[-1:]),
        "group_norm": lambda x, dim: torch.group_norm(x, 1),
    }
    dtype = draw.dtype()
    reduce, dim = draw.named(exact if dtype == torch.float64 else exact | others), draw.randrange(3)
    shape = [draw.free(1, 9), draw.free(1, 33), draw.size(4) if draw.random() < 0.5 else draw.free()]
    shape[dim] = 2 if shape[dim] == 1 else shape[dim]
    shape[-1] = 4 if shape[-1] in (1, 2, 3) else shape[-1]
    function = partial(reduce, dim=draw.note("dim", dim))
    return draw.case(function, [Argument(shape, dtype)], ["reduction-nest"])


def _cat(draw: _Draw) -> Case:
    channels, dim = draw.size(2, 17), draw.note("dim", draw.choice((1, 1, 1, 0, 2, 3)))
    first, second = (nn.Conv2d(channels, channels, side, padding=side // 2) for side in (3, 1))
    order, is_nested = (
        draw.each("parts", draw.randint(2, 4), range(5)),
        draw.note("nested", draw.random() < 0.3),
    )

    def function(first, second, x):
        a, b = first(x), second(x)
        parts = [b.relu(), a.relu(), F.max_pool2d(x, 3, 1, 1), x, b]
        whole = torch.cat([parts[i] for i in order], dim)
        return torch.cat([whole, parts[1]], dim) if is_nested else whole, parts[0]

    arguments = [Argument([draw.free(1, 2), channels, draw.free(1, 9), draw.free(1, 9)])]
    return draw.case(function, arguments, PRODUCTS, first, second)


def _bytes(draw: _Draw) -> Case:
    rank, ops = draw.choice((0, 0, 1, 2, 2)), torch.ops.quantized_decomposed
    kernel, keywords, image = draw.windows(rank)
    dtype, weights = (draw.dtype((torch.int8, torch.uint8)) for _ in range(2))
    zero, own = (draw.note("zero", int(draw_integers([], one))) for one in (dtype, weights))
    by_channel = draw.note("by channel", weights == torch.int8 and draw.random() < 0.6)
    inputs, outputs = draw.size(2), draw.note("outputs", draw.size())

    def dequantize(x, scale, zero):
        return ops.dequantize_per_tensor(
            x, scale, zero, torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max, x.dtype
        )

    def function(weight, scales, x):
        if by_channel:
            weight = ops.dequantize_per_channel(weight, scales, None, 0, -128, 127, torch.int8)
        else:
            weight = dequantize(weight, 0.02, own)
        layer = partial(getattr(F, f"conv{rank}d"), **keywords) if rank else F.linear
        return layer(dequantize(x, 0.03, zero), weight)

    held = draw_integers([outputs, inputs, *kernel], weights), torch.rand(outputs) / 50 + 0.01
    arguments = [Argument([draw.free(0, 3 if rank else 33), inputs, *image], dtype)]
    return draw.case(function, arguments, PRODUCTS, *held)


def _nibbles(draw: _Draw) -> Case:
    size, groups, outputs = draw.note("group", draw.choice((8, 32))), draw.randint(1, 3), draw.size(4)
    numbers = torch.randint(-8, 8, (outputs, groups, size), dtype=torch.int8)
    zeros = torch.randint(-8, 8, (outputs, groups, 1), dtype=torch.int8) * draw.note(
        "zeros", draw.randint(0, 1)
    )
    epilogue = draw.epilogue(torch.float32)

    def function(numbers, zeros, scales, x):
        return epilogue(x @ ((numbers.float() - zeros.float()) * scales).flatten(1).T)

    arguments = [Argument([draw.free(0, 3), draw.free(1, 9), groups * size])]
    return draw.case(function, arguments, PRODUCTS, numbers, zeros, torch.randn(outputs, groups, 1))


def _copies(draw: _Draw) -> Case:
    """A cat and a transpose of dynamic sizes, beside a layer."""
    dim, view, width, dtype = draw.note("dim", draw.randrange(3)), draw.view(), draw.size(8), draw.dtype()

    def function(layer, x):
        return torch.cat([view(x), view(x).relu() * 2], dim), (x - 1).mT * 2, layer(x.float())

    arguments = [Argument([draw.free(0, 3), draw.free(1, 33), width], dtype)]
    return draw.case(function, arguments, PRODUCTS, nn.Linear(width, 5))


def _winograd(draw: _Draw) -> Case:
    padding, inputs = draw.each("padding", 2, (0, 1, 1, 2)), draw.size(16, 23)
    layer = nn.Conv2d(inputs, draw.note("outputs", draw.size(16)), 3, padding=padding)
    image = [draw.free(max(4 - 2 * pad, 2), 23) for pad in padding]
    image = [size if isinstance(size, Free) else size + 12 for size in image]
    epilogue = draw.epilogue(torch.float32)

    def function(layer, x):
        return epilogue(layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))

    return draw.case(function, [Argument([draw.free(0, 2), *image, inputs])], ["winograd"], layer)


KINDS: dict[str, Callable[[_Draw], Case]] = {
    "linear": _linear,
    "matmul": _matmul,
    "convolution": _convolution,
    "depthwise": partial(_convolution, is_depthwise=True),
    "transposed": _transposed_convolution,
    "pool": _pool,
    "attention": _attention,
    "reduction": _reduction,
    "cat": _cat,
    "bytes": _bytes,
    "nibbles": _nibbles,
    "copies": _copies,
    "winograd": _winograd,
}
"""The last needs `fast_math`."""


def draw_case(kind: str, seed: int) -> Case:
    """An odd seed gives dynamic sizes."""
    return KINDS[kind](_Draw(kind, seed))
