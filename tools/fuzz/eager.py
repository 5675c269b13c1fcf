"""Runs a torch-dialect op, named without its "torch." prefix, in eager PyTorch."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from torch_mlir_layout import operators

EAGER_ERRORS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError, ZeroDivisionError)
"""What PyTorch raises for arguments that an op does not take."""


@cache
def is_random(name: str) -> bool:
    return torch.Tag.nondeterministic_seeded in operators.overload(name).tags


def execute(name: str, arguments: Sequence[Any]) -> Any:
    """Run an op with value semantics: no result has strides that a later op could tell apart."""
    if is_random(name):
        # The same stream each time makes a random op a function of element positions.
        torch.default_generator.manual_seed(0)
    return _owned(operators.call(name, arguments))


def _owned(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(map(_owned, result))
    if isinstance(result, torch.Tensor) and not result.is_quantized:
        return result.clone(memory_format=torch.contiguous_format)
    return result
