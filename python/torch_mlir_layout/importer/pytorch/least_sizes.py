"""States what ops need of a dynamic size. PyTorch records none of it that holds for all sizes from 2 up."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.fx.operator_schemas import normalize_function
from torch.utils._pytree import tree_leaves

from .interface import is_assumed

Need = Callable[[Sequence[Any], dict[str, Any]], Iterator[Any]]
"""Gives conditions, from the shape of an op's first operand and from its operands by name."""


def _squeeze(shape: Sequence[Any], operands: dict[str, Any]) -> Iterator[Any]:
    """At a size of 1 its result would lose a dim."""
    for dim in tree_leaves(operands.get("dim", list(range(len(shape))))):
        yield sympy.Ne(shape[dim], 1)


def _select(shape: Sequence[Any], operands: dict[str, Any]) -> Iterator[Any]:
    if isinstance(index := operands["index"], int):
        yield shape[operands["dim"]] >= max(index + 1, -index)


def _slice(shape: Sequence[Any], operands: dict[str, Any]) -> Iterator[Any]:
    """If it were clamped, its length would not be the one that was traced."""
    for end in (operands["start"], operands["end"]):
        if isinstance(end, int):
            yield shape[operands["dim"]] >= abs(end)


def _extremes(shape: Sequence[Any], operands: dict[str, Any]) -> Iterator[Any]:
    if isinstance(operands["k"], int):
        yield shape[operands["dim"]] >= operands["k"]


def _pad(shape: Sequence[Any], operands: dict[str, Any]) -> Iterator[Any]:
    if (mode := operands.get("mode", "reflect")) in ("reflect", "circular"):
        for side, width in enumerate(operands["pad" if "pad" in operands else "padding"]):
            if isinstance(width, int):
                yield shape[-1 - side // 2] >= width + (mode == "reflect")


_NEEDS: dict[str, Need] = {
    name: need
    for names, need in {
        "squeeze squeeze_ squeeze_copy": _squeeze,
        "select select_copy select_scatter": _select,
        "slice slice_copy slice_scatter": _slice,
        "topk kthvalue": _extremes,
        "pad reflection_pad1d reflection_pad2d reflection_pad3d": _pad,
    }.items()
    for name in names.split()
}


def needed_sizes(program: ExportedProgram) -> list[Any]:
    conditions = []
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            name = node.target._opname if getattr(node.target, "namespace", "") == "aten" else ""
            sizes = node.args[0].meta["val"].shape if name in _NEEDS else ()
            if any(isinstance(size, torch.SymInt) for size in sizes):
                shape = [size.node.expr if isinstance(size, torch.SymInt) else size for size in sizes]
                named: Any = normalize_function(
                    node.target, node.args, node.kwargs, normalize_to_only_use_kwargs=True
                )
                needs = _NEEDS[name](sympy.sympify(shape), named.kwargs)
                # PyTorch has recorded the other bounds, or traced a slice as it is clamped.
                conditions += [one for one in needs if isinstance(one, sympy.Ne) or is_assumed(one)]
    return conditions
