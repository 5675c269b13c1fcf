"""A 3x3 convolution by Winograd's F(4x4, 3x3) or F(2x2, 3x3), with a quarter or four ninths of the products.

One dispatch transforms the patches of the image. Another multiplies each of their points by its own weights,
and transforms the sums back. It rounds more, and a NaN or an infinity spreads over its patch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from ..constants import from_array, is_constant, to_array
from ..expressions import Constant, Load, Padded, Total
from ..fusion import fits_vectors
from ..indices import Axis, Index, Point, divide_up, product
from ..kernel import Kernel, Result, Scratch
from ..loops import Values, Vector
from ..nest import Domain, Nest
from ..program import Program
from ..schedule import assumed, product_tiles, tiles_in_a_block
from ..vectors import Store, evaluate_vector, filled, store, write
from .contraction import Contraction, is_contiguous
from .microkernel import Rows, multiply, phases_of
from .operands import packed

# By the side of a patch of results, the points at which the polynomials are evaluated, beside infinity.
_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}
_FEWEST_CHANNELS = 16
# Each weight is read once for so many patches at least, or the wider weights cost more than they save.
_FEWEST_PATCHES = {4: 25, 2: 36}
_SMALL_WEIGHT = 40_000
_MOST_WORKGROUPS = 8

Pairs = list[tuple[Axis, Axis]]
"""The two axes of the image, each with that of its taps."""


def _matrices(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those that transform the image, the weights and the sums."""
    points = np.array(_POINTS[side], float)
    others = [np.delete(points, i) for i in range(len(points))]
    image = [*(np.append(np.poly(roots)[::-1], 0) for roots in others), np.poly(points)[::-1]]
    scales = np.array([np.prod(point - roots) for point, roots in zip(points, others, strict=True)])

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    return np.array(image), powers(3) / np.append(scales, 1)[:, None], powers(side).T


