"""Carries `torch.operator` ops through the stock backend pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..mlir.builder import Builder, replace_op
from ..mlir.modules import find_operators, find_ops, name_of
from .fault import Stage, fault, rows_of

if TYPE_CHECKING:
    from torch_mlir import ir

_DISGUISE = "torch_layout.operator"
_REWRITTEN_BY_STOCK = "aten._scaled_dot_product_flash_attention_for_cpu"


@contextmanager
def custom_ops_hidden(module: ir.Module) -> Iterator[None]:
    """Within the block, such ops go by a name that no pass knows."""
    context = module.context
    allowed_before = context.allow_unregistered_dialects
    context.allow_unregistered_dialects = True
    for row in rows_of(Stage.BACKEND_PIPELINE):
        for op in find_operators(module):
            row.function(op)
    try:
        yield
    finally:
        for op in find_ops(module.operation, _DISGUISE):
            _rename(op, "torch.operator")
        context.allow_unregistered_dialects = allowed_before


@fault(Stage.BACKEND_PIPELINE, "torch.operator")
def custom_op(op: ir.Operation) -> None:
    """torch-mlir refuses every custom op, since it cannot tell whether one has value semantics.

    One that touches only value tensors has, and a back end with its own lowering can use it as it is.
    """
    is_mutable = any(re.search(r"\btensor\b", str(value.type)) for value in (*op.operands, *op.results))
    if not (is_mutable or len(op.regions) or name_of(op) == _REWRITTEN_BY_STOCK):
        _rename(op, _DISGUISE)


def _rename(op: ir.Operation, name: str) -> None:
    replace_op(op, *Builder.before(op).copy(op, name, op.operands).results)
