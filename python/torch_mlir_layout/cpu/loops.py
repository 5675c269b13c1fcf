"""Builds arithmetic, loops and branches on symbolic indices. What is static leaves no op."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeAlias

from iree.compiler import ir

from ..mlir.builder import Builder
from .expressions import Condition
from .indices import Axis, Division, Index, Point, Size, divide, is_within, substitute, terms

# These are predicates of arith.cmpi.
_UNSIGNED_LESS = "6 : i64"

Values = list[ir.Value]
Truth: TypeAlias = ir.Value | bool


@dataclass(frozen=True)
class Vector:
    """The entries that one vector holds. One index of the point runs with `lane`."""

    point: Point
    lane: Axis
    valid: Index | None = None
    """At the end of a row, how many of its lanes are used."""

    @property
    def lanes(self) -> Any:
        return self.lane.size

    def start_of(self, index: Index) -> Index:
        """What an index is in the first lane."""
        return substitute(substitute(index, self.point), {self.lane: 0})

    def at(self, point: Point) -> Vector:
        return replace(self, point={**self.point, **point})


class Loops(Builder):
    """A method that yields builds a region, and yields once within it: `for i in loops.range(size): ...`"""

    def __init__(self, point: ir.InsertionPoint, location: ir.Location) -> None:
        super().__init__(point, location)
        self._known = ChainMap[Any, Any]()
        self.innermost: Axis | None = None

    def pure(self, name: str, result: Any, *operands: ir.Value, **attributes: Any) -> ir.Value:
        """Creates an op, unless an equal one is in scope."""
        key = (name, result, operands, *attributes.values())
        if key not in self._known:
            self._known[key] = self(name, result, *operands, **attributes)
        return self._known[key]

    def constant(self, kind: str, value: float) -> ir.Value:
        if (key := (kind, repr(value))) not in self._known:
            with self._location:
                attribute = (ir.FloatAttr if "f" in kind else ir.IntegerAttr).get(self.type(kind), value)
            self._known[key] = self("arith.constant", kind, value=attribute)
        return self._known[key]

    def size(self, size: Size) -> ir.Value:
        value = size.value
        return value if isinstance(value.type, ir.IndexType) else self("arith.index_cast", "index", value)

    def index(self, index: Index) -> ir.Value:
        if isinstance(index, int):
            return self.constant("index", index)
        if index not in self._known:
            self._known[index] = self._compute(index)
        return self._known[index]

    def _compute(self, index: Index) -> ir.Value:
        if isinstance(index, Size):
            return self.size(index)
        if isinstance(index, Division):
            name = "arith.remui" if index.is_remainder else "arith.divui"
            divisor = self.index(index.divisor)
            if not isinstance(index.divisor, int):  # An empty tensor may have a pad around it.
                divisor = self.pure("arith.maxui", "index", divisor, self.index(1))
            return self(name, "index", self.index(index.dividend), divisor)
        assert not isinstance(index, Axis), "an axis is used outside its loop"
        # With the constant last, the addresses of a tile share the rest.
        products = [
            reduce(
                partial(self.pure, "arith.muli", "index"),
                map(self.index, [*atoms, factor][: len(atoms) + (factor != 1 or not atoms)]),
            )
            for atoms, factor in sorted(terms(index), key=lambda term: not term[0])
        ]
        return reduce(partial(self.pure, "arith.addi", "index"), products)

    def bind(self, index: Index | ir.Value, size: Index) -> Index:
        """Makes an atom of a number that is known to be at least 0 and below `size`."""
        if isinstance(index, int) or size == 1:
            return index if isinstance(index, int) else 0
        value = index if isinstance(index, ir.Value) else self.index(index)
        axis = self._known.setdefault((value, size), Axis(size))
        self._known[axis] = value
        return axis

    def at_most(self, index: Index, most: Index) -> Index:
        if isinstance(index, int) and isinstance(most, int):
            return min(index, most)
        if is_within(index, most + 1):
            return index
        return self.smaller(index, most, most + 1)

    def smaller(self, first: Index, second: Index, size: Index) -> Index:
        """The smaller of two numbers, which is known to be at least 0 and below `size`."""
        return self.bind(self.pure("arith.minsi", "index", self.index(first), self.index(second)), size)

    def holds(self, conditions: Iterable[Condition]) -> Truth:
        open_ones = [condition for condition in dict.fromkeys(conditions) if not is_within(*condition)]
        if any(isinstance(index, int) and (index < 0 or isinstance(size, int)) for index, size in open_ones):
            return False
        tests = [
            self.pure("arith.cmpi", "i1", *map(self.index, pair), predicate=_UNSIGNED_LESS)
            for pair in open_ones
        ]
        return reduce(partial(self.pure, "arith.andi", "i1"), tests) if tests else True

    def any(self, truths: Iterable[Truth]) -> Truth:
        values = [truth for truth in dict.fromkeys(truths) if truth is not False]
        if not values or any(value is True for value in values):
            return bool(values)
        return reduce(partial(self.pure, "arith.ori", "i1"), values)

    @contextmanager
    def inside(self, block: ir.Block, innermost: Axis | None = None) -> Iterator[None]:
        outer = self._point, self._known, self.innermost
        self._point, self._known = ir.InsertionPoint(block), self._known.new_child()
        self.innermost = innermost or self.innermost
        try:
            yield
        finally:
            self._point, self._known, self.innermost = outer

    def _block(self, op: ir.Operation, region: int, types: Sequence[ir.Type] = ()) -> ir.Block:
        return ir.Block.create_at_start(op.regions[region], list(types), [self._location] * len(types))

    def _loop(self, first: Index, end: Index, size: Index, carried: Values) -> Iterator[tuple[Index, Values]]:
        """The caller replaces the content of the list that it gets, and finds the results in `carried`."""
        if end - first in (0, 1):
            yield from [(first, carried)] * (end != first)
            return
        kinds, axis = [value.type for value in carried], Axis(size)
        loop = self.create("scf.for", kinds, *map(self.index, (first, end, 1)), *carried, regions=1)
        body = self._block(loop, 0, [self.type("index"), *kinds])
        with self.inside(body, axis):
            self._known[axis], *values = body.arguments
            yield axis, values
            self.create("scf.yield", [], *values)
        carried[:] = loop.results

    def range(self, size: Index, first: Index = 0, end: Index | None = None) -> Iterator[Index]:
        """Runs over all of `size`, or over a part."""
        return (index for index, _ in self._loop(first, size if end is None else end, size, []))

    def fold(self, axes: Sequence[Axis], start: Values, step: Callable[[Point, Values], Values]) -> Values:
        """Runs over the axes, and hands each step what the one before gave."""
        if not axes:
            return step({}, start)
        carried = list(start)
        for index, values in self._loop(0, axes[0].size, axes[0].size, carried):
            values[:] = self.fold(axes[1:], values, lambda point, old: step({axes[0]: index, **point}, old))  # noqa: B023
        return carried

    def when(self, truth: Truth) -> Iterator[None]:
        if isinstance(truth, bool):
            yield from [None] * truth
            return
        with self.inside(self._block(self.create("scf.if", [], truth, regions=2), 0)):
            yield
            self.create("scf.yield", [])

    def choose(self, truth: Truth, like: Values, *branches: Callable[[], Values]) -> Values:
        """What the first branch gives if `truth` holds, and else the second."""
        if isinstance(truth, bool):
            return branches[not truth]()
        op = self.create("scf.if", [value.type for value in like], truth, regions=2)
        for region, branch in enumerate(branches):
            with self.inside(self._block(op, region)):
                self.create("scf.yield", [], *branch())
        return list(op.results)

    def vectors(
        self, axis: Axis, lanes: int, count: int, group: Index | None = None
    ) -> Iterator[list[Vector]]:
        """Covers `axis` with groups of `count` vectors, or just the one `group`. The last may have fewer."""
        width, lane = lanes * count, Axis(lanes)
        whole, rest = divide(axis.size, width)

        def run(first: Index, vectors: int, valid: Index | None = None) -> list[Vector]:
            ends = [None] * (vectors - 1) + [valid]
            return [
                Vector({axis: first + i * lanes + lane * (lanes > 1)}, lane, end)
                for i, end in enumerate(ends)
            ]

        if group is None:
            yield from (run(index * width, count) for index in self.range(whole))
        else:
            for _ in self.when(self.holds([(group, whole)])):
                yield run(self.bind(group, whole) * width, count)
        for _ in self.when(rest != 0 and (group is None or self.holds([(group - whole, 1)]))):
            if isinstance(rest, int):
                yield run(whole * width, -(-rest // lanes), rest % lanes or None)
            else:
                for index in self.range(divide(rest + lanes - 1, lanes)[0]):
                    yield run(whole * width + index * lanes, 1, rest - index * lanes)

    def fold_vectors(
        self, axis: Axis, lanes: int, start: Values, step: Callable[[Vector, Values], Values]
    ) -> Values:
        """Like `fold`, with a vector of the axis in each step."""
        (whole, rest), lane = divide(axis.size, lanes), Axis(lanes)
        steps = Axis(whole)
        values = self.fold(
            [steps], start, lambda point, old: step(Vector({axis: point[steps] * lanes + lane}, lane), old)
        )
        last = Vector({axis: whole * lanes + lane}, lane, rest)
        has_rest = rest != 0 and self.holds([(0, rest)])
        return self.choose(has_rest, values, lambda: step(last, values), lambda: values)
