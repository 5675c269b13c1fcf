"""All that a caller has to know of a function, and the text in which a .vmfb file keeps that.

IREE itself keeps neither the signs of integers nor the first values of state.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ..mlir.modules import new_context
from ..mlir.signature import Signature, ValueType
from ..mlir.state import first_state, state_layouts

if TYPE_CHECKING:
    from torch_mlir import ir

DECLARATION, IREES_DECLARATION = "torch_layout.declaration", "iree.abi.declaration"
"""These are among a function's reflection attributes."""
_VERSION = 2


@dataclass(frozen=True)
class Declaration:
    signature: Signature
    """With its state."""
    first_state: Mapping[str, np.ndarray] = field(default_factory=dict)
    state_layouts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    only_read: Sequence[int] = ()
    """The arguments that IREE is sure not to write to."""
    is_reentrant: bool = False
    """Whether the module keeps nothing from call to call, so that calls can run at once."""

    @classmethod
    def of(cls, function: ir.OpView) -> Declaration:
        return cls(Signature.of(function), first_state(function), state_layouts(function))

    def to_text(self) -> str:
        def described(kind: ValueType) -> dict[str, object]:
            return {**vars(kind), "dtype": kind.dtype.name}

        return json.dumps(
            {
                "version": _VERSION,
                "arguments": list(map(described, self.signature.arguments)),
                "results": list(map(described, self.signature.results)),
                "constraints": self.signature.constraints,
                "state": {
                    name: {**_packed(values), "order": self.state_layouts[name]}
                    for name, values in self.first_state.items()
                },
                "only_read": self.only_read,
                "is_reentrant": self.is_reentrant,
            }
        )

    @classmethod
    def from_reflection(cls, notes: Mapping[str, str]) -> Declaration:
        text = notes.get(DECLARATION, "")
        if not text.startswith("{"):
            return _from_version_1(zlib.decompress(base64.b64decode(text)) if text else b"", notes)
        table = json.loads(text)
        if table["version"] != _VERSION:
            raise ValueError(
                f"its declaration has the version {table['version']}, which needs a later release"
            )
        arguments, results = (
            tuple(
                ValueType(**{**one, "shape": tuple(one["shape"]), "dtype": np.dtype(one["dtype"])})
                for one in table[side]
            )
            for side in ("arguments", "results")
        )
        state = table["state"]
        return cls(
            Signature(arguments, results, len(state), tuple(table["constraints"])),
            {name: _unpacked(entry) for name, entry in state.items()},
            {name: entry["order"] for name, entry in state.items()},
            table["only_read"],
            table["is_reentrant"],
        )


def irees_entries(declaration: str) -> list[list[tuple[str, str, str]]]:
    """The name, the type and the attributes of each argument, and then of each result."""
    return [
        re.findall(r"%([^\s:]+): ([^\s,)]+)([^%]*)", side) for side in declaration.partition(") -> ")[::2]
    ]


def _from_version_1(bytecode: bytes, notes: Mapping[str, str]) -> Declaration:
    """That is a function's declaration as MLIR. A file straight from iree-compile has none."""
    # Unless it has state or torch's own types, it says no more than IREE does.
    if b"torch" in bytecode:
        try:
            from torch_mlir import ir
        except ImportError:
            raise ValueError("its declaration has the version 1, which only torch-mlir reads") from None
        try:
            module = ir.Module.parse(bytecode, new_context())
        except ir.MLIRError as error:
            raise ValueError(str(error)) from None
        return Declaration.of(module.body.operations[0])
    arguments, results = (
        tuple(
            replace(ValueType.of(kind), name="" if re.fullmatch(r"(in|out)put\d+", name) else name)
            for name, kind, _ in side
        )
        for side in irees_entries(notes[IREES_DECLARATION])
    )
    return Declaration(Signature(arguments, results))


def _packed(values: np.ndarray) -> dict[str, object]:
    data = values.tobytes()
    text = base64.b64encode(zlib.compress(data)).decode() if data.strip(b"\0") else None
    return {"dtype": values.dtype.name, "shape": values.shape, "bytes": text}


def _unpacked(entry: Mapping[str, object]) -> np.ndarray:
    dtype, shape = np.dtype(str(entry["dtype"])), tuple(entry["shape"])  # type: ignore[arg-type, var-annotated]
    if entry["bytes"] is None:
        return np.zeros(shape, dtype)
    return np.frombuffer(zlib.decompress(base64.b64decode(str(entry["bytes"]))), dtype).reshape(shape)
