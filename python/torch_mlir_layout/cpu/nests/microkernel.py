"""The tile of multiply-adds that matmuls, convolutions, attention and Winograd's method all run on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from iree.compiler import ir

from ..expressions import Apply, Condition, Load, Node, Padded, conditions_in, rewrite, walk
from ..indices import Axis, Index, Point, count, delinearize, divide, divide_up, stride, substitute
from ..kernel import Kernel, Scratch
from ..loops import Values, Vector
from ..schedule import assumed
from ..vectors import Store, evaluate, filled, mask, store, write
from .contraction import Contraction

# Over fewer steps than this, the checks of a tap take a good part of its time.
_SHORT_DEPTH = 32
# A loop of so few steps, as over the colours of an image, costs nearly as much as its products.
_UNROLLED_DEPTH = 4
# An epilogue of more ops is a loop over the rows of a tile, which keeps a kernel small.
_MOST_UNROLLED_OPS = 8


@dataclass(frozen=True)
class Rows:
    """Cuts the entries of some axes, taken as one, into tiles. The last tile repeats some to be full."""

    axes: Sequence[Axis]
    height: int

    @property
    def total(self) -> Index:
        return count(self.axes)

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
        end = size if divide(self.tiles, size)[1] == 0 else kernel.at_most(self.tiles - block * size, size)
        for slot in kernel.range(size, 0, end):
            yield kernel.bind(block * size + slot, self.tiles), slot


def multiply(
    kernel: Kernel,
    layer: Contraction,
    rows: Sequence[Point],
    columns: Sequence[Vector],
    chunk: Axis | None = None,
    prefetch: Callable[[Point], None] | None = None,
) -> Values:
    """The sums of a tile, row by row. With `chunk` it takes that much depth, from the rows' index on."""
    inner, lane, conditions = chunk or layer.depth, columns[0].lane, conditions_in(layer.left)

    def over_depth(layer: Contraction, tap: Point, sums: Values) -> Values:
        def step(at: Point, sums: Values) -> Values:
            if prefetch:
                prefetch({**tap, **at})
            point, totals = {**tap, layer.depth: rows[0].get(layer.depth, 0) + at[inner]}, iter(sums)
            vectors = [layer.vector(kernel, one.at({**rows[0], **one.point, **point})) for one in columns]
            numbers = (layer.number(kernel, Vector({**row, **point}, lane)) for row in rows)
            return [layer.multiply_add(kernel, a, b, next(totals)) for a in numbers for b in vectors]

        if not (isinstance(inner.size, int) and inner.size <= _UNROLLED_DEPTH):
            return kernel.fold([inner], sums, step)
        for index in range(inner.size):
            sums = step({inner: index}, sums)
        return sums

    def conditions_at(tap: Point) -> list[list[Condition]]:
        return [[(substitute(i, {**row, **tap}), size) for i, size in conditions] for row in rows]

    def checked(tap: Point, sums: Values) -> Values:
        """A tap that lies in the pad for every row adds nothing."""
        run, each = partial(over_depth, layer, tap, sums), conditions_at(tap)
        if not (conditions and layer.skips_pads):
            return run()

        def if_any() -> Values:
            return kernel.choose(kernel.any(map(kernel.holds, each)), sums, run, lambda: sums)

        shared = [condition for condition in each[0] if all(condition in others for others in each)]
        return kernel.choose(kernel.holds(shared), sums, if_any, lambda: sums)

    start = [filled(kernel, layer.total.type, 0, lane.size)] * (len(rows) * len(columns))
    is_linear = all(isinstance(stride(i, tap), int) for i, _ in conditions for tap in layer.taps)
    if not (conditions and is_linear and assumed(layer.depth.size) < _SHORT_DEPTH):
        return kernel.fold(layer.taps, start, checked)
    corners = ({tap: (tap.size - 1) * end for tap in layer.taps} for end in (0, 1))
    is_inside = kernel.holds(one for corner in corners for some in conditions_at(corner) for one in some)
    (unpadded,) = rewrite([layer.left], lambda one: one.operands[0] if isinstance(one, Padded) else one)
    steps = partial(over_depth, replace(layer, left=unpadded)), checked
    return kernel.choose(is_inside, start, *(partial(kernel.fold, layer.taps, start, step) for step in steps))


def multiply_along_depth(kernel: Kernel, layer: Contraction, row: Point, column: Vector) -> ir.Value:
    """One vector of sums, from vectors along the depth. It spares a few rows the transpose of the right."""
    first, lanes = substitute(column.point[layer.column], {column.lane: 0}), column.lanes
    indices = [
        kernel.at_most(first + i, layer.column.size - 1) if column.valid else first + i for i in range(lanes)
    ]

    def step(vector: Vector, sums: Values) -> Values:
        left = evaluate(kernel, layer.left, vector.at(row))
        rights = (evaluate(kernel, layer.right, vector.at({**row, layer.column: index})) for index in indices)
        added = [layer.multiply_add(kernel, left, *pair) for pair in zip(rights, sums, strict=True)]
        return keep_unused_lanes(kernel, vector, added, sums)

    sums = kernel.fold_vectors(layer.depth, lanes, [filled(kernel, layer.total.type, 0, lanes)] * lanes, step)
    halves = [f"array<i64: {str([*range(start, 2 * lanes, 2)])[1:-1]}>" for start in (0, 1)]
    # Each round halves the vectors, and the lanes that belong to one sum.
    while len(sums) > 1:
        sums = [
            layer.add(kernel, *(kernel("vector.shuffle", a.type, a, b, mask=half) for half in halves))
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
