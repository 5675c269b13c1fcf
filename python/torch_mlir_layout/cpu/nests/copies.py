"""The nest of a cat, a copy or a pointwise op that no layer has taken in.

IREE moves the entries of many such ops one by one if their sizes are dynamic.
"""

from __future__ import annotations

from collections.abc import Sequence

from iree.compiler import ir

from ..expressions import BITS, Load, Node, walk
from ..fusion import fits_vectors
from ..indices import Axis, Index, NoMatch, divide_up, linearize, product
from ..kernel import Kernel, Result
from ..nest import prepare
from ..program import Program
from ..reader import Indices, Reader, Scope, element_type
from ..results import Results, retire
from ..schedule import assumed, lanes_for
from ..vectors import Store, store
from .contraction import is_contiguous

_NAME = "copy-nest"
_SHORTEST_ROW = 8
_LONG_ROW = 2048


def copy_nest(program: Program, op: ir.Operation) -> None:
    reader, structured = program.reader, program.reader.structured(op)
    is_copy = op.name in ("tensor.concat", "tensor.extract_slice") or (structured and not structured.reduced)
    if not (is_copy and len(op.results) == 1 and program.allows(_NAME)):
        return
    kind = op.result.type
    # Integers are mostly sizes and indices, which IREE may keep on the host.
    if kind.has_static_shape or "f" not in element_type(op.result) or not reader.users(op.result):
        return
    parts = list(op.operands) if op.name == "tensor.concat" else [op.result]
    if op.name == "tensor.extract_slice" and op.operands[0].type.rank != kind.rank:
        return
    shapes, dim = (
        [reader.sizes.shape(part) for part in parts],
        op.attributes.get("dim") if parts[1:] else None,
    )
    shape, along = list(shapes[0]), dim.value if dim else 0
    shape[along] = sum(one[along] for one in shapes)
    kernel, result = Kernel(program, op), Result(element_type(op.result), product(shape))
    offset: Index = 0
    for part, sizes in zip(parts, shapes, strict=True):
        indices: list[Index] = [0 if size == 1 else Axis(size) for size in sizes]
        node = _read(reader, part, indices, part == op.result)
        places = [index + offset * (at == along) for at, index in enumerate(indices)]
        _emit(
            kernel, [one for one in indices if isinstance(one, Axis)], node, linearize(places, shape), result
        )
        offset += sizes[along]
    stored = kernel.dispatch(_NAME)[result]
    op.result.replace_all_uses_with(
        Results(reader, op).view(stored, op.result, shape, list(range(len(shape))))
    )
    retire(reader, [op])


def _read(reader: Reader, part: ir.Value, indices: Indices, is_the_root: bool) -> Node:
    scope = Scope(frozenset(one for one in indices if isinstance(one, Axis)))
    op = reader.structured(part.owner.operation) if is_the_root else None
    if op and None not in (loops := op.loops(op.output)):
        within = [indices[loops.index(loop)] for loop in range(op.count)]
        return reader.compute(op, within, lambda value, at: reader.read(value, at, scope))
    node = reader.read(part, indices, scope)
    if is_the_root and any(
        isinstance(one, Load) and isinstance(one.source, ir.Value) and one.source == part
        for one in walk(node)
    ):
        raise NoMatch
    return node


def _emit(kernel: Kernel, axes: Sequence[Axis], node: Node, address: Index, result: Result) -> None:
    if not axes or assumed(axes[-1].size) < _SHORTEST_ROW or any(axis.size == 0 for axis in axes):
        raise NoMatch
    *outer, last = axes
    lanes = lanes_for(kernel.machine, last.size, max(BITS[node.type], 32))
    if not fits_vectors(node, last, lanes):
        raise NoMatch
    stores = [Store(prepare([node], last)[0], address, result)]
    if outer and not is_contiguous(node, last) and is_contiguous(node, outer[-1]):
        # A transpose reads each line of the cache for several rows, so those make the innermost loop.
        inner, groups = outer.pop(), Axis(divide_up(last.size, lanes))
        for point in kernel.workgroups(*outer, groups):
            for (vector,) in kernel.vectors(last, lanes, 1, point[groups]):
                for index in kernel.range(inner.size):
                    store(kernel, stores, vector.at({**point, inner: index}))
        return
    # A short row would not pay for the divisions that find it in the grid.
    inner = outer.pop() if outer[1:] and isinstance(last.size, int) and last.size < _LONG_ROW else Axis(1)
    for point in kernel.workgroups(*outer):
        for index in kernel.range(inner.size):
            for (vector,) in kernel.vectors(last, lanes, 1):
                store(kernel, stores, vector.at({**point, inner: index}))
