"""Repairs that keep the op, and change only what it reads. They need no trace, so any operand may be dynamic."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..hosts import host_of
from .ops import Op, Tensor

if TYPE_CHECKING:
    from torch_mlir import ir

# c10::ScalarType
_CODES = {
    "ui8": 0,
    "si8": 1,
    "si16": 2,
    "si32": 3,
    "si64": 4,
    "f16": 5,
    "f32": 6,
    "f64": 7,
    "i1": 11,
    "bf16": 15,
}
_GIVE_BOOLEANS = ("eq", "ne", "lt", "le", "gt", "ge", "any", "all")


class _Editor:
    def __init__(self, op: Op) -> None:
        self._op, self._ir = op.operation, host_of(op.operation).ir
        self.made: list[ir.Operation] = []

    def create(self, name: str, kind: ir.Type | str, operands: list[ir.Value], value: str = "") -> ir.Value:
        with self._op.location, self._ir.InsertionPoint(self._op):
            kind = self._ir.Type.parse(kind) if isinstance(kind, str) else kind
            attributes = {"value": self._ir.Attribute.parse(value)} if value else {}
            self.made.append(
                self._ir.Operation.create(f"torch.{name}", [kind], operands, attributes).operation
            )
        return self.made[-1].result

    def code(self, dtype: str) -> ir.Value:
        return self.create("constant.int", "!torch.int", [], f"{_CODES[dtype]} : i64")

    def type_with(self, tensor: Tensor, dtype: str) -> ir.Type:
        return self._ir.Type.parse(
            str(tensor.value.type).removesuffix(f"{tensor.dtype}>") + f"{dtype}>", self._op.context
        )

    def cast(self, tensor: Tensor, dtype: str) -> ir.Value:
        no, none = (
            self.create("constant.bool", "!torch.bool", [], "false"),
            self.create("constant.none", "!torch.none", []),
        )
        return self.create(
            "aten.to.dtype", self.type_with(tensor, dtype), [tensor.value, self.code(dtype), no, no, none]
        )

    def cast_operands(self, operands: list[Any], dtypes: Mapping[str, str]) -> None:
        def converted(tensor: Tensor) -> ir.Value:
            return self.cast(tensor, dtypes[tensor.dtype]) if tensor.dtype in dtypes else tensor.value

        for index, operand in enumerate(operands):
            if isinstance(operand, Tensor):
                self._op.operands[index] = converted(operand)
            elif isinstance(operand, list) and operand and all(isinstance(item, Tensor) for item in operand):
                self._op.operands[index] = self.create(
                    "prim.ListConstruct", "!torch.list<vtensor>", list(map(converted, operand))
                )


def widened(wider: Mapping[str, str], op: Op) -> list[ir.Operation]:
    """Compute in the `wider` dtypes, and cast the results back."""
    editor, operation = _Editor(op), op.operation
    operands, results = op.operands, op.results
    editor.cast_operands(operands, wider)
    for index, value in enumerate(operation.operands):
        if (
            hasattr(type(operation.opview), "dtype")
            and value == operation.opview.dtype
            and operands[index] == _CODES.get(op.result.dtype)
            and index == len(operands) - 1
        ):
            operation.operands[index] = editor.code(wider.get(op.result.dtype, op.result.dtype))
    last = operation
    for result in results:
        dtype = "i1" if op.family in _GIVE_BOOLEANS else wider.get(getattr(result, "dtype", ""))
        if dtype is None or dtype == result.dtype:
            continue
        narrow = editor.cast(result, result.dtype)
        narrow.owner.move_after(last)
        last = narrow.owner
        result.value.replace_all_uses_except(narrow, last.operation)
        result.value.set_type(editor.type_with(result, dtype))
    return [*editor.made, operation]


def promoted(op: Op) -> list[ir.Operation]:
    """Cast each operand to the dtype of the result."""
    editor = _Editor(op)
    editor.cast_operands(op.operands, {dtype: op.result.dtype for dtype in _CODES.keys() - {op.result.dtype}})
    return [*editor.made, op.operation]


def swapped(op: Op) -> list[ir.Operation]:
    operands = op.operation.operands
    operands[0], operands[1] = operands[1], operands[0]
    return []
