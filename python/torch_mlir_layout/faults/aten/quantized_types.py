"""Repairs of ops on tensors of a quantized type, such as `!torch.qint8`. They need no trace."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...mlir.builder import Builder, replace_op
from ...mlir.torch_ops import DTYPE_CODES, Op, Tensor, tensor_type
from ..fault import CannotRepair

if TYPE_CHECKING:
    from torch_mlir import ir


def _stored_dtype(quantized: Tensor) -> str:
    return quantized.dtype.removeprefix("!torch.q").replace("uint", "ui").replace("int", "si")


def through_its_integers(op: Op) -> list[ir.Operation]:
    """Make the quantized tensor anew from its integers, which is the form that the lowerings know."""
    build, quantized = Builder.after(op.operation), op.result
    integers = build(
        "torch.aten.int_repr", tensor_type(quantized.shape, _stored_dtype(quantized)), quantized.value
    )
    name = f"torch.aten._make_{op.family.removeprefix('quantize_')}_quantized_tensor"
    again = build(name, quantized.value.type, integers, *list(op.operation.operands)[1:-1])
    quantized.value.replace_all_uses_except(again, build.created[0])
    return build.created


def on_plain_integers(op: Op) -> list[ir.Operation]:
    """Join the op with the one that gives its scale, so that no quantized type lies between them."""
    quantizes, scaled = op.name == "aten.int_repr", op[0].producer
    wanted = "aten.quantize_per_tensor" if quantizes else "aten._make_per_tensor_quantized_tensor"
    if not scaled or scaled.name != wanted:
        raise CannotRepair(f"its operand does not come from {wanted}")
    build, dtype = Builder.before(op.operation), _stored_dtype(op[0])
    count = 2 ** int(dtype[2:])
    least = 0 if dtype == "ui8" else -count // 2
    options = [least, least + count - 1, DTYPE_CODES[dtype]] + [None] * (not quantizes)
    name = f"torch.quantized_decomposed.{'quantize' if quantizes else 'dequantize'}_per_tensor"
    operands = *list(scaled.operation.operands)[:3], *map(build.torch_constant, options)
    replace_op(op.operation, build(name, op.result.value.type, *operands))
    if not list(scaled.result.value.uses):
        scaled.operation.erase()
    return []


def erased(op: Op) -> list[ir.Operation]:
    op.operation.erase()
    return []
