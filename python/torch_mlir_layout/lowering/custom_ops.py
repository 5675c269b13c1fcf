"""Carries `torch.operator` ops through the stock backend pipeline, which refuses them all.

It refuses them because it cannot tell whether they have value semantics. One that touches only
value tensors has, and a backend with its own lowering for it can use it as it is.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir

from ..mlir.modules import find_operators, find_ops, text_of

_OPERATOR = "torch.operator"
_DISGUISE = "torch_layout.operator"
_REWRITTEN_BY_STOCK = "torch.aten._scaled_dot_product_flash_attention_for_cpu"


@contextmanager
def custom_ops_hidden(module: ir.Module) -> Iterator[None]:
    """Within the block, such ops go by a name that no pass knows."""
    context = module.context
    allowed_before = context.allow_unregistered_dialects
    context.allow_unregistered_dialects = True
    for op in filter(_can_pass_through, find_operators(module)):
        _rename(op, _DISGUISE)
    try:
        yield
    finally:
        for op in find_ops(module.operation, _DISGUISE):
            _rename(op, _OPERATOR)
        context.allow_unregistered_dialects = allowed_before


def _can_pass_through(op: ir.Operation) -> bool:
    if len(op.regions) or text_of(op.attributes["name"]) == _REWRITTEN_BY_STOCK:
        return False
    return not any(re.search(r"\btensor\b", str(value.type)) for value in (*op.operands, *op.results))


def _rename(op: ir.Operation, name: str) -> None:
    renamed = ir.Operation.create(
        name,
        results=[result.type for result in op.results],
        operands=list(op.operands),
        attributes={key: op.attributes[key] for key in op.attributes},
        loc=op.location,
        ip=ir.InsertionPoint(op),
    )
    for old, new in zip(op.results, renamed.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()
