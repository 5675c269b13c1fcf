"""Turns an expression into vector ops, one for each of its scalar ops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from iree.compiler import ir

from ..mlir.constants import DTYPES
from .approximations import APPROXIMATIONS
from .expressions import Apply, Constant, Load, Node, Padded, Position, Scalar
from .indices import Index, NoMatch, is_within, largest, product, stride, substitute, terms, variables
from .kernel import Kernel, Scratch, stored_type
from .loops import Vector

LINE_BYTES = 64
# The most entries of the buffer that a load reads in place of a pad.
_LONGEST_FILL = 1 << 13

Known = Mapping[Node, Any]
"""For some nodes a value, or another node to take in their place."""


@dataclass(frozen=True)
class Store:
    node: Node
    address: Index
    target: Any
    """A result or a scratch."""


@dataclass(frozen=True)
class _Guard:
    holds: ir.Value
    variables: frozenset[Any]
    fill: float = 0


def is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def splat(kernel: Kernel, value: ir.Value, lanes: int) -> ir.Value:
    return (
        value if is_vector(value) else kernel.pure("vector.broadcast", f"vector<{lanes}x{value.type}>", value)
    )


def filled(kernel: Kernel, kind: str, number: float, lanes: int) -> ir.Value:
    return splat(kernel, kernel.constant(kind, number), lanes)


def mask(kernel: Kernel, vector: Vector) -> ir.Value:
    valid = vector.lanes if vector.valid is None else vector.valid
    return kernel.pure("vector.create_mask", f"vector<{vector.lanes}xi1>", kernel.index(valid))


def evaluate_all(kernel: Kernel, nodes: list[Node], vector: Vector, known: Known | None) -> list[ir.Value]:
    """Each is a vector, or a scalar if its lanes are all alike."""
    return list(map(_Evaluation(kernel, vector, dict(known or {})).value, nodes))


def evaluate(kernel: Kernel, node: Node, vector: Vector) -> ir.Value:
    return splat(kernel, _Evaluation(kernel, vector, {}).value(node), vector.lanes)


def store(kernel: Kernel, stores: list[Store], vector: Vector, known: Known | None = None) -> None:
    """Every value is computed before the first is written, which may be over what the others read."""
    values = evaluate_all(kernel, [one.node for one in stores], vector, known)
    for one, value in zip(stores, values, strict=True):
        write(kernel, value, one.target, one.address, vector)


def write(kernel: Kernel, value: ir.Value, target: Any, address: Index, vector: Vector) -> None:
    memory, offset = kernel.buffer(target, target.type)
    first, steps = _split_lanes(address, vector)
    if target.type == "i1":
        value = kernel("arith.extui", str(value.type).replace("i1", "i8"), value)
    place = memory, kernel.index(first + offset)
    if steps == 0:
        kernel.create("memref.store", [], first_lane(kernel, value) if is_vector(value) else value, *place)
    elif steps is not vector.lane:
        raise NoMatch("its results do not lie side by side")
    elif vector.valid is None:
        kernel.create("vector.store", [], splat(kernel, value, vector.lanes), *place)
    else:
        kernel.create(
            "vector.maskedstore", [], *place, mask(kernel, vector), splat(kernel, value, vector.lanes)
        )


def prefetch(kernel: Kernel, load: Load, address: Index) -> None:
    """The address may lie outside the load's array."""
    place = kernel.buffer(load.source, load.type)[0], kernel.index(address)
    kernel.create("memref.prefetch", [], *place, isWrite="false", localityHint="2 : i32", isDataCache="true")


def first_lane(kernel: Kernel, value: ir.Value) -> ir.Value:
    return kernel("vector.extract", value.type.element_type, value, static_position="array<i64: 0>")


def bitcast(kernel: Kernel, kind: ir.Type | str, words: ir.Value) -> ir.Value:
    """IREE would drop the signs in extending the result of a `vector.bitcast`."""
    return kernel("llvm.bitcast", kind, words)


def repeated_word(kernel: Kernel, entries: ir.Value, lanes: int) -> ir.Value:
    """The 32 bits of a short vector, in each lane."""
    return splat(kernel, first_lane(kernel, kernel("vector.bitcast", "vector<1xi32>", entries)), lanes)


def _split_lanes(index: Index, vector: Vector) -> tuple[Index, Index]:
    """What all lanes share of an index, and what each adds to that."""
    index = substitute(index, vector.point)
    steps = sum(product(atoms) * factor for atoms, factor in terms(index) if vector.lane in variables(*atoms))
    return index - steps, steps


@cache
def _fill(kind: str, number: str, count: int) -> np.ndarray:
    return np.full(count, float(number) if "f" in kind else int(number)).astype(DTYPES[kind])


