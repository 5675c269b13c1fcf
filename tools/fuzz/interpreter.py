"""The package's interpreter, made strict: it checks each result against its type.

It takes a millisecond where compiling takes a hundred, and it runs the ops that have no lowering.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch_mlir import ir

from torch_mlir_layout.exporter import interpreter
from torch_mlir_layout.exporter.interpreter import KERNEL, TENSOR_TYPE

from . import eager


class IllTyped(Exception):
    """A result does not have the shape that its type gives."""


@dataclass
class _Symbol:
    low: int
    high: int
    size: int | None = None


class Interpreter(interpreter.Interpreter):
    def evaluate(self, name: str, op: ir.Operation, operands: list[Any]) -> Sequence[Any]:
        if name == "symbolic_int":
            return [_Symbol(op.attributes["min_val"].value, op.attributes["max_val"].value)]
        if name == "bind_symbolic_shape":
            _check_binding(operands[0], op.attributes["shape_expressions"].value, operands[1:])
        return super().evaluate(name, op, operands)

    def execute(self, name: str, op: ir.Operation, operands: list[Any]) -> Any:
        if KERNEL.search(name) and operands[0].is_quantized:
            return _integer_kernel(name, operands, op.result.type)
        return eager.execute(name, operands)

    def conform(self, tensor: torch.Tensor, kind: ir.Type) -> torch.Tensor:
        if match := TENSOR_TYPE.fullmatch(str(kind)):
            sizes = match[1].split(",") if match[1] else []
            if len(sizes) != tensor.dim() or any(
                size not in ("?", str(given)) for size, given in zip(sizes, tensor.shape, strict=True)
            ):
                raise IllTyped(f"a result has shape {list(tensor.shape)} but type {kind}")
        return super().conform(tensor, kind)


def _integer_kernel(name: str, operands: list[Any], kind: ir.Type) -> torch.Tensor:
    """The lowerings take a matmul or a convolution of quantized tensors to sum their integers, less zero."""
    left, right, *rest = operands
    centred = [tensor.int_repr().double() - tensor.q_zero_point() for tensor in (left, right)]
    rest = [operand.double() if torch.is_tensor(operand) else operand for operand in rest]
    sums = eager.execute(name, [*centred, *rest]).to(torch.int32)
    if "qint32" in str(kind):
        return torch._make_per_tensor_quantized_tensor(sums, left.q_scale() * right.q_scale(), 0)
    return sums


def _check_binding(tensor: torch.Tensor, shape: ir.AffineMap, symbols: list[_Symbol]) -> None:
    """Each size is a product of symbols and constants. A symbol takes the first size that it is bound to."""
    for expression, size in zip(shape.results, tensor.shape, strict=True):
        names = str(expression).split(" * ")
        factors = [symbols[int(name[1:])] if name[0] == "s" else int(name) for name in names]
        only = factors[0] if len(factors) == 1 else None
        if isinstance(only, _Symbol) and only.size is None and only.low <= size <= only.high:
            only.size = size
        if math.prod(f if isinstance(f, int) else f.size or 0 for f in factors) != size:
            raise IllTyped(f"shape {list(tensor.shape)} is bound to {shape}")
