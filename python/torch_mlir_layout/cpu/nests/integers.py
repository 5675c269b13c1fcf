"""Multiplies bytes with the processor's dot products of bytes, or else of shorts. The sums are exact."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from iree.compiler import ir

from ..constants import fold_constants, from_array, is_constant, to_array
from ..expressions import (
    BITS,
    Constant,
    Load,
    Node,
    Padded,
    Scalar,
    Total,
    apply,
    is_op,
    loads_in,
    rewrite,
    walk,
)
from ..indices import Axis, count, divide, divide_up, product, stride
from ..kernel import Kernel
from ..loops import Vector
from ..nest import Nest
from ..vectors import bitcast, evaluate, filled, repeated_word
from .contraction import Contraction, is_contiguous
from .operands import copy

# So many products of two bytes, less their zero points, fit 32 bits.
_MOST_TERMS = 1 << 15
_SIGNED = ("arith.extsi", "arith.sitofp")


@dataclass(frozen=True, kw_only=True)
class ByteContraction(Contraction):
    """Its depth counts words: of four bytes for an `instruction`, and otherwise of two shorts.

    The left has an axis for the entries, and the right holds the entries of one word in each number.
    """

    entries: Axis
    instruction: str | None
    is_signed: bool
    offset: int
    """What the left has to gain on its way to the multiplication."""
    has_slack: bool = False
    """Whether a whole word may be read at any entry of the left. The right is zero past the last."""

    @cached_property
    def skips_pads(self) -> bool:
        return not self.instruction and super().skips_pads

    @property
    def spare_registers(self) -> int:
        return 1 + bool(self.instruction and self.offset)

    def with_left_ready(self, nest: Nest) -> Contraction:
        """Copies the left, so that no tile has to widen, gather or mask it."""
        size, entries = _per_word(self.instruction), self.entries
        if self.instruction and entries.size % size == 0 and is_contiguous(self.left, entries):
            return self

        def widened(node: Node) -> Node:
            if self.instruction:
                return node
            shorts = apply("arith.extsi" if self.is_signed else "arith.extui", node, to="i16")
            return apply("arith.addi", shorts, Constant("i16", self.offset))

        def copied(node: Node) -> Node:
            if isinstance(node, Padded):
                return replace(node, type=node.operands[0].type)
            if not (isinstance(node, Load) and node.variables):
                return fold_constants([widened(node)], entries)[0]
            source, step = node.source, stride(node.index, entries)
            is_array = isinstance(source, np.ndarray)
            flat = Axis(source.size if is_array else product(nest.program.reader.sizes.shape(source)))
            if step in (None, 0, 1):
                whole = copy(nest, widened(replace(node, index=flat)), [], flat, slack=size - 1)
                return replace(whole, index=node.index)
            # Each entry of the tensor starts a word.
            part, (_, within) = Axis(size), divide(entries, size)
            load = replace(node, index=flat + part * step)
            word = Padded("i8", ((load.index, flat.size),), operands=(load, Constant("i8", 0)))
            whole = copy(nest, widened(word), [flat], part)
            return replace(whole, index=(node.index - within * step) * size + within)

        has_slack = all(stride(load.index, entries) is not None for load in loads_in(self.left))
        return replace(self, left=rewrite([self.left], copied)[0], has_slack=has_slack)

    def number(self, kernel: Kernel, row: Vector) -> Any:
        size = _per_word(self.instruction)
        first, lane = row.point[self.depth] * size, Axis(size)
        valid = None if self.has_slack or self.entries.size % size == 0 else self.entries.size - first
        entries = evaluate(kernel, self.left, Vector({**row.point, self.entries: first + lane}, lane, valid))
        words = repeated_word(kernel, entries, row.lanes)
        if self.instruction and self.offset:
            words = kernel("arith.xori", words.type, words, filled(kernel, "i32", -0x7F7F7F80, row.lanes))
        return bitcast(kernel, f"vector<{size * row.lanes}x{self.left.type}>", words)

    def vector(self, kernel: Kernel, column: Vector) -> Any:
        size = _per_word(self.instruction)
        stored, wanted = (
            f"vector<{size * column.lanes}xi{bits // size}>" for bits in (BITS[self.right.type], 32)
        )
        entries = bitcast(kernel, stored, super().vector(kernel, column))
        return entries if stored == wanted else kernel("arith.extsi", wanted, entries)

    def multiply_add(self, kernel: Kernel, number: Any, vector: Any, total: ir.Value) -> ir.Value:
        if self.instruction:
            return kernel.intrinsic(self.instruction, total.type, total, number, vector)
        lanes = total.type.shape[0]
        if name := kernel.machine.short_dot(lanes):
            return self.add(kernel, total, kernel.intrinsic(name, total.type, number, vector))
        wide = f"vector<{2 * lanes}xi32>"
        products = kernel("arith.muli", wide, *(kernel("arith.extsi", wide, one) for one in (number, vector)))
        halves = kernel.create("vector.deinterleave", [total.type] * 2, products).results
        return self.add(kernel, total, self.add(kernel, *halves))


def _per_word(instruction: str | None) -> int:
    return 4 if instruction else 2


@dataclass
class _Quantized:
    """A side of the product as `(bytes - zero) * scale`."""

    bytes: Node
    is_signed: bool
    zero: Node
    scale: Node | None


def _as_int32(node: Node) -> Node | None:
    """A zero point, if it can only be a byte."""
    if is_constant(node) and not node.variables:
        number = float(to_array(node, []))
        return Constant("i32", int(number)) if number.is_integer() and -128 <= number < 256 else None
    if node.variables or not _widens_a_byte(node):
        return None
    return apply("arith.extsi" if is_op(node, *_SIGNED) else "arith.extui", node.operands[0], to="i32")


def _widens_a_byte(node: Node) -> bool:
    return is_op(node, *_SIGNED, "arith.extui", "arith.uitofp") and node.operands[0].type == "i8"


def _without_scale(node: Node, summed: list[Axis]) -> tuple[Node, Node | None]:
    for values, scale in (node.operands, node.operands[::-1]) if is_op(node, "arith.mulf") else ():
        if (
            is_constant(scale)
            and scale.variables.isdisjoint(summed)
            and not values.variables.isdisjoint(summed)
        ):
            return values, scale
    return node, None


def _read_bytes(node: Node, summed: list[Axis]) -> _Quantized | None:
    if isinstance(node, Padded):
        inside, fill = node.operands
        found = _read_bytes(inside, summed) if getattr(fill, "value", 1) == 0 else None
        low = -128 if found and found.is_signed else 0
        # The pad is then of the zero point, which has to be one of the values.
        if not found or not _is_in_range(found.zero, low):
            return None
        pad = (
            Constant("i8", (int(found.zero.value) + 128) % 256 - 128)
            if isinstance(found.zero, Constant)
            else found.zero.operands[0]
        )
        found.bytes = Padded("i8", node.conditions, operands=(found.bytes, pad))
        return found
    # In 32 bits, the sums wrap around alike whatever the zero point is.
    takes_any_zero, (node, scale) = node.type == "i32", _without_scale(node, summed)
    zero: Node | None = Constant("i32", 0)
    while is_op(node, *_SIGNED) and node.operands[0].type in ("i32", "i64"):
        node = node.operands[0]
    if is_op(node, "arith.subi", "arith.subf") and node.type not in ("i8", "f16", "bf16"):
        node, zero = node.operands
        zero = zero if takes_any_zero and zero.type == "i32" and isinstance(zero, Scalar) else _as_int32(zero)
    if not zero or not _widens_a_byte(node):
        return None
    is_loaded = all(isinstance(one, Load | Padded | Constant | Scalar) for one in walk(node.operands[0]))
    return _Quantized(node.operands[0], is_op(node, *_SIGNED), zero, scale) if is_loaded else None


def _is_in_range(zero: Node, low: int) -> bool:
    return (
        low <= zero.value < low + 256
        if isinstance(zero, Constant)
        else is_op(zero, "arith.extsi" if low else "arith.extui")
    )


def _as_sum_of_bytes(weight: np.ndarray) -> list[np.ndarray]:
    """Signed bytes that add up to it. A zero point can take it so far that it needs three."""
    parts: list[np.ndarray] = []
    with np.errstate(all="ignore"):
        while len(parts) < 3:
            parts.append(weight.clip(-128, 127).astype(np.int8))
            if not (weight := weight - parts[-1]).any():
                return parts
    return []


def as_bytes(layer: Contraction, instruction: str | None) -> tuple[ByteContraction, Node] | None:
    """The same layer on bytes, and its old total in terms of the new; if its right is a weight of bytes."""
    left, (right, scale) = _read_bytes(layer.left, layer.summed), _without_scale(layer.right, layer.summed)
    outer = [axis for axis in layer.batch if axis in right.variables]
    if (
        not left
        or not is_constant(right)
        or not all(isinstance(axis.size, int) for axis in (*layer.summed, layer.column))
    ):
        return None
    weight = to_array(right, [*outer, *layer.taps, layer.column, layer.depth])
    if not (parts := _as_sum_of_bytes(weight)):
        return None
    if count([*layer.summed, Axis(len(parts))]) > _MOST_TERMS:
        return None
    if instruction:
        # That of x86 takes an unsigned left, and that of Arm a signed one.
        offset = 128 * (left.is_signed - ("sdot" in instruction))
    else:
        # Less its zero point, a pad is of zeros, which a tile can skip.
        offset = -int(left.zero.value) if isinstance(left.zero, Constant) else 0
        parts = [weight.astype(np.int16)] if parts[1:] else parts
    taps, small = [*layer.taps, *[Axis(len(parts))] * (len(parts) > 1)], np.stack(parts, -3)
    sums = small.sum((*range(len(outer), small.ndim - 2), -1), np.int32)
    total = Total("i32", layer.total.axes)
    shift = apply(
        "arith.muli",
        apply("arith.addi", left.zero, Constant("i32", offset)),
        from_array(sums, [*outer, layer.column], "i32"),
    )
    result = apply("arith.subi", total, shift)
    if layer.total.type != "i32":
        result = apply(
            "arith.sitofp" if "f" in layer.total.type else "arith.extsi", result, to=layer.total.type
        )
    if scales := [one for one in (left.scale, scale) if one]:
        result = apply("arith.mulf", result, apply("arith.mulf", *scales) if scales[1:] else scales[0])
    size = _per_word(instruction)
    words, bits = Axis(divide_up(layer.depth.size, size)), 8 * size * small.itemsize
    padded = np.pad(small, [(0, 0)] * (small.ndim - 1) + [(0, -small.shape[-1] % size)])
    numbers = np.ascontiguousarray(padded).view(f"int{bits}")
    packed = from_array(numbers, [*outer, *taps, layer.column, words], f"i{bits}")
    axes = (layer.batch, layer.rows, layer.column, taps, words)
    fields: Any = {"instruction": instruction, "is_signed": left.is_signed, "offset": offset}
    return ByteContraction(left.bytes, packed, total, *axes, entries=layer.depth, **fields), result
