"""The tile of multiply-adds that matmuls, convolutions, attention and Winograd's method all run on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from iree.compiler import ir

from ..expressions import Apply, Load, Node, Padded, conditions_in, rewrite, walk
from ..indices import Axis, Index, Point, delinearize, divide, divide_up, product, substitute, variables
from ..kernel import Kernel, Scratch
from ..loops import Values, Vector
from ..vectors import Store, evaluate_vector, filled, mask, store, write
from .contraction import Contraction

# Over fewer steps than this, the checks of a tap take a good part of its time.
_SHORT_DEPTH = 32
# An epilogue of more ops is a loop over the rows of a tile, which keeps a kernel small.
_MOST_UNROLLED_OPS = 8


@dataclass(frozen=True)
class Rows:
    """Cuts the entries of some axes, taken as one, into tiles. The last tile repeats some to be full."""

    axes: Sequence[Axis]
    height: int

    @property
    def total(self) -> Index:
        return product(axis.size for axis in self.axes)

    @property
    def tiles(self) -> Index:
        return divide_up(self.total, self.height)

    def point(self, kernel: Kernel, tile: Index, row: Index) -> Point:
        if isinstance(self.total, int):
            flat = kernel.at_most(tile * self.height, self.total - self.height) + row
        else:
            flat = kernel.at_most(tile * self.height + row, self.total - 1)
        return dict(zip(self.axes, delinearize(flat, [axis.size for axis in self.axes]), strict=True))

    def block(self, kernel: Kernel, block: Index, size: int) -> Iterator[tuple[Index, Index]]:
        """Runs over the tiles of a block, each with its number in the block."""
        for within in kernel.range(
            size,
            0,
            kernel.at_most(self.tiles - block * size, size) if divide(self.tiles, size)[1] != 0 else size,
        ):
            yield kernel.bind(block * size + within, self.tiles), within


def zeros(kernel: Kernel, layer: Contraction, count: int, lanes: int) -> Values:
    return [filled(kernel, layer.total.type, 0, lanes)] * count


def multiply(
    kernel: Kernel,
    layer: Contraction,
    rows: Sequence[Point],
    columns: Sequence[Vector],
    steps: Callable[[Point], Point] = lambda point: point,
    depth: Axis | None = None,
    prefetch: Callable[[Point], None] = lambda point: None,
) -> Values:
    """The sums of a tile, row by row. With `depth` it runs over that axis, which `steps` maps to the layer's."""
    lane, conditions = columns[0].lane, conditions_in(layer.left)

    def over_depth(layer: Contraction, tap: Point, sums: Values) -> Values:
        def step(inner: Point, sums: Values) -> Values:
            point = {**tap, **steps(inner)}
            prefetch({**tap, **inner})
            vectors = [
                layer.vector(kernel, column.at({**rows[0], **column.point, **point})) for column in columns
            ]
            totals = iter(sums)
            numbers = (layer.number(kernel, Vector({**row, **point}, lane)) for row in rows)
            return [
                layer.multiply_add(kernel, one, vector, next(totals)) for one in numbers for vector in vectors
            ]

        return kernel.fold([depth or layer.depth], sums, step)

    def at(point: Point, some: Sequence[tuple[Index, Index]]) -> list[tuple[Index, Index]]:
        return [(substitute(index, point), size) for index, size in some]

    def checked(tap: Point, sums: Values) -> Values:
        """A tap that lies in the pad for every row adds nothing."""
        run, each = partial(over_depth, layer, tap, sums), [at({**row, **tap}, conditions) for row in rows]
        if not (conditions and layer.skips_pads):
            return run()
        shared = [condition for condition in each[0] if all(condition in others for others in each)]

        def if_any() -> Values:
            return kernel.choose(kernel.any(map(kernel.holds, each)), sums, run, lambda: sums)

        return kernel.choose(kernel.holds(shared), sums, if_any, lambda: sums)

    start = zeros(kernel, layer, len(rows) * len(columns), columns[0].lanes)
    is_inside = False
    if (
        conditions
        and isinstance(layer.depth.size, int)
        and layer.depth.size < _SHORT_DEPTH
        and not phases_of(layer)
    ):
        corners = ({tap: (tap.size - 1) * end for tap in layer.taps} for end in (0, 1))
        is_inside = kernel.holds(
            one for corner in corners for row in rows for one in at({**row, **corner}, conditions)
        )
    unpadded = layer.with_operands(
        left=rewrite([layer.left], lambda one: one.operands[0] if isinstance(one, Padded) else one)[0]
    )
    return kernel.choose(
        is_inside,
        start,
        lambda: kernel.fold(layer.taps, start, partial(over_depth, unpadded)),
        lambda: kernel.fold(layer.taps, start, checked),
    )


