"""A function's argument and result types, in numpy's terms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from ..failures import numbered
from ..hosts import host_of
from .constants import DTYPES
from .modules import find_ops
from .names import Names
from .state import state_names

if TYPE_CHECKING:
    from torch_mlir import ir

UNSIGNED = "torch_layout.unsigned"
"""The attribute that lists a function's unsigned types, counting its arguments and then its results."""

_DTYPES: dict[str, Any] = {
    **DTYPES,
    "index": np.int64,
    "!torch.bool": np.bool_,
    "!torch.int": np.int64,
    "!torch.float": np.float64,
    "!torch.qint8": np.int8,
    "!torch.quint8": np.uint8,
    "!torch.qint32": np.int32,
}
# The bindings have no class for torch types, so both kinds of tensor are read from their text.
_TORCH_TENSOR = re.compile(r"!torch\.vtensor<\[(.*)\],(.+)>")
_BUILTIN_TENSOR = re.compile(r"tensor<((?:[\d?]+x)*)(.+)>")


@dataclass(frozen=True)
class ValueType:
    shape: tuple[int | None, ...]
    """None stands for a dynamic size."""
    dtype: np.dtype
    is_tensor: bool
    is_signless: bool
    """Lowering drops an integer's sign, so unless that is recorded such a value takes either."""
    name: str = ""

    @classmethod
    def of(cls, mlir_type: ir.Type | str) -> ValueType:
        text = str(mlir_type)
        match = _TORCH_TENSOR.fullmatch(text) or _BUILTIN_TENSOR.fullmatch(text)
        sizes, element = match.groups() if match else ("", text)
        if element not in _DTYPES:
            raise ValueError(f"cannot run a function that takes or returns {text}")
        shape = tuple(None if size == "?" else int(size) for size in re.findall(r"\d+|\?", sizes))
        return cls(shape, np.dtype(_DTYPES[element]), match is not None, element in ("i8", "i16", "i32"))

    def accepts(self, array: np.ndarray) -> bool:
        same_width_integer = array.dtype.kind == "u" and array.itemsize == self.dtype.itemsize
        return (
            (array.dtype == self.dtype or (self.is_signless and same_width_integer))
            and array.ndim == len(self.shape)
            and all(size in (None, given) for size, given in zip(self.shape, array.shape, strict=True))
        )

    def zeros(self, dynamic_size: int) -> np.ndarray:
        return np.zeros([dynamic_size if size is None else size for size in self.shape], self.dtype)

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"

    def __repr__(self) -> str:
        return f"{self.name}: {self}" if self.name else str(self)


@dataclass(frozen=True)
class Signature:
    arguments: tuple[ValueType, ...]
    results: tuple[ValueType, ...]
    states: int = 0
    """How many of the last of each are state."""
    constraints: tuple[str, ...] = ()

    @classmethod
    def of(cls, function: ir.OpView) -> Signature:
        kinds = list(map(ValueType.of, (*function.type.inputs, *function.type.results)))
        if UNSIGNED in function.attributes:
            kinds = [replace(kind, is_signless=False) for kind in kinds]
            for index in function.attributes[UNSIGNED]:
                kinds[index] = replace(kinds[index], dtype=np.dtype(f"u{kinds[index].dtype.itemsize}"))
        count, names = len(function.type.inputs), Names.of(function)
        sides = _named(kinds[:count], names.arguments), _named(kinds[count:], names.results)
        return cls(*sides, len(state_names(function)), tuple(names.constraints))

    @classmethod
    def without_state(cls, function: ir.OpView) -> Signature:
        return cls.of(function).own

    @property
    def own(self) -> Signature:
        """The model's own arguments and results."""
        end = -self.states or None
        return Signature(self.arguments[:end], self.results[:end], 0, self.constraints)

    @property
    def names(self) -> Names:
        arguments, results = ([kind.name for kind in side] for side in (self.arguments, self.results))
        return Names(arguments, results, self.constraints)


def _named(kinds: Sequence[ValueType], names: Sequence[str]) -> tuple[ValueType, ...]:
    return tuple(
        replace(kind, name=name) for kind, name in zip(kinds, chain(names, repeat("")), strict=False)
    )


def record_signs(module: ir.Operation) -> None:
    """Keep in an attribute what a lowering drops from the types."""
    for function in find_ops(module, "func.func"):
        kinds = list(map(str, (*function.opview.type.inputs, *function.opview.type.results)))
        if any(re.search(r"\b(si|qint)(8|16|32)>|\b(ui|quint)\d+>", kind) for kind in kinds):
            unsigned = [index for index, kind in enumerate(kinds) if re.search(r"\b(ui|quint)\d+>", kind)]
            array = host_of(module).ir.DenseI32ArrayAttr
            function.attributes[UNSIGNED] = array.get(unsigned, module.context)


def as_int32(index: int, argument: np.ndarray, names: Sequence[str]) -> np.ndarray:
    narrow = argument.astype(np.int32)
    if not np.array_equal(narrow, argument):
        what = numbered("argument", index, names)
        raise ValueError(f"{what} holds values past int32, which is what the function takes")
    return narrow
