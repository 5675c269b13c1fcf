"""Finds an op's recipe, and derives one from the schema where none is written."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch

from torch_mlir_layout import operators

from ..builder import Builder
from ..program import Value

Call = Callable[[Builder, str, Value], list[Value]]

Crossing = Literal["layout", "reshape", "permute", "channels", "weights", "matmul"]
"""What the op should let through or take in.

layout: any order of its dims. reshape: the same, if the reshape is undone. permute: it cancels its
inverse. channels: a channel shuffle passes. weights: one goes into a constant. matmul: a transpose does.
"""

_FLAGS = {"keepdim", "descending", "largest", "unbiased"}


@dataclass(frozen=True)
class Recipe:
    call: Call
    """Appends the op, applied to the given value, and returns its results."""
    crossing: Crossing = "layout"
    rank: Callable[[str], int | None] = lambda _: None
    """The one rank that the op of this name takes, if it takes only one."""


_RECIPES: dict[str, Recipe] = {}


def recipe(
    names: str, crossing: Crossing = "layout", rank: int | Callable[[str], int] | None = None
) -> Callable[[Call], Call]:
    """Register a call for each of the ops named. The namespace is aten unless a name gives one after "::"."""

    def register(call: Call) -> Call:
        for name in names.split():
            key = name.replace("::", ".").lstrip(".") if "::" in name else f"aten.{name}"
            _RECIPES[key] = Recipe(call, crossing, rank if callable(rank) else lambda _: rank)
        return call

    return register


def recipe_for(op: str) -> Recipe:
    return _RECIPES.get(op, Recipe(from_schema))


def from_schema(b: Builder, op: str, x: Value, /, **given: Any) -> list[Value]:
    """Pass `x` as the first tensor, and draw what the names and types of the other parameters call for."""
    drawn: dict[str, Any] = {}
    subject_placed = False
    for parameter in operators.parameters(op):
        name, kind = parameter.name, str(parameter.type)
        optional = kind.startswith("Optional[")
        kind = kind[9:-1] if optional else kind
        if name in given:
            subject_placed |= kind == "Tensor" and not subject_placed
        elif kind == "Tensor" and name in ("condition", "mask") and op != "aten.where.Scalar":
            drawn[name] = b.broadcastable(x, torch.bool)
        elif kind == "Tensor" and not subject_placed:
            drawn[name], subject_placed = x, True
        elif kind == "Tensor":
            drawn[name] = None if optional and b.chance(0.3) else b.broadcastable(x)
        elif name in ("dim", "dims") and optional and b.wild and b.chance(0.15):
            drawn[name] = None
        elif name in ("dim", "dims"):
            drawn[name] = b.axis(x.rank) if kind == "int" else b.axes(x.rank)
        elif name in _FLAGS:
            drawn[name] = b.chance(0.5)
        elif name == "rounding_mode":
            drawn[name] = b.random.choice(("floor", "trunc", None))
        elif name == "correction":
            drawn[name] = 0
        elif kind in ("number", "float") and parameter.default_value is None:
            drawn[name] = None if optional and b.chance(0.3) else b.scalar(x)
        elif name == "alpha" and b.chance(0.3):
            drawn[name] = 2
        elif kind in ("int", "bool") and not optional and not parameter.has_default_value():
            drawn[name] = 1 if kind == "int" else False
    return b.call(op, **drawn, **given)
