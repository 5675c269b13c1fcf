"""Ops that read positions or strides, and need more than their schema says."""

import math

import torch

from ..builder import Builder
from ..program import Unsuitable, Value
from .registry import recipe


@recipe("as_strided as_strided_copy as_strided_scatter")
def as_strided(b: Builder, op: str, x: Value) -> list[Value]:
    count = math.prod(x.shape)
    if count < 4:
        raise Unsuitable("too few elements to stride over")
    source = [b.operand([2, 2], x.dtype)] if "scatter" in op else []
    return b.call(op, x, *source, [2, 2], [1, count // 2], 0)


@recipe("im2col", rank=4)
def im2col(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, [2, 2], [1, 1], [1, 1], [2, 1])


@recipe("unfold unfold_copy")
def unfold(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.static_axis(x, least=2), 2, 1)


@recipe("bernoulli bernoulli.p bernoulli.Tensor")
def bernoulli(b: Builder, op: str, x: Value) -> list[Value]:
    chances = b.one("aten.sigmoid", x)
    return b.call(op, chances, p=chances if op.endswith("Tensor") else 0.5)


@recipe("group_norm")
def group_norm(b: Builder, op: str, x: Value) -> list[Value]:
    if x.rank < 2:
        raise Unsuitable("there is no channel dim")
    return b.call(op, x, b.divisor(x.sizes[1]), b.operand(x.sizes[1:2], x.dtype), eps=1e-2)


@recipe("multinomial", rank=2)
def multinomial(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, b.one("aten.sigmoid", x), 2, True)


@recipe("random.from")
def random_in_range(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, 1, 9)


@recipe("rrelu_with_noise rrelu_with_noise_functional")
def rrelu_with_noise(b: Builder, op: str, x: Value) -> list[Value]:
    return b.call(op, x, b.one("aten.zeros_like", x), training=op.endswith("functional"))[:1]


@recipe("view.dtype")
def reinterpret(b: Builder, op: str, x: Value) -> list[Value]:
    if b.wild and any(not node.is_source and node.op != "aten.permute" for node in b.program.nodes):
        raise Unsuitable("the bits of a computed value are not reproducible")
    return b.call(op, x, torch.int32)


@recipe("view_as_complex")
def view_as_complex(b: Builder, op: str, x: Value) -> list[Value]:
    pairs = b.one("aten.stack", [x, b.one("aten.sin", x)], -1)
    return b.call("aten.imag", b.one(op, pairs))


@recipe("masked_select masked_scatter")
def masked(b: Builder, op: str, x: Value) -> list[Value]:
    mask = b.operand(x.sizes, torch.bool)
    return b.call(op, x, mask, source=b.one("aten.flatten.using_ints", x))


@recipe("index.Tensor index.Tensor_hacked_twin index_put index_put.hacked_twin")
def index(b: Builder, op: str, x: Value) -> list[Value]:
    indices = [b.indices([1 if "put" in op else 3], x.shape[0])]
    return b.call(op, x, indices, values=b.operand([1, *x.sizes[1:]], x.dtype))
