"""Makes a `linear` of a matmul with a weight and the bias after it, as ONNX and the planner spell one."""

from collections.abc import Container

from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops
from .interpreter import TENSOR_TYPE, name_of
from .weights import MOVES


def raise_linears(module: ir.Module, but_in_layers: Container[str]) -> None:
    for op in find_ops(module.operation, "torch.aten.m"):
        if (
            name_of(op) in ("aten.mm", "aten.matmul")
            and place_of(str(op.location)).layer not in but_in_layers
        ):
            _raise(op)


def _raise(product: ir.Operation) -> None:
    x, weight = product.operands
    kind = TENSOR_TYPE.fullmatch(str(weight.type))
    if (
        not kind
        or kind[1].count(",") != 1
        or kind[2] not in ("f16", "bf16", "f32", "f64")
        or not _is_weight(weight)
    ):
        return
    inputs, outputs = kind[1].split(",")
    last, bias = _bias_after(product, outputs, kind[2]) or (product, None)
    with product.location, ir.InsertionPoint(last):
        transposed = ir.Type.parse(f"!torch.vtensor<[{outputs},{inputs}],{kind[2]}>")
        weight = ir.Operation.create("torch.aten.t", [transposed], [weight]).result
        bias = bias or ir.Operation.create("torch.constant.none", [ir.Type.parse("!torch.none")]).result
        linear = ir.Operation.create("torch.aten.linear", [last.result.type], [x, weight, bias])
    last.result.replace_all_uses_with(linear.result)
    for op in dict.fromkeys((last, product)):
        op.erase()


def _bias_after(product: ir.Operation, outputs: str, dtype: str) -> tuple[ir.Operation, ir.Value] | None:
    users = [use.owner.operation for use in product.result.uses]
    if len(users) != 1 or name_of(add := users[0]) != "aten.add.Tensor":
        return None
    first, second, alpha = add.operands
    bias = second if first == product.result else first
    is_plain = _made_by(alpha) == "constant.int" and alpha.owner.attributes["value"].value == 1
    fits = str(bias.type) == f"!torch.vtensor<[{outputs}],{dtype}>" and add.result.type == product.result.type
    return (add, bias) if is_plain and fits and _is_weight(bias) else None


def _made_by(value: ir.Value) -> str:
    return "" if isinstance(value.owner, ir.Block) else name_of(value.owner.operation)


def _is_weight(value: ir.Value) -> bool:
    while _made_by(value) in MOVES:
        value = value.owner.operands[0]
    return _made_by(value) == "vtensor.literal"
