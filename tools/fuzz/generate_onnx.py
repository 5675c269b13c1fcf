"""Random ONNX graphs. Their conversion writes ops in ways that PyTorch's export never does."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Any

import torch
from onnx import TensorProto

from .builder import inverse
from .generate import GraphBuilder
from .hardships import NONE, Hardships
from .onnx_runtime import PREFIX, Signature
from .program import Program, Size, Unsuitable, Value

Call = Callable[["OnnxBuilder", str, Value], list[Value]]
FAMILIES: list[tuple[list[str], Call]] = []


class OnnxBuilder(GraphBuilder):
    dtypes = (torch.float32,)
    tame = True
    families = FAMILIES

    def node(self, op: str, *inputs: Value | None, results: int = 1, **attributes: Any) -> list[Value]:
        return self.program.call(PREFIX + op, [Signature(attributes, results), *inputs])

    def integers(self, values: int | Sequence[int]) -> Value:
        return self.literal(torch.tensor(values, dtype=torch.int64))

    def permute(self, x: Value, order: Sequence[int]) -> Value:
        return self.node("Transpose", x, perm=list(order))[0] if order else x

    def reshape(self, x: Value, sizes: Sequence[Size]) -> Value:
        shape = [size if isinstance(size, int) else -1 for size in sizes]
        return self.node("Reshape", x, self.integers(shape))[0]

    def computed(self, constant: Value) -> Value:
        return self.node("Add", constant, constant)[0]

    def flag(self) -> int:
        return int(self.chance(0.5))

    def draw_op(self, x: Value) -> list[Value]:
        if not x.dtype.is_floating_point:
            return self.node("Cast", x, to=TensorProto.FLOAT)
        ops, call = self.random.choices(self.families, [len(ops) ** 0.5 for ops, _ in self.families])[0]
        return call(self, self.random.choice(ops), x)

    def shuffle(self, x: Value, dim: int, outer: int | None = None) -> tuple[Value, int]:
        dim %= max(x.rank, 1)
        size, order = x.sizes[dim], list(range(x.rank + 1))
        if not isinstance(size, int):
            raise Unsuitable("the dim is dynamic")
        outer = outer or self.divisor(size)
        order[dim : dim + 2] = dim + 1, dim
        split = self.reshape(x, [*x.sizes[:dim], outer, size // outer, *x.sizes[dim + 1 :]])
        return self.reshape(self.permute(split, order), x.sizes), size // outer

    def image(self, x: Value) -> Value:
        x = x if x.rank in (3, 4) else self.with_rank(x, 4)
        if not isinstance(x.sizes[1], int):
            raise Unsuitable("the number of channels is dynamic")
        return x

    def windows(self, kernel: list[int]) -> dict[str, list[int]]:
        """The conversion packs uneven pads and a pool's dilations into lists that PyTorch would refuse."""
        settings = {"kernel_shape": kernel, "strides": kernel if self.chance(0.5) else [1] * len(kernel)}
        if self.chance(0.3):
            settings["pads"] = [self.random.randrange(size) for size in kernel * 2]
        if self.chance(0.15):
            settings["dilations"] = [2] * len(kernel)
        return settings

    def quantized(self, x: Value, axis: int | None = None) -> tuple[Value, Value, Value]:
        """The integers, the scale and the zero point. Scales are powers of two, so products are exact."""
        shape = [] if axis is None else [x.shape[axis]]
        scale = self.literal(0.125 / 2.0 ** self.draw_indices(shape, 2))
        zero = self.literal(self.draw_indices(shape, self.random.choice((1, 4))).to(torch.int8))
        if x in self.literals():
            return self.literal((self.draw_indices(x.shape, 41) - 20).to(torch.int8)), scale, zero
        return self.node("QuantizeLinear", x, scale, zero, axis=axis or 0)[0], scale, zero

    def rounded(self, x: Value, per_channel: bool) -> Value:
        axis = self.static_axis(x) if per_channel else None
        return self.node("DequantizeLinear", *self.quantized(x, axis), axis=axis or 0)[0]


def family(names: str, families: list[tuple[list[str], Call]] = FAMILIES) -> Callable[[Call], Call]:
    def register(call: Call) -> Call:
        families.append((names.split(), call))
        return call

    return register


