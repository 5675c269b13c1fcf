"""Reads a matmul or a convolution as sums of products of a number on the left and a vector on the right."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from iree.compiler import ir

from .. import expressions as nodes
from ..constants import is_constant
from ..expressions import BITS, Constant, Load, Node, Padded, Reduce, Total, conditions_in, is_op, walk
from ..indices import Axis, Index, NoMatch, count, sizes_in_words, stride, variables
from ..kernel import Kernel
from ..loops import Vector
from ..nest import Domain
from ..reader import Reader, Scope, Structured
from ..schedule import assumed
from ..vectors import evaluate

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
        return count(self.rows)

    @property
    def summed(self) -> list[Axis]:
        return [*self.taps, self.depth]

    @cached_property
    def skips_pads(self) -> bool:
        """A zero of a pad makes a NaN of an infinity. A transposed convolution has no such products."""
        fills = (one.operands[1] for one in walk(self.left) if isinstance(one, Padded))
        is_finite = is_constant(self.right) and all(
            np.isfinite(load.source).all() for load in nodes.loads_in(self.right)
        )
        may_skip = is_finite or bool(self.phases) or "f" not in self.total.type
        return may_skip and is_plain(self.left) and all(getattr(fill, "value", 1) == 0 for fill in fills)

    @cached_property
    def phases(self) -> dict[Axis, int]:
        """The strides of a transposed convolution, whose pixels have zeros between them."""
        gaps: list[Any] = [
            i for i, size in conditions_in(self.left) if size == 1 and getattr(i, "is_remainder", False)
        ]
        return {axis: gap.divisor for gap in gaps for axis in self.rows if stride(gap.dividend, axis) == 1}

    @property
    def key(self) -> str:
        parts = ([*self.batch, *self.rows], self.summed, [self.column])
        return f"{' by '.join(map(sizes_in_words, parts))} {self.total.type}"

    @property
    def spare_registers(self) -> int:
        """Those that a step needs, beside one for the number on the left."""
        return 0

    def number(self, kernel: Kernel, row: Vector) -> Any:
        return evaluate(kernel, self.left, row)

    def vector(self, kernel: Kernel, column: Vector) -> Any:
        return evaluate(kernel, self.right, column)

    def multiply_add(self, kernel: Kernel, number: Any, vector: Any, total: ir.Value) -> ir.Value:
        if "f" in self.total.type:
            return kernel("vector.fma", total.type, number, vector, total)
        return self.add(kernel, kernel("arith.muli", total.type, number, vector), total)

    def add(self, kernel: Kernel, *sums: ir.Value) -> ir.Value:
        return kernel("arith.addf" if "f" in self.total.type else "arith.addi", sums[0].type, *sums)

    def swapped(self) -> Contraction:
        return Contraction.of(self.right, self.left, self.total, self.summed)

    def oriented(self) -> Contraction:
        """Puts weights, or else the longer side, on the right."""
        is_narrow = assumed(self.column.size) < min(_FEWEST_COLUMNS, assumed(self.height))
        is_matmul = not (conditions_in(self.left) or self.taps)
        return self.swapped() if is_matmul and (is_narrow or is_constant(self.left)) else self


def is_contraction(op: Structured) -> bool:
    is_product = any(step.name in ("arith.mulf", "arith.muli") for step in op.steps)
    return bool(op.reduced) and is_product and len(op.inputs) > 1 and "depthwise" not in op.op.name


def is_contiguous(node: Node, axis: Axis) -> bool:
    strides = {stride(load.index, axis) for load in nodes.loads_in(node)}
    return strides - {0} == {1}


def is_plain(node: Node) -> bool:
    """Whether it takes no more than a load and a cast."""
    return all(isinstance(one, Load | Padded | Constant) or is_op(one, *CASTS) for one in walk(node))


def read_product(
    reader: Reader, domain: Domain, scope: Scope, given: dict[ir.Value, Node] | None = None
) -> tuple[Contraction, Node]:
    """The layer with its operands as the op has them, and its result in terms of the layer's `total`."""

    def read(value: ir.Value, indices: Sequence[Index]) -> Node:
        is_factor = value in domain.op.inputs[:2]
        return (given or {}).get(value) or reader.read(value, indices, scope if is_factor else Scope())

    node = reader.compute(domain.op, domain.loops, read)
    whole = node if isinstance(node, Reduce) else node.operands[0]
    if not (isinstance(whole, Reduce) and is_op(term := whole.operands[0], whole.name.replace("add", "mul"))):
        raise NoMatch("it is no sum of products")
    if BITS[whole.type] < 32 or "add" not in whole.name:
        raise NoMatch(f"it combines numbers of {whole.type} by {whole.name}")
    (left, right), total = term.operands, Total(whole.type, tuple(domain.parallel))
    return Contraction.of(left, right, total, whole.axes), nodes.rewrite([node], given={whole: total})[0]
