"""Brings the right operand of a contraction into an order that its tiles can read as vectors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...mlir.constants import DTYPES
from ..constants import to_array
from ..expressions import BITS, Load, Node, apply, conditions_in, loads_in
from ..fusion import fits_vectors
from ..indices import Axis, count, divide, divide_up, lane_stride, linearize, variables
from ..kernel import Kernel, Result
from ..nest import Nest, prepare
from ..program import Program
from ..schedule import Tile, assumed, lanes_for
from ..vectors import Store, store
from .contraction import Contraction, is_contiguous, is_plain

# Up to so many rows, a matmul spends its time reading its right operand.
_FEW_ROWS = 8
_NARROW_ROWS = 64
_FEWEST_NARROWED = 1 << 14


def packed(program: Program, layer: Contraction, tile: Tile, chunk: int) -> Node:
    """The weight as blocks of columns, in the order in which the tiles read it."""
    outer = [axis for axis in layer.batch if axis in layer.right.variables]
    weight = to_array(layer.right, [*outer, *layer.taps, layer.depth, layer.column])
    kind = _narrowest(program, layer, weight)
    whole = weight.astype(DTYPES[kind], copy=False)
    if missing := -layer.column.size % tile.columns:
        whole = np.pad(whole, [(0, 0)] * (weight.ndim - 1) + [(0, missing)])
    whole = whole.reshape(*weight.shape[:-2], -1, chunk, whole.shape[-1] // tile.columns, tile.columns)
    indices = [*outer, *layer.taps, *divide(layer.depth, chunk), *divide(layer.column, tile.columns)]
    order = [*range(len(outer)), -2, -4, *range(len(outer), weight.ndim - 2), -3, -1]
    sizes = [whole.shape[dim] for dim in order]
    address = linearize([indices[dim] if whole.shape[dim] > 1 else 0 for dim in order], sizes)
    load = Load(kind, address, np.ascontiguousarray(whole.transpose(order)).reshape(-1))
    return load if kind == layer.right.type else apply("arith.extf", load, to=layer.right.type)


def _narrowest(program: Program, layer: Contraction, weight: np.ndarray) -> str:
    """Half precision, where that loses no bit and the weight came so or is read for few rows."""
    was_narrow = all(BITS[load.type] == 16 for load in loads_in(layer.right))
    is_streamed = assumed(layer.height) <= _NARROW_ROWS and weight.size >= _FEWEST_NARROWED
    if layer.right.type == "f32" and program.allows("narrow-weights") and (was_narrow or is_streamed):
        with np.errstate(all="ignore"):
            for kind in ("bf16", "f16")[: 1 + program.machine.converts_halves]:
                # A first row tells most weights apart, and costs nothing.
                parts = (weight[(0,) * (weight.ndim - 1)], weight)
                if all((part.astype(DTYPES[kind]).astype(np.float32) == part).all() for part in parts):
                    return kind
    return layer.right.type


def runs_along_depth(layer: Contraction, lanes: int) -> bool:
    """Whether it is best computed by `multiply_along_depth`."""
    sides = (layer.left, layer.right)
    return (
        assumed(layer.height) <= _FEW_ROWS
        and not (layer.taps or conditions_in(layer.left) or _has_vectors(layer, lanes))
        and all(is_contiguous(side, layer.depth) and fits_vectors(side, layer.depth, lanes) for side in sides)
    )


def _has_vectors(layer: Contraction, lanes: int) -> bool:
    strides = {lane_stride(load.index, layer.column, lanes) for load in loads_in(layer.right)}
    return (
        strides <= {0, 1}
        and not conditions_in(layer.right)
        and fits_vectors(layer.right, layer.column, lanes)
    )


def readable(nest: Nest, layer: Contraction, lanes: int) -> Node:
    """The right operand, or a copy of it if it is strided, or would be computed again for each tile."""
    if (is_plain(layer.right) or assumed(layer.height) <= _FEW_ROWS) and _has_vectors(layer, lanes):
        return prepare([layer.right], layer.column)[0]
    return copy(nest, layer.right, [*layer.batch, *layer.summed], layer.column)


def copy(nest: Nest, node: Node, axes: Sequence[Axis], last: Axis, slack: int = 0) -> Load:
    """Stores it along `last` and those of `axes` that it depends on, with room for `slack` more entries."""
    outer, kernel = [axis for axis in axes if axis in node.variables], Kernel(nest.program, nest.last)
    is_padded = last in variables(*(index for index, _ in conditions_in(node)))
    lanes = 1 if is_padded else lanes_for(kernel.machine, last.size, max(BITS[node.type], 32))
    address = linearize([*outer, last if last.size != 1 else 0], [axis.size for axis in (*outer, last)])
    result, groups = Result(node.type, count([*outer, last]) + slack), Axis(divide_up(last.size, lanes))
    stores = [Store(prepare([node], last)[0], address, result)]
    # A transpose reads each line of the cache for several rows, so those make the innermost loop.
    inner = outer.pop() if outer and not is_contiguous(node, last) else Axis(1)
    for point in kernel.workgroups(*outer, groups):
        for (vector,) in kernel.vectors(last, lanes, 1, point[groups]):
            for index in kernel.range(inner.size):
                store(kernel, stores, vector.at({**point, inner: index}))
    return Load(node.type, address, kernel.dispatch("copy")[result])
