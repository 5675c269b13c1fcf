"""Keeps a subnormal number that a model adds so that a logarithm or a quotient stays finite."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...guards.scalars import Scalars
from ...mlir.modules import name_of
from ...mlir.torch_ops import Op, Tensor, tensor_type
from ..widening import widened

if TYPE_CHECKING:
    from torch_mlir import ir

_LEAST_NORMAL, _LEAST = 2.0**-126, {"f32": 2.0**-149, "bf16": 2.0**-133}
_TELL_IT_FROM_ZERO = ("log", "log2", "log10", "div", "reciprocal", "sqrt", "rsqrt", "pow")


def subnormals_of(op: Op) -> dict[int, float]:
    """Each operand that is a subnormal number, by its place and as the result's dtype holds it."""
    if (least := _LEAST.get(op.result.dtype)) is None:
        return {}
    small = {at: x for at, x in enumerate(map(_number, op.operands)) if abs(x) < _LEAST_NORMAL}
    return {at: round(x / least) * least for at, x in small.items() if round(x / least)}


def _number(operand: Any) -> float:
    if not isinstance(operand, Tensor):
        return operand if isinstance(operand, float) else 0
    if operand.dtype not in ("f64", *_LEAST) or not set(operand.shape) <= {1}:
        return 0
    if (source := operand.producer) and source.name in ("prim.NumToTensor.Scalar", "aten.to.dtype"):
        return _number(source[0])
    return 0 if operand.constant is None else float(operand.constant.item())


def readers_of(op: Op) -> list[ir.Operation]:
    users = dict.fromkeys(use.owner.operation for use in op.result.value.uses)
    return [user for user in users if name_of(user).split(".")[1] in _TELL_IT_FROM_ZERO]


def with_its_readers_in_float64(op: Op) -> list[ir.Operation]:
    build, readers, wide = Scalars.before(op.operation), readers_of(op), op.result.value
    # A cast in the call would read the number as 0.
    for index, number in subnormals_of(op).items():
        exact = build.torch_constant(number)
        if isinstance(operand := op[index], Tensor):
            kind, sizes = tensor_type(operand.shape, "f64"), build.torch_ints([1] * operand.rank)
            exact = build("torch.aten.view", kind, build.tensor(number, "f64"), sizes)
        op.operation.operands[index] = exact
    wider = dict.fromkeys(_LEAST, "f64")
    places = [[x == wide for x in reader.operands] for reader in readers]
    created = widened(wider, Op(op.operation))
    for reader, reads_it in zip(readers, places, strict=True):
        created += widened(wider, Op(reader))
        for index in (index for index, holds in enumerate(reads_it) if holds):
            reader.operands[index] = wide
    return created
