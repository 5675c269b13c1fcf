"""PyTorch's own form of the torch dialect's ops and dtypes. An op is named without its "torch." prefix."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Defines the quantized_decomposed ops.
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_INT, TORCH_LAYOUT_TO_INT, TORCH_MEMORY_FORMAT_TO_INT

DTYPE_NAMES = {
    torch.bool: "i1",
    torch.uint8: "ui8",
    **{getattr(torch, f"int{bits}"): f"si{bits}" for bits in (8, 16, 32, 64)},
    torch.bfloat16: "bf16",
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
    torch.qint8: "!torch.qint8",
    torch.quint8: "!torch.quint8",
    torch.qint32: "!torch.qint32",
}
DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
DTYPE_CODES = {**TORCH_DTYPE_TO_INT, torch.qint8: 12, torch.quint8: 13, torch.qint32: 14}

_ENUMS = {
    kind: {code: value for value, code in codes.items()}
    for kind, codes in (
        ("ScalarType", DTYPE_CODES),
        ("Layout", TORCH_LAYOUT_TO_INT),
        ("MemoryFormat", TORCH_MEMORY_FORMAT_TO_INT),
    )
}
# PyTorch's ops on numbers would fix a dynamic size at its example, and Python's do not.
ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "neg")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "__and__", "__or__")},
    "div": operator.truediv,
    "remainder": operator.mod,
    "ceil": math.ceil,
    "sqrt": torch.sym_sqrt,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "__not__": torch.sym_not,
    "Int": lambda number: (
        torch.sym_ite(number, 1, 0) if type(number) is torch.SymBool else torch.sym_int(number)
    ),
    "Float": torch.sym_float,
    "Bool": lambda number: number != 0,
}
NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)


def dtype_of(code: int) -> torch.dtype:
    return _ENUMS["ScalarType"][code]


@cache
def overload(name: str) -> torch._ops.OpOverload:
    namespace, op, *variant = name.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), op), variant[0] if variant else "default")


@cache
def parameters(name: str) -> list[torch.Argument]:
    return list(overload(name)._schema.arguments)


def call(name: str, operands: Sequence[Any]) -> Any:
    positional, keywords = arguments(name, operands)
    return overload(name)(*positional, **keywords)


def arguments(name: str, operands: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The dialect passes every argument by position, and a dtype or a layout as its code."""
    positional, keywords = [], {}
    for parameter, value in zip(parameters(name), operands, strict=True):
        if type(value) is int:
            kind = str(parameter.real_type).removeprefix("Optional[").removesuffix("]")
            value = _ENUMS.get(kind, {}).get(value, value)
        elif parameter.name == "output_padding":
            value = value or [0]  # The stock decomposition of conv2d leaves it empty.
        if parameter.kwarg_only:
            keywords[parameter.name] = value
        else:
            positional.append(value)
    return positional, keywords
