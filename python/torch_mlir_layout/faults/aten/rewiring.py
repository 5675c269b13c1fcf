"""Repairs that keep the op, and change only what it reads. They need no trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...guards.scalars import Scalars
from ...hosts import host_of
from ...mlir.builder import Builder, replace_op
from ...mlir.torch_ops import DTYPE_CODES, Op, RunTime, tensor_type
from ..fault import CannotRepair

if TYPE_CHECKING:
    from torch_mlir import ir

FILLS = {
    "aten.scalar_tensor": 0,
    **dict.fromkeys(("aten.fill.Scalar", "aten.full", "aten.full_like"), 1),
    **dict.fromkeys(("aten.masked_fill.Scalar", "aten.new_full", "aten.constant_pad_nd"), 2),
}
"""By op, the operand that is the number to fill with."""


def with_one_dynamic_size(op: Op) -> list[ir.Operation]:
    """Merge the operand's dims from its first dynamic one to its last."""
    build, x = Builder.before(op.operation), op[0]
    first, *_, last = (dim for dim, size in enumerate(x.shape) if size is None)
    merged = tensor_type([*x.shape[:first], None, *x.shape[last + 1 :]], x.dtype)
    dims = map(build.torch_constant, (first, last))
    op.operation.operands[0] = build("torch.aten.flatten.using_ints", merged, x.value, *dims)
    return build.created


def with_a_dim(op: Op) -> list[ir.Operation]:
    """Give a tensor of rank 0 the dim that PyTorch lets the op name."""
    operation, build = op.operation, Builder.before(op.operation)
    x, zero = operation.operands[0], build.torch_constant(0)
    operation.operands[0] = build("torch.aten.unsqueeze", str(x.type).replace("[]", "[1]", 1), x, zero)
    if op.has_operand("keepdim"):
        # An earlier flag may be the same value.
        position = max(
            i for i, operand in enumerate(operation.operands) if operand == operation.opview.keepdim
        )
        operation.operands[position] = build.torch_constant(False)
    else:
        Builder.after(operation).interpose("torch.aten.squeeze.dim", operation.result, zero)
        operation.result.set_type(build.type(str(operation.result.type).replace("[]", "[1]", 1)))
    return []


def as_dense(op: Op) -> list[ir.Operation]:
    attributes = op.operation.attributes
    dense = host_of(op.operation).ir.DenseElementsAttr
    with op.operation.context:
        data = op.result.constant.reshape(-1).view("uint8")
        attributes["value"] = dense.get(data, type=attributes["value"].type)
    return []


def as_zeros(op: Op) -> list[ir.Operation]:
    """An empty view reads only its sizes."""
    return _as_zeros(op, op[1])


def as_empty(op: Op) -> list[ir.Operation]:
    if not op.result.is_static:
        raise CannotRepair("its other sizes are dynamic")
    return _as_zeros(op, op.result.shape)


def _as_zeros(op: Op, shape: Sequence[Any]) -> list[ir.Operation]:
    build, result = Builder.before(op.operation), op.result
    sizes = [
        given.value
        if size is None and isinstance(given, RunTime)
        else build.torch_constant(max(given, 0) if size is None else size)
        for size, given in zip(result.shape, shape, strict=True)
    ]
    options = map(build.torch_constant, (DTYPE_CODES[result.dtype], None, None, None))
    replace_op(
        op.operation, build("torch.aten.zeros", result.value.type, build.torch_list("int", sizes), *options)
    )
    return []


def as_its_operand(op: Op) -> list[ir.Operation]:
    cast = Builder.before(op.operation)("torch.tensor_static_info_cast", op.result.value.type, op[0].value)
    replace_op(op.operation, cast)
    return []


def with_a_float(op: Op) -> list[ir.Operation]:
    """Make a float of the integer that is the second operand."""
    build = Builder.before(op.operation)
    if isinstance(op[1], int):
        op.operation.operands[1] = build.torch_constant(float(op[1]))
    else:
        op.operation.operands[1] = build("torch.aten.Float.Scalar", "!torch.float", op[1].value)
    return []


def with_a_boolean(op: Op) -> list[ir.Operation]:
    op.operation.operands[FILLS[op.name]] = Builder.before(op.operation).torch_constant(1)
    return []


def swapped(op: Op) -> list[ir.Operation]:
    operands = op.operation.operands
    operands[0], operands[1] = operands[1], operands[0]
    return []


def with_wrapped_shifts(op: Op) -> list[ir.Operation]:
    """Take each shift of a roll modulo the size of its dim."""
    build, shifts = Scalars.before(op.operation), []
    for given, dim in zip(op[1], op[2], strict=True):
        shift = getattr(given, "value", given)
        size = build.compute("prim.max", build.size(op[0].value, dim % op[0].rank, op[0].shape[dim]), 1)
        turns = build.compute("aten.mul", build.compute("aten.floordiv", shift, size), size)
        shifts.append(build.value(build.compute("aten.sub", shift, turns)))
    op.operation.operands[1] = build.torch_list("int", shifts)
    return [op.operation]
