"""Ops that read positions or strides, and need more than their schema says."""

import math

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
