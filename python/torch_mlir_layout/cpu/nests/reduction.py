"""The nests of norms, softmaxes and other reductions, of pools and depthwise layers, and of pointwise ops."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..expressions import BITS, Node, Reduce, is_op, loads_in, walk
from ..fusion import Entry, fits_vectors, follow
from ..indices import Axis, NoMatch, delinearize, divide_up, lane_stride, product, variables
from ..kernel import Kernel
from ..nest import Domain, Nest, axes_in, axis_of
from ..program import Program
from ..reader import Scope
from ..schedule import Tile, assumed, lanes_for, window_tiles
from ..vectors import Store
from .microkernel import Rows
from .passes import RowBuffer, run_across, run_along

# The reductions of so many rows are under way at once.
ROWS_AT_ONCE = 4
_SHORTEST_VECTOR = 4


def _adjacent_axis(node: Node, axes: list[Axis], lanes: int) -> Axis:
    """The first of `axes` along which the largest tensor that it reads has its entries side by side."""
    loads = sorted(loads_in(node), key=lambda load: -len(load.variables & {*axes}))
    for axis in axes if loads else ():
        is_long = assumed(axis.size) >= _SHORTEST_VECTOR
        if is_long and lane_stride(loads[0].index, axis, lanes) == 1 and fits_vectors(node, axis, lanes):
            return axis
    raise NoMatch(f"it has no run of {_SHORTEST_VECTOR} entries that lie side by side")


def _check_precision(node: Node) -> None:
    for one in walk(node):
        if isinstance(one, Reduce) and one.name == "arith.addf" and BITS[one.type] < 32:
            raise NoMatch(f"it adds up in {one.type}")


def reduction_nest(program: Program, domain: Domain) -> None:
    program.require("reduction-nest")
    reader, op, most = program.reader, domain.op, program.machine.vector_bytes // 4
    extents = [reader.extents(op)[loop] for loop in op.reduced]
    if not isinstance(along := axis_of(product(extents)), Axis):
        raise NoMatch("it reduces just one entry")
    loops = {
        **dict(enumerate(domain.loops)),
        **dict(zip(op.reduced, delinearize(along, extents), strict=True)),
    }
    scope = Scope(frozenset(domain.parallel), along)
    node = reader.compute(op, list(loops.values()), partial(reader.read, scope=scope))
    _check_precision(node)
    axis = _adjacent_axis(node, [along, *domain.parallel[::-1]], most)
    lanes = lanes_for(program.machine, axis.size, 32)
    nest = Nest(
        program, follow(reader, Entry.of(op.result, domain.indices, node), scope, axis, lanes), axis, lanes
    )
    kernel, stores = nest.kernel, nest.stores()
    if axis is along:
        rows = Rows(domain.parallel, min(ROWS_AT_ONCE, assumed(product(one.size for one in domain.parallel))))
        for (tile,) in kernel.workgroups([rows.tiles]):
            points = [rows.point(kernel, tile, row) for row in range(rows.height)]
            run_along(kernel, stores, points, RowBuffer(Axis(rows.height), along, lanes))
    else:
        others = [one for one in domain.parallel if one is not axis]
        for *outer, group in kernel.workgroups(
            [*(one.size for one in others), divide_up(axis.size, ROWS_AT_ONCE * lanes)]
        ):
            for vectors in kernel.vectors(axis, lanes, ROWS_AT_ONCE, group):
                run_across(
                    kernel, stores, [one.at(dict(zip(others, outer, strict=True))) for one in vectors], along
                )
    nest.finish("reduction-nest")


def window_nest(program: Program, domain: Domain) -> None:
    """A tile is some pixels of a row, and the lanes are channels."""
    program.require("window-nest")
    reader, op = program.reader, domain.op
    # Each entry is read for several windows, so only bytes are worth converting that often.
    for scope in (Scope(frozenset()), Scope()):
        node = reader.compute(op, domain.loops, partial(reader.read, scope=scope))
        if all(load.type == "i8" or isinstance(load.source, np.ndarray) for load in loads_in(node)):
            break
    _check_precision(node)
    whole = next(one for one in walk(node)[::-1] if isinstance(one, Reduce))
    image = op.indices(0, domain.loops)
    spatial = [axis for axis in domain.parallel if axis not in image and axis in variables(*image)]
    channels = [
        axis
        for axis in axes_in(image)
        if axis in domain.parallel and fits_vectors(node, axis, program.machine.vector_bytes // 4)
    ]
    channel = max(
        channels,
        key=lambda axis: (lane_stride(loads_in(node)[0].index, axis, 4) == 1, assumed(axis.size)),
        default=None,
    )
    if not channel:
        raise NoMatch("it has one channel")
    lanes = lanes_for(program.machine, channel.size, max(BITS[whole.type], 32))
    first = Entry.of(op.result, domain.indices, node)
    nest = Nest(
        program, follow(reader, first, Scope(frozenset(domain.parallel)), channel, lanes), channel, lanes
    )
    is_convolution = is_op(whole.operands[0], "arith.mulf")
    width = spatial[-1] if spatial else Axis(1)
    taps = assumed(whole.axes[-1].size) if whole.axes else 1
    sizes = "x".join(
        str(axis.size) if isinstance(axis.size, int) else "?" for axis in (*domain.parallel, *whole.axes)
    )
    tile = program.tile(
        f"{sizes} {whole.name.removeprefix('arith.')}",
        window_tiles(program.machine, width.size, channel.size, lanes, taps),
    )
    others = [axis for axis in domain.parallel if axis not in (width, channel)]
    _emit_windows(nest.kernel, nest.stores(whole if is_convolution else None), others, width, channel, tile)
    nest.finish("window-nest")


def _emit_windows(
    kernel: Kernel, stores: list[Store], others: list[Axis], width: Axis, channel: Axis, tile: Tile
) -> None:
    for *outer, index in kernel.workgroups(
        [*(axis.size for axis in others), divide_up(width.size, tile.rows)]
    ):
        point = dict(zip(others, outer, strict=True))
        # The last tile of a row overlaps the one before it. A row of a dynamic width may be shorter than one.
        is_long = isinstance(width.size, int) or tile.rows == 1 or kernel.holds([(tile.rows - 1, width.size)])
        for _ in kernel.when(is_long):
            first = kernel.at_most(index * tile.rows, width.size - tile.rows)
            for vectors in kernel.vectors(channel, tile.lanes, tile.vectors):
                run_across(
                    kernel,
                    stores,
                    [one.at({**point, width: first + i}) for one in vectors for i in range(tile.rows)],
                    None,
                )
        for _ in kernel.when(is_long is not True and kernel.holds([(width.size, tile.rows)])):
            for pixel in kernel.range(width.size):
                for vectors in kernel.vectors(channel, tile.lanes, 1):
                    run_across(kernel, stores, [one.at({**point, width: pixel}) for one in vectors], None)
