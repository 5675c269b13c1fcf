"""Computes the reductions of some expressions, in as few passes as they allow, and then stores those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product as combinations

from iree.compiler import ir

from ..expressions import Load, Node, Reduce, is_op, walk
from ..indices import Axis, Index, Point, divide_up, variables
from ..kernel import Kernel, Scratch
from ..loops import SCALAR, Values, Vector
from ..reader import NEUTRAL
from ..vectors import Known, Store, evaluate_all, filled, splat, store, write
from .microkernel import keep_unused_lanes

# The taps along a row are unrolled, so that neighbouring pixels share their loads.
_MOST_UNROLLED_TAPS = 7
_KINDS = {"addf": "add", "addi": "add", "andi": "and", "ori": "or"}
# These are predicates of arith.cmpf.
_GREATER, _LESS, _UNORDERED = "2 : i64", "4 : i64", "14 : i64"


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
    beats = kernel("arith.cmpf", truth, new, old, predicate=_GREATER if "max" in reduction.name else _LESS)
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


def run_across(kernel: Kernel, stores: list[Store], vectors: Sequence[Vector], along: Axis | None) -> None:
    """Each lane has a reduction of its own. A store that depends on `along` runs over that once more."""
    known: list[dict[Node, ir.Value]] = [{} for _ in vectors]
    for group in stages(stores, {}):
        axes = group[0].axes
        unrolled = [
            axis for axis in axes[-1:] if isinstance(axis.size, int) and axis.size <= _MOST_UNROLLED_TAPS
        ]

        def step(
            point: Point, sums: Values, group: list[Reduce] = group, unrolled: list[Axis] = unrolled
        ) -> Values:
            parts = _cut(sums, len(vectors))
            for (i, vector), taps in combinations(
                enumerate(vectors), [*combinations(*(range(axis.size) for axis in unrolled))]
            ):  # type: ignore[arg-type]
                at = vector.at({**point, **dict(zip(unrolled, taps, strict=True))})
                parts[i] = _add_terms(kernel, group, at, known[i], parts[i])
            return [value for part in parts for value in part]

        sums = kernel.fold(
            axes[: len(axes) - len(unrolled)], _start(kernel, group, len(vectors), vectors[0].lanes), step
        )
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
    kernel: Kernel, stores: list[Store], rows: Sequence[Point], buffer: RowBuffer, given: Known = {}
) -> None:
    """The lanes run along the reductions. What is costly and needed again is kept from one pass to the next."""
    along, lanes, groups = buffer.along, buffer.lanes, stages(stores, given)
    points = [{**row, buffer.row: i} for i, row in enumerate(rows)]
    known = [dict(given) for _ in rows]
    once, repeated = _by_axis(stores, along)
    for number, group in enumerate(groups):
        done = [*known[0]]
        later = [one.operands[0] for others in groups[number + 1 :] for one in others] + [
            one.node for one in repeated
        ]
        needed = set(walk(*later, stop=[*done, *(one for others in groups for one in others)]))
        costly = [
            node
            for node in walk(*group, stop=done)
            if is_op(node, "math.exp") and along in node.variables and node in needed
        ]
        places = {node: buffer.new(node.type) for node in costly}
        kept = [Store(node, place.index, place.source) for node, place in places.items()]

        def step(
            vector: Vector, sums: Values, group: list[Reduce] = group, kept: list[Store] = kept
        ) -> Values:
            parts = zip(points, known, _cut(sums, len(rows)), strict=True)
            added = [
                value
                for row, own, part in parts
                for value in _add_terms(kernel, group, vector.at(row), own, part, kept)
            ]
            return keep_unused_lanes(kernel, vector, added, sums)

        sums = kernel.fold_vectors(along, lanes, _start(kernel, group, len(rows), lanes), step)
        for own, part in zip(known, _cut(sums, len(rows)), strict=True):
            own.update(
                {one: _across_lanes(kernel, one, value) for one, value in zip(group, part, strict=True)}
                | places
            )
    for row, own in zip(points, known, strict=True):
        store(kernel, once, replace(SCALAR, point=row), own)
    for (vector,) in kernel.vectors(along, lanes, 1) if repeated else ():
        for row, own in zip(points, known, strict=True):
            store(kernel, repeated, vector.at(row), own)


def _across_lanes(kernel: Kernel, reduction: Reduce, value: ir.Value) -> ir.Value:
    name = reduction.name.removeprefix("arith.")
    flags = f"#arith.fastmath<{'reassoc' if name == 'addf' else 'none'}>"
    return kernel(
        "vector.reduction",
        reduction.type,
        value,
        kind=f"#vector.kind<{_KINDS.get(name, name)}>",
        fastmath=flags,
    )
