"""What a run of the layout optimiser did, and why each remaining permute stayed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

PinKind = Literal["argument", "result", "no_rule", "fixed", "unreadable", "cheapest"]


@dataclass(frozen=True)
class Pin:
    """An op that holds the layout on one side of a permute."""

    op: str
    kind: PinKind
    reason: str
    """A clause in plain words, such as "it reads element positions"."""


@dataclass(frozen=True)
class Permute:
    """A permute of activations that is left in the module."""

    function: str
    shape: tuple[int | None, ...]
    """The operand's shape; None stands for a dynamic size."""
    dims: tuple[int, ...]
    dtype: str
    bytes: int
    location: str
    """The permute's MLIR location, as printed."""
    before: Pin
    after: Pin


@dataclass(frozen=True)
class Node:
    """An op on activations in the planned graph. Reshapes and permutes are edges, not nodes."""

    function: str
    op: str
    location: str
    layout: tuple[int, ...]
    """The order in which the op now holds its factors; () when it is as the input had it."""
    pinned: bool


@dataclass(frozen=True)
class Edge:
    """A value that flows between two entries of `Report.nodes`."""

    source: int
    target: int
    permute: int | None
    """The entry of `Report.permutes` that lies on this edge, if any."""


@dataclass(frozen=True)
class Report:
    """Counts cover permutes of activations. One that moves only unit dims counts, with 0 bytes."""

    permutes_before: int
    permutes_after: int
    bytes_before: int
    bytes_after: int
    proven_minimal: bool
    has_dynamic_sizes: bool
    """Whether some byte counts rest on the size assumed for dynamic dims."""
    permutes: tuple[Permute, ...] = field(repr=False)
    nodes: tuple[Node, ...] = field(repr=False)
    edges: tuple[Edge, ...] = field(repr=False)

    # The renderers are imported on use: they need rich, which would slow the start of torch-layout-opt.

    def to_table(self, *, width: int = 110) -> str:
        """The totals, then each permute left with the reason, as `torch-layout explain` prints them."""
        from .table import to_table

        return to_table(self, width=width)

    def to_json(self) -> str:
        """What the table says, as JSON."""
        from .document import to_json

        return to_json(self)

    def to_dot(self) -> str:
        """The graph, coloured by layout, as Graphviz source."""
        from .picture import to_dot

        return to_dot(self)

    def to_svg(self) -> str:
        """The same graph as SVG. Needs Graphviz's `dot` on PATH."""
        from .picture import to_svg

        return to_svg(self)

    def __str__(self) -> str:
        return self.to_table()


def report_from_native(raw: dict[str, Any]) -> Report:
    """Build a `Report` from the dictionary that the extension returns."""
    permutes = tuple(
        Permute(**{**entry, "before": Pin(**entry["before"]), "after": Pin(**entry["after"])})
        for entry in raw["permutes"]
    )
    nodes = tuple(Node(*entry) for entry in raw["nodes"])
    edges = tuple(Edge(*entry) for entry in raw["edges"])
    return Report(**{**raw, "permutes": permutes, "nodes": nodes, "edges": edges})
