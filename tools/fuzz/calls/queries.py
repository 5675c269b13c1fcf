"""Ops that read or give only a shape or a type. None of them should keep a permute alive."""

import torch

from ..builder import Builder
from ..program import BIND_SHAPE, Node, Query, Value
from .registry import recipe


@recipe("size.int")
def size(b: Builder, op: str, x: Value) -> list[Value]:
    return [b.one("aten.mul.Scalar", x, Query(op, x, (b.axis(x.rank),)))]


@recipe("numel")
def count(b: Builder, op: str, x: Value) -> list[Value]:
    return [b.one("aten.mul.Scalar", x, Query(op, x))]


@recipe("prim::dtype")
def dtype(b: Builder, op: str, x: Value) -> list[Value]:
    return [b.one("aten.to.dtype", b.one("aten.gt.Scalar", x, 0), Query(op, x))]


@recipe("prim::device")
def device(b: Builder, op: str, x: Value) -> list[Value]:
    return [b.one("aten.to.device", x, Query(op, x), x.dtype)]


@recipe("_assert_tensor_metadata")
def assert_metadata(b: Builder, op: str, x: Value) -> list[Value]:
    b.call(op, x, x.sizes if b.wild and b.chance(0.5) else None, dtype=x.dtype)
    return [b.one("aten.mul.Scalar", x, 2)]


@recipe(f"::{BIND_SHAPE}")
def bind_shape(b: Builder, op: str, x: Value) -> list[Value]:
    doubled = b.one("aten.mul.Scalar", x, 2)
    for value in (x, doubled):
        b.program.add(Node(op, [value], []))
    return [doubled]


@recipe("zeros ones full rand randn randn.generator randint randint.low")
def from_sizes(b: Builder, op: str, x: Value) -> list[Value]:
    made = b.one(op, size=x.sizes, fill_value=3, low=1, high=9, dtype=torch.float32)
    return [b.one("aten.add.Tensor", x, made)]
