"""Prints docs/ops.md from the op table: `python -m tools.op_list > docs/ops.md`."""

import textwrap
from collections import defaultdict

from torch_mlir_layout._extension import native

_INTRODUCTION = """\
# Supported ops

This page is generated from the op table by `python -m tools.op_list > docs/ops.md`. Names are given without
`torch.aten.`. An op that is not listed is a barrier: it keeps its layout, and the report says that it has no
rule. So is a listed op whose axes are not constant, or whose tensors are mutable, unranked, sparse or empty.
"""

_KINDS = {
    "permute": ("Permutes", "They become edges of the graph."),
    "reshape": ("Reshapes", "They regroup factors, and become edges too."),
    "shuffle": ("Shuffles", "A reshape, a permute and a reshape."),
    "pointwise": (
        "Pointwise",
        "Any layout. Operands may broadcast. Dropout and rrelu only outside training.",
    ),
    "reduce": (
        "Reductions",
        "Any layout, with the axes remapped. An arg-reduction of the flattened tensor is a barrier.",
    ),
    "along": ("Along an axis", "Any layout that keeps the axis in one piece."),
    "gather": ("Gathers and scatters", "Any order of whole dims."),
    "index": ("Indexing", "Any layout of the dims that are not indexed, and of the indices."),
    "pad": ("Pads", "Any layout, in constant mode."),
    "broadcast": ("Broadcasts", "Any layout."),
    "repeat": ("Repeats", "A broadcast along a new factor."),
    "channel": (
        "Per channel",
        "Any layout, with the dims before the channels merged. Batch norm only outside training.",
    ),
    "norm": (
        "Norms",
        "Any layout, if the normalised dims are static. In another layout the op is spelled out.",
    ),
    "matmul": (
        "Matmuls",
        "Batch, row, column and contracted factors in any order within their group, or transposed.",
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


if __name__ == "__main__":
    print(page(), end="")
