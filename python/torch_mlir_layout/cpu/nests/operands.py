"""Brings the right operand of a contraction into an order that its tiles can read as vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from ...mlir.constants import DTYPES
from ..constants import to_array
from ..expressions import BITS, Load, Node, apply, conditions_in, loads_in
from ..fusion import fits_vectors
from ..indices import Axis, count, divide_up, lane_stride, linearize, variables
from ..kernel import Kernel, Result
from ..nest import Nest, prepare
from ..program import Program
from ..schedule import Tile, assumed, depth_chunk, lanes_for
from ..vectors import Store, store
from ..weights import Panels
from .contraction import Contraction, is_contiguous, is_plain
from .nibbles import NibbleContraction, Nibbles
from .shorts import Rounded, ShortContraction

# Up to so many rows, a matmul spends its time reading its right operand.
_FEW_ROWS = 8
_NARROW_ROWS = 64
_FEWEST_NARROWED = 1 << 14


class Weight:
    """A constant right operand. If an earlier layer has packed the same values, it is read as that lies."""

    def __init__(self, nest: Nest, layer: Contraction, lanes: int) -> None:
        self._program, self._layer = (program := nest.program), layer
        self._axes = [*(a for a in layer.batch if a in layer.right.variables), *layer.summed, layer.column]
        self._nibbles = Nibbles.of(layer) if program.allows("narrow-weights") else None
        self._values = self._nibbles.words if self._nibbles else to_array(layer.right, self._axes)
        self._earlier: Panels | None = None
        self._rounded = self._nibbles and Rounded.of(nest, layer, self._nibbles, lanes)
        self.spare_registers = layer.spare_registers + bool(self._nibbles) + 2 * bool(self._rounded)

    def fitting(self, tiles: Sequence[Tile]) -> Sequence[Tile]:
        """Those whose vectors each lie in one panel, at a place that is known."""
        self._earlier = self._earlier or self._program.weights.panels_of(self._values, len(self._layer.taps))
        if not self._earlier:
            return tiles
        width = self._earlier.width
        is_whole = self._layer.column.size <= width
        found = [
            one
            for one in tiles
            if not width % one.lanes and (is_whole or not (width % one.columns and one.columns % width))
        ]
        self._earlier = self._earlier if found else None
        return found or tiles

    def packed(self, tile: Tile, is_reused: bool) -> tuple[Contraction, int]:
        """The layer on its panels, and how much depth a block of tiles takes at a time."""
        layer, weights, chunk = self._layer, self._program.weights, self._layer.depth.size
        if self._nibbles:
            return self._on_nibbles(self._nibbles, tile), chunk
        if self._earlier and layer.taps:
            chunk = self._earlier.chunk
        elif is_reused:
            step = count(layer.taps) * tile.columns * BITS[layer.total.type] // 8
            chunk = depth_chunk(self._program.machine, chunk, step)
        self._earlier = self._earlier or weights.keep(
            Panels.of(
                self._values,
                len(layer.taps),
                tile.columns,
                chunk,
                _narrowest(self._program, layer, self._values),
            )
        )
        return replace(layer, right=_widened(self._earlier.load(*self._axes), layer.right.type)), chunk

    def _on_nibbles(self, nibbles: Nibbles, tile: Tile) -> Contraction:
        layer, weights = self._layer, self._program.weights
        self._earlier = words = self._earlier or weights.keep(
            Panels.of(self._values, 0, tile.columns, 0, "i32")
        )
        group, word = nibbles.group, nibbles.word

        def by_group(values: np.ndarray, kind: str) -> Node:
            panels = weights.panels_of(values, 0)
            if not (panels and panels.width == words.width):
                panels = weights.keep(Panels.of(values, 0, words.width, 0, kind))
            return _widened(panels.load(group, layer.column), "f32" if "f" in kind else kind)

        on_words = replace(layer, right=words.load(group * word.size + word, layer.column))
        kind = partial(ShortContraction, rounded=self._rounded) if self._rounded else NibbleContraction
        return kind(
            **{field.name: getattr(on_words, field.name) for field in fields(layer)},
            group=group,
            word=word,
            offsets=by_group(nibbles.offsets, "i8") if nibbles.offsets.any() else None,
            scales=by_group(nibbles.scales, _lossless_type(self._program, nibbles.scales)),
        )


def _narrowest(program: Program, layer: Contraction, weight: np.ndarray) -> str:
    """Half precision, where that loses no bit and the weight came so or is read for few rows."""
    was_narrow = all(BITS[load.type] == 16 for load in loads_in(layer.right))
    # Another function may read it for few rows.
    has_few_rows = assumed(layer.height) <= _NARROW_ROWS or (program.has_several_functions and not layer.taps)
    is_streamed = has_few_rows and weight.size >= _FEWEST_NARROWED
    if layer.right.type == "f32" and program.allows("narrow-weights") and (was_narrow or is_streamed):
        return _lossless_type(program, weight)
    return layer.right.type


def _lossless_type(program: Program, values: np.ndarray) -> str:
    with np.errstate(all="ignore"):
        for kind in ("bf16", "f16")[: 1 + program.machine.converts_halves]:
            # A first row tells most weights apart, and costs nothing.
            parts = (values[(0,) * (values.ndim - 1)], values)
            if all((part.astype(DTYPES[kind]).astype(np.float32) == part).all() for part in parts):
                return kind
    return "f32"


def _widened(load: Load, kind: str) -> Node:
    return load if load.type == kind else apply("arith.extf", load, to=kind)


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
