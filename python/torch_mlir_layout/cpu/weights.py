"""Keeps one copy of each weight of a module, however many layers, gathers and functions read it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from .._extension import native
from ..mlir.builder import Builder, replace_op
from ..mlir.constants import DTYPES
from ..mlir.modules import find_ops
from .expressions import Load
from .indices import Index, Size, divide, linearize
from .loops import Loops

_FEWEST_SHARED = 1 << 10


@dataclass(frozen=True)
class Panels:
    """Values of [..., *taps, depth, column], as blocks of columns in the order in which tiles read them."""

    values: np.ndarray
    taps: int
    width: int
    chunk: int
    """All taps of so much depth lie together."""
    kind: str
    array: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, taps: int, width: int, chunk: int, kind: str) -> Panels:
        whole = values.astype(DTYPES[kind], copy=False)
        if missing := -values.shape[-1] % width:
            whole = np.pad(whole, [(0, 0)] * (values.ndim - 1) + [(0, missing)])
        chunk = chunk if taps else values.shape[-2]
        whole = whole.reshape(*values.shape[:-2], -1, chunk, whole.shape[-1] // width, width)
        array = np.ascontiguousarray(whole.transpose(_order(values.ndim, taps))).reshape(-1)
        return cls(values, taps, width, chunk, kind, array)

    def load(self, *indices: Index) -> Load:
        *outer, depth, columns = self.values.shape
        sizes = [*outer, depth // self.chunk, self.chunk, -(-columns // self.width), self.width]
        rows = divide(indices[-2], self.chunk) if self.chunk < depth else (0, indices[-2])
        split, order = (
            [*indices[:-2], *rows, *divide(indices[-1], self.width)],
            _order(len(indices), self.taps),
        )
        address = linearize(
            [split[dim] if sizes[dim] > 1 else 0 for dim in order], [sizes[dim] for dim in order]
        )
        return Load(self.kind, address, self.array)


def _order(rank: int, taps: int) -> list[int]:
    outer = rank - 2 - taps
    return [*range(outer), -2, -4, *range(outer, rank - 2), -3, -1]


class Weights:
    def __init__(self) -> None:
        self._attributes: dict[tuple[str, bytes], ir.Attribute] = {}
        self._panels: dict[tuple[Any, ...], list[Panels]] = {}

    def constant(self, array: np.ndarray, kind: str, build: Builder) -> ir.Value:
        """Equal ones share their bytes."""
        data, tensor = array.view(np.uint8), build.type(f"tensor<{array.size}x{kind}>")
        key = (kind, hashlib.sha256(data).digest())  # type: ignore[arg-type]
        if key not in self._attributes:
            name = f"packed_{len(self._attributes)}"
            self._attributes[key] = ir.DenseResourceElementsAttr.get_from_buffer(
                data, name, tensor, alignment=8
            )
        return build("arith.constant", tensor, value=self._attributes[key])

    def panels_of(self, values: np.ndarray, taps: int) -> Panels | None:
        """Those that an earlier layer has made of the same values."""
        alike = self._panels.get(_key(values, taps), [])
        return next((one for one in alike if np.array_equal(_bits(one.values), _bits(values))), None)

    def keep(self, panels: Panels) -> Panels:
        self._panels.setdefault(_key(panels.values, panels.taps), []).append(panels)
        return panels

    def share_the_rest(self, module: ir.Module) -> None:
        """Of the constants that no nest reads. An embedding is read from the panels of a tied layer."""
        seen: dict[tuple[ir.Type, bytes], ir.Attribute] = {}
        for op in find_ops(module.operation, "arith.constant"):
            kind = op.result.type
            is_large = isinstance(kind, ir.RankedTensorType) and np.prod(kind.shape) >= _FEWEST_SHARED
            if (
                not is_large
                or op.attributes["value"] in self._attributes.values()
                or not (data := native.literal_bytes(op))
            ):
                continue
            reads, name = [use.owner.operation for use in op.result.uses], str(kind.element_type)
            if kind.rank == 2 and name in DTYPES and all(read.name == "tensor.extract" for read in reads):
                table = np.frombuffer(data, DTYPES[name])
                if table.size == np.prod(kind.shape) and (
                    panels := self.panels_of(table.reshape(kind.shape).T, 0)
                ):
                    self._gather_from(panels, op, reads)
                    continue
            op.attributes["value"] = seen.setdefault(
                (kind, hashlib.sha256(data).digest()), op.attributes["value"]
            )

    def _gather_from(self, panels: Panels, table: ir.Operation, reads: Sequence[ir.Operation]) -> None:
        packed = self.constant(panels.array, panels.kind, Builder.before(table))
        for read in reads:
            build = Loops(ir.InsertionPoint(read), read.location)
            row, entry = map(Size, read.operands[1:])
            value = build("tensor.extract", panels.kind, packed, build.index(panels.load(entry, row).index))
            replace_op(
                read,
                value if value.type == read.result.type else build("arith.extf", read.result.type, value),
            )
        table.erase()


def _key(values: np.ndarray, taps: int) -> tuple[Any, ...]:
    return values.shape, values.dtype, taps, values[(0,) * (values.ndim - 1)].tobytes()


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")
