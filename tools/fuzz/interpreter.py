"""Executes torch-dialect IR op by op in eager PyTorch, checking each result against its type.

It takes a millisecond where compiling takes a hundred, and it runs the ops that have no lowering.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch_mlir import ir

from e2e.literals import LiteralReader
from torch_mlir_layout.mlir.modules import public_functions

from . import direct_ops, eager

_TENSOR_TYPE = re.compile(r"!torch\.vtensor<\[(.*)\],(.+)>")
_KERNEL = re.compile(r"aten\.(conv(olution|\dd)|b?mm|matmul)$")
_DTYPES = {name: dtype for dtype, name in eager.DTYPE_NAMES.items()}
_DTYPE_CODES = {code: dtype for dtype, code in eager.DTYPE_CODES.items()}


class InterpreterError(Exception):
    """Eager PyTorch has no such op, or the op refused its operands."""


class IllTyped(Exception):
    """A result does not have the shape that its type gives."""


@dataclass
class _Symbol:
    low: int
    high: int
    size: int | None = None


def to_tensor(array: np.ndarray) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


class Interpreter:
    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._literals = LiteralReader(module)
        self._values: dict[ir.Value, Any] = {}

    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        return self._run_block(public_functions(self._module)[function].entry_block, arguments)

    def _run_block(self, block: ir.Block, arguments: Sequence[Any]) -> list[Any]:
        self._values.update(zip(block.arguments, arguments, strict=True))
        *body, terminator = (op.operation for op in block.operations)
        for op in body:
            name = op.name.removeprefix("torch.")
            try:
                results = self._evaluate(name, op, [self._values[operand] for operand in op.operands])
                for value, result in zip(op.results, results, strict=True):
                    self._values[value] = _conform(result, value.type) if torch.is_tensor(result) else result
            except (*eager.EAGER_ERRORS, AttributeError, KeyError) as error:
                raise InterpreterError(f"{name}: {error}") from None
            except IllTyped as error:
                raise IllTyped(f"{name}: {error}") from None
        return [self._values[operand] for operand in terminator.operands]

    def _evaluate(self, name: str, op: ir.Operation, operands: list[Any]) -> Sequence[Any]:
        match name:
            case "constant.none":
                return [None]
            case "constant.device":
                return [torch.device(op.attributes["value"].value)]
            case "constant.int" | "constant.float" | "constant.number" | "constant.bool" | "constant.str":
                return [op.attributes["value"].value]
            case "vtensor.literal":
                return [to_tensor(self._literals.read(op.attributes["value"]))]
            case "prim.ListConstruct":
                return [operands]
            case "prim.ListUnpack":
                return operands[0]
            case "prim.tolist":
                return [operands[0].tolist()]
            case "prim.If":
                return self._run_block(op.regions[0 if operands[0] else 1].blocks[0], [])
            case "derefine" | "tensor_static_info_cast":
                return operands
            case "aten.__getitem__.t":
                return [operands[0][operands[1]]]
            case "aten.size.int":
                return [operands[0].shape[operands[1]]]
            case "runtime.assert":
                if not operands[0]:
                    raise ValueError(op.attributes["message"].value)
                return []
            case "symbolic_int":
                return [_Symbol(op.attributes["min_val"].value, op.attributes["max_val"].value)]
            case "bind_symbolic_shape":
                _check_binding(operands[0], op.attributes["shape_expressions"].value, operands[1:])
                return []
            case "operator":
                name = op.attributes["name"].value.removeprefix("torch.")
                if name.startswith(direct_ops.PREFIX):
                    return [direct_ops.execute(name, operands)]
        for index, parameter in enumerate(eager.parameters(name)):
            # The stock decomposition of conv2d leaves this empty.
            if parameter.name == "output_padding":
                operands[index] = operands[index] or [0]
            # Ops written in Python do not take a dtype's code for the dtype, as those in C++ do.
            if parameter.name.endswith("dtype") and operands[index] is not None:
                operands[index] = _DTYPE_CODES.get(operands[index], operands[index])
        if _KERNEL.search(name) and operands[0].is_quantized:
            return [_integer_kernel(name, operands, op.results[0].type)]
        result = eager.execute(name, operands)
        return [result] if len(op.results) == 1 else result or []


def _integer_kernel(name: str, operands: list[Any], kind: ir.Type) -> torch.Tensor:
    """The lowerings take a matmul or a convolution of quantized tensors to sum their integers, less zero."""
    left, right, *rest = operands
    centred = [tensor.int_repr().double() - tensor.q_zero_point() for tensor in (left, right)]
    rest = [operand.double() if torch.is_tensor(operand) else operand for operand in rest]
    sums = eager.execute(name, [*centred, *rest]).to(torch.int32)
    if "qint32" in str(kind):
        return torch._make_per_tensor_quantized_tensor(sums, left.q_scale() * right.q_scale(), 0)
    return sums


def _conform(tensor: torch.Tensor, kind: ir.Type) -> torch.Tensor:
    match = _TENSOR_TYPE.fullmatch(str(kind))
    if not match:
        return tensor
    sizes = match[1].split(",") if match[1] else []
    if len(sizes) != tensor.dim() or any(
        size not in ("?", str(given)) for size, given in zip(sizes, tensor.shape, strict=True)
    ):
        raise IllTyped(f"the result has shape {list(tensor.shape)} but type {kind}")
    # The stock decompositions lean on the lowerings, which convert each result to its declared dtype.
    return tensor if tensor.is_quantized else tensor.to(_DTYPES.get(match[2], tensor.dtype))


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