@family("Relu Sigmoid Tanh Neg Abs Erf Softplus LeakyRelu Elu Selu Celu HardSigmoid HardSwish Gelu")
@family("Floor Round Sign Sin Identity Dropout ThresholdedRelu Shrink")
def unary(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    return b.node(op, x)


@family("Add Sub Mul Max Min Sum Mean Greater")
@family("PRelu")
def binary(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    return b.node(op, x, b.broadcastable(x))


@family("Where Clip")
def choose(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    if op == "Clip":
        return b.node(op, x, b.literal(torch.tensor(-0.5)), b.literal(torch.tensor(1.0)))
    return b.node(op, b.broadcastable(x, torch.bool), x, b.broadcastable(x))


@family("Softmax LogSoftmax Hardmax LpNormalization Flatten CumSum ArgMax ArgMin TopK")
def along_an_axis(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    axis = b.axis(x.rank)
    if op == "CumSum":
        return b.node(op, x, b.integers(axis), exclusive=b.flag(), reverse=b.flag())
    if op == "TopK":
        return b.node(op, x, b.integers([2]), axis=axis, results=2)
    extra = {"keepdims": b.flag(), "select_last_index": b.flag()} if op.startswith("Arg") else {}
    return b.node(op, x, axis=axis, **extra)


@family("ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceLogSumExp")
def reduce(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    return b.node(op, x, b.integers(b.axes(x.rank)), keepdims=b.flag())


@family("Concat Split Slice")
def cut_or_join(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    axis = b.static_axis(x, least=2)
    if op == "Concat":
        return b.node(op, x, b.operand(x.sizes, x.dtype), axis=axis)
    if op == "Split":
        return b.node(op, x, b.integers([1, x.shape[axis] - 1]), axis=axis, results=2)
    start, end, step = b.random.choice(((1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1)))
    return b.node(op, x, *(b.integers([number]) for number in (start, end, axis, step)))


@family("Gather GatherElements ScatterElements")
def index(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    axis = b.static_axis(x)
    shape = [1 if dim == axis % x.rank else size for dim, size in enumerate(x.shape)]
    if op == "Gather":
        shape = b.random.choice(([], [3], [2, 2]))
    elif not x.is_static:
        raise Unsuitable("constant indices need static sizes")
    updates = [b.operand(shape, x.dtype)] if op == "ScatterElements" else []
    return b.node(op, x, b.literal(b.draw_indices(shape, x.shape[axis])), *updates, axis=axis)


@family("Reshape Unsqueeze Expand Tile Pad Trilu")
def rearrange(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    def each_dim(*choices: int) -> list[int]:
        return [b.random.choice(choices) for _ in range(x.rank)]

    axis = b.axis(x.rank)
    match op:
        case "Reshape":
            return [b.with_rank(x, b.random.randint(1, 4))]
        case "Unsqueeze":
            return b.node(op, x, b.integers([axis]))
        case "Expand":
            (unit,) = b.node("Unsqueeze", x, b.integers([axis]))
            return b.node(op, unit, b.integers([2 if size == 1 else 1 for size in unit.sizes]))
        case "Tile":
            return b.node(op, x, b.integers(each_dim(1, 1, 2)))
        case "Pad":
            mode = b.random.choice(("constant", "constant", "reflect", "edge"))
            return b.node(op, x, b.integers(each_dim(0, 0, 1) + each_dim(0, 0, 1)), mode=mode)
    return b.node(op, x, upper=b.flag())


@family("DepthToSpace SpaceToDepth Resize")
def resample(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    x = b.with_rank(x, 4)
    if op == "Resize":
        scales = b.literal(torch.tensor([1.0, 1, 2, 2]))
        return b.node(op, x, None, scales, mode=b.random.choice(("nearest", "linear")))
    mode = {"mode": b.random.choice(("DCR", "CRD"))} if op == "DepthToSpace" else {}
    if mode and x.shape[1] % 4:
        (x,) = b.node("Concat", x, x, x, x, axis=1)
    return b.node(op, x, blocksize=2, **mode)


@family("MaxPool AveragePool GlobalAveragePool GlobalMaxPool")
def pool(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    x = b.image(x)
    window = [b.random.choice(range(1, min(size, 2) + 1)) for size in x.shape[2:]]
    return b.node(op, x) if "Global" in op else b.node(op, x, **b.windows(window), ceil_mode=b.flag())


@family("BatchNormalization InstanceNormalization GroupNormalization LayerNormalization")
def normalise(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    if op == "LayerNormalization":
        axis = b.axis(x.rank)
        # Unlike PyTorch's, the scale and the bias may broadcast.
        sizes = x.sizes[axis:] if b.chance(0.7) else b.random.choice((x.sizes[-1:], x.sizes, [1]))
        return b.node(op, x, b.weight(sizes, x.dtype), b.weight(sizes, x.dtype), axis=axis, epsilon=0.01)
    x = b.image(x)
    operands = [b.constant(x.sizes[1:2], x.dtype) for _ in range(2)]
    if op == "BatchNormalization":
        operands += [operands[0], b.literal(b.draw_indices(x.shape[1:2], 4) + 0.5)]
    groups = {"num_groups": b.divisor(x.shape[1])} if op == "GroupNormalization" else {}
    return b.node(op, x, *operands, epsilon=0.01, **groups)


@family("QuantizeLinear")
def quantize(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    return [b.rounded(x, per_channel=b.chance(0.3))]


def _contract(
    b: OnnxBuilder, op: str, x: Value, weight: Value, *bias: Value, **attributes: Any
) -> list[Value]:
    """Adds `op` on integers, or on floats, of which either may have been through quantization."""
    if op.startswith("QLinear"):
        result = b.literal(torch.tensor(0.5)), b.literal(torch.tensor(0, dtype=torch.int8))
        (integers,) = b.node(op, *b.quantized(x), *b.quantized(weight), *result, **attributes)
        return b.node("DequantizeLinear", integers, *result)
    if op.endswith("Integer"):
        (left, _, left_zero), (right, _, right_zero) = b.quantized(x), b.quantized(weight)
        return b.node(op, left, right, left_zero, right_zero, **attributes)
    if b.chance(0.5):
        x = b.rounded(x, per_channel=False) if b.chance(0.8) else x
        order = b.order(weight.rank) if b.chance(0.3) else None
        if order:
            weight = b.permute(weight, inverse(order))
        weight = b.rounded(weight, per_channel=b.chance(0.3))
        weight = b.permute(weight, order) if order else weight
    return b.node(op, x, weight, *bias, **attributes)


@family("Conv Conv Conv ConvTranspose QLinearConv ConvInteger")
def convolve(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    x = b.image(x)
    window = [b.random.choice(range(1, min(size, 3) + 1)) for size in x.shape[2:]]
    channels, groups = x.shape[1], b.random.choice((1, 1, 1, x.shape[1]))
    filters = b.random.choice((4, 6)) if groups == 1 else channels
    leading = [channels, filters // groups] if op == "ConvTranspose" else [filters, channels // groups]
    bias = [b.whole_eighths([filters])] if b.chance(0.5) else []
    weight = b.constant([*leading, *window], x.dtype)
    return _contract(b, op, x, weight, *bias, **b.windows(window), group=groups)


@family("MatMul MatMul MatMul Gemm Gemm QLinearMatMul MatMulInteger")
def multiply(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    columns = b.random.choice((3, 4))
    if op != "Gemm":
        batch = x.sizes[:-2] if b.chance(0.4) else []
        return _contract(b, op, x, b.weight([*batch, x.sizes[-1], columns], x.dtype))
    x, left, right = b.with_rank(x, 2), b.flag(), b.flag()
    weight = b.weight([x.sizes[1 - left], columns][:: -1 if right else 1], x.dtype)
    return _contract(b, op, x, weight, b.whole_eighths([columns]), transA=left, transB=right)


@family("Einsum")
def einsum(b: OnnxBuilder, op: str, x: Value) -> list[Value]:
    letters, axis = "abcdefg"[: x.rank], b.static_axis(x)
    result = "".join(b.random.sample(letters.replace(letters[axis], "z"), x.rank))
    weight = b.weight([x.sizes[axis], 3], x.dtype)
    return b.node(op, x, weight, equation=f"{letters},{letters[axis]}z->{result}")


def between_transposes(random: Random, op: str) -> Program:
    """`op` on a tensor of equal extents, where an operand read along the wrong dim still verifies."""
    call = next(call for ops, call in FAMILIES if op in ops)
    for _ in range(24):
        b, order = OnnxBuilder(random), random.choice(([1, 2, 0], [0, 2, 3, 1], [2, 0, 3, 1]))
        x = b.permute(b.input([4] * len(order), torch.float32), order)
        if results := b.attempt(partial(call, b, op, x)):
            undo = {len(order): inverse(order)}
            return b.finish([b.permute(y, undo.get(y.rank) or b.order(y.rank)) for y in results])
    raise Unsuitable(b.last_refusal)


def random_onnx_program(random: Random, hardships: Hardships = NONE) -> Program:
    return OnnxBuilder(random, hardships).draw_program()
