"""The nest of a matmul or a convolution.

The rows of a tile are any pixels, each with its own address, so that edges and odd sizes need no other code.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from ..constants import is_constant
from ..expressions import BITS, Load, Node, conditions_in, loads_in, rewrite
from ..fusion import Entry, follow
from ..indices import Axis, Index, Point, divide, divide_up, linearize, product, stride, substitute
from ..kernel import Kernel, Scratch
from ..loops import Values, Vector
from ..nest import Domain, Nest
from ..program import Program
from ..reader import Scope
from ..schedule import Tile, assumed, depth_chunk, lanes_for, product_tiles, tiles_in_a_block
from ..vectors import Store, evaluate_vector, store, write
from .contraction import Contraction, is_plain, read_product
from .integers import as_bytes
from .microkernel import Rows, finish_tile, multiply, multiply_along_depth, phases_of
from .operands import copy, packed, readable, runs_along_depth
from .winograd import by_winograd, suits_winograd

_LINE_BYTES = 64
# A smaller weight comes from the cache in time without being asked for.
_FEWEST_PREFETCHED_BYTES = 1 << 17


def read_layer(program: Program, domain: Domain) -> tuple[Contraction, Node]:
    """Takes the ops before the layer in only if that costs a tile nothing."""
    reader, machine = program.reader, program.machine
    layer, result = read_product(reader, domain.op, domain.loops, Scope(frozenset()))
    layer = layer.oriented(is_constant(layer.left))
    instruction = machine.byte_dot(lanes_for(machine, layer.column.size, 32))
    if program.allows("integer-dots") and (found := as_bytes(layer, instruction)):
        return found[0], rewrite([result], given={layer.total: found[1]})[0]
    if not is_plain(layer.left) and not is_constant(layer.left):
        layer, result = read_product(reader, domain.op, domain.loops, Scope())
        layer = layer.oriented(is_constant(layer.left))
    return layer, result


def matmul_nest(program: Program, domain: Domain) -> None:
    name = "convolution-nest" if "conv" in domain.op.op.name else "matmul-nest"
    program.require(name)
    layer, result = read_layer(program, domain)
    lanes = lanes_for(program.machine, layer.column.size, BITS[layer.total.type])
    first = Entry.of(domain.op.result, domain.indices, result)
    nest = Nest(
        program,
        follow(program.reader, first, Scope(frozenset(domain.parallel)), layer.column, lanes),
        layer.column,
        lanes,
    )
    kernel, stores = nest.kernel, nest.stores(layer.total)
    if (
        program.target.fast_math
        and program.allows("winograd")
        and (pairs := suits_winograd(layer, domain, lanes))
    ):
        by_winograd(program, nest, layer, pairs, stores, lanes)
        return nest.finish("winograd")
    if not is_constant(layer.right) and runs_along_depth(layer, lanes):
        _emit_along_depth(kernel, layer, stores, lanes)
        return nest.finish(name)
    if (
        not layer.taps
        and not conditions_in(layer.left)
        and any(stride(load.index, layer.depth) is None for load in loads_in(layer.left))
    ):
        layer = layer.with_operands(
            left=copy(
                program,
                layer.left,
                [*(a for a in (*layer.batch, *layer.rows) if a in layer.left.variables), layer.depth],
                nest.last,
            )
        )
    height = product(divide_up(axis.size, phases_of(layer).get(axis, 1)) for axis in layer.rows)
    tiles = product_tiles(
        program.machine, height, layer.column.size, lanes, layer.spare_registers(kernel, lanes)
    )
    tile, chunk = program.tile(layer.key, tiles), layer.depth.size
    if is_constant(layer.right) and all(isinstance(axis.size, int) for axis in (*layer.summed, layer.column)):
        if assumed(height) > tile.rows:
            step = product(axis.size for axis in layer.taps) * tile.columns * BITS[layer.total.type] // 8  # type: ignore[operator]
            chunk = depth_chunk(program.machine, chunk, step)  # type: ignore[arg-type]
        layer = layer.with_operands(right=packed(program, layer, tile, chunk))  # type: ignore[arg-type]
    else:
        layer = layer.with_operands(right=readable(program, layer, lanes, nest.last))
    _emit(kernel, layer, stores, tile, chunk)
    nest.finish(name)


def _emit_along_depth(kernel: Kernel, layer: Contraction, stores: list[Store], lanes: int) -> None:
    rows = Rows(layer.rows, 1)
    grid = [*(axis.size for axis in layer.batch), divide_up(layer.column.size, lanes), rows.total]
    for *outer, group, index in kernel.workgroups(grid):
        row = {**dict(zip(layer.batch, outer, strict=True)), **rows.point(kernel, index, 0)}
        for (column,) in kernel.vectors(layer.column, lanes, 1, group):
            store(
                kernel,
                stores,
                column.at(row),
                {layer.total: multiply_along_depth(kernel, layer, row, column)},
            )


def _emit(kernel: Kernel, layer: Contraction, stores: list[Store], tile: Tile, chunk: Index) -> None:
    """The rows of a block take each chunk of a block of columns in turn, and keep their sums in between."""
    phases = phases_of(layer)
    coarse = [Axis(divide_up(axis.size, phases[axis])) if axis in phases else axis for axis in layer.rows]
    rows, inner, kind = Rows(coarse, tile.rows), Axis(chunk), layer.total.type
    chunks = 1 if chunk == layer.depth.size else divide(layer.depth.size, chunk)[0]
    entries = tile.rows * tile.columns
    room = kernel.machine.stack_bytes * 8 // BITS[kind] // entries - 3
    size = tiles_in_a_block(rows.tiles) if chunks == 1 else tiles_in_a_block(rows.tiles, room)
    partial_sums = Scratch(kind, size * entries)
    grid = [*(axis.size for axis in layer.batch), divide_up(rows.tiles, size), *phases.values()]
    for *outer, group in kernel.workgroups([*grid, divide_up(layer.column.size, tile.columns)]):
        batch, (block, *offsets) = dict(zip(layer.batch, outer, strict=False)), outer[len(layer.batch) :]
        offset = dict(zip(phases, offsets, strict=True))

        def row(index: Index, within: Index, batch: Point = batch, offset: Point = offset) -> Point:
            """The pixels of a transposed convolution share a tile with those that meet the same taps."""
            point = dict(zip(layer.rows, rows.point(kernel, index, within).values(), strict=True))
            for axis, step in phases.items():
                last = divide(axis.size - 1 - offset[axis], step)[0]
                is_whole = divide(axis.size, step)[1] == 0
                point[axis] = (
                    point[axis] if is_whole else kernel.smaller(point[axis], last, divide_up(axis.size, step))
                ) * step + offset[axis]
            return {**batch, **point}

        for _ in kernel.when(kernel.holds((offset[axis], axis.size) for axis in phases)):
            for columns in kernel.vectors(layer.column, tile.lanes, tile.vectors, group):
                for part in kernel.range(chunks):
                    for index, within in rows.block(kernel, block, size):
                        points = [row(index, r) for r in range(tile.rows)]
                        fetch = (
                            partial(
                                _prefetch,
                                kernel,
                                layer,
                                {**points[0], **columns[0].point},
                                columns[0].lane,
                                part,
                                inner,
                                within,
                                tile,
                            )
                            if size > 1
                            else lambda point: None
                        )
                        sums = multiply(
                            kernel,
                            layer,
                            points,
                            columns,
                            lambda at: {layer.depth: part * chunk + at[inner]},
                            inner,
                            fetch,
                        )
                        if chunks != 1:
                            sums = _add_earlier(
                                kernel, sums, partial_sums, within * entries, part, chunks, columns[0].lane
                            )
                        for _ in kernel.when(kernel.holds([(chunks - 1 - part, 1)])):
                            finish_tile(kernel, layer.total, stores, sums, partial(row, index), columns)


def _add_earlier(
    kernel: Kernel, sums: Values, scratch: Scratch, start: Index, part: Index, chunks: Index, lane: Axis
) -> Values:
    vector, add = Vector({}, lane), "arith.addf" if "f" in scratch.type else "arith.addi"
    places = [Load(scratch.type, start + i * lane.size + lane, scratch) for i in range(len(sums))]

    def added() -> Values:
        pairs = zip(sums, places, strict=True)
        return [kernel(add, new.type, evaluate_vector(kernel, old, vector), new) for new, old in pairs]

    sums = kernel.choose(kernel.holds([(part, 1)]), sums, lambda: sums, added)
    for _ in kernel.when(kernel.holds([(part, chunks - 1)])):
        for value, place in zip(sums, places, strict=True):
            write(kernel, value, scratch, place.index, vector)
    return sums


def _prefetch(
    kernel: Kernel,
    layer: Contraction,
    point: Point,
    lane: Axis,
    part: Index,
    inner: Axis,
    within: Index,
    tile: Tile,
    step: Point,
) -> None:
    """Each tile of a block asks for another part of the weights that come after these."""
    weights: list[Any] = loads_in(layer.right)
    if len(weights) != 1 or getattr(weights[0].source, "nbytes", 0) < _FEWEST_PREFETCHED_BYTES:
        return
    (load,), sizes = weights, [*(axis.size for axis in layer.taps), inner.size]
    first = substitute(
        substitute(load.index, {**point, **dict.fromkeys(layer.taps, 0), layer.depth: part * inner.size}),
        {lane: 0},
    )
    line, steps = _LINE_BYTES // load.source.itemsize, product(sizes)
    share = kernel.at_most(within, max(tile.columns // line, 1) - 1)
    ahead = steps * tile.columns + (
        share * steps + linearize([step[axis] for axis in (*layer.taps, inner)], sizes)
    ) * min(line, tile.columns)
    memory = kernel.buffer(load.source, load.type)[0]
    kernel.create(
        "memref.prefetch",
        [],
        memory,
        kernel.index(first + ahead),
        isWrite="false",
        localityHint="2 : i32",
        isDataCache="true",
    )
