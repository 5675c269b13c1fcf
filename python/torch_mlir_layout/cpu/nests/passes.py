"""Computes the reductions of some expressions, in as few passes as they allow, and then stores those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from iree.compiler import ir

from ..expressions import Load, Node, Padded, Reduce, is_op, walk
from ..indices import Axis, Index, Point, divide_up, variables
from ..kernel import Kernel, Scratch
from ..loops import Values, Vector
from ..reader import NEUTRAL
from ..schedule import assumed
from ..vectors import Known, Store, evaluate_all, filled, splat, store, write
from .microkernel import keep_unused_lanes

# The taps along a row are unrolled, so that neighbouring pixels share their loads.
_MOST_UNROLLED_TAPS = 7
_KINDS = {"addf": "add", "addi": "add", "andi": "and", "ori": "or"}
# These are predicates of arith.cmpf.
_GREATER, LESS, _UNORDERED = "2 : i64", "4 : i64", "14 : i64"


def stages(stores: Sequence[Store], known: Known) -> list[list[Reduce]]:
    """The reductions, in groups that need only those before them."""
    depth: dict[Node, int] = {}
    for node in walk(*(one.node for one in stores), stop=known):
        depth[node] = max((depth.get(one, 0) for one in node.operands), default=0) + isinstance(node, Reduce)
    found = [node for node in depth if isinstance(node, Reduce)]
    return [[node for node in found if depth[node] == n] for n in sorted({depth[node] for node in found})]


def _factors(reduction: Reduce) -> tuple[Node, ...]:
    (term,) = reduction.operands
    return term.operands if reduction.name == "arith.addf" and is_op(term, "arith.mulf") else (term,)


def _combine(kernel: Kernel, reduction: Reduce, factors: Values, old: ir.Value) -> ir.Value:
    new, *other = (splat(kernel, value, old.type.shape[0]) for value in factors)
    if other:
        return kernel("vector.fma", old.type, new, *other, old)
    if reduction.name not in ("arith.maximumf", "arith.minimumf"):
        return kernel(reduction.name, old.type, old, new)
    # A NaN stays. The op itself takes twice the instructions on x86, to order the two zeros.
    truth = f"vector<{old.type.shape[0]}xi1>"
    beats = kernel("arith.cmpf", truth, new, old, predicate=_GREATER if "max" in reduction.name else LESS)
    is_nan = kernel.pure("arith.cmpf", truth, new, new, predicate=_UNORDERED)
    return kernel("arith.select", old.type, is_nan, new, kernel("arith.select", old.type, beats, new, old))


def _add_terms(
    kernel: Kernel,
    group: Sequence[Reduce],
    vector: Vector,
    known: Known,
    sums: Values,
    kept: Sequence[Store] = (),
) -> Values:
    nodes = [factor for reduction in group for factor in _factors(reduction)]
    values = iter(evaluate_all(kernel, [*nodes, *(one.node for one in kept)], vector, known))
    added = [
        _combine(kernel, one, [next(values) for _ in _factors(one)], old)
        for one, old in zip(group, sums, strict=True)
    ]
    for one, value in zip(kept, values, strict=True):
        write(kernel, value, one.target, one.address, vector)
    return added


def _start(kernel: Kernel, group: Sequence[Reduce], count: int, lanes: int) -> Values:
    return [filled(kernel, one.type, NEUTRAL[one.name], lanes) for one in group] * count


def _cut(values: Values, parts: int) -> list[Values]:
    return [values[i * len(values) // parts : (i + 1) * len(values) // parts] for i in range(parts)]


def run_across(
    kernel: Kernel, stores: list[Store], vectors: Sequence[Vector], along: Axis | None = None
) -> None:
    """Each lane has a reduction of its own. A store that depends on `along` runs over that once more."""
    known: list[dict[Node, Any]] = [{} for _ in vectors]

    def step(group: list[Reduce], unrolled: list[Point], point: Point, sums: Values) -> Values:
        parts = _cut(sums, len(vectors))
        for i, vector in enumerate(vectors):
            for tap in unrolled:
                parts[i] = _add_terms(kernel, group, vector.at({**point, **tap}), known[i], parts[i])
        return [value for part in parts for value in part]

    for group in stages(stores, {}):
        axes, unrolled = list(group[0].axes), list[Point]([{}])
        if axes and assumed(axes[-1].size) <= _MOST_UNROLLED_TAPS:
            unrolled = [{last: i} for last in [axes.pop()] for i in range(last.size)]
        start = _start(kernel, group, len(vectors), vectors[0].lanes)
        sums = kernel.fold(axes, start, partial(step, group, unrolled))
        for own, part in zip(known, _cut(sums, len(vectors)), strict=True):
            own.update(zip(group, part, strict=True))
    once, repeated = _by_axis(stores, along)
    for vector, own in zip(vectors, known, strict=True):
        store(kernel, once, vector, own)
    for index in kernel.range(along.size) if along and repeated else ():
        for vector, own in zip(vectors, known, strict=True):
            store(kernel, repeated, vector.at({along: index}), own)


def _by_axis(stores: list[Store], along: Axis | None) -> tuple[list[Store], list[Store]]:
    """Those that do not depend on the axis, and those that do."""
    repeated = [one for one in stores if along in variables(one.address)]
    return [one for one in stores if along not in variables(one.address)], repeated


@dataclass(frozen=True)
class RowBuffer:
    """A scratch with some rows along an axis. A point says under `row` which one it has."""

    row: Axis
    along: Axis
    lanes: int

    def new(self, kind: str) -> Load:
        length: Index = divide_up(self.along.size, self.lanes) * self.lanes
        return Load(kind, self.row * length + self.along, Scratch(kind, self.row.size * length))


def run_along(
    kernel: Kernel, stores: list[Store], rows: Sequence[Point], buffer: RowBuffer, given: Known
) -> None:
    """The lanes run along the reductions. An exponential that is needed again is kept from pass to pass."""
    along, lanes, groups = buffer.along, buffer.lanes, stages(stores, given)
    points, known = [{**row, buffer.row: i} for i, row in enumerate(rows)], [dict(given) for _ in rows]
    once, repeated = _by_axis(stores, along)

    def step(group: list[Reduce], kept: list[Store], vector: Vector, sums: Values) -> Values:
        parts = zip(points, known, _cut(sums, len(rows)), strict=True)
        added = (_add_terms(kernel, group, vector.at(row), own, part, kept) for row, own, part in parts)
        return keep_unused_lanes(kernel, vector, [value for part in added for value in part], sums)

    for group in groups:
        later = set(walk(*(one.node for one in repeated), stop=[*known[0], *group]))
        pads = [node for node in walk(*group) if isinstance(node, Padded)]
        shared = (
            node
            for node in walk(*group, stop=[*known[0], *pads])
            if node in later and along in node.variables
        )
        places = {node: buffer.new(node.type) for node in shared if is_op(node, "math.exp")}
        kept = [Store(node, place.index, place.source) for node, place in places.items()]
        start = _start(kernel, group, len(rows), lanes)
        sums = kernel.fold_vectors(along, lanes, start, partial(step, group, kept))
        for own, part in zip(known, _cut(sums, len(rows)), strict=True):
            own.update(zip(group, map(partial(_across_lanes, kernel), group, part), strict=True))
            own.update(places)
    for row, own in zip(points, known, strict=True):
        store(kernel, once, Vector(row, Axis(1)), own)
    for (vector,) in kernel.vectors(along, lanes, 1) if repeated else ():
        for row, own in zip(points, known, strict=True):
            store(kernel, repeated, vector.at(row), own)


def _across_lanes(kernel: Kernel, reduction: Reduce, value: ir.Value) -> ir.Value:
    name = reduction.name.removeprefix("arith.")
    kind, flags = f"#vector.kind<{_KINDS.get(name, name)}>", "reassoc" if name == "addf" else "none"
    return kernel("vector.reduction", reduction.type, value, kind=kind, fastmath=f"#arith.fastmath<{flags}>")
