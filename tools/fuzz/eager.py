"""Runs a torch-dialect op, named without its "torch." prefix, in eager PyTorch."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import torch.ao.quantization.fx._decomposed  # Defines the quantized_decomposed ops.
from torch_mlir.extras.fx_importer import TORCH_DTYPE_TO_INT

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
DTYPE_CODES = {**TORCH_DTYPE_TO_INT, torch.qint8: 12, torch.quint8: 13, torch.qint32: 14}

EAGER_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError, ZeroDivisionError)
"""What PyTorch raises for arguments that an op does not take."""


@cache
def overload(name: str) -> torch._ops.OpOverload:
    namespace, op, *variant = name.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), op), variant[0] if variant else "default")


@cache
def parameters(name: str) -> list[torch.Argument]:
    return overload(name)._schema.arguments


@cache
def is_random(name: str) -> bool:
    return torch.Tag.nondeterministic_seeded in overload(name).tags


def execute(name: str, arguments: Sequence[Any]) -> Any:
    """Run an op with value semantics: no result has strides that a later op could tell apart."""
    if is_random(name):
        # The same stream each time makes a random op a function of element positions.
        torch.default_generator.manual_seed(0)
    named = dict(zip(parameters(name), arguments, strict=True))
    positional = [value for parameter, value in named.items() if not parameter.kwarg_only]
    keywords = {parameter.name: value for parameter, value in named.items() if parameter.kwarg_only}
    return _owned(overload(name)(*positional, **keywords))


def _owned(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(map(_owned, result))
    if isinstance(result, torch.Tensor) and not result.is_quantized:
        return result.clone(memory_format=torch.contiguous_format)
    return result
