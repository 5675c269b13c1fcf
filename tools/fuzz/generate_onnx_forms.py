"""Random ONNX graphs of resizes, pads, pools, convolutions and quantized ops, with all their attributes."""

from functools import partial
from random import Random
from typing import Any

import torch

from . import generate_onnx
from .generate_onnx import Call, OnnxBuilder
from .hardships import NONE, Hardships
from .program import Program, Unsuitable, Value

FAMILIES: list[tuple[list[str], Call]] = []
family = partial(generate_onnx.family, families=FAMILIES)
_GRIDS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")


class FormsBuilder(OnnxBuilder):
    families = FAMILIES

    def node(self, op: str, *inputs: Value | None, **attributes: Any) -> list[Value]:
        results = super().node(op, *inputs, **attributes)
        if any(0 in result.shape for result in results):
            raise Unsuitable("a result is empty")
        return results

    def some(self, **choices: Any) -> dict[str, Any]:
        """Attributes, each left out half the time."""
        return {name: self.random.choice(values) for name, values in choices.items() if self.chance(0.5)}

    def numbers(self, count: int, *choices: Any) -> list[Any]:
        return [self.random.choice(choices) for _ in range(count)]

    def windows(self, kernel: list[int]) -> dict[str, Any]:
        rank = len(kernel)
        settings = {"kernel_shape": kernel, "strides": self.numbers(rank, 1, 2, 3)}
        if self.chance(0.3):
            # ONNX Runtime does not follow the specification where a stride skips entries.
            strides = [min(pair) for pair in zip(kernel, settings["strides"], strict=True)]
            return settings | {
                "strides": strides,
                "auto_pad": self.random.choice(("SAME_UPPER", "SAME_LOWER", "VALID")),
            }
        pads = [self.random.randrange(size) for size in kernel * 2]
        return settings | self.some(
            pads=[pads, pads[:rank] * 2], dilations=[[1] * rank, self.numbers(rank, 1, 2)]
        )

    def quantized(self, x: Value, axis: int | None = None) -> tuple[Value, Value, Value]:
        shape, unsigned = [] if axis is None else [x.shape[axis]], self.chance(0.5)
        dtype, middle = (torch.uint8, 128) if unsigned else (torch.int8, 0)
        scale = self.literal(0.125 / 2.0 ** self.draw_indices(shape, 3))
        zero = self.literal((self.draw_indices(shape, self.random.choice((1, 9))) + middle).to(dtype))
        if x in self.literals():
            return self.literal((self.draw_indices(x.shape, 41) - 20 + middle).to(dtype)), scale, zero
        return self.node("QuantizeLinear", x, scale, zero, axis=axis or 0)[0], scale, zero


