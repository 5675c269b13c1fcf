"""Gives a chip's own ops their tensors in its orders, and carries them through the lowering as `tosa.custom`.

Fake quantizes take the same way.
"""

import json
from collections.abc import Sequence
from typing import Any

from torch_mlir import ir

from ..failures import CompileError
from ..hosts import host_of
from ..mlir.builder import Builder, replace_op
from ..mlir.locations import place_of
from ..mlir.modules import defining_op, find_ops, name_of
from ..mlir.stages import run_pipeline
from ..mlir.torch_ops import Op, RunTime, Tensor, tensor_type
from ..pass_names import LOWERING
from ..quantized import FAKE_QUANTIZE, ROUNDING
from ..targets import Target

DOMAIN = "torch_layout"
"""That of the fake quantizes, which `integers` takes out again."""
_ORDERED = "torch_layout.ordered"


def _own_ops(module: ir.Operation, target: Target) -> list[Op]:
    operators = (op for op in find_ops(module, "torch.operator") if op.name == "torch.operator")
    return [Op(op) for op in operators if target.own_op(name_of(op)) is not None]


def _permuted(build: Builder, x: Tensor, order: Sequence[int]) -> ir.Value:
    """It cancels the permute that the planner has left for it."""
    while (earlier := x.producer) and earlier.name == "aten.permute" and isinstance(earlier[1], list):
        if not all(isinstance(dim, int) for dim in earlier[1]):
            break
        x, order = earlier[0], [earlier[1][dim] % x.rank for dim in order]
    if list(order) == sorted(order):
        return x.value
    dims = build.torch_ints(order)
    return build("torch.aten.permute", tensor_type([x.shape[dim] for dim in order], x.dtype), x.value, dims)


def _erase_if_unused(value: ir.Value) -> None:
    while (op := defining_op(value, "torch.aten.permute")) and not list(value.uses):
        value = op.operands[0]
        op.erase()


def give_orders(module: ir.Operation, target: Target) -> None:
    for operation in [
        op.operation for op in _own_ops(module, target) if _ORDERED not in op.operation.attributes
    ]:
        op, orders = Op(operation), target.own_op(name_of(operation)) or {}
        if not (orders.get("operands") or orders.get("results")):
            continue
        tensors = [(index, one) for index, one in enumerate(op.operands) if isinstance(one, Tensor)]
        for (index, x), order in zip(tensors, orders.get("operands", ()), strict=False):
            if len(order) == x.rank:
                operation.operands[index] = _permuted(Builder.before(operation), x, order)
                _erase_if_unused(x.value)
        results = [one for one in op.results if isinstance(one, Tensor)]
        for result, order in zip(results, orders.get("results", ()), strict=False):
            if len(order) == result.rank:
                _return_in_order(result, order)
        operation.attributes[_ORDERED] = host_of(module).ir.UnitAttr.get(module.context)


def _return_in_order(result: Tensor, order: Sequence[int]) -> None:
    build, value = Builder.after(result.value.owner.operation), result.value
    inverse = sorted(range(result.rank), key=order.__getitem__)
    build.interpose("torch.aten.permute", value, build.torch_ints(inverse))
    value.set_type(build.type(tensor_type([result.shape[dim] for dim in order], result.dtype)))
    written = build.created[-1].result
    for user in [Op(use.owner.operation) for use in written.uses if use.owner.name == "torch.aten.permute"]:
        if isinstance(user[1], list) and all(isinstance(dim, int) for dim in user[1]):
            replace_op(user.operation, _permuted(Builder.before(user.operation), user[0], user[1]))
    _erase_if_unused(written)


def _builtin_type(tensor: Tensor) -> str:
    sizes = "".join(f"{'?' if size is None else size}x" for size in tensor.shape)
    return f"tensor<{sizes}{tensor.dtype.replace('si', 'i').replace('ui', 'i')}>"


def _as_custom(op: Op, domain: str, name: str) -> None:
    """Its attributes are its arguments in JSON, where {"tensor": i} stands for operand i."""
    build, tensors = Builder.before(op.operation), list[Tensor]()
    if not op.operation.context.is_registered_operation("torch_c.to_builtin_tensor"):
        # Only a pass that needs that dialect loads it.
        run_pipeline(ir.Module.create(op.operation.location), "lowering to tosa", LOWERING.format("tosa"))

    def describe(operand: Any) -> dict[str, int]:
        if isinstance(operand, RunTime):
            cause = (
                f"{op.name}{place_of(str(op.operation.location)).clause} takes or gives a number at run time"
            )
            raise CompileError("lowering to tosa", cause)
        tensors.append(operand)
        return {"tensor": len(tensors) - 1}

    for result in (result for result in op.results if isinstance(result, RunTime)):
        describe(result)
    arguments = json.dumps(op.operands, default=describe)
    words = {"domain_name": domain, "operator_name": name, "implementation_attrs": arguments}
    custom = build.create(
        "tosa.custom",
        map(_builtin_type, op.results),
        *(build("torch_c.to_builtin_tensor", _builtin_type(one), one.value) for one in tensors),
        **{key: ir.StringAttr.get(text, op.operation.context) for key, text in words.items()},
    )
    pairs = zip(op.operation.results, custom.results, strict=True)
    replace_op(op.operation, *(build("torch_c.from_builtin_tensor", old.type, new) for old, new in pairs))


def keep_as_custom(module: ir.Operation, target: Target) -> None:
    for op in _own_ops(module, target):
        _as_custom(op, *op.name.split(".", 1))
    for function in find_ops(module, "func.func"):
        for one in find_ops(function, f"torch.{FAKE_QUANTIZE}") if ROUNDING in function.attributes else ():
            _as_custom(Op(one), DOMAIN, "fake_quantize")
