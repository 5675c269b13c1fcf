"""Repairs that keep the op, ONNX's or PyTorch's, and change the dtype in which it computes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from ..guards.bounds import integer
from ..guards.scalars import Scalars
from ..mlir.builder import Builder
from ..mlir.torch_ops import DTYPE_CODES, Op, Tensor, tensor_type

if TYPE_CHECKING:
    from torch_mlir import ir

_GIVE_BOOLEANS = ("eq", "ne", "lt", "le", "gt", "ge", "any", "all")
_READ_HIGH_BITS = (*_GIVE_BOOLEANS[:6], "div", "remainder", "fmod", "maximum", "minimum", "clamp")
# The least value of each, and the number of its values.
_NARROW = {"ui8": (0, 2**8), "si8": (-(2**7), 2**8), "si16": (-(2**15), 2**16)}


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


def bytes_in_int32(op: Op) -> list[ir.Operation]:
    """PyTorch first casts a number, or a tensor of rank 0, to the narrow dtype, so that -1 equals 255."""
    build = Scalars.before(op.operation)
    narrow = next((x for x in op.operands if isinstance(x, Tensor) and x.dtype in _NARROW), None)
    if narrow and op.family in _READ_HIGH_BITS and not op.result.is_float:
        least, count = _NARROW[narrow.dtype]
        for index, operand in enumerate(op.operands):
            if (number := integer(operand)) is not None:
                turns = build.compute("aten.floordiv", build.compute("aten.sub", number, least), count)
                wrapped = build.compute("aten.sub", number, build.compute("aten.mul", turns, count))
                op.operation.operands[index] = build.value(wrapped)
            elif isinstance(operand, Tensor) and operand.is_index and narrow.rank > operand.rank == 0:
                op.operation.operands[index] = cast(build, operand, narrow.dtype)
    return build.created + widened(dict.fromkeys(_NARROW, "si32"), Op(op.operation))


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


def cast(build: Builder, x: Tensor, dtype: str) -> ir.Value:
    if dtype == x.dtype:
        return x.value
    return build("torch.aten.to.dtype", tensor_type(x.shape, dtype), x.value, *_cast_options(build, dtype))


def _cast_operands(build: Builder, op: Op, dtypes: Mapping[str, str], first: int = 0) -> None:
    def changed(x: Tensor) -> ir.Value:
        return cast(build, x, dtypes.get(x.dtype, x.dtype))

    for index, operand in enumerate(op.operands[first:], first):
        if isinstance(operand, Tensor):
            op.operation.operands[index] = changed(operand)
        elif isinstance(operand, list) and operand and all(isinstance(item, Tensor) for item in operand):
            op.operation.operands[index] = build.torch_list("vtensor", map(changed, operand))


def _cast_options(build: Builder, dtype: str) -> list[ir.Value]:
    no, none = build.torch_constant(False), build.torch_constant(None)
    return [build.torch_constant(DTYPE_CODES[dtype]), no, no, none]