@family("Resize Resize Resize Resize")
def resize(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    x, mode = b.image(x), b.random.choice(("nearest", "linear", "cubic"))
    settings = b.some(coordinate_transformation_mode=_GRIDS)
    if mode == "nearest":
        settings |= b.some(nearest_mode=("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"))
    else:
        settings |= b.some(antialias=(0, 0, 1)) | (
            b.some(cubic_coeff_a=(-0.5,), exclude_outside=(0, 1)) if mode == "cubic" else {}
        )
    if x.is_static and b.chance(0.5):
        target = None, b.integers(x.shape[:2] + b.numbers(x.rank - 2, 1, 2, 3, 5, 8, 9))
    else:
        target = (b.literal(torch.tensor([1.0, 1, *b.numbers(x.rank - 2, 0.5, 0.75, 1, 1.5, 2, 2, 3)])),)
    return b.node(op, x, None, *target, mode=mode, **settings)


@family("Pad Pad Slice")
def pad_or_slice(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    if op == "Slice":
        bounds = *b.numbers(2, -99, -3, -1, 0, 1, 2, 99), b.axis(x.rank), b.random.choice((-3, -2, -1, 2, 3))
        return b.node(op, x, *(b.integers([number]) for number in bounds))
    pads = b.integers(b.numbers(2 * x.rank, 0, 0, 0, 0, 1, 2, -1))
    value = [b.literal(torch.tensor(0.5, dtype=x.dtype))] * b.flag()
    return b.node(op, x, pads, *value, **b.some(mode=("reflect", "edge", "wrap")))


@family("GridSample")
def sample(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    x = b.with_rank(x, 4)
    settings = b.some(mode=("nearest", "cubic"), padding_mode=("border", "reflection"), align_corners=(1,))
    return b.node(op, x, b.node("Sin", b.input([x.sizes[0], 3, 2, 2], x.dtype))[0], **settings)


@family("MaxPool AveragePool LpPool LRN")
def pool(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    x = b.image(x)
    if op == "LRN":
        return b.node(op, x, size=3, alpha=0.5)
    settings = b.windows([b.random.choice(range(1, min(size, 3) + 1)) for size in x.shape[2:]])
    settings |= b.some(count_include_pad=(1,)) if op == "AveragePool" else {}
    return b.node(op, x, **settings, **({} if "auto_pad" in settings else b.some(ceil_mode=(1,))))


@family("Conv ConvTranspose ConvTranspose QLinearConv ConvInteger")
def convolve(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    x = b.image(x)
    window, channels = [b.random.choice(range(1, min(size, 3) + 1)) for size in x.shape[2:]], x.shape[1]
    groups = b.random.choice((1, 1, channels, b.divisor(channels)))
    filters, settings = groups * b.random.randint(1, 3), b.windows(window) | {"group": groups}
    if op == "ConvTranspose":
        settings |= b.some(output_padding=[[b.random.randrange(stride) for stride in settings["strides"]]])
        weight = b.constant([channels, filters // groups, *window], x.dtype)
        return b.node(op, x, weight, *[b.constant([filters], x.dtype)] * b.flag(), **settings)
    weight = b.constant([filters, channels // groups, *window], x.dtype)
    return _contract(b, op, x, weight, 0, filters, **settings)


@family("MatMul QLinearMatMul MatMulInteger")
def multiply(b: FormsBuilder, op: str, x: Value) -> list[Value]:
    return _contract(b, op, x, b.constant([x.sizes[-1], 3], x.dtype), 1, 0)


def _contract(
    b: FormsBuilder, op: str, x: Value, weight: Value, axis: int, biases: int, **settings: Any
) -> list[Value]:
    """The weight may have a scale for each entry along `axis`."""
    per_channel = b.chance(0.5) and op != "ConvInteger"
    left, right = b.quantized(x), b.quantized(weight, axis if per_channel else None)
    if op.endswith("Integer"):
        return b.node(op, left[0], right[0], left[2], right[2], **settings)
    if not op.startswith("QLinear"):
        real = b.node("DequantizeLinear", *left)[0], b.node("DequantizeLinear", *right, axis=axis)[0]
        return b.node(op, *(real if b.chance(0.7) else (x, weight)), **settings)
    result = b.literal(torch.tensor(0.25)), left[2]
    bias = [b.literal((b.draw_indices([biases], 400) - 200).int())] if biases and b.flag() else []
    return b.node("DequantizeLinear", b.node(op, *left, *right, *result, *bias, **settings)[0], *result)


@family("QuantizeLinear")
def on_bytes(b: FormsBuilder, _: str, x: Value) -> list[Value]:
    integers, *parameters = b.quantized(x)
    op = b.random.choice(("MaxPool", "Add", "Max", "Abs", "Cast", "Transpose"))
    if op == "MaxPool" and x.rank != 4:
        raise Unsuitable("only images are pooled")
    settings = {"MaxPool": {"kernel_shape": [1, 2]}, "Cast": {"to": 1}}.get(op, {})
    (result,) = b.node(op, integers, *[b.quantized(x)[0]] * (op in ("Add", "Max")), **settings)
    return [result] if op == "Cast" else b.node("DequantizeLinear", result, *parameters)


def random_onnx_forms(random: Random, hardships: Hardships = NONE) -> Program:
    return FormsBuilder(random, hardships).draw_program()