def phases_of(layer: Contraction) -> dict[Axis, int]:
    """The strides of a transposed convolution, whose pixels have zeros between them."""
    return {
        axis: getattr(index, "divisor", 1)
        for index, _ in conditions_in(layer.left)
        for axis in layer.rows
        if axis in variables(index) and getattr(index, "is_remainder", False)
    }


def multiply_along_depth(kernel: Kernel, layer: Contraction, row: Point, column: Vector) -> ir.Value:
    """One vector of sums, from vectors along the depth. It spares a few rows the transpose of the right."""
    first, lanes = substitute(column.point[layer.column], {column.lane: 0}), column.lanes
    last = layer.column.size - 1
    points = [
        {**row, layer.column: first + i if column.valid is None else kernel.at_most(first + i, last)}
        for i in range(lanes)
    ]

    def step(vector: Vector, sums: Values) -> Values:
        left = evaluate_vector(kernel, layer.left, vector.at(row))
        rights = (evaluate_vector(kernel, layer.right, vector.at(point)) for point in points)
        added = [
            layer.multiply_add(kernel, left, right, old) for right, old in zip(rights, sums, strict=True)
        ]
        return keep_unused_lanes(kernel, vector, added, sums)

    sums = kernel.fold_vectors(layer.depth, lanes, zeros(kernel, layer, lanes, lanes), step)
    add = "arith.addf" if "f" in layer.total.type else "arith.addi"
    # Each round halves the vectors, and the lanes that belong to one sum.
    while len(sums) > 1:
        halves = [f"array<i64: {str([*range(start, 2 * lanes, 2)])[1:-1]}>" for start in (0, 1)]
        sums = [
            kernel(add, a.type, *(kernel("vector.shuffle", a.type, a, b, mask=half) for half in halves))
            for a, b in zip(sums[::2], sums[1::2], strict=True)
        ]
    return sums[0]


def keep_unused_lanes(kernel: Kernel, vector: Vector, new: Values, old: Values) -> Values:
    if vector.valid is None:
        return new
    return [kernel("arith.select", a.type, mask(kernel, vector), a, b) for a, b in zip(new, old, strict=True)]


def finish_tile(
    kernel: Kernel,
    total: Node,
    stores: list[Store],
    sums: Values,
    row: Callable[[Index], Point],
    columns: Sequence[Vector],
) -> None:
    """Runs the epilogue on the sums. `row` gives the point of each row."""
    height, lanes = len(sums) // len(columns), columns[0].lanes
    ops = [node for node in walk(*(one.node for one in stores)) if isinstance(node, Apply)]
    is_small = len(ops) <= _MOST_UNROLLED_OPS and not any(op.is_costly for op in ops)
    spill = None if is_small or height == 1 else Scratch(total.type, len(sums) * lanes)
    for i, value in enumerate(sums if spill else ()):
        write(kernel, value, spill, i * lanes + columns[0].lane, Vector({}, columns[0].lane))
    for r in kernel.range(height) if spill else range(height):
        point = row(r)
        for c, column in enumerate(columns):
            position = r * len(columns) + c
            value = Load(total.type, position * lanes + column.lane, spill) if spill else sums[position]  # type: ignore[index]
            store(kernel, stores, column.at(point), {total: value})
