"""What a nest computes for one entry, as a graph of scalar ops on loads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from .indices import Axis, Index, Point, Size, substitute, variables

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
BITS |= {"bf16": 16, "f16": 16, "f32": 32, "f64": 64}
"""The types that a nest can hold."""
_COSTLY = ("math.exp", "math.erf", "math.tanh", "math.log", "math.pow", "math.sin", "math.cos", "arith.divf")

Condition = tuple[Index, Index]
"""It holds if the first is at least 0 and below the second."""


@dataclass(frozen=True, eq=False)
class Node:
    type: str
    operands: tuple[Node, ...] = field(default=(), kw_only=True)

    @property
    def indices(self) -> Iterable[Index]:
        return ()

    @cached_property
    def variables(self) -> frozenset[Size | Axis]:
        return variables(*self.indices).union(*(operand.variables for operand in self.operands))

    def at(self, point: Point) -> Self:
        """This node alone, with other indices in place of some axes."""
        return self


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False)
class Scalar(Node):
    """A number that the function has computed."""

    value: Any


@dataclass(frozen=True, eq=False)
class Position(Node):
    index: Index

    @property
    def indices(self) -> Iterable[Index]:
        return (self.index,)

    def at(self, point: Point) -> Self:
        return replace(self, index=substitute(self.index, point))


@dataclass(frozen=True, eq=False)
class Load(Position):
    source: Any
    """A tensor of the function, an array of weights, or a kernel's own buffer."""


@dataclass(frozen=True, eq=False)
class Apply(Node):
    name: str
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_costly(self) -> bool:
        return self.name.startswith(_COSTLY)


@dataclass(frozen=True, eq=False)
class Padded(Node):
    """The first operand where all conditions hold, and elsewhere the second."""

    conditions: tuple[Condition, ...]

    @property
    def indices(self) -> Iterable[Index]:
        return (index for condition in self.conditions for index in condition)

    def at(self, point: Point) -> Self:
        return replace(self, conditions=tuple((substitute(i, point), size) for i, size in self.conditions))


@dataclass(frozen=True, eq=False)
class Reduce(Node):
    """Combines its operand over `axes` by the op `name`, starting from that op's neutral value."""

    name: str
    axes: tuple[Axis, ...]

    @cached_property
    def variables(self) -> frozenset[Size | Axis]:
        sizes = variables(*(axis.size for axis in self.axes))
        return self.operands[0].variables.difference(self.axes) | sizes


@dataclass(frozen=True, eq=False)
class Total(Node):
    """Stands for the sums of products that a tile holds."""

    axes: tuple[Axis, ...]

    @property
    def indices(self) -> Iterable[Index]:
        return self.axes


def apply(name: str, *operands: Node, to: str = "") -> Apply:
    return Apply(to or operands[0].type, name, operands=operands)


def is_op(node: Node, *names: str) -> bool:
    return isinstance(node, Apply) and node.name in names


def walk(*roots: Node, stop: Iterable[Node] = ()) -> list[Node]:
    """Each node once, after its operands. It leaves out those in `stop`, and what only they need."""
    seen, order = set(stop), []

    def visit(node: Node) -> None:
        if node not in seen:
            seen.add(node)
            for operand in node.operands:
                visit(operand)
            order.append(node)

    for root in roots:
        visit(root)
    return order


def rewrite(
    roots: Iterable[Node], rule: Callable[[Node], Node] = lambda node: node, given: Mapping[Any, Node] = {}
) -> list[Node]:
    """Puts the `given` nodes in place of others, and applies `rule` to all the rest from the leaves up."""
    roots, new = list(roots), dict(given)
    for node in walk(*roots, stop=given):
        operands = tuple(new[operand] for operand in node.operands)
        new[node] = rule(node if operands == node.operands else replace(node, operands=operands))
    return [new[root] for root in roots]


def moved(node: Node, point: Point) -> Node:
    return rewrite([node], lambda one: one.at(point))[0]


def conditions_in(node: Node) -> list[Condition]:
    return [condition for one in walk(node) if isinstance(one, Padded) for condition in one.conditions]


def loads_in(*roots: Node) -> list[Load]:
    return [node for node in walk(*roots) if isinstance(node, Load)]
