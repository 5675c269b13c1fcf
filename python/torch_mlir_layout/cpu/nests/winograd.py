"""A 3x3 convolution by Winograd's F(4x4, 3x3) or F(2x2, 3x3), with a quarter or four ninths of the products.

One dispatch transforms the patches of the image. Another multiplies each of their points by its own weights,
and transforms the sums back. It rounds more, and a NaN or an infinity spreads over its patch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..constants import from_array, is_constant, to_array
from ..expressions import Constant, Load, Node, Padded, Total, apply, moved
from ..fusion import fits_vectors
from ..indices import Axis, Index, Point, count, divide_up, substitute
from ..kernel import Kernel, Result, Scratch
from ..loops import Vector
from ..nest import Domain, Nest
from ..schedule import product_tiles, tiles_in_a_block, winograd_side
from ..vectors import Store, store, write
from .contraction import Contraction, is_contiguous
from .microkernel import Rows, multiply
from .operands import Weight

# By the side of a patch of results, the points at which the polynomials are evaluated, beside infinity.
_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}
# Each has the sums of a block to itself, which may take half a megabyte.
_MOST_WORKGROUPS = 8


def _matrices(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those that transform the image, the weights and the sums."""
    points = np.array(_POINTS[side], float)
    others = [np.delete(points, i) for i in range(len(points))]
    image = [*(np.append(np.poly(roots)[::-1], 0) for roots in others), np.poly(points)[::-1]]
    scales = [*(np.prod(point - roots) for point, roots in zip(points, others, strict=True)), 1]
    weights, sums = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (3, side))
    return np.array(image), weights / np.array(scales)[:, None], sums.T


