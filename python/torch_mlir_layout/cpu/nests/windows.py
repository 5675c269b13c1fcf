"""The nest of a depthwise convolution or a pool. A tile is pixels of a row, with channels in the lanes."""

from functools import partial

import numpy as np

from ..expressions import BITS, Reduce, is_op, loads_in, walk
from ..fusion import fits_vectors
from ..indices import Axis, NoMatch, divide_up, lane_stride, sizes_in_words, variables
from ..nest import Domain, Nest
from ..program import Program
from ..reader import Scope
from ..schedule import assumed, lanes_for, window_tiles
from .passes import run_across


def window_nest(program: Program, domain: Domain) -> None:
    program.require("window-nest")
    reader, machine, image = program.reader, program.machine, domain.op.indices(0, domain.loops)
    # Each entry is read for several windows, so only bytes are worth converting that often.
    for scope in (Scope(frozenset()), Scope()):
        node = reader.compute(domain.op, domain.loops, partial(reader.read, scope=scope))
        loads = loads_in(node)
        if all(load.type == "i8" or isinstance(load.source, np.ndarray) for load in loads):
            break
    most = machine.vector_bytes // 4
    channels = [axis for axis in domain.parallel if axis in image and fits_vectors(node, axis, most)]
    if not (channels and loads):
        raise NoMatch("it has one channel")
    channel = max(
        channels, key=lambda axis: (lane_stride(loads[0].index, axis, most) == 1, assumed(axis.size))
    )
    whole = next(one for one in reversed(walk(node)) if isinstance(one, Reduce))
    *_, width = (
        Axis(1),
        *(axis for axis in domain.parallel if axis not in image and axis in variables(*image)),
    )
    lanes = lanes_for(machine, channel.size, max(BITS[whole.type], 32))
    taps = assumed(whole.axes[-1].size) if whole.axes else 1
    key = f"{sizes_in_words(domain.parallel)} from {sizes_in_words(whole.axes)} by {whole.name}"
    tile = program.tile(key, window_tiles(machine, width.size, channel.size, lanes, taps))

    nest, runs = Nest(program, domain, node, channel, lanes), Axis(divide_up(width.size, tile.rows))
    kernel, stores = nest.kernel, nest.stores(whole if is_op(whole.operands[0], "arith.mulf") else None)
    for outer in kernel.workgroups(*(axis for axis in domain.parallel if axis not in (width, channel)), runs):
        # The last tile of a row overlaps the one before it. A dynamic row may be shorter than one.
        for _ in kernel.when(tile.rows == 1 or kernel.holds([(tile.rows - 1, width.size)])):
            first = kernel.at_most(outer[runs] * tile.rows, width.size - tile.rows)
            for vectors in kernel.vectors(channel, lanes, tile.vectors):
                pixels = [one.at({**outer, width: first + i}) for one in vectors for i in range(tile.rows)]
                run_across(kernel, stores, pixels)
        for _ in kernel.when(tile.rows > 1 and kernel.holds([(width.size, tile.rows)])):
            for pixel in kernel.range(width.size):
                for (vector,) in kernel.vectors(channel, lanes, 1):
                    run_across(kernel, stores, [vector.at({**outer, width: pixel})])
    nest.finish("window-nest")
