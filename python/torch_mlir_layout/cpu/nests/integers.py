"""Multiplies bytes with the processor's dot products, four to a lane. The sums are exact."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from ..constants import from_array, is_constant, to_array
from ..expressions import Constant, Load, Node, Padded, Scalar, Total, apply, is_op, walk
from ..indices import Axis, count, divide_up
from ..kernel import Kernel
from ..loops import Vector
from ..vectors import evaluate, filled, first_lane, splat
from .contraction import Contraction

# So many products of two bytes, less their zero points, fit 32 bits.
_MOST_TERMS = 1 << 15
_SIGNED = ("arith.extsi", "arith.sitofp")


@dataclass(frozen=True, kw_only=True)
class ByteContraction(Contraction):
    """Its depth counts words of four bytes. The left has an axis for the bytes, and the right holds words."""

    bytes: Axis
    is_flipped: bool
    """Whether the instruction takes the left with the other sign than it has."""
    instruction: str | None

    @property
    def skips_pads(self) -> bool:
        return False

    @property
    def spare_registers(self) -> int:
        return 1 + self.is_flipped if self.instruction else 5

    def number(self, kernel: Kernel, row: Vector) -> Any:
        first, lane = row.point[self.depth] * 4, Axis(4)
        valid = None if self.bytes.size % 4 == 0 else self.bytes.size - first
        four = evaluate(kernel, self.left, Vector({**row.point, self.bytes: first + lane}, lane, valid))
        word = first_lane(kernel, kernel("vector.bitcast", "vector<1xi32>", four))
        words = splat(kernel, word, row.lanes)
        if self.is_flipped:
            words = kernel("arith.xori", words.type, words, filled(kernel, "i32", -0x7F7F7F80, row.lanes))
        return words if self.instruction else _halves(kernel, words, "arith.shrui")

    def vector(self, kernel: Kernel, column: Vector) -> Any:
        words = super().vector(kernel, column)
        return words if self.instruction else _halves(kernel, words, "arith.shrsi")

    def multiply_add(self, kernel: Kernel, number: Any, vector: Any, total: ir.Value) -> ir.Value:
        lanes = total.type.shape[0]
        if self.instruction:
            operands = (
                kernel.pure("vector.bitcast", f"vector<{4 * lanes}xi8>", one) for one in (number, vector)
            )
            return kernel.intrinsic(self.instruction, total.type, total, *operands)
        for pair in zip(number, vector, strict=True):
            total = kernel("arith.addi", total.type, total, _dot_of_shorts(kernel, total.type, *pair))
        return total


def _halves(kernel: Kernel, words: ir.Value, shift: str) -> list[ir.Value]:
    """The even bytes and the odd ones, widened to 16 bits where they lie."""
    lanes = 2 * words.type.shape[0]
    shorts, eight = kernel("vector.bitcast", f"vector<{lanes}xi16>", words), filled(kernel, "i16", 8, lanes)
    return [
        kernel(shift, shorts.type, one, eight)
        for one in (kernel("arith.shli", shorts.type, shorts, eight), shorts)
    ]


def _dot_of_shorts(kernel: Kernel, kind: ir.Type, left: ir.Value, right: ir.Value) -> ir.Value:
    lanes = kind.shape[0]
    if name := kernel.machine.short_dot(lanes):
        return kernel.intrinsic(name, kind, left, right)
    # The product of two bytes fits 16 bits.
    words = kernel("vector.bitcast", kind, kernel("arith.muli", left.type, left, right))
    sixteen = filled(kernel, "i32", 16, lanes)
    low, high = (
        kernel("arith.shrsi", kind, one, sixteen)
        for one in (kernel("arith.shli", kind, words, sixteen), words)
    )
    return kernel("arith.addi", kind, low, high)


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
    taps, small = [*layer.taps, *[Axis(len(parts))] * (len(parts) > 1)], np.stack(parts, -3)
    if count([*taps, layer.depth]) > _MOST_TERMS:
        return None
    # The instruction of x86 takes an unsigned left, and so do the steps that stand in for one.
    wants_signed = "sdot" in (instruction or "")
    offset = 128 * (left.is_signed - wants_signed)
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
    words = Axis(divide_up(layer.depth.size, 4))
    padded = np.ascontiguousarray(np.pad(small, [(0, 0)] * (small.ndim - 1) + [(0, -small.shape[-1] % 4)]))
    packed = from_array(padded.view(np.int32), [*outer, *taps, layer.column, words], "i32")
    axes = (layer.batch, layer.rows, layer.column, taps, words)
    return ByteContraction(
        left.bytes, packed, total, *axes, bytes=layer.depth, is_flipped=bool(offset), instruction=instruction
    ), result
