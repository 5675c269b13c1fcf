"""Gives an op that a lowering refuses PyTorch's own decomposition. No list names such ops."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import decomposition_table

from .. import operators
from ..mlir.modules import new_context
from .fault import CannotRepair
from .fx import default_decompositions


@cache
def prims_as_aten() -> dict[Any, Callable[..., Any]]:
    """PyTorch's decompositions end in its `prims`, of which the torch dialect has only a few."""
    context, prims = new_context(), torch.ops.prims
    ops = (getattr(getattr(prims, name), "default", None) for name in list(prims))
    return {
        op: op.impl_aten
        for op in ops
        if op
        and hasattr(op, "impl_aten")
        and not context.is_registered_operation(f"torch.{op.overloadpacket}")
    }


def decomposed(*operands: Any, name: str, output_type: str | None) -> Any:
    """A repair for any op. A row of ours comes before PyTorch's decomposition."""
    try:
        op = operators.overload(name)
    except (AttributeError, ValueError):
        raise CannotRepair("PyTorch has no such op") from None
    if op not in decomposition_table and not op._can_decompose():
        raise CannotRepair("PyTorch has no decomposition of it")
    positional, keywords = operators.arguments(name, operands)
    ours = default_decompositions(output_type or "torch").get(op)
    # Ours write nothing in place, and under `functionalize` their constants would read as garbage in NumPy.
    for rule in filter(None, (ours, torch.func.functionalize(decomposition_table.get(op, op.decompose)))):
        result = rule(*positional, **keywords)
        if result is not NotImplemented:
            return result
    raise CannotRepair("PyTorch has no decomposition of this form")
