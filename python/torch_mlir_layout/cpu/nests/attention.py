"""One nest for a matmul, whatever works along its rows, and the matmul that sums over those.

That is attention, with any mask, scale or cap. Its scores exist for a few queries at a time.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..constants import is_constant
from ..expressions import Node, Reduce, conditions_in, walk
from ..fusion import Entry, bind_loops, follow
from ..indices import Axis, Index, NoMatch, Point, product
from ..nest import Domain, Nest, prepare
from ..program import Program
from ..reader import Reader, Scope
from ..schedule import lanes_for, product_tiles
from ..vectors import Store, write
from .contraction import Contraction, is_contraction, is_plain, read_product
from .microkernel import Rows, finish_tile, multiply, multiply_along_depth
from .operands import copy, readable, runs_along_depth
from .passes import RowBuffer, run_along


def attention_nest(program: Program, domain: Domain) -> None:
    program.require("attention-nest")
    scores, result = read_product(program.reader, domain, Scope(frozenset()))
    has_weights = is_constant(scores.left) or is_constant(scores.right)
    if has_weights or scores.total.type != "f32":
        raise NoMatch
    first = Entry.of(domain.op.result, domain.indices, result)
    try:
        _with_keys_as_columns(program, first, scores)
    except NoMatch:
        _with_keys_as_columns(program, first, scores.swapped())


def _second_product(reader: Reader, entries: list[Entry], keys: Axis) -> tuple[Domain, Entry]:
    """The only op that reads any of `entries`, if that sums over the keys; and the one that it reads."""
    taken = {entry.op for entry in entries}
    (weights, user), *others = [
        (entry, user) for entry in entries for user in reader.users(entry.value) - taken
    ]
    op = reader.structured(user)
    if others or not op or not is_contraction(op) or op.inputs.count(weights.value) != 1:
        raise NoMatch
    bound = op.loops(op.inputs.index(weights.value))
    free = [size for loop, size in enumerate(reader.extents(op)) if loop not in bound and size != 1]
    loops = bind_loops(reader, op, {weights.value: weights}, Axis(free[0]) if free and free[0] != 0 else None)
    has_softmax = any(isinstance(node, Reduce) for node in walk(weights.node))
    if not loops or [loops[loop] for loop in op.reduced] != [keys] or not has_softmax:
        raise NoMatch
    return Domain(op, loops), weights


def _with_keys_as_columns(program: Program, first: Entry, scores: Contraction) -> None:
    if scores.taps or conditions_in(scores.left):
        raise NoMatch
    reader, machine, keys = program.reader, program.machine, scores.column
    lanes, outer = lanes_for(machine, keys.size, 32), [*scores.batch, *scores.rows]
    entries = follow(reader, first, Scope(frozenset(outer), keys), keys, lanes)
    domain, weights = _second_product(reader, entries, keys)
    values, mixed = read_product(reader, domain, Scope(frozenset()), {weights.value: weights.node})
    values = values if weights.node in walk(values.left) else values.swapped()
    if (
        values.total.type != "f32"
        or not values.right.variables.isdisjoint(scores.rows)
        or {*values.batch, *values.rows} != set(outer)
    ):
        raise NoMatch
    narrow = lanes_for(machine, values.column.size, 32)
    nest = Nest(program, domain, mixed, values.column, narrow)
    if not (by_depth := runs_along_depth(scores, lanes)):
        queries = scores.left if is_plain(scores.left) else copy(nest, scores.left, outer, scores.depth)
        scores = replace(scores, left=queries, right=readable(nest, scores, lanes))
    values = replace(values, batch=scores.batch, rows=scores.rows)
    values = replace(values, right=readable(nest, values, narrow))
    tile = program.tile(f"attention of {scores.key}", product_tiles(machine, scores.height, keys.size, lanes))
    wide = next(
        one for one in product_tiles(machine, tile.rows, values.column.size, narrow) if one.rows == tile.rows
    )

    kernel, rows, buffer = nest.kernel, Rows(scores.rows, tile.rows), RowBuffer(Axis(tile.rows), keys, lanes)
    tiles, place = Axis(rows.tiles), buffer.new("f32")
    shares: Node = prepare([values.left], keys)[0]

    def row(outer: Point, within: Index) -> Point:
        return {**outer, **rows.point(kernel, outer[tiles], within), buffer.row: within}

    for point in kernel.workgroups(*scores.batch, tiles):
        points = [row(point, within) for within in range(tile.rows)]
        for columns in kernel.vectors(keys, lanes, 1 if by_depth else tile.vectors):
            if by_depth:
                for one in (row(point, within) for within in kernel.range(tile.rows)):
                    sums = multiply_along_depth(kernel, scores, one, columns[0])
                    write(kernel, sums, place.source, place.index, columns[0].at(one))
            else:
                vectors = (replace(column.at(one), valid=None) for one in points for column in columns)
                for sums, vector in zip(multiply(kernel, scores, points, columns), vectors, strict=True):
                    write(kernel, sums, place.source, place.index, vector)
        run_along(kernel, [Store(shares, place.index, place.source)], points, buffer, {scores.total: place})
        for columns in kernel.vectors(values.column, narrow, wide.vectors):
            totals = multiply(kernel, replace(values, left=place), points, columns)
            finish_tile(kernel, values.total, nest.stores(values.total), totals, partial(row, point), columns)
    program.layer.multiplications += product(reader.extents(domain.op))
    nest.finish("attention-nest", entries)
