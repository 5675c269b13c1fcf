"""One nest for a matmul, whatever works along its rows, and the matmul that sums over those.

That is attention, with any mask, scale or cap. Its scores exist for a few queries at a time.
"""

from __future__ import annotations

from ..constants import is_constant
from ..expressions import Node, Reduce, conditions_in, walk
from ..fusion import Entry, bind_loops, follow
from ..indices import Axis, Index, NoMatch, Point
from ..loops import Vector
from ..nest import Domain, Nest, prepare
from ..program import Program
from ..reader import Scope
from ..schedule import lanes_for, product_tiles
from ..vectors import Store, write
from .contraction import Contraction, is_contraction, is_plain, read_product
from .microkernel import Rows, finish_tile, multiply, multiply_along_depth
from .operands import copy, readable, runs_along_depth
from .passes import RowBuffer, run_along


def attention_nest(program: Program, domain: Domain) -> None:
    program.require("attention-nest")
    scores, result = read_product(program.reader, domain.op, domain.loops, Scope(frozenset()))
    if (
        scores.taps
        or conditions_in(scores.left)
        or is_constant(scores.left)
        or is_constant(scores.right)
        or scores.total.type != "f32"
    ):
        raise NoMatch
    try:
        _along_columns(program, domain, scores, result)
    except NoMatch:
        _along_columns(
            program, domain, Contraction.of(scores.right, scores.left, scores.total, scores.summed), result
        )


def _along_columns(program: Program, domain: Domain, scores: Contraction, result: Node) -> None:
    reader, machine, keys = program.reader, program.machine, scores.column
    lanes, outer = lanes_for(machine, keys.size, 32), [*scores.batch, *scores.rows]
    entries = follow(
        reader, Entry.of(domain.op.result, domain.indices, result), Scope(frozenset(outer), keys), keys, lanes
    )
    taken = {entry.op for entry in entries}
    needed = [(entry, user) for entry in entries for user in reader.users(entry.value) - taken]
    weights, second = needed[0][0], reader.structured(needed[0][1])
    if (
        len(needed) != 1
        or not second
        or not is_contraction(second)
        or second.inputs.count(weights.value) != 1
    ):
        raise NoMatch
    bound = {loop for loop in second.loops(second.inputs.index(weights.value))}
    free = [size for loop, size in enumerate(reader.extents(second)) if loop not in bound and size != 1]
    loops = bind_loops(
        reader, second, {weights.value: weights}, Axis(free[0]) if len(free) == 1 and free[0] != 0 else None
    )
    if (
        not loops
        or [loops[loop] for loop in second.reduced] != [keys]
        or not any(isinstance(one, Reduce) for one in walk(weights.node))
    ):
        raise NoMatch
    values, mixed = read_product(reader, second, loops, Scope(frozenset()), {weights.value: weights.node})
    if weights.node not in walk(values.left):
        values = Contraction.of(values.right, values.left, values.total, values.summed)
    if (
        values.total.type != "f32"
        or not values.right.variables.isdisjoint(scores.rows)
        or values.column in outer
    ):
        raise NoMatch
    narrow = lanes_for(machine, values.column.size, 32)
    first = Entry.of(second.result, second.indices(second.output, loops), mixed)
    scope = Scope(frozenset(values.total.axes))
    nest = Nest(program, follow(reader, first, scope, values.column, narrow), values.column, narrow)
    kernel, stores = nest.kernel, nest.stores(values.total)

    by_depth = runs_along_depth(scores, lanes)
    if not is_plain(scores.left) and not by_depth:
        axes = [axis for axis in outer if axis in scores.left.variables]
        scores = scores.with_operands(left=copy(program, scores.left, [*axes, scores.depth], nest.last))
    if not by_depth:
        scores = scores.with_operands(right=readable(program, scores, lanes, nest.last))
    values = Contraction(
        values.left, values.right, values.total, scores.batch, scores.rows, values.column, [], keys
    )
    values = values.with_operands(right=readable(program, values, narrow, nest.last))
    tile = program.tile(f"attention of {scores.key}", product_tiles(machine, scores.height, keys.size, lanes))
    wide = next(
        one for one in product_tiles(machine, tile.rows, values.column.size, narrow) if one.rows == tile.rows
    )
    rows, buffer = Rows(scores.rows, tile.rows), RowBuffer(Axis(tile.rows), keys, lanes)
    place = buffer.new("f32")
    shares = [Store(prepare([values.left], keys)[0], place.index, place.source)]
    for *batch, index in kernel.workgroups([*(axis.size for axis in scores.batch), rows.tiles]):

        def row(within: Index, batch: list[Index] = batch, index: Index = index) -> Point:
            return {
                **dict(zip(scores.batch, batch, strict=True)),
                **rows.point(kernel, index, within),
                buffer.row: within,
            }

        points = [row(within) for within in range(tile.rows)]
        for columns in kernel.vectors(keys, lanes, 1 if by_depth else tile.vectors):
            if by_depth:
                for within in kernel.range(tile.rows):
                    point = row(within)
                    write(
                        kernel,
                        multiply_along_depth(kernel, scores, point, columns[0]),
                        place.source,
                        place.index,
                        columns[0].at(point),
                    )
                continue
            for i, value in enumerate(multiply(kernel, scores, points, columns)):
                column = columns[i % len(columns)].at(points[i // len(columns)])
                write(kernel, value, place.source, place.index, Vector(column.point, column.lane))
        run_along(kernel, shares, points, buffer, {scores.total: place})
        for columns in kernel.vectors(values.column, narrow, wide.vectors):
            sums = multiply(kernel, values.with_operands(left=place), points, columns)
            finish_tile(kernel, values.total, stores, sums, row, columns)
    nest.finish("attention-nest", entries)
