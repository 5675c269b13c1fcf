"""The nest of a matmul or a convolution.

The rows of a tile are any pixels, each with its own address, so that edges and odd sizes need no other code.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..constants import fold_constants, is_constant
from ..expressions import BITS, Load, Node, conditions_in, loads_in, rewrite
from ..indices import (
    Axis,
    Index,
    Point,
    count,
    divide,
    divide_up,
    linearize,
    product,
    stride,
    substitute,
    terms,
)
from ..kernel import Kernel, Scratch
from ..loops import Values, Vector
from ..nest import Domain, Nest
from ..program import Program
from ..reader import Scope
from ..schedule import Tile, assumed, lanes_for, product_tiles, tiles_in_a_block
from ..vectors import LINE_BYTES, Store, evaluate, prefetch, store, write
from .contraction import Contraction, is_plain, read_product
from .integers import ByteContraction, as_bytes
from .microkernel import Rows, finish_tile, multiply, multiply_along_depth
from .nibbles import NibbleContraction
from .operands import Weight, copy, readable, runs_along_depth
from .winograd import Winograd

# A smaller weight comes from the cache in time without being asked for.
_FEWEST_PREFETCHED_BYTES = 1 << 17


def _read_layer(program: Program, domain: Domain) -> tuple[Contraction, Node]:
    """Takes in the ops before the layer only if they are a cast, or a dequantize that can come after it."""
    for scope in (Scope(frozenset()), Scope()):
        layer, result = read_product(program.reader, domain, scope)
        layer = layer.oriented()
        instruction = program.machine.byte_dot(lanes_for(program.machine, layer.column.size, 32))
        if program.allows("integer-dots") and (found := as_bytes(layer, instruction)):
            return found[0], rewrite([result], given={layer.total: found[1]})[0]
        if is_plain(layer.left):
            break
    return replace(layer, left=fold_constants([layer.left], layer.depth)[0]), result


def matmul_nest(program: Program, domain: Domain) -> None:
    name = "convolution-nest" if "conv" in domain.op.op.name else "matmul-nest"
    program.require(name)
    machine, (layer, result) = program.machine, _read_layer(program, domain)
    lanes = lanes_for(machine, layer.column.size, BITS[layer.total.type])
    nest = Nest(program, domain, result, layer.column, lanes)
    kernel, stores = nest.kernel, nest.stores(layer.total)
    if program.target.fast_math and program.allows("winograd") and (way := Winograd.of(layer, domain, lanes)):
        way.emit(nest, stores)
        return nest.finish("winograd")
    if not is_constant(layer.right) and runs_along_depth(layer, lanes):
        groups = Axis(divide_up(layer.column.size, lanes))
        for point in kernel.workgroups(*layer.batch, groups, *layer.rows):
            for (column,) in kernel.vectors(layer.column, lanes, 1, point[groups]):
                sums = multiply_along_depth(kernel, layer, point, column)
                store(kernel, stores, column.at(point), {layer.total: sums})
        return nest.finish(name)
    is_scattered = any(stride(load.index, layer.depth) is None for load in loads_in(layer.left))
    if is_scattered and not (layer.taps or conditions_in(layer.left)):
        layer = replace(layer, left=copy(nest, layer.left, [*layer.batch, *layer.rows], layer.depth))
    if isinstance(layer, ByteContraction):
        layer = layer.with_left_ready(nest)
    coarse = [Axis(divide_up(axis.size, layer.phases.get(axis, 1))) for axis in layer.rows]
    program.layer.multiplications = divide(program.layer.multiplications, product(layer.phases.values()))[0]
    is_packed = is_constant(layer.right) and isinstance(count([*layer.summed, layer.column]), int)
    weight = Weight(nest, layer, lanes) if is_packed else None
    layer = layer if weight else replace(layer, right=readable(nest, layer, lanes))

    def tiles_for(rows: Index) -> Sequence[Tile]:
        tiles = product_tiles(machine, rows, layer.column.size, lanes, (weight or layer).spare_registers)
        return weight.fitting(tiles) if weight else tiles

    def emit(tile: Tile, rows: Rows) -> None:
        ready, chunk = (
            weight.packed(tile, assumed(rows.total) > tile.rows) if weight else (layer, layer.depth.size)
        )
        _Blocks(kernel, ready, tile, rows, Axis(chunk)).emit(stores)

    tile, height = program.tile(layer.key, tiles_for(count(coarse))), count(coarse)
    # A decoder for any number of tokens mostly gets one, for which a whole tile would be slow.
    may_be_one = weight and not layer.taps and [factor for _, factor in terms(height)] == [1] and height != 1
    if not may_be_one or tile.rows == 1:
        emit(tile, Rows(coarse, tile.rows))
        return nest.finish(name)
    for _ in kernel.when(kernel.holds([(1, height)])):
        emit(tile, Rows(coarse, tile.rows))
    for _ in kernel.when(kernel.holds([(height - 1, 1)])):
        emit(tiles_for(1)[0], Rows([Axis(1) for _ in coarse], 1))
    return nest.finish(name)


@dataclass(frozen=True)
class _Blocks:
    """A block of tiles takes each chunk of the depth in turn, and keeps its sums in between."""

    kernel: Kernel
    layer: Contraction
    tile: Tile
    rows: Rows
    """Of a transposed convolution, those of one phase: the pixels that meet the same taps."""
    chunk: Axis

    def emit(self, stores: list[Store]) -> None:
        kernel, layer, tile = self.kernel, self.layer, self.tile
        chunks = 1 if self.chunk.size == layer.depth.size else layer.depth.size // self.chunk.size
        entries = tile.rows * tile.columns
        # An epilogue may need the room of a few tiles.
        room = kernel.machine.stack_bytes * 8 // BITS[layer.total.type] // entries - 3
        size = tiles_in_a_block(self.rows.tiles, *[room] * (chunks > 1))
        earlier = Scratch(layer.total.type, size * entries)
        blocks, groups = (
            Axis(divide_up(self.rows.tiles, size)),
            Axis(divide_up(layer.column.size, tile.columns)),
        )
        phases = {axis: Axis(step) for axis, step in layer.phases.items()}
        for outer in kernel.workgroups(*layer.batch, blocks, *phases.values(), groups):
            offsets = {axis: outer[phase] for axis, phase in phases.items()}
            for _ in kernel.when(kernel.holds((offset, axis.size) for axis, offset in offsets.items())):
                for columns in kernel.vectors(layer.column, tile.lanes, tile.vectors, outer[groups]):
                    for part in kernel.range(chunks):
                        for index, slot in self.rows.block(kernel, outer[blocks], size):
                            row = partial(self._row, outer, offsets, index)
                            points = [
                                {**row(i), layer.depth: part * self.chunk.size} for i in range(tile.rows)
                            ]
                            ahead = (
                                partial(self._prefetch, columns[0].at(points[0]), slot) if size > 1 else None
                            )
                            self._prefetch_ends(stores, points, columns)
                            if isinstance(layer, NibbleContraction):
                                sums = layer.multiply(kernel, points, columns)
                            else:
                                sums = multiply(kernel, layer, points, columns, self.chunk, ahead)
                            if chunks > 1:
                                sums = self._add_earlier(sums, earlier, slot * entries, part, chunks)
                            for _ in kernel.when(kernel.holds([(chunks - 1 - part, 1)])):
                                finish_tile(kernel, layer.total, stores, sums, row, columns)

    def _row(self, outer: Point, offsets: Point, tile: Index, row: Index) -> Point:
        point = dict(zip(self.layer.rows, self.rows.point(self.kernel, tile, row).values(), strict=True))
        for axis, step in self.layer.phases.items():
            if divide(axis.size, step)[1] != 0:
                last = divide(axis.size - 1 - offsets[axis], step)[0]
                point[axis] = self.kernel.smaller(point[axis], last, divide_up(axis.size, step))
            point[axis] = point[axis] * step + offsets[axis]
        return {**outer, **point}

    def _add_earlier(self, sums: Values, scratch: Scratch, start: Index, part: Index, chunks: int) -> Values:
        kernel, vector = self.kernel, Vector({}, Axis(self.tile.lanes))
        places = [
            Load(scratch.type, start + i * vector.lanes + vector.lane, scratch) for i in range(len(sums))
        ]

        def added() -> Values:
            olds = (evaluate(kernel, place, vector) for place in places)
            return [self.layer.add(kernel, *pair) for pair in zip(olds, sums, strict=True)]

        totals = kernel.choose(kernel.holds([(part, 1)]), sums, lambda: sums, added)
        for _ in kernel.when(kernel.holds([(part, chunks - 1)])):
            for value, place in zip(totals, places, strict=True):
                write(kernel, value, scratch, place.index, vector)
        return totals

    def _prefetch_ends(self, stores: list[Store], rows: Sequence[Point], columns: Sequence[Vector]) -> None:
        """Asks for what the epilogue reads and writes, which then arrives while the tile is summed."""
        layer, entries = self.layer, count(self.layer.total.axes)
        if (
            isinstance(entries, int)
            and entries * BITS[layer.total.type] // 8 < self.kernel.machine.cache_bytes
        ):
            return
        written = (Load(one.target.type, one.address, one.target) for one in stores)
        for load in (*loads_in(*(one.node for one in stores)), *written):
            axes = {one for one in load.variables if isinstance(one, Axis)}
            if stride(load.index, layer.column) == 1 and {layer.column} < axes <= {*layer.total.axes}:
                in_a_line = max(8 * LINE_BYTES // (max(BITS[load.type], 8) * self.tile.lanes), 1)
                for vector in (column.at(row) for row in rows for column in columns[::in_a_line]):
                    prefetch(self.kernel, load, vector.start_of(load.index))

    def _prefetch(self, corner: Vector, slot: Index, step: Point) -> None:
        """Each tile of a block asks for another part of the weights that come after this chunk."""
        kernel, axes, width = self.kernel, [*self.layer.taps, self.chunk], self.tile.columns
        for load in loads_in(self.layer.right):
            if getattr(load.source, "nbytes", 0) >= _FEWEST_PREFETCHED_BYTES:
                first = substitute(corner.start_of(load.index), dict.fromkeys(axes, 0))
                line = min(LINE_BYTES // load.source.itemsize, width)
                lines = kernel.at_most(slot, width // line - 1) * count(axes)
                lines += linearize([step[axis] for axis in axes], [axis.size for axis in axes])
                prefetch(kernel, load, first + count(axes) * width + lines * line)
