"""Keeps a subnormal number that a model adds so that a logarithm or a quotient stays finite.

Each op on the way from the number to one that tells it from 0 computes in float64, where it is normal.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...guards.bounds import MOVES
from ...guards.scalars import Scalars
from ...hosts import host_of
from ...mlir.torch_ops import Op, Tensor, tensor_type
from ..widening import cast, widened

if TYPE_CHECKING:
    from torch_mlir import ir

_LEAST_NORMAL, _LEAST = 2.0**-126, {"f32": 2.0**-149, "bf16": 2.0**-133}
_TELL_IT_FROM_ZERO = ("log", "log2", "log10", "logit", "div", "reciprocal", "sqrt", "rsqrt", "pow")
_PASS_IT_ON = (*MOVES, "slice", "to", "add", "mul", "div", "sum", "abs", "clamp", "maximum", "where")
_MOST_FOLLOWED = 6
_NARROWS_A_FLOOR = "torch_layout.narrows_a_floor"


def loses_a_floor(op: Op) -> bool:
    if op.family not in (*_TELL_IT_FROM_ZERO, *_PASS_IT_ON):
        return False
    return bool(_subnormals_of(op) or any(map(_is_narrowed_floor, op.operands))) and _is_told_from_zero(op)


def _is_told_from_zero(op: Op, depth: int = _MOST_FOLLOWED) -> bool:
    if op.family in _TELL_IT_FROM_ZERO:
        return True
    if not depth or op.family not in _PASS_IT_ON or not getattr(op.result, "is_float", False):
        return False
    readers = (Op(use.owner.operation) for use in op.result.value.uses)
    return any(_is_told_from_zero(reader, depth - 1) for reader in readers)


def _subnormals_of(op: Op) -> dict[int, float]:
    """Each operand that is a subnormal number, by its place and as the result's dtype holds it."""
    if (least := _LEAST.get(getattr(op.result, "dtype", ""))) is None:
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


def _is_narrowed_floor(operand: Any) -> bool:
    producer = operand.producer if isinstance(operand, Tensor) else None
    return producer is not None and _NARROWS_A_FLOOR in producer.operation.attributes


def _with_its_subnormals(build: Scalars, narrow: Tensor) -> ir.Value:
    """The values that PyTorch's tensor holds, in float64. It has rounded, and may have overflowed."""
    wide = narrow.value.owner.operands[0]
    least, bound = map(build.torch_constant, (_LEAST[narrow.dtype], _LEAST_NORMAL))

    def aten(name: str, *operands: ir.Value) -> ir.Value:
        return build(f"torch.aten.{name}", wide.type, *operands)

    rounded = aten("mul.Scalar", aten("round", aten("div.Scalar", wide, least)), least)
    is_small = build("torch.aten.lt.Scalar", tensor_type(narrow.shape, "i1"), aten("abs", wide), bound)
    return aten("where.self", is_small, rounded, cast(build, narrow, "f64"))


def in_float64(op: Op) -> list[ir.Operation]:
    build, operation = Scalars.before(op.operation), op.operation
    # A cast in the call would read the number as 0.
    for index, subnormal in _subnormals_of(op).items():
        number = subnormal * (1 + 2.0**-40)  # LLVM narrows an op again if float32 holds its constant.
        exact = build.torch_constant(number)
        if isinstance(operand := op[index], Tensor):
            kind, sizes = tensor_type(operand.shape, "f64"), build.torch_ints([1] * operand.rank)
            exact = build("torch.aten.view", kind, build.tensor(number, "f64"), sizes)
        operation.operands[index] = exact
    for index, operand in enumerate(op.operands):
        if _is_narrowed_floor(operand):
            operation.operands[index] = _with_its_subnormals(build, operand)
    created = [] if op.family == "to" else widened(dict.fromkeys(_LEAST, "f64"), Op(operation))
    if op.family in _PASS_IT_ON and op.result.dtype in _LEAST:
        narrowing = next(iter(op.result.value.uses)).owner if created else operation
        narrowing.attributes[_NARROWS_A_FLOOR] = host_of(operation).ir.UnitAttr.get(operation.context)
    return created
