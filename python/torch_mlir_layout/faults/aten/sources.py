"""Tells what a tensor is computed from."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...mlir.modules import defining_op
from ...mlir.torch_ops import Tensor, read_value

if TYPE_CHECKING:
    from torch_mlir import ir

_READ_ONLY_SIZES = ("aten.size", "aten._shape_as_tensor", "aten.numel", "aten.dim")


def _sources(tensor: Tensor, *ends: str) -> Iterator[ir.Value]:
    """Arguments and constants. The search ends at an op whose name holds one of `ends`."""
    pending, seen = [tensor.value], {tensor.value}
    while pending:
        value = pending.pop()
        if (op := defining_op(value)) is None or not op.operands:
            yield value
        elif not any(word in op.name for word in (*_READ_ONLY_SIZES, *ends)):
            pending += [operand for operand in op.operands if operand not in seen]
            seen.update(op.operands)


def may_fold(tensor: Tensor) -> bool:
    """Whether it is computed from constants and sizes alone."""
    return all(map(defining_op, _sources(tensor)))


def may_be_one_constant(mask: Tensor) -> bool:
    """Whether it may fold to a literal whose entries are all alike."""
    if not (mask.is_static and may_fold(mask)):
        return False
    values = mask.constant
    return set(mask.shape) <= {1} or (values is not None and values.all() == values.any())


def may_be_non_finite(tensor: Tensor) -> bool:
    """Whether it is computed from floats that only a call can tell, or from an infinity or a NaN."""

    def is_suspect(source: Any) -> bool:
        if not isinstance(source, Tensor) or not source.is_float:
            return isinstance(source, float) and math.isnan(source)
        if not source.is_constant:
            return True
        return source.constant is not None and not (abs(source.constant) < math.inf).all()

    return any(is_suspect(read_value(value)) for value in _sources(tensor, "quantize"))
