"""The interpreter as `torch.export` sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.traceback import annotate
from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import name_of
from .equivalents import EQUIVALENTS
from .interpreter import KERNEL, Interpreter
from .quantized import QUANTIZED_EQUIVALENTS, Quantized

LAYER = "torch_layout.layer"
MOVES = {
    *("aten.permute", "aten.t", "aten.transpose.int", "aten.view", "aten.reshape", "aten._unsafe_view"),
    *("aten.unsqueeze", "aten.squeeze.dim", "aten.flatten.using_ints", "aten.unflatten.int"),
    *("aten.slice.Tensor", "aten.flip", "prims.collapse", "prims.split_dim"),
}
_EQUIVALENTS = {**EQUIVALENTS, **QUANTIZED_EQUIVALENTS}
_COPIES = ("aten.clone", "aten.contiguous", "aten.lift_fresh_copy")


class Tracer(Interpreter):
    def __init__(self, module: ir.Module, known: Mapping[ir.Value, Any]) -> None:
        super().__init__(module)
        self._known = known
        self.values.update(known)

    def run(self, op: ir.Operation) -> None:
        if not (op.results and op.results[0] in self._known):
            with annotate({LAYER: place_of(str(op.location)).layer}):
                super().run(op)

    def evaluate(self, name: str, op: ir.Operation, operands: list[Any]) -> Sequence[Any]:
        if name in _COPIES and not any(
            name_of(use.owner.operation) == "func.return" for use in op.result.uses
        ):
            return operands[:1]
        if name == "prim.If" and not isinstance(operands[0], bool):
            raise ValueError("its condition is known only at run time")
        return super().evaluate(name, op, operands)

    def execute(self, name: str, op: ir.Operation, operands: list[Any]) -> Any:
        if operands and isinstance(first := operands[0], Quantized) and name not in QUANTIZED_EQUIVALENTS:
            if KERNEL.search(name):
                return self._integer_kernel(name, op, *operands)
            if name not in MOVES or first.axis is not None:
                raise ValueError("torch.export takes no quantized tensors")
            return replace(first, integers=self.execute(name, op, [first.integers, *operands[1:]]))
        return _EQUIVALENTS[name](*operands) if name in _EQUIVALENTS else super().execute(name, op, operands)

    def _integer_kernel(
        self, name: str, op: ir.Operation, left: Quantized, right: Quantized, *rest: Any
    ) -> Any:
        others = (item.double() if torch.is_tensor(item) else item for item in rest)
        sums = self.execute(name, op, [left.centred(), right.centred(), *others]).to(torch.int32)
        return Quantized(sums, left.scale * right.scale, 0) if "qint32" in str(op.result.type) else sums
