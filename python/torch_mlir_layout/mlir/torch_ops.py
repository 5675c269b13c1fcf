"""Reads a torch-dialect op, or an ONNX op within one, as Python values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..hosts import host_of
from .modules import defining_op, name_of, text_of

if TYPE_CHECKING:
    import numpy as np
    from torch_mlir import ir

# c10::ScalarType
_FIRST_CODES = ("ui8", "si8", "si16", "si32", "si64", "f16", "f32", "f64")
DTYPE_CODES = {name: code for code, name in enumerate(_FIRST_CODES)} | {"i1": 11, "bf16": 15}
_TENSOR = re.compile(r"!torch\.vtensor<\[([\d?,]*)\],([^,]+)>")
_CONSTANTS = {
    "torch.constant.int": int,
    "torch.constant.float": float,
    "torch.constant.bool": bool,
    "torch.constant.str": str,
}
_ONNX = "torch.onnx."
_ELEMENTS = {"vtensor.literal": "value", "onnx.Constant": f"{_ONNX}value"}


class Unreadable(Exception):
    """The rank or the dtype of a tensor is not known."""


@dataclass(frozen=True, eq=False)
class Tensor:
    value: ir.Value
    shape: tuple[int | None, ...]
    dtype: str
    """MLIR's name for it, such as "si64"."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("f", "bf"))

    @property
    def is_half(self) -> bool:
        return self.dtype in ("f16", "bf16")

    @property
    def is_index(self) -> bool:
        return self.dtype in ("si32", "si64")

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    @property
    def producer(self) -> Op | None:
        return Op(op) if (op := defining_op(self.value)) else None

    @property
    def is_constant(self) -> bool:
        return self._elements is not None

    @property
    def is_splat(self) -> bool:
        return getattr(self._elements, "is_splat", False)

    @cached_property
    def constant(self) -> np.ndarray | None:
        from .constants import read_elements  # NumPy would slow the start of the driver.

        return None if self._elements is None else read_elements(self._elements)

    @property
    def _elements(self) -> ir.Attribute | None:
        op = defining_op(self.value)
        name = op and _ELEMENTS.get(name_of(op))
        return op.attributes[name] if op and name and name in op.attributes else None


@dataclass(frozen=True, eq=False)
class RunTime:
    """A number or a list that only a run can tell."""

    value: ir.Value


class Op:
    """`op[i]` is an operand, or None past the last. `op.get` reads an attribute of an ONNX op."""

    def __init__(self, operation: ir.Operation) -> None:
        self.operation, self.name = operation, name_of(operation)

    @property
    def family(self) -> str:
        """The name without its namespace and overload: "add" for "aten.add.Tensor"."""
        return self.name.split(".")[1]

    @cached_property
    def operands(self) -> list[Any]:
        return [read_value(value) for value in self.operation.operands]

    @cached_property
    def results(self) -> list[Any]:
        return [read_value(value) for value in self.operation.results]

    @property
    def result(self) -> Any:
        return self.results[0]

    @property
    def tensors(self) -> list[Tensor]:
        """The tensors among its operands and results, those in lists included."""
        lists = (value if isinstance(value, list) else [value] for value in (*self.operands, *self.results))
        return [item for items in lists for item in items if isinstance(item, Tensor)]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        named = self.operation.attributes
        return {key.removeprefix(_ONNX): _attribute(named[key]) for key in named if key.startswith(_ONNX)}

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def has_operand(self, name: str) -> bool:
        return hasattr(type(self.operation.opview), name)

    def __getitem__(self, index: int) -> Any:
        return self.operands[index] if index < len(self.operands) else None


def tensor_type(shape: Sequence[int | None], dtype: str) -> str:
    return f"!torch.vtensor<[{','.join('?' if size is None else str(size) for size in shape)}],{dtype}>"


def read_value(value: ir.Value) -> Any:
    kind = str(value.type)
    if (match := _TENSOR.fullmatch(kind)) and match[2] != "unk":
        return Tensor(
            value, tuple(None if size == "?" else int(size) for size in match[1].split(",") if size), match[2]
        )
    if re.match(r"!torch\.v?tensor", kind):
        raise Unreadable(f"it has a tensor of the type {kind}")
    if kind == "!torch.none":
        return None
    if op := defining_op(value, *_CONSTANTS):
        return _CONSTANTS[op.name](_attribute(op.attributes["value"]))
    if op := defining_op(value, "torch.prim.ListConstruct"):
        return [read_value(item) for item in op.operands]
    return RunTime(value)


def _attribute(attribute: ir.Attribute) -> Any:
    bindings = host_of(attribute).ir
    if isinstance(attribute, bindings.ArrayAttr):
        return [_attribute(item) for item in attribute]
    if isinstance(attribute, bindings.StringAttr):
        return text_of(attribute)
    return getattr(attribute, "value", attribute)
