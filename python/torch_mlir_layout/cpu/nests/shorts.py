"""Multiplies by a weight of 4 bits in integers, after it has rounded each group of the left to 16 bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

from iree.compiler import ir

from ..expressions import Constant, Load, apply, loads_in
from ..indices import Axis, Point, count, linearize
from ..kernel import Kernel, Result
from ..loops import Values, Vector
from ..nest import Nest
from ..vectors import LINE_BYTES, bitcast, evaluate, filled, prefetch, repeated_word, splat, write
from .contraction import Contraction
from .nibbles import IN_A_WORD, NIBBLE_BITS, NibbleContraction, Nibbles
from .passes import LESS

# So many products of a short with a weight, less its zero point, fit 32 bits.
_LONGEST_GROUP = 256
_LARGEST_SHORT = 2**15 - 1
# Its reciprocal is finite.
_SMALLEST_STEP = 2.0**-126
# A float's sum with this has the nearest integer in its lowest bits.
_ROUNDER = 1.5 * 2**23


@dataclass(frozen=True)
class Rounded:
    """The left as `shorts * steps`. The step of a group is not finite if one of its entries is not."""

    shorts: Load
    steps: Load
    instruction: str

    @classmethod
    def of(cls, nest: Nest, layer: Contraction, weight: Nibbles, lanes: int) -> Rounded | None:
        program, size = nest.program, weight.word.size * IN_A_WORD
        instruction = program.machine.short_dot(lanes)
        if instruction and size <= _LONGEST_GROUP and program.may_round and program.allows("integer-dots"):
            return cls(*_round_left(nest, layer, weight.group, size), instruction)
        return None


def _round_left(nest: Nest, layer: Contraction, group: Axis, size: int) -> tuple[Load, Load]:
    kernel = Kernel(nest.program, nest.last)
    rows = [axis for axis in (*layer.batch, *layer.rows) if axis in layer.left.variables]
    lane = Axis(lanes := math.gcd(size, kernel.machine.vector_bytes // 4))
    shorts, steps = Result("i16", count([*rows, layer.depth])), Result("f32", count([*rows, group]))
    entry_at, step_at = (
        linearize([*rows, last], [axis.size for axis in (*rows, last)]) for last in (layer.depth, group)
    )
    for row in kernel.workgroups(*rows):
        for index in kernel.range(group.size):
            starts = (index * size + first for first in range(0, size, lanes))
            vectors = [Vector({**row, group: index, layer.depth: start + lane}, lane) for start in starts]
            values = [evaluate(kernel, layer.left, vector) for vector in vectors]
            step, kind = _step_of(kernel, values), values[0].type
            write(kernel, step, steps, step_at, vectors[0])
            factor = splat(kernel, kernel("arith.divf", "f32", kernel.constant("f32", 1), step), lanes)
            for value, vector in zip(values, vectors, strict=True):
                moved = kernel("vector.fma", kind, value, factor, filled(kernel, "f32", _ROUNDER, lanes))
                bits = bitcast(kernel, f"vector<{lanes}xi32>", moved)
                write(kernel, kernel("arith.trunci", f"vector<{lanes}xi16>", bits), shorts, entry_at, vector)
    results = kernel.dispatch("round")
    return Load("i16", entry_at, results[shorts]), Load("f32", step_at, results[steps])


def _step_of(kernel: Kernel, values: Values) -> ir.Value:
    kind = values[0].type
    sizes = reduce(
        partial(kernel, "arith.maximumf", kind), (kernel("math.absf", kind, one) for one in values)
    )
    largest = kernel("vector.reduction", "f32", sizes, kind="#vector.kind<maximumf>")
    step = kernel("arith.mulf", "f32", largest, kernel.constant("f32", 1 / _LARGEST_SHORT))
    return kernel("arith.maximumf", "f32", step, kernel.constant("f32", _SMALLEST_STEP))


@dataclass(frozen=True, kw_only=True)
class ShortContraction(NibbleContraction):
    """A tile that meets a NaN or an infinity is computed again, from the left as it was."""

    rounded: Rounded

    def multiply(self, kernel: Kernel, rows: Sequence[Point], columns: Sequence[Vector]) -> Values:
        lane, entries = columns[0].lane, len(rows) * len(columns)
        zeros, no_sums = ([filled(kernel, kind, 0, lane.size)] * entries for kind in ("f32", "i32"))

        def add_group(group: Point, totals: Values) -> Values:
            here = [column.at(group) for column in columns]
            sums = kernel.fold([self.word], no_sums, partial(self._add_word, kernel, rows, here))
            floats = (kernel("arith.sitofp", zeros[0].type, one) for one in sums)
            steps = (evaluate(kernel, self.rounded.steps, column.at(row)) for row in rows for column in here)
            stepped = [kernel("arith.mulf", a.type, a, b) for a, b in zip(floats, steps, strict=True)]
            return self.add_scaled(kernel, here, stepped, totals)

        sums = kernel.fold([self.group], zeros, add_group)
        total = kernel(
            "vector.reduction", "f32", reduce(partial(self.add, kernel), sums), kind="#vector.kind<add>"
        )
        bounds = kernel("math.absf", "f32", total), kernel.constant("f32", math.inf)
        is_finite = kernel("arith.cmpf", "i1", *bounds, predicate=LESS)
        return kernel.choose(is_finite, sums, lambda: sums, partial(super().multiply, kernel, rows, columns))

    def _add_word(
        self, kernel: Kernel, rows: Sequence[Point], columns: Sequence[Vector], word: Point, sums: Values
    ) -> Values:
        columns, lanes, pair = [column.at(word) for column in columns], columns[0].lanes, Axis(2)
        self._prefetch(kernel, columns)
        for place in range(IN_A_WORD // 2):
            vectors, totals = [self._pairs(kernel, column, place) for column in columns], iter(sums)
            depth = self.first_of(columns[0].point) + 2 * place + pair
            pairs = (
                evaluate(kernel, self.rounded.shorts, Vector({**row, self.depth: depth}, pair))
                for row in rows
            )
            numbers = (bitcast(kernel, vectors[0].type, repeated_word(kernel, one, lanes)) for one in pairs)
            dots = (
                kernel.intrinsic(self.rounded.instruction, sums[0].type, a, b)
                for a in numbers
                for b in vectors
            )
            sums = [kernel("arith.addi", dot.type, next(totals), dot) for dot in dots]
        return sums

    def _pairs(self, kernel: Kernel, column: Vector, place: int) -> ir.Value:
        """The numbers in one place of both halves of each word."""
        kind, highest = f"vector<{2 * column.lanes}xi16>", 16 - NIBBLE_BITS
        pairs = bitcast(kernel, kind, evaluate(kernel, self.right, column))
        for name, bits in (("arith.shli", highest - NIBBLE_BITS * place), ("arith.shrsi", highest)):
            pairs = kernel(name, kind, pairs, filled(kernel, "i16", bits, 2 * column.lanes))
        if not self.offsets:
            return pairs
        half = apply("arith.extui", apply("arith.extsi", self.offsets, to="i16"), to="i32")
        both = apply("arith.ori", half, apply("arith.shli", half, Constant("i32", 16)))
        return kernel("arith.addi", kind, pairs, bitcast(kernel, kind, evaluate(kernel, both, column)))

    def _prefetch(self, kernel: Kernel, columns: Sequence[Vector]) -> None:
        """Asks for the same words of the next tile."""
        (words,), lanes = loads_in(self.right), columns[0].lanes
        ahead = count([self.group, self.word]) * lanes * len(columns)
        for column in columns[:: LINE_BYTES // (words.source.itemsize * lanes)]:
            prefetch(kernel, words, column.start_of(words.index) + ahead)
