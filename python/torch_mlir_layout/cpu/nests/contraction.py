"""Reads a matmul or a convolution as sums of products of a number on the left and a vector on the right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from iree.compiler import ir

from ..expressions import (
    BITS,
    Apply,
    Constant,
    Load,
    Node,
    Padded,
    Reduce,
    Total,
    conditions_in,
    is_op,
    loads_in,
    rewrite,
    walk,
)
from ..indices import Axis, Index, NoMatch, product, stride, variables
from ..kernel import Kernel
from ..loops import Vector
from ..reader import Reader, Scope, Structured
from ..schedule import assumed
from ..vectors import evaluate, evaluate_vector, splat

CASTS = ("arith.extf", "arith.extsi", "arith.extui", "arith.sitofp", "arith.uitofp")
# With fewer columns than this, the rows are better in the lanes.
_FEWEST_COLUMNS = 4


@dataclass(frozen=True)
class Contraction:
    left: Node
    right: Node
    total: Total
    batch: Sequence[Axis]
    rows: Sequence[Axis]
    """Only the left depends on these."""
    column: Axis
    """Only the right does."""
    taps: Sequence[Axis]
    depth: Axis
    """The innermost of the axes that are summed over."""

    @classmethod
    def of(cls, left: Node, right: Node, total: Total, summed: Sequence[Axis]) -> Contraction:
        rows = [axis for axis in total.axes if axis not in right.variables]
        columns = [axis for axis in total.axes if axis not in left.variables and axis not in rows]
        column = columns[-1] if columns else Axis(1)
        padded = variables(*(index for index, _ in conditions_in(left)))
        free = [axis for axis in summed if axis not in padded] or [Axis(1)]
        depth = max(free, key=lambda axis: (is_contiguous(left, axis), assumed(axis.size)))
        batch = [axis for axis in total.axes if axis not in (*rows, column)]
        return cls(left, right, total, batch, rows, column, [a for a in summed if a is not depth], depth)

    @property
    def height(self) -> Index:
        return product(axis.size for axis in self.rows)

    @property
    def summed(self) -> list[Axis]:
        return [*self.taps, self.depth]

    @property
    def skips_pads(self) -> bool:
        return all(
            getattr(one.operands[1], "value", 1) == 0 for one in walk(self.left) if isinstance(one, Padded)
        )

    @property
    def key(self) -> str:
        def sizes(axes: Sequence[Axis]) -> str:
            return "x".join(str(axis.size) if isinstance(axis.size, int) else "?" for axis in axes) or "1"

        parts = ([*self.batch, *self.rows], self.summed, [self.column])
        return f"{' by '.join(map(sizes, parts))} {self.total.type}"

    def spare_registers(self, kernel: Kernel, lanes: int) -> int:
        """Those that a step needs, beside one for the number on the left."""
        return 0

    def number(self, kernel: Kernel, row: Vector) -> Any:
        return splat(kernel, evaluate(kernel, self.left, row), row.lanes)

    def vector(self, kernel: Kernel, column: Vector) -> Any:
        return evaluate_vector(kernel, self.right, column)

    def multiply_add(self, kernel: Kernel, number: Any, vector: Any, total: ir.Value) -> ir.Value:
        if "f" in self.total.type:
            return kernel("vector.fma", total.type, number, vector, total)
        return kernel("arith.addi", total.type, kernel("arith.muli", total.type, number, vector), total)

    def oriented(self, is_constant: bool) -> Contraction:
        """Puts weights, or else the longer side, on the right. `is_constant` is said of the left."""
        is_narrow = assumed(self.column.size) < min(_FEWEST_COLUMNS, assumed(self.height))
        if conditions_in(self.left) or self.taps or not (is_constant or is_narrow):
            return self
        return Contraction.of(self.right, self.left, self.total, self.summed)

    def with_operands(self, **operands: Node) -> Contraction:
        return replace(self, **operands)  # type: ignore[arg-type]


def is_contraction(op: Structured) -> bool:
    is_product = any(step.name in ("arith.mulf", "arith.muli") for step in op.steps)
    return bool(op.reduced) and is_product and len(op.inputs) > 1 and "depthwise" not in op.op.name


def is_contiguous(node: Node, axis: Axis) -> bool:
    strides = {stride(load.index, axis) for load in loads_in(node)}
    return strides - {0} == {1}


def is_plain(node: Node) -> bool:
    """Whether it takes no more than a load and a cast."""
    return all(isinstance(one, Load | Padded | Constant) or is_op(one, *CASTS) for one in walk(node))


def read_product(
    reader: Reader, op: Structured, loops: Sequence[Index], scope: Scope, given: dict[ir.Value, Node] = {}
) -> tuple[Contraction, Node]:
    """The layer with its operands as the op has them, and its result in terms of the layer's `total`."""
    inputs = op.inputs[:2]

    def read(value: ir.Value, indices: Sequence[Index]) -> Node:
        return given.get(value) or reader.read(value, indices, scope if value in inputs else Scope())

    node = reader.compute(op, loops, read)
    whole = node if isinstance(node, Reduce) else node.operands[0]
    term = whole.operands[0]
    if not (
        isinstance(whole, Reduce)
        and isinstance(term, Apply)
        and whole.name.replace("add", "mul") == term.name
    ):
        raise NoMatch("it is no sum of products")
    if BITS[whole.type] < 32:
        raise NoMatch(f"it adds up in {whole.type}")
    parallel: list[Any] = sorted(variables(*op.indices(op.output, loops)), key=lambda axis: axis.serial)
    ordered = [index for index in op.indices(op.output, loops) if isinstance(index, Axis)]
    total = Total(
        whole.type, tuple(dict.fromkeys([*ordered, *(one for one in parallel if isinstance(one, Axis))]))
    )
    return Contraction.of(*term.operands, total, whole.axes), rewrite([node], given={whole: total})[0]
