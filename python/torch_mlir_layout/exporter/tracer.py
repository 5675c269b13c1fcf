"""The interpreter as `torch.export` sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fx.traceback import annotate
from torch_mlir import ir

from ..mlir.locations import place_of
from ..mlir.modules import find_ops, name_of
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
_TAKE_A_TENSOR = ("torch.prim.If", "torch.prim.Loop")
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
            return self._branch(op, operands[0])
        if name == "prim.Loop":
            return self._loop(op, *operands)
        if name == "aten.Bool.Tensor" and all(
            use.owner.name.startswith(_TAKE_A_TENSOR) for use in op.result.uses
        ):
            return [operands[0].reshape(()).bool()]
        return super().evaluate(name, op, operands)

    def _branch(self, op: ir.Operation, condition: Any) -> Sequence[Any]:
        outer = self._read_within(op)
        branches = (partial(self._run_apart, region.blocks[0], outer) for region in op.regions)
        holds = condition if torch.is_tensor(condition) else torch.scalar_tensor(condition, dtype=torch.bool)
        return torch.ops.higher_order.cond(
            holds, *map(_as_function, branches), tuple(map(self.values.get, outer))
        )

    def _loop(self, op: ir.Operation, most: Any, starts: Any, *firsts: Any) -> Sequence[Any]:
        outer = self._read_within(op)

        def step(index: Tensor, _: Tensor, *rest: Any) -> tuple[Any, ...]:
            carried, given = rest[: len(firsts)], rest[len(firsts) + 1 :]
            block, numbers = op.regions[0].blocks[0], [not torch.is_tensor(first) for first in firsts]
            values = [x.item() if is_number else x for x, is_number in zip(carried, numbers, strict=True)]
            count = index.item() if any(block.arguments[0].uses) else None
            return index + 1, *self._run_apart(block, outer, *given, arguments=[count, *values])

        carried = tuple(map(_own_tensor, (0, starts, *firsts)))
        results = torch.ops.higher_order.while_loop(
            lambda index, goes_on, *rest: goes_on & (index < rest[len(firsts)]),
            step,
            carried,
            (_own_tensor(most), *map(self.values.get, outer)),
        )
        return [
            x if torch.is_tensor(first) else x.item() for x, first in zip(results[2:], firsts, strict=True)
        ]

    def _read_within(self, op: ir.Operation) -> list[ir.Value]:
        """The tensors and the dynamic numbers from outside that its regions read."""
        operands = (value for inner in find_ops(op)[:-1] for value in inner.operands)
        found = dict.fromkeys(value for value in operands if value in self.values)
        return [value for value in found if isinstance(self.values[value], Tensor | torch.SymInt)]

    def _run_apart(
        self, block: ir.Block, outer: Sequence[ir.Value], *given: Any, arguments: Sequence[Any] = ()
    ) -> tuple[Any, ...]:
        """PyTorch traces a region with stand-ins for what it reads, and takes no result that is an alias."""
        before = self.values
        self.values = before | dict(zip(outer, given, strict=True))
        try:
            return tuple(map(_own_tensor, self._run_block(block, arguments)))
        finally:
            self.values = before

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


def _own_tensor(value: Any) -> Tensor:
    if torch.is_tensor(value):
        return value.clone(memory_format=torch.contiguous_format)
    return torch.scalar_tensor(
        value, dtype=torch.bool if isinstance(value, bool | torch.SymBool) else torch.int64
    )


def _as_function(call: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch asks for its name."""
    return lambda *given: call(*given)
