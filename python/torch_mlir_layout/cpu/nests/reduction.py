"""The nest of a norm, a softmax or any other reduction, with the ops that apply its result to each entry."""

from functools import partial

from ..expressions import Node, loads_in
from ..fusion import fits_vectors
from ..indices import Axis, NoMatch, count, delinearize, divide_up, lane_stride, product
from ..nest import Domain, Nest
from ..program import Program
from ..reader import Scope
from ..schedule import assumed, lanes_for
from .microkernel import Rows
from .passes import RowBuffer, run_across, run_along

# So many reductions are under way at once, since each step of one waits for the last.
_AT_ONCE = 4
_SHORTEST_VECTOR = 4


def _adjacent_axis(node: Node, axes: list[Axis], lanes: int) -> Axis:
    """The first of `axes` along which the largest tensor that it reads has its entries side by side."""
    loads = sorted(loads_in(node), key=lambda load: -len(load.variables & {*axes}))
    for axis in axes if loads else ():
        is_long = assumed(axis.size) >= _SHORTEST_VECTOR
        if is_long and lane_stride(loads[0].index, axis, lanes) == 1 and fits_vectors(node, axis, lanes):
            return axis
    raise NoMatch(f"it has no run of {_SHORTEST_VECTOR} entries that lie side by side")


def reduction_nest(program: Program, domain: Domain) -> None:
    program.require("reduction-nest")
    reader, op, loops = program.reader, domain.op, list(domain.loops)
    extents = [reader.extents(op)[loop] for loop in op.reduced]
    if (along := Axis(product(extents))).size == 1:
        raise NoMatch("it reduces just one entry")
    for loop, index in zip(op.reduced, delinearize(along, extents), strict=True):
        loops[loop] = index
    node = reader.compute(op, loops, partial(reader.read, scope=Scope(frozenset(domain.parallel), along)))
    axis = _adjacent_axis(node, [along, *domain.parallel[::-1]], program.machine.vector_bytes // 4)
    lanes = lanes_for(program.machine, axis.size, 32)
    nest = Nest(program, domain, node, axis, lanes, along)
    kernel, stores = nest.kernel, nest.stores()
    if axis is along:
        rows = Rows(domain.parallel, min(_AT_ONCE, assumed(count(domain.parallel))))
        for outer in kernel.workgroups(tiles := Axis(rows.tiles)):
            points = [rows.point(kernel, outer[tiles], row) for row in range(rows.height)]
            run_along(kernel, stores, points, RowBuffer(Axis(rows.height), along, lanes), {})
    else:
        groups = Axis(divide_up(axis.size, _AT_ONCE * lanes))
        for outer in kernel.workgroups(*(one for one in domain.parallel if one is not axis), groups):
            for vectors in kernel.vectors(axis, lanes, _AT_ONCE, outer[groups]):
                run_across(kernel, stores, [vector.at(outer) for vector in vectors], along)
    nest.finish("reduction-nest")
