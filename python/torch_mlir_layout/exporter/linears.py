"""Makes a `linear` of a matmul with a weight and the bias after it, as ONNX and the planner write one."""

from collections.abc import Container
from contextlib import suppress

from torch_mlir import ir

from ..mlir.builder import Builder, replace_op
from ..mlir.locations import place_of
from ..mlir.modules import defining_op, find_ops, name_of
from ..mlir.torch_ops import Tensor, Unreadable, read_value, tensor_type
from .tracer import MOVES


def raise_linears(module: ir.Module, but_in_layers: Container[str]) -> None:
    for op in find_ops(module.operation, "torch.aten.m"):
        if (
            name_of(op) in ("aten.mm", "aten.matmul")
            and place_of(str(op.location)).layer not in but_in_layers
        ):
            with suppress(Unreadable):
                _raise(op, read_value(op.operands[1]))


def _raise(product: ir.Operation, weight: Tensor) -> None:
    if weight.rank != 2 or weight.dtype not in ("f16", "bf16", "f32", "f64") or not _is_weight(weight.value):
        return
    last, bias = _bias_after(product, tensor_type(weight.shape[1:], weight.dtype)) or (product, None)
    build = Builder(ir.InsertionPoint(last), product.location)
    transposed = build("torch.aten.t", tensor_type(weight.shape[::-1], weight.dtype), weight.value)
    operands = product.operands[0], transposed, bias or build.torch_constant(None)
    replace_op(last, build("torch.aten.linear", last.result.type, *operands))
    if bias:
        product.erase()


def _bias_after(product: ir.Operation, bias_type: str) -> tuple[ir.Operation, ir.Value] | None:
    users = [use.owner.operation for use in product.result.uses]
    if len(users) != 1 or name_of(add := users[0]) != "aten.add.Tensor":
        return None
    first, second, alpha = add.operands
    bias = second if first == product.result else first
    is_plain = defining_op(alpha, "torch.constant.int") and read_value(alpha) == 1
    fits = str(bias.type) == bias_type and add.result.type == product.result.type
    return (add, bias) if is_plain and fits and _is_weight(bias) else None


def _is_weight(value: ir.Value) -> bool:
    while (op := defining_op(value)) and name_of(op) in MOVES:
        value = op.operands[0]
    return defining_op(value, "torch.vtensor.literal") is not None
