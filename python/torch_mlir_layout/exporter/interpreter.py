"""Reads torch-dialect IR as PyTorch, op by op. That runs it, or under a tracer records it."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch_mlir import ir

from .. import operators
from .._extension import native
from ..failures import first_line
from ..mlir.locations import place_of
from ..mlir.modules import name_of, text_of

TENSOR_TYPE = re.compile(r"!torch\.vtensor<\[(.*)\],(.+)>")
KERNEL = re.compile(r"aten\.(conv(olution|\dd)|b?mm|matmul)$")
_ERRORS = (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class InterpreterError(Exception):
    """PyTorch has no such op, or the op refused its operands."""


def read_literal(op: ir.Operation) -> torch.Tensor:
    kind = op.attributes["value"].type
    name = str(kind.element_type)
    dtype = operators.DTYPES.get(name) or operators.DTYPES.get(f"s{name}")
    if dtype is None or (content := native.literal_bytes(op)) is None:
        raise ValueError(f"its values, of {name}, are missing or cannot be read")
    return (torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)).view(
        kind.shape
    )


class Interpreter:
    def __init__(self, module: ir.Module) -> None:
        self._module = module  # Its ops live no longer than it does.
        self._functions = {
            text_of(op.sym_name): op for op in module.body.operations if op.operation.name == "func.func"
        }
        self.values: dict[ir.Value, Any] = {}

    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        return self._run_block(self._functions[function].entry_block, arguments)

    def _run_block(self, block: ir.Block, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.arguments, arguments, strict=True))
        *body, terminator = (op.operation for op in block.operations)
        for op in body:
            try:
                self.run(op)
            except _ERRORS as error:
                place = place_of(str(op.location)).clause
                raise InterpreterError(f"{name_of(op)}{place}: {first_line(error)}") from error
        return [self.values[operand] for operand in terminator.operands]

    def run(self, op: ir.Operation) -> None:
        results = self.evaluate(name_of(op), op, [self.values[operand] for operand in op.operands])
        for value, result in zip(op.results, results, strict=True):
            self.values[value] = self.conform(result, value.type) if torch.is_tensor(result) else result

    def conform(self, tensor: torch.Tensor, kind: ir.Type) -> torch.Tensor:
        """The stock decompositions lean on the lowerings, which convert each result to its declared dtype."""
        match = TENSOR_TYPE.fullmatch(str(kind))
        dtype = operators.DTYPES.get(match[2]) if match and not tensor.is_quantized else None
        return tensor if dtype in (None, tensor.dtype) else tensor.to(dtype)

    def evaluate(self, name: str, op: ir.Operation, operands: list[Any]) -> Sequence[Any]:
        match name:
            case "constant.none":
                return [None]
            case "constant.device":
                return [torch.device(op.attributes["value"].value)]
            case "constant.int" | "constant.float" | "constant.number" | "constant.bool" | "constant.str":
                return [op.attributes["value"].value]
            case "vtensor.literal":
                return [read_literal(op)]
            case "prim.ListConstruct":
                return [operands]
            case "prim.ListUnpack":
                return list(operands[0])
            case "prim.tolist":
                return [operands[0].tolist()]
            case "prim.If":
                return self._run_block(op.regions[0 if operands[0] else 1].blocks[0], [])
            case "func.call":
                return self.call(op.attributes["callee"].value, operands)
            case "derefine" | "tensor_static_info_cast":
                return operands
            case "aten.__getitem__.t":
                return [operands[0][operands[1]]]
            case "aten.len.t":
                return [len(operands[0])]
            case "aten.size":
                return [list(operands[0].shape)]
            case "aten.size.int":
                return [operands[0].shape[operands[1]]]
            case "aten.numel":
                return [operands[0].numel()]
            case "runtime.assert":
                torch._check(operands[0], lambda: op.attributes["message"].value)
                return []
            case "symbolic_int" | "bind_symbolic_shape":
                return [None] * len(op.results)
        on_numbers = operators.ON_NUMBERS.get(name.split(".")[1] if "." in name else "")
        if on_numbers and all(isinstance(operand, operators.NUMBERS) for operand in operands):
            return [on_numbers(*operands)]
        result = self.execute(name, op, operands)
        return [result] if len(op.results) == 1 else result or []

    def execute(self, name: str, op: ir.Operation, operands: list[Any]) -> Any:
        """Runs an op that PyTorch has too."""
        try:
            operators.overload(name)
        except (AttributeError, ValueError):
            raise ValueError("PyTorch has no such op") from None
        return operators.call(name, operands)
