"""Bounds the values of TOSA tensors, by interval arithmetic."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch_mlir import ir

from ..mlir.constants import read_elements


class Bounds(NamedTuple):
    low: float
    high: float

    def within(self, other: "Bounds") -> bool:
        return other.low <= self.low and self.high <= other.high


INT32 = Bounds(-(2**31), 2**31 - 1)
_UNBOUNDED = Bounds(-math.inf, math.inf)
# More than one rounding of the coarsest float can add.
_ROUNDING = 2**-6


def _hull(values: Iterable[float]) -> Bounds:
    listed = list(values)
    return _UNBOUNDED if any(map(math.isnan, listed)) else Bounds(min(listed), max(listed))


def _union(*parts: Bounds) -> Bounds:
    return _hull(end for part in parts for end in part)


def _magnitude(a: Bounds) -> float:
    return max(-a.low, a.high)


def _bitwise(a: Bounds, b: Bounds) -> Bounds:
    reach = 2 ** int(max(_magnitude(a), _magnitude(b))).bit_length()
    return Bounds(0 if min(a.low, b.low) >= 0 else -reach, reach - 1)


_FIRST = slice(1)
_TWO = slice(2)
# For each op, the operands that its values come from, and how.
_RULES: dict[str, tuple[slice, Callable[..., Bounds]]] = {
    **dict.fromkeys(("identity", "reshape", "transpose", "slice", "reverse", "tile"), (_FIRST, _union)),
    **dict.fromkeys(("gather", "reduce_max", "reduce_min"), (_FIRST, _union)),
    # `_apply` has more to say of these.
    **dict.fromkeys(("cast", "floor", "ceil", "clamp", "reduce_sum"), (_FIRST, _union)),
    **dict.fromkeys(("pad", "scatter"), (slice(0, 3, 2), _union)),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), (_TWO, _bitwise)),
    "concat": (slice(None), _union),
    "select": (slice(1, 3), _union),
    "abs": (_FIRST, lambda a: Bounds(0, _magnitude(a))),
    "negate": (_FIRST, lambda a: Bounds(-a.high, -a.low)),
    "intdiv": (_FIRST, lambda a: Bounds(-_magnitude(a), _magnitude(a))),
    "add": (_TWO, lambda a, b: _hull((a.low + b.low, a.high + b.high))),
    "sub": (_TWO, lambda a, b: _hull((a.low - b.high, a.high - b.low))),
    "mul": (_TWO, lambda a, b: _hull(x * y for x in a for y in b)),
    "maximum": (_TWO, lambda a, b: Bounds(max(a.low, b.low), max(a.high, b.high))),
    "minimum": (_TWO, lambda a, b: Bounds(min(a.low, b.low), min(a.high, b.high))),
}


def find_bounds(ops: list[ir.Operation], wanted: set[ir.Value]) -> dict[ir.Value, Bounds]:
    """The bounds of `wanted`, and of what they are computed from. `ops` lists definitions before uses."""
    needed = set(wanted)
    for op in reversed(ops):
        if not needed.isdisjoint(op.results):
            needed.update(_sources(op))
    bounds: dict[ir.Value, Bounds] = {}
    for op in ops:
        if len(op.results) == 1 and op.result in needed:
            found = _apply(op, [bounds.get(source) or _of_type(source) for source in _sources(op)])
            limits = _of_type(op.result)
            if limits == _UNBOUNDED:
                slack = _magnitude(found) * _ROUNDING
                found = _hull((found.low - slack, found.high + slack))
            # Past its type's limits, an integer wraps around.
            bounds[op.result] = found if found.within(limits) else limits
    return bounds


def _sources(op: ir.Operation) -> list[ir.Value]:
    rule = _RULES.get(op.name.removeprefix("tosa."))
    return list(op.operands)[rule[0]] if rule else []


def _apply(op: ir.Operation, sources: list[Bounds]) -> Bounds:
    name = op.name.removeprefix("tosa.")
    if name == "const":
        values = read_elements(op.attributes["values"])
        if values is None or not values.size or values.dtype.kind == "c":
            return _UNBOUNDED
        return _hull((values.min().item(), values.max().item()))
    if name in ("argmax", "reduce_sum"):
        operand = op.operands[0].type
        if not operand.has_static_shape:
            return _UNBOUNDED
        count = operand.shape[op.attributes["axis"].value]
        return Bounds(0, count - 1) if name == "argmax" else _hull(end * count for end in sources[0])
    if name == "clamp":
        low, high = (op.attributes[limit].value for limit in ("min_val", "max_val"))
        return _hull(min(max(end, low), high) for end in sources[0])
    if name in ("cast", "floor", "ceil") and _of_type(op.operands[0]) == _UNBOUNDED:
        return Bounds(sources[0].low - 1, sources[0].high + 1)
    return _RULES[name][1](*sources) if name in _RULES else _UNBOUNDED


def _of_type(value: ir.Value) -> Bounds:
    element = value.type.element_type
    if not isinstance(element, ir.IntegerType):
        return _UNBOUNDED
    if element.width == 1 or element.is_unsigned:
        return Bounds(0, 2**element.width - 1)
    return Bounds(-(2 ** (element.width - 1)), 2 ** (element.width - 1) - 1)
