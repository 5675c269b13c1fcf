"""Builds torch ops in the place of an ONNX op, for what cannot be traced: loops, and sizes that are data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...mlir.builder import Builder
from ...mlir.torch_ops import Op, Tensor, tensor_type
from ..fault import CannotRepair

if TYPE_CHECKING:
    from torch_mlir import ir

Shape = Sequence[int | None]

END = 2**63 - 1
"""As the end of a slice, it stands for the size of the dim."""


@dataclass(frozen=True, eq=False)
class Int:
    """A `!torch.int`. Arithmetic on it builds ops, which torch-mlir folds where it can."""

    edit: Editor
    value: ir.Value

    def __add__(self, other: Int | int) -> Int:
        return self.edit.integer("aten.add.int", self, other)

    def __sub__(self, other: Int | int) -> Int:
        return self.edit.integer("aten.sub.int", self, other)

    def __mul__(self, other: Int | int) -> Int:
        return self.edit.integer("aten.mul.int", self, other)

    def at_least(self, other: Int | int) -> Int:
        return self.edit.integer("prim.max.int", self, other)

    def at_most(self, other: Int | int) -> Int:
        return self.edit.integer("prim.min.int", self, other)

    def compared(self, how: str, other: Int | int) -> Int:
        """It is 1 where the comparison holds, and otherwise 0. `how` is a name such as "lt"."""
        return self.edit.integer("aten.Int.bool", self.edit.op(f"aten.{how}.int", "!torch.bool", self, other))


class Editor:
    """Builds ops whose operands may be tensors, Python's numbers, or lists of integers."""

    def __init__(self, build: Builder) -> None:
        self.build = build

    def value(self, operand: Any) -> ir.Value:
        if isinstance(operand, list):
            return self.build.torch_list("int", [self.value(item) for item in operand])
        if operand is None or isinstance(operand, int | float):
            return self.build.torch_constant(operand)
        return operand.value if isinstance(operand, Tensor | Int) else operand

    def op(self, name: str, kind: ir.Type | str, *operands: Any) -> ir.Value:
        return self.build(f"torch.{name}", kind, *map(self.value, operands))

    def integer(self, name: str, *operands: Any) -> Int:
        return Int(self, self.op(name, "!torch.int", *operands))

    def tensor(self, name: str, shape: Shape, dtype: str, *operands: Any) -> Tensor:
        return Tensor(self.op(name, tensor_type(shape, dtype), *operands), tuple(shape), dtype)

    def require(self, how: str, first: Int, second: Int | int, message: str) -> None:
        """A call fails with the message unless the comparison holds."""
        self.check(self.op(f"aten.{how}.int", "!torch.bool", first, second), message)

    def check(self, holds: ir.Value, message: str) -> None:
        self.build.create("torch.runtime.assert", [], holds, message=f'"{message}"')

    def size(self, x: Tensor, dim: int) -> Int:
        return self.integer("aten.size.int", x, dim)

    def entries(self, vector: Tensor) -> list[Int]:
        if (count := vector.shape[0]) is None:
            raise CannotRepair("only a run can tell how many dims it works on")
        return [self.integer("aten.item", self.select(vector, 0, index)) for index in range(count)]

    def cast(self, x: Tensor, shape: Shape) -> Tensor:
        """The same tensor, with other sizes known."""
        if len(shape) != x.rank or any(
            a != b and None not in (a, b) for a, b in zip(x.shape, shape, strict=True)
        ):
            raise CannotRepair(f"{x.value.type} is declared as {tensor_type(shape, x.dtype)}")
        return x if x.shape == tuple(shape) else self.tensor("tensor_static_info_cast", shape, x.dtype, x)

    def select(self, x: Tensor, dim: int, index: Int | int) -> Tensor:
        return self.tensor("aten.select.int", x.shape[:dim] + x.shape[dim + 1 :], x.dtype, x, dim, index)

    def unsqueeze(self, x: Tensor, dim: int) -> Tensor:
        return self.tensor("aten.unsqueeze", (*x.shape[:dim], 1, *x.shape[dim:]), x.dtype, x, dim)

    def slice(self, x: Tensor, dim: int, start: Int | int, end: Int | int, step: int = 1) -> Tensor:
        shape = *x.shape[:dim], None, *x.shape[dim + 1 :]
        return self.tensor("aten.slice.Tensor", shape, x.dtype, x, dim, start, end, step)

    def flip(self, x: Tensor, dim: int) -> Tensor:
        return self.tensor("aten.flip", x.shape, x.dtype, x, [dim])

    def move(self, x: Tensor, source: int, destination: int) -> Tensor:
        order = [dim for dim in range(x.rank) if dim != source]
        order.insert(destination, source)
        return self.tensor("aten.permute", [x.shape[dim] for dim in order], x.dtype, x, order)


def edited(function: Callable[..., Sequence[Tensor]]) -> Callable[[Op], list[ir.Operation]]:
    """Makes a repair of a function from an `Editor`, the op and its attributes to the op's results."""

    def repair(op: Op) -> list[ir.Operation]:
        edit = Editor(Builder.before(op.operation))
        try:
            inspect.signature(function).bind(edit, op, **op.attributes)
        except TypeError as error:
            raise CannotRepair(f"its attributes are not those that the repair reads: {error}") from None
        for old, new in zip(op.results, function(edit, op, **op.attributes), strict=False):
            if old is not None:
                old.value.replace_all_uses_with(edit.cast(new, old.shape).value)
        op.operation.erase()
        return edit.build.created

    return repair
