"""Gives a rank-0 tensor the dim that PyTorch lets an op name. The stock passes loop or crash without it."""

from torch_mlir import ir
from torch_mlir.dialects import torch as ops

from ..mlir.modules import find_ops

_RANK_ZERO = "!torch.vtensor<[],"
_KEEP_THEIR_SHAPE = ("softmax", "cumsum", "cumprod")


def give_scalars_a_dim(module: ir.Module) -> None:
    for op in find_ops(module.operation, "torch.aten."):
        view = op.opview
        if not hasattr(type(view), "dim") or not str(op.operands[0].type).startswith(_RANK_ZERO):
            continue
        reduces = hasattr(type(view), "keepdim")
        if not reduces and not any(word in op.name for word in _KEEP_THEIR_SHAPE):
            continue
        with op.location, ir.InsertionPoint(op):
            zero = ops.ConstantIntOp(0).result
            op.operands[0] = ops.AtenUnsqueezeOp(
                _with_a_dim(op.operands[0].type), op.operands[0], zero
            ).result
            if reduces:
                # An earlier flag may be the same value.
                position = max(i for i, operand in enumerate(op.operands) if operand == view.keepdim)
                op.operands[position] = ops.ConstantBoolOp(False).result
                continue
        with op.location, ir.InsertionPoint.after(op):
            scalar = ops.AtenSqueezeDimOp(op.result.type, op.result, zero)
            op.result.replace_all_uses_except(scalar.result, scalar.operation)
            op.result.set_type(_with_a_dim(op.result.type))


def _with_a_dim(tensor: ir.Type) -> ir.Type:
    return ir.Type.parse(str(tensor).replace("[]", "[1]", 1), tensor.context)
