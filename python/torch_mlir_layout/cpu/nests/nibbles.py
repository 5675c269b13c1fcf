"""Multiplies by a weight of 4 bits with a scale for each group, which is unpacked in registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..constants import is_constant, to_array
from ..expressions import Constant, Node, apply, conditions_in, is_op, loads_in, moved
from ..indices import Axis, Division, Index, Point, terms
from ..kernel import Kernel
from ..loops import Values, Vector
from ..vectors import evaluate, filled
from .contraction import Contraction

NIBBLE_BITS, IN_A_WORD = 4, 8
_LOWEST, _HIGHEST = -8, 7
# The entry that each place of a word holds. Its two halves hold neighbours, for a product of shorts.
_ENTRIES = (0, 2, 4, 6, 1, 3, 5, 7)


@dataclass(frozen=True)
class Nibbles:
    """The weight is `(numbers + offsets) * scales`. Each array is [depth, column], with a coarser depth."""

    words: np.ndarray
    offsets: np.ndarray
    scales: np.ndarray
    group: Axis
    word: Axis
    """It runs within a group."""

    @classmethod
    def of(cls, layer: Contraction) -> Nibbles | None:
        weight = layer.right
        # A weight of halves is taken as it is before its rounding, if the other operand is no more precise.
        is_coarse = is_op(layer.left, "arith.extf")
        while is_coarse and is_op(weight, "arith.extf", "arith.truncf"):
            weight = weight.operands[0]
        is_matrix = layer.right.variables == {layer.depth, layer.column} and not layer.taps
        if not (is_op(weight, "arith.mulf") and is_matrix and is_constant(weight)) or conditions_in(
            layer.left
        ):
            return None
        for numbers, scales in (weight.operands, weight.operands[::-1]) if layer.total.type == "f32" else ():
            indices = [load.index for load in loads_in(scales)]
            size = min(
                (n for index in indices for n in _divisors(index, layer.depth)), default=layer.depth.size
            )
            if size % IN_A_WORD or layer.depth.size % size:
                continue
            group, entry = Axis(layer.depth.size // size), Axis(size)
            numbers, scales = (moved(one, {layer.depth: group * size + entry}) for one in (numbers, scales))
            if entry not in scales.variables and any("i" in load.type for load in loads_in(numbers)):
                factors = to_array(scales, [layer.column, group]).astype(np.float32)
                return cls._packed(to_array(numbers, [layer.column, group, entry]), factors)
        return None

    @classmethod
    def _packed(cls, numbers: np.ndarray, scales: np.ndarray) -> Nibbles | None:
        with np.errstate(all="ignore"):
            whole = numbers.astype(np.int16)
        if not (np.array_equal(whole, numbers) and np.isfinite(scales).all()):
            return None
        offsets = np.zeros((1, 1), np.int16)
        if whole.min() < _LOWEST or whole.max() > _HIGHEST:
            lowest = whole.min(-1).astype(np.int32)
            if (whole.max(-1) - lowest > _HIGHEST - _LOWEST).any() or abs(
                offsets := lowest - _LOWEST
            ).max() > 127:
                return None
        in_order = (whole - offsets[..., None]).astype(np.uint8, order="C").reshape(-1, IN_A_WORD)
        nibbles = in_order.take(_ENTRIES, 1).reshape(len(whole), -1) & 2**NIBBLE_BITS - 1
        words = (nibbles[:, ::2] | nibbles[:, 1::2] << NIBBLE_BITS).view("<i4")
        _, groups, size = whole.shape
        return cls(words.T, offsets.astype(np.int8).T, scales.T, Axis(groups), Axis(size // IN_A_WORD))


def _divisors(index: Index, axis: Axis) -> list[int]:
    atoms = [atom for atoms, _ in terms(index) for atom in atoms if isinstance(atom, Division)]
    return [atom.divisor for atom in atoms if atom.dividend is axis and isinstance(atom.divisor, int)]


@dataclass(frozen=True, kw_only=True)
class NibbleContraction(Contraction):
    """Its right holds the words, along `word`, in each `group`. Each group is summed, and then scaled."""

    group: Axis
    word: Axis
    offsets: Node | None
    scales: Node

    def multiply(self, kernel: Kernel, rows: Sequence[Point], columns: Sequence[Vector]) -> Values:
        zeros = [filled(kernel, "f32", 0, columns[0].lanes)] * (len(rows) * len(columns))

        def add_word(point: Point, sums: Values) -> Values:
            for place, entry in enumerate(_ENTRIES):
                node, totals, depth = self._number(place), iter(sums), self.first_of(point) + entry
                vectors = [evaluate(kernel, node, column.at(point)) for column in columns]
                numbers = (
                    self.number(kernel, Vector({**row, self.depth: depth}, columns[0].lane)) for row in rows
                )
                sums = [self.multiply_add(kernel, a, b, next(totals)) for a in numbers for b in vectors]
            return sums

        def add_group(outer: Point, totals: Values) -> Values:
            sums = kernel.fold([self.word], zeros, lambda inner, old: add_word({**outer, **inner}, old))
            return self.add_scaled(kernel, [column.at(outer) for column in columns], sums, totals)

        return kernel.fold([self.group], zeros, add_group)

    def first_of(self, point: Point) -> Index:
        """The depth at which a word starts."""
        return (point[self.group] * self.word.size + point[self.word]) * IN_A_WORD

    def add_scaled(self, kernel: Kernel, columns: Sequence[Vector], sums: Values, totals: Values) -> Values:
        scales = [evaluate(kernel, self.scales, column) for column in columns] * (len(sums) // len(columns))
        return [self.multiply_add(kernel, *terms) for terms in zip(sums, scales, totals, strict=True)]

    def _number(self, place: int) -> Node:
        highest = apply("arith.shli", self.right, Constant("i32", NIBBLE_BITS * (IN_A_WORD - 1 - place)))
        number = apply("arith.shrsi", highest, Constant("i32", NIBBLE_BITS * (IN_A_WORD - 1)))
        if self.offsets:
            number = apply("arith.addi", number, apply("arith.extsi", self.offsets, to="i32"))
        return apply("arith.sitofp", number, to="f32")