def _side_for(layer: Contraction, pairs: Pairs) -> int | None:
    sizes = [assumed(axis.size) for axis, _ in pairs]
    images = product(axis.size for axis in layer.rows if axis not in dict(pairs))
    is_small = assumed(layer.depth.size) * assumed(layer.column.size) < _SMALL_WEIGHT
    for side, fewest in _FEWEST_PATCHES.items():
        patches = -(-sizes[0] // side) * -(-sizes[1] // side) * (images if isinstance(images, int) else 1)
        if min(sizes) >= 2 * side and (patches >= fewest or (is_small and patches >= 8)):
            return side
    return None


def suits_winograd(layer: Contraction, domain: Domain, lanes: int) -> Pairs | None:
    image = domain.op.indices(0, domain.loops)
    pairs = [
        (axis, tap) for axis in layer.rows for tap in layer.taps if axis + tap in image and tap.size == 3
    ]
    is_dense = len(pairs) == len(layer.taps) == 2 and not layer.batch and not phases_of(layer)
    if not (is_dense and layer.total.type == "f32" and is_constant(layer.right) and _side_for(layer, pairs)):
        return None
    is_wide = all(
        isinstance(axis.size, int) and axis.size >= _FEWEST_CHANNELS for axis in (layer.depth, layer.column)
    )
    return (
        pairs
        if is_wide and is_contiguous(layer.left, layer.depth) and fits_vectors(layer.left, layer.depth, lanes)
        else None
    )


def _transform(kernel: Kernel, matrix: np.ndarray, read: Callable[[int, int], ir.Value]) -> Values:
    """The matrix times a square of vectors times its transpose, row by row."""

    def times(values: Sequence[ir.Value]) -> Values:
        results = []
        for row in matrix:
            (factor, total), *rest = sorted(
                ((f, v) for f, v in zip(row, values, strict=True) if f), key=lambda term: term[0] != 1
            )
            lanes = total.type.shape[0]
            total = (
                total
                if factor == 1
                else kernel("arith.mulf", total.type, total, filled(kernel, "f32", float(factor), lanes))
            )
            for factor, value in rest:
                if abs(factor) == 1:
                    total = kernel("arith.addf" if factor == 1 else "arith.subf", total.type, total, value)
                else:
                    total = kernel(
                        "vector.fma", total.type, value, filled(kernel, "f32", float(factor), lanes), total
                    )
            results.append(total)
        return results

    span = range(matrix.shape[1])
    columns = [times([read(y, x) for y in span]) for x in span]
    return [value for row in zip(*columns, strict=True) for value in times(row)]


def by_winograd(
    program: Program, nest: Nest, layer: Contraction, pairs: Pairs, stores: list[Store], lanes: int
) -> None:
    side: Any = _side_for(layer, pairs)
    before, for_weights, after = _matrices(side)
    patches = {axis: Axis(divide_up(axis.size, side)) if axis in dict(pairs) else axis for axis in layer.rows}
    count, point = product(axis.size for axis in patches.values()), Axis((side + 2) ** 2)
    tile = program.tile(
        f"winograd of {layer.key}", product_tiles(program.machine, count, layer.column.size, lanes)
    )
    rows, number, within = (
        Rows(list(patches.values()), tile.rows),
        Axis(divide_up(count, tile.rows)),
        Axis(tile.rows),
    )

    def corner(kernel: Kernel, index: Index, row: Index) -> Point:
        first = zip(layer.rows, rows.point(kernel, index, row).values(), strict=True)
        return {axis: at * (side if axis in dict(pairs) else 1) for axis, at in first}

    # The points of a tile lie an odd number of cache lines apart, and so in different sets of the cache.
    apart = (tile.rows * layer.depth.size + 15) // 32 * 32 + 16  # type: ignore[operator]
    apart += 32 * (apart < tile.rows * layer.depth.size)  # type: ignore[operator]
    address = (number * point.size + point) * apart + within * layer.depth.size + layer.depth
    kernel, points = Kernel(program, nest.last), Result("f32", number.size * point.size * apart)
    # A patch may reach beyond the last window.
    reach = tuple((axis + tap, axis.size + 2) for axis, tap in pairs)
    image = Padded("f32", reach, operands=(layer.left, Constant("f32", 0.0)))
    for index, row in kernel.workgroups([number.size, tile.rows]):
        start = {**corner(kernel, index, row), number: index, within: row}
        for (vector,) in kernel.vectors(layer.depth, lanes, 1):
            here = vector.at(start)
            square = _transform(
                kernel,
                before,
                lambda *at: evaluate_vector(
                    kernel, image, here.at({tap: i for (_, tap), i in zip(pairs, at, strict=True)})
                ),
            )
            for i, value in enumerate(square):
                write(kernel, value, points, address, here.at({point: i}))
    left = Load("f32", address, kernel.dispatch("winograd-input")[points])

    weight = to_array(layer.right, [*(tap for _, tap in pairs), layer.depth, layer.column])
    spread = np.kron(for_weights, for_weights) @ weight.reshape(9, -1).astype(np.float64)
    right = from_array(spread, [point, layer.depth, layer.column], "f32")
    products = Contraction(left, right, Total("f32", ()), [], [], layer.column, [point], layer.depth)
    right = packed(program, products, tile, layer.depth.size)  # type: ignore[arg-type]
    products = Contraction(left, right, products.total, [], [], layer.column, [], layer.depth)

    kernel, size = nest.kernel, tiles_in_a_block(number.size, 8)
    entries = tile.rows * tile.columns
    stride = size * entries + 16
    sums, square = Scratch("f32", point.size * stride), Scratch("f32", side * side * lanes)
    for block, group in kernel.workgroups(
        [divide_up(number.size, size), divide_up(layer.column.size, tile.columns)], _MOST_WORKGROUPS
    ):
        for columns in kernel.vectors(layer.column, lanes, tile.vectors, group):
            lane = columns[0].lane
            whole = Vector({}, lane)
            for at in kernel.range(point.size):
                for index, slot in rows.block(kernel, block, size):
                    tile_rows = [{number: index, point: at, within: r} for r in range(tile.rows)]
                    for i, value in enumerate(multiply(kernel, products, tile_rows, columns)):
                        r, c = divmod(i, len(columns))
                        write(
                            kernel,
                            value,
                            sums,
                            at * stride + slot * entries + r * tile.columns + c * lanes + lane,
                            whole,
                        )
            for index, slot in rows.block(kernel, block, size):
                for r in kernel.range(tile.rows):
                    start = corner(kernel, index, r)
                    for c in kernel.range(len(columns)):
                        first = slot * entries + r * tile.columns + c * lanes + lane
                        values = _transform(
                            kernel,
                            after,
                            lambda y, x: evaluate_vector(
                                kernel, Load("f32", (y * (side + 2) + x) * stride + first, sums), whole
                            ),
                        )
                        for i, value in enumerate(values):
                            write(kernel, value, square, i * lanes + lane, whole)
                        column = columns[0].point[layer.column] + c * lanes
                        valid = None if columns[-1].valid is None else layer.column.size - (column - lane)
                        (down, _), (across, _) = pairs
                        for y in kernel.range(side):
                            for x in range(side):
                                pixel = {
                                    **start,
                                    down: start[down] + y,
                                    across: start[across] + x,
                                    layer.column: column,
                                }
                                for _ in kernel.when(
                                    kernel.holds((pixel[axis], axis.size) for axis, _ in pairs)
                                ):
                                    value = Load("f32", (y * side + x) * lanes + lane, square)
                                    store(kernel, stores, Vector(pixel, lane, valid), {layer.total: value})
