"""Repairs that keep the op, ONNX's or PyTorch's, and change the dtype in which it computes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from ..mlir.builder import Builder
from ..mlir.torch_ops import Op, Tensor, tensor_type

if TYPE_CHECKING:
    from torch_mlir import ir

# c10::ScalarType
_FIRST_CODES = ("ui8", "si8", "si16", "si32", "si64", "f16", "f32", "f64")
DTYPE_CODES = {name: code for code, name in enumerate(_FIRST_CODES)} | {"i1": 11, "bf16": 15}
_GIVE_BOOLEANS = ("eq", "ne", "lt", "le", "gt", "ge", "any", "all")


def widened(wider: Mapping[str, str], op: Op) -> list[ir.Operation]:
    """Compute in the `wider` dtypes, and cast the results back."""
    operation, operands, results = op.operation, op.operands, op.results
    before, after = Builder.before(operation), Builder.after(operation)
    _cast_operands(before, op, wider)
    # A reduction's last operand may name the dtype of its result.
    if op.has_operand("dtype") and type(operands[-1]) is int and op.result.dtype in wider:
        operation.operands[len(operands) - 1] = before.torch_constant(DTYPE_CODES[wider[op.result.dtype]])
    for result in results:
        dtype = "i1" if op.family in _GIVE_BOOLEANS else wider.get(getattr(result, "dtype", ""))
        if dtype is not None and dtype != result.dtype:
            after.interpose("torch.aten.to.dtype", result.value, *_cast_options(before, result.dtype))
            result.value.set_type(after.type(tensor_type(result.shape, dtype)))
    return [*before.created, *after.created, operation]


in_float32 = partial(widened, {"f16": "f32", "bf16": "f32"})
in_float64 = partial(widened, {"f32": "f64"})
bytes_in_int32 = partial(widened, dict.fromkeys(("ui8", "si8", "si16"), "si32"))


def promoted(op: Op) -> list[ir.Operation]:
    """Cast each operand, but the condition of a `where`, to the dtype of the result."""
    build = Builder.before(op.operation)
    _cast_operands(
        build,
        op,
        dict.fromkeys(DTYPE_CODES.keys() - {op.result.dtype}, op.result.dtype),
        op.family == "where",
    )
    return [*build.created, op.operation]


def _cast_operands(build: Builder, op: Op, dtypes: Mapping[str, str], first: int = 0) -> None:
    def cast(x: Tensor) -> ir.Value:
        if (dtype := dtypes.get(x.dtype)) is None:
            return x.value
        return build(
            "torch.aten.to.dtype", tensor_type(x.shape, dtype), x.value, *_cast_options(build, dtype)
        )

    for index, operand in enumerate(op.operands[first:], first):
        if isinstance(operand, Tensor):
            op.operation.operands[index] = cast(operand)
        elif isinstance(operand, list) and operand and all(isinstance(item, Tensor) for item in operand):
            op.operation.operands[index] = build.torch_list("vtensor", map(cast, operand))


def _cast_options(build: Builder, dtype: str) -> list[ir.Value]:
    no, none = build.torch_constant(False), build.torch_constant(None)
    return [build.torch_constant(DTYPE_CODES[dtype]), no, no, none]