def _transform(matrix: np.ndarray, square: Sequence[Node]) -> list[Node]:
    """The matrix times a square times its transpose. Both squares are listed row by row."""

    def times(row: np.ndarray, nodes: Sequence[Node]) -> Node:
        terms = [(float(factor), node) for factor, node in zip(row, nodes, strict=True) if factor]
        (factor, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
        total = total if factor == 1 else apply("arith.mulf", total, Constant("f32", factor))
        for factor, node in rest:
            total = apply("math.fma", node, Constant("f32", factor), total)
        return total

    columns = [square[x :: matrix.shape[1]] for x in range(matrix.shape[1])]
    halfway = [[times(row, column) for column in columns] for row in matrix]
    return [times(row, line) for line in halfway for row in matrix]


def _apart(entries: int) -> int:
    """An odd number of cache lines, so that the points of a patch fall into different sets of the cache."""
    return (entries + 15) // 16 * 16 | 16


@dataclass(frozen=True)
class Winograd:
    layer: Contraction
    taps: dict[Axis, Axis]
    """The two axes of the image, each with that of its taps."""
    side: int
    lanes: int

    @classmethod
    def of(cls, layer: Contraction, domain: Domain, lanes: int) -> Winograd | None:
        image = domain.op.indices(0, domain.loops)
        taps = {
            axis: tap for axis in layer.rows for tap in layer.taps if axis + tap in image and tap.size == 3
        }
        is_dense = len(taps) == len(layer.taps) == 2 and not (layer.batch or layer.phases)
        has_vectors = is_contiguous(layer.left, layer.depth) and fits_vectors(layer.left, layer.depth, lanes)
        if not (is_dense and has_vectors and layer.total.type == "f32" and is_constant(layer.right)):
            return None
        images = count([axis for axis in layer.rows if axis not in taps])
        side = winograd_side(images, [axis.size for axis in taps], layer.depth.size, layer.column.size)
        return cls(layer, taps, side, lanes) if side else None

    def _corner(self, kernel: Kernel, rows: Rows, tile: Index, row: Index) -> Point:
        """The first result of a patch."""
        patch = zip(self.layer.rows, rows.point(kernel, tile, row).values(), strict=True)
        return {axis: index * (self.side if axis in self.taps else 1) for axis, index in patch}

    def _transform_image(self, nest: Nest, rows: Rows, number: Axis, point: Axis, row: Axis) -> Load:
        layer, kernel = self.layer, Kernel(nest.program, nest.last)
        apart = _apart(row.size * layer.depth.size)
        address = (number * point.size + point) * apart + row * layer.depth.size + layer.depth
        points = Result("f32", number.size * point.size * apart)
        # A patch may reach beyond the last window.
        reach = tuple((axis + tap, axis.size + 2) for axis, tap in self.taps.items())
        image = Padded("f32", reach, operands=(layer.left, Constant("f32", 0.0)))
        offsets = product(range(self.side + 2), repeat=2)
        patch = [moved(image, dict(zip(self.taps.values(), offset, strict=True))) for offset in offsets]
        nodes = enumerate(_transform(_matrices(self.side)[0], patch))
        stores = [Store(node, substitute(address, {point: i}), points) for i, node in nodes]
        for outer in kernel.workgroups(number, row):
            corner = {**outer, **self._corner(kernel, rows, outer[number], outer[row])}
            for (vector,) in kernel.vectors(layer.depth, self.lanes, 1):
                store(kernel, stores, vector.at(corner))
        return Load("f32", address, kernel.dispatch("winograd-input")[points])

    def emit(self, nest: Nest, stores: list[Store]) -> None:
        layer, side, program, kernel = self.layer, self.side, nest.program, nest.kernel
        patches = [Axis(divide_up(axis.size, side)) if axis in self.taps else axis for axis in layer.rows]
        tiles = product_tiles(program.machine, count(patches), layer.column.size, self.lanes)
        tile = program.tile(f"winograd of {layer.key}", tiles)
        rows, point, row = Rows(patches, tile.rows), Axis((side + 2) ** 2), Axis(tile.rows)
        number, (_, for_weights, back) = Axis(rows.tiles), _matrices(side)
        weight = to_array(layer.right, [*self.taps.values(), layer.depth, layer.column]).reshape(9, -1)
        right = from_array(
            np.kron(for_weights, for_weights) @ weight, [point, layer.depth, layer.column], "f32"
        )
        left = self._transform_image(nest, rows, number, point, row)
        products = Contraction(left, right, Total("f32", ()), [], [], layer.column, [point], layer.depth)
        products = replace(Weight(nest, products, self.lanes).packed(tile, is_reused=False)[0], taps=[])

        size, within = tiles_in_a_block(rows.tiles, 8), Axis(1 << 30)
        apart = _apart(size * tile.rows * tile.columns)
        sums, square = Scratch("f32", point.size * apart), Scratch("f32", side * side * self.lanes)
        results = _transform(back, [Load("f32", i * apart + within, sums) for i in range(point.size)])
        blocks, groups = Axis(divide_up(rows.tiles, size)), Axis(divide_up(layer.column.size, tile.columns))
        for outer in kernel.workgroups(blocks, groups, most=_MOST_WORKGROUPS):
            for columns in kernel.vectors(layer.column, self.lanes, tile.vectors, outer[groups]):
                lane = columns[0].lane
                for at in kernel.range(point.size):
                    for index, slot in rows.block(kernel, outer[blocks], size):
                        points = [{number: index, point: at, row: r} for r in range(tile.rows)]
                        places = product(range(tile.rows), range(len(columns)))
                        for (r, c), value in zip(
                            places, multiply(kernel, products, points, columns), strict=True
                        ):
                            address = (
                                at * apart + (slot * tile.rows + r) * tile.columns + c * self.lanes + lane
                            )
                            write(kernel, value, sums, address, Vector({}, lane))
                for index, slot in rows.block(kernel, outer[blocks], size):
                    for patch in kernel.range(tile.rows):
                        corner = self._corner(kernel, rows, index, patch)
                        for part in kernel.range(len(columns)):
                            first = (slot * tile.rows + patch) * tile.columns + part * self.lanes
                            kept = [
                                Store(node, i * self.lanes + lane, square) for i, node in enumerate(results)
                            ]
                            store(kernel, kept, Vector({within: first + lane}, lane))
                            column = columns[0].point[layer.column] + part * self.lanes
                            valid = columns[-1].valid and layer.column.size - (column - lane)
                            self._store_patch(
                                kernel, stores, square, Vector({**corner, layer.column: column}, lane, valid)
                            )

    def _store_patch(self, kernel: Kernel, stores: list[Store], square: Scratch, corner: Vector) -> None:
        down, across = self.taps
        for y in kernel.range(self.side):
            for x in range(self.side):
                pixel = {down: corner.point[down] + y, across: corner.point[across] + x}
                for _ in kernel.when(kernel.holds((index, axis.size) for axis, index in pixel.items())):
                    value = Load("f32", (y * self.side + x) * self.lanes + corner.lane, square)
                    store(kernel, stores, corner.at(pixel), {self.layer.total: value})