@dataclass
class _Evaluation:
    kernel: Kernel
    vector: Vector
    values: dict[Node, Any]
    guard: _Guard | None = None

    def value(self, node: Node) -> ir.Value:
        found = self.values.get(node, node)
        if isinstance(found, Node):
            self.values[node] = found = self._compute(found)
        return found

    def _compute(self, node: Node) -> ir.Value:
        kernel = self.kernel
        match node:
            case Constant():
                return kernel.constant(node.type, node.value)
            case Scalar():
                return kernel.argument(node.value)
            case Load():
                value = self._load(node)
                return self._apply("arith.trunci", "i1", value) if node.type == "i1" else value
            case Position():
                first, steps = _split_lanes(node.index, self.vector)
                return self._apply("arith.addi", "index", kernel.index(first), self._by_lane(steps))
            case Padded():
                return self._pad(node)
        if not isinstance(node, Apply):
            raise NoMatch("it reads a reduction through a pad")
        operands = [self.value(operand) for operand in node.operands]
        if node.type == "f32" and node.name in APPROXIMATIONS:
            return self.value(APPROXIMATIONS[node.name](*node.operands))
        if node.name == "math.fma" and any(map(is_vector, operands)):
            # Without such an instruction, that op is a call for each lane.
            return self._apply("vector.fma", node.type, *operands)
        return self._apply(node.name, node.type, *operands, **node.attributes)

    def _apply(self, name: str, kind: str, *operands: ir.Value, **attributes: Any) -> ir.Value:
        if not any(map(is_vector, operands)):
            return self.kernel.pure(name, kind, *operands, **attributes)
        lanes = self.vector.lanes
        wide = [splat(self.kernel, operand, lanes) for operand in operands]
        return self.kernel.pure(name, f"vector<{lanes}x{kind}>", *wide, **attributes)

    def _by_lane(self, steps: Index) -> ir.Value:
        kernel, lanes = self.kernel, range(self.vector.lanes)
        each = [kernel.index(substitute(steps, {self.vector.lane: lane})) for lane in lanes]
        return (
            each[0]
            if steps == 0
            else kernel.pure("vector.from_elements", f"vector<{len(lanes)}xindex>", *each)
        )

    def _pad(self, node: Padded) -> ir.Value:
        (inside, outside), conditions = node.operands, node.at(self.vector.point).conditions
        used = variables(*(index for index, _ in conditions))
        if self.vector.lane in used:
            raise NoMatch("it pads the dim that its vectors run along")
        holds = self.kernel.holds(conditions)
        if isinstance(holds, bool):
            return self.value(inside if holds else outside)
        is_direct = isinstance(inside, Load) and isinstance(outside, Constant) and not self.guard
        guard = _Guard(holds, used, getattr(outside, "value", 0) if is_direct else 0)
        if outer := self.guard:
            guard = _Guard(self._apply("arith.andi", "i1", holds, outer.holds), used | outer.variables)
        value = _Evaluation(self.kernel, self.vector, {}, guard).value(inside)
        return (
            value if is_direct else self._apply("arith.select", node.type, holds, value, self.value(outside))
        )

    def _load(self, node: Load) -> ir.Value:
        kernel, vector, guard, kind = self.kernel, self.vector, self.guard, stored_type(node.type)
        memory, offset = kernel.buffer(node.source, node.type)
        (first, steps), wide = _split_lanes(node.index, vector), f"vector<{vector.lanes}x{kind}>"
        create = kernel if isinstance(node.source, Scratch) else kernel.pure
        if steps != 0 and steps is not vector.lane:
            used = (
                self._apply("arith.andi", "i1", mask(kernel, vector), guard.holds)
                if guard
                else mask(kernel, vector)
            )
            operands = (
                self._by_lane(steps),
                used,
                filled(kernel, kind, guard.fill if guard else 0, vector.lanes),
            )
            segments = "array<i32: 1, 1, 1, 1, 1>"
            return create(
                "vector.gather",
                wide,
                memory,
                kernel.index(first + offset),
                *operands,
                operandSegmentSizes=segments,
            )
        place = (
            self._redirect(guard, memory, first, kind) if guard else (memory, kernel.index(first + offset))
        )
        if steps == 0:
            return create("memref.load", kind, *place)
        is_padded = isinstance(node.source, np.ndarray) and is_within(first + steps, node.source.size)
        if vector.valid is None or is_padded:
            return create("vector.load", wide, *place)
        return create(
            "vector.maskedload", wide, *place, mask(kernel, vector), filled(kernel, kind, 0, vector.lanes)
        )

    def _redirect(
        self, guard: _Guard, memory: ir.Value, address: Index, kind: str
    ) -> tuple[ir.Value, ir.Value]:
        """In the pad it reads a buffer of the pad's value. That choice stays out of the innermost loop."""
        kernel, loop = self.kernel, self.kernel.innermost
        step = stride(address, loop) if loop and loop not in guard.variables else None
        running = step * loop if loop and step and is_within(step * loop, _LONGEST_FILL) else 0
        reach: Any = largest(running) + self.vector.lanes
        fill, _ = kernel.buffer(_fill(kind, repr(guard.fill * 1), 1 << max(reach - 1, 63).bit_length()), kind)
        base = kernel.pure(
            "arith.select", "index", guard.holds, kernel.index(address - running), kernel.index(0)
        )
        chosen = kernel.pure("arith.select", memory.type, guard.holds, memory, fill)
        return chosen, kernel.pure("arith.addi", "index", base, kernel.index(running))
