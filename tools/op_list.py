"""Makes docs/ops.md from the op table."""

import textwrap
from collections import defaultdict

from torch_mlir_layout._extension import native

_INTRODUCTION = """\
# Supported ops

This page lists the ops that a layout can cross, without their prefix `torch.aten.`. An op that is not listed
is a *barrier*: it keeps its layout, and the report says that it has no rule. So is a listed op whose axes are
not constant, or whose tensors are mutable, unranked, sparse or empty. [How the planner works](planner.md)
explains factors and edges. `python -m tools.docs` generates the page from the op table.
"""

_KINDS = {
    "permute": ("Permutes", "They become edges of the graph."),
    "reshape": ("Reshapes", "They regroup factors, and become edges too."),
    "shuffle": ("Shuffles", "Each is read as a reshape, a permute and a reshape."),
    "pointwise": (
        "Pointwise",
        "They take any layout. Operands may broadcast. Dropout and rrelu do so only outside training.",
    ),
    "reduce": (
        "Reductions",
        "They take any layout, with their axes remapped. An arg-reduction of everything is a barrier.",
    ),
    "along": ("Along an axis", "They take any layout that keeps the axis in one piece."),
    "gather": ("Gathers and scatters", "They take any order of whole dims."),
    "index": ("Indexing", "They take any layout of the dims that are not indexed, and of the indices."),
    "pad": ("Pads", "They take any layout, in constant mode."),
    "broadcast": ("Broadcasts", "They take any layout."),
    "repeat": ("Repeats", "Each is read as a broadcast along a new factor."),
    "channel": (
        "Per channel",
        "They take any layout, with the dims before the channels merged. "
        "A batch norm does so only outside training.",
    ),
    "norm": (
        "Norms",
        "They take any layout, if the normalised dims are static. In another layout the op is decomposed.",
    ),
    "matmul": (
        "Matmuls",
        "Batch, row, column and contracted factors take any order within their group, or are transposed.",
    ),
    "convolution": ("Convolutions", "Dims stay in place. A reordering of channels goes into the weights."),
    "window": (
        "Pools, resizes and edge pads",
        "Dims stay in place. A reordering of channels passes through.",
    ),
    "query": ("Queries", "They read a shape or a type, and keep no permute alive."),
}


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 110, break_on_hyphens=False) + "\n"


def page() -> str:
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in native.op_table():
        names[row["kind"], row["reason"]].append(f"`{row['name'].removeprefix('torch.aten.')}`")
    parts = [_INTRODUCTION]
    for kind, (title, rule) in _KINDS.items():
        parts += [f"## {title}\n", _paragraph(rule), _paragraph(", ".join(names.pop((kind, ""))))]
    barriers = "".join(f"| {reason} | {', '.join(ops)} |\n" for (_, reason), ops in names.items())
    return "\n".join([*parts, "## Left out on purpose\n", f"| Why | Ops |\n|---|---|\n{barriers}"])
