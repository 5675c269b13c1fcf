"""Brings the right operand of a contraction into an order that its tiles can read as vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from iree.compiler import ir

from ...mlir.constants import DTYPES
from ..constants import to_array
from ..expressions import BITS, Load, Node, apply, conditions_in, loads_in
from ..fusion import fits_vectors
from ..indices import Axis, Index, divide, divide_up, lane_stride, linearize, product
from ..kernel import Kernel, Result
from ..nest import prepare
from ..program import Program
from ..schedule import Tile, assumed, lanes_for
from ..vectors import Store, store
from .contraction import Contraction, is_contiguous, is_plain

# Up to so many rows, a matmul spends its time reading its right operand.
FEW_ROWS = 8
_NARROW_ROWS = 64
_FEWEST_NARROWED = 1 << 14


def packed(program: Program, layer: Contraction, tile: Tile, chunk: int) -> Node:
    """The weight as blocks of columns, in the order in which the tiles read it."""
    outer = [axis for axis in layer.batch if axis in layer.right.variables]
    weight = to_array(layer.right, [*outer, *layer.taps, layer.depth, layer.column])
    kind = _narrowest(program, layer, weight)
    *sizes, depth, columns = weight.shape
    blocks = -(-columns // tile.columns)
    whole = weight.astype(DTYPES[kind], copy=False)
    if columns % tile.columns:
        whole = np.pad(whole, [(0, 0)] * (weight.ndim - 1) + [(0, -columns % tile.columns)])
    whole = whole.reshape(*sizes, depth // chunk, chunk, blocks, tile.columns)
    indices: list[Index] = [
        *outer,
        *layer.taps,
        *divide(layer.depth, chunk),
        *divide(layer.column, tile.columns),
    ]
    last = len(sizes)
    order = [*range(len(outer)), last + 2, last, *range(len(outer), last), last + 1, last + 3]
    indices = [0 if size == 1 else index for index, size in zip(indices, whole.shape, strict=True)]
    address = linearize([indices[dim] for dim in order], [whole.shape[dim] for dim in order])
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
        isinstance(layer.height, int)
        and layer.height <= FEW_ROWS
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


def readable(program: Program, layer: Contraction, lanes: int, before: ir.Operation) -> Node:
    """The right operand, or a copy of it if it is strided, or would be computed again for each tile."""
    is_cheap = is_plain(layer.right) or (isinstance(layer.height, int) and layer.height <= FEW_ROWS)
    if is_cheap and _has_vectors(layer, lanes):
        return prepare([layer.right], layer.column)[0]
    axes = [axis for axis in (*layer.batch, *layer.summed) if axis in layer.right.variables]
    return copy(program, layer.right, [*axes, layer.column], before)


def copy(program: Program, node: Node, axes: Sequence[Axis], before: ir.Operation) -> Load:
    """Stores it with a dim for each of `axes`, by a dispatch of its own."""
    *outer, last = axes
    lanes = lanes_for(program.machine, last.size, max(BITS[node.type], 32))
    lanes = lanes if fits_vectors(node, last, lanes) else 1
    sizes = [axis.size for axis in axes]
    result, kernel = Result(node.type, product(sizes)), Kernel(program, before)
    address = linearize([0 if axis.size == 1 else axis for axis in axes], sizes)
    stores = [Store(prepare([node], last)[0], address, result)]
    # A transpose reads each line of the cache for several rows, so those make the innermost loop.
    inner: list[Any] = outer[-1:] if not is_contiguous(node, last) else []
    grid = outer[: len(outer) - len(inner)]
    for *point, group in kernel.workgroups([*(axis.size for axis in grid), divide_up(last.size, lanes)]):
        for (vector,) in kernel.vectors(last, lanes, 1, group):
            for index in kernel.range(product(axis.size for axis in inner)):
                store(kernel, stores, vector.at(dict(zip([*grid, *inner], [*point, index], strict=False))))
    return Load(node.type, address, kernel.dispatch("copy")[result])
