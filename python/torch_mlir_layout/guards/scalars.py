"""Builds arithmetic on sizes, and assertions about them, as torch ops."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from ..hosts import host_of
from ..mlir.builder import Builder
from ..mlir.modules import defining_op, find_ops
from ..mlir.torch_ops import tensor_type

if TYPE_CHECKING:
    from torch_mlir import ir

Int: TypeAlias = "int | ir.Value"
Bool: TypeAlias = "bool | ir.Value"
GUARD = "torch_layout.guard"
"""The attribute of each assertion that this package adds."""
TRACED = "torch_layout.traced_sizes"
"""The attribute of a function whose ops PyTorch has found to fit at all sizes that its guards let pass."""

_ARITHMETIC = {
    "aten.add": int.__add__,
    "aten.sub": int.__sub__,
    "aten.mul": int.__mul__,
    "aten.floordiv": int.__floordiv__,
    "prim.max": max,
    "prim.min": min,
}


class Scalars(Builder):
    """A number that is known already stays Python's, so that a static size costs no op."""

    def value(self, number: Any) -> ir.Value:
        return self.torch_constant(number) if isinstance(number, int | float) else number

    def tensor(self, number: Any, dtype: str) -> ir.Value:
        return self("torch.prim.NumToTensor.Scalar", tensor_type([], dtype), self.value(number))

    def size(self, tensor: ir.Value, dim: int, known: int | None = None) -> Int:
        return self("torch.aten.size.int", "!torch.int", tensor, self.value(dim)) if known is None else known

    def compute(self, name: str, *numbers: Int) -> Int:
        """Folds the op `name`, such as "aten.add", over the numbers."""

        def step(left: Int, right: Int) -> Int:
            if isinstance(left, int) and isinstance(right, int):
                return _ARITHMETIC[name](left, right)  # type: ignore[operator]
            return self(f"torch.{name}.int", "!torch.int", self.value(left), self.value(right))

        return reduce(step, numbers)

    def compare(self, left: Int, name: str, right: Int) -> Bool:
        """`name` is that of the comparison in Python's `operator`, such as "le"."""
        if isinstance(left, int) and isinstance(right, int):
            return getattr(left, f"__{name}__")(right)
        return self(f"torch.aten.{name}.int", "!torch.bool", self.value(left), self.value(right))

    def logic(self, name: str, *conditions: Bool) -> Bool:
        """`name` is "and" or "or"."""

        def step(left: Bool, right: Bool) -> Bool:
            return self(f"torch.aten.__{name}__.bool", "!torch.bool", self.value(left), self.value(right))

        return reduce(step, conditions)

    def require(self, condition: Bool, message: str) -> None:
        if condition is not True:
            bindings, context = host_of(self._location).ir, self._location.context
            attributes = {"message": bindings.StringAttr.get(message, context), GUARD: "unit"}
            self.create("torch.runtime.assert", [], self.value(condition), **attributes)


def drop_guards(module: ir.Operation) -> None:
    """For a lowering that has no assertions."""
    pending = [op for op in find_ops(module, "torch.runtime.assert") if GUARD in op.attributes]
    while pending:
        op = pending.pop()
        producers = dict.fromkeys(filter(None, map(defining_op, op.operands)))
        op.erase()
        pending += [one for one in producers if not any(list(result.uses) for result in one.results)]
