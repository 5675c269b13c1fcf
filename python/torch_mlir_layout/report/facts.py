"""The data of a report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from frozendict import frozendict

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
    remedy: str = ""
    """The options that may remove it, as a command line gives them. It is empty if none is known to."""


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


class Copies(NamedTuple):
    """Copies of activations of one kind, and the bytes that they write."""

    count: int  # type: ignore[assignment]
    bytes: int


@dataclass(frozen=True)
class Outcome:
    """What a lowering leaves, by kind of copy, or why it fails."""

    copies: Mapping[str, Copies]
    error: str | None = None
    quantization: Any = None
    """The `Quantization` of a module of TOSA, if it has anything to say."""


@dataclass(frozen=True)
class Lowered:
    """A model lowered by the stock passes alone, and with ours."""

    output_type: str
    stock: Outcome
    ours: Outcome


@dataclass(frozen=True)
class Layer:
    """What the CPU back end makes of a convolution, a pool, a matmul or a reduction of linalg."""

    op: str
    layer: str
    source: str
    nest: str | None
    reason: str | None
    """Why it has no nest, as a clause."""


@dataclass(frozen=True)
class Facts:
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
    copies_before: Mapping[str, Copies] = field(default_factory=frozendict, repr=False)
    """The keys are "transpose", "gather", "cat", "pad", "strided_slice", "broadcast" and "scatter"."""
    copies_after: Mapping[str, Copies] = field(default_factory=frozendict, repr=False)
    input_layouts: Mapping[int, tuple[int, ...]] = field(default_factory=frozendict, repr=False)
    """The order of each argument that was given a layout, by its index, with "auto" resolved."""
    output_layouts: Mapping[int, tuple[int, ...]] = field(default_factory=frozendict, repr=False)
    state_layouts: Mapping[str, tuple[int, ...]] = field(default_factory=frozendict, repr=False, kw_only=True)
    """The order in which each state is stored, by the name of its buffer."""
    argument_names: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    result_names: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    rewrites: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    """The names of the rewrites that changed the module."""
    lowered: Lowered | None = field(default=None, repr=False, kw_only=True)
    """Only `torch-layout explain` fills this in."""
    layers: tuple[Layer, ...] | None = field(default=None, repr=False, kw_only=True)
    """So it does this, for linalg, if IREE is installed and the target names no other device than a CPU."""
    layers_error: str | None = field(default=None, repr=False, kw_only=True)
    """Why the CPU back end has failed, if it has."""
