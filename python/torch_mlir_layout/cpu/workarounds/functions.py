"""Mends the functions whose expansions in IREE hold only for ordinary arguments."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeAlias

from iree.compiler import ir

from ...mlir.builder import Builder, replace_op
from ...mlir.modules import defining_op

# The first bits of 1 / (2 * pi), in pieces whose products with a float32 are exact, and then the rest.
_TURN_BITS, _PIECE = 0x28BE60DB9391054A7F09D5F47D4D377036D8A5664F10E410, 29
_TURNS = (
    *((_TURN_BITS >> (192 - _PIECE * i)) % 2**_PIECE / 2 ** (_PIECE * i) for i in range(1, 5)),
    _TURN_BITS % 2 ** (192 - 4 * _PIECE) / 2**192,
)
# Below this IREE's own reduction of an angle is good, and above the next a square adds nothing to 1.
_SMALL_ANGLE, _LARGE = 32.0, 1e9
# IREE multiplies these out, or takes a root, as PyTorch does.
_PLAIN_EXPONENTS = (0, 0.5, -0.5, 1, -1, 2, -2, 3)
# They reach each power of 2 that a float32 holds.
_EXPONENT_BITS = 8
_PREDICATES = {"==": 1, ">": 2, "<": 4}

Number: TypeAlias = ir.Value | float


@dataclass(frozen=True)
class _Scalars:
    """Builds ops on floats of one type."""

    build: Builder
    kind: ir.Type

    def __call__(self, name: str, *operands: Number) -> ir.Value:
        dialect = "arith" if name in ("addf", "subf", "mulf", "divf") else "math"
        return self.build(f"{dialect}.{name}", self.kind, *map(self.value, operands))

    def value(self, number: Number) -> ir.Value:
        if isinstance(number, ir.Value):
            return number
        return self.build("arith.constant", self.kind, value=ir.FloatAttr.get(self.kind, number))

    def where(self, left: Number, relation: str, right: Number, then: Number, otherwise: Number) -> ir.Value:
        predicate = f"{_PREDICATES[relation]} : i64"
        holds = self.build("arith.cmpf", "i1", self.value(left), self.value(right), predicate=predicate)
        return self.build("arith.select", self.kind, holds, self.value(then), self.value(otherwise))


def _by_squaring(f: _Scalars, size: Number, y: ir.Value, otherwise: ir.Value) -> ir.Value:
    """The power, if `y` is small and whole. An exponential would give 15.999999 for 2**4, and a cast 15."""
    wide, rest, base = _Scalars(f.build, f.build.type("f64")), f("absf", y), f.value(size)
    square = base if f.kind == wide.kind else f.build("arith.extf", wide.kind, base)
    product: Number = 1.0
    for _ in range(_EXPONENT_BITS):
        half = f("floor", f("mulf", rest, 0.5))
        product = wide.where(rest, ">", f("addf", half, half), wide("mulf", product, square), product)
        rest, square = half, wide("mulf", square, square)
    power = wide.where(y, "<", f.value(0), wide("divf", 1, product), product)
    power = power if f.kind == wide.kind else f.build("arith.truncf", f.kind, power)
    return f.where(f("floor", y), "==", y, f.where(rest, "==", 0, power, otherwise), otherwise)


def _logarithm(base: int, f: _Scalars, x: ir.Value) -> ir.Value:
    """It is whole for a power of the base."""
    near = f("mulf", f("log", x), 1 / math.log(base))
    whole = f("floor", f("addf", near, 0.5))
    return f.where(_by_squaring(f, base, whole, f.value(math.nan)), "==", x, whole, near)


def _power(f: _Scalars, x: ir.Value, y: ir.Value) -> ir.Value:
    size, half = f("absf", x), f("mulf", y, 0.5)
    plain = f.where(size, "==", 1, f.where(y, "==", y, 1, y), _by_squaring(f, size, y, f("powf", size, y)))
    whole = f.where(f("floor", half), "==", half, plain, f("copysign", plain, x))
    broken = f.where(x, "<", 0, f.where(size, "==", math.inf, plain, math.nan), plain)
    return f.where(y, "==", 0, 1, f.where(x, "==", 1, 1, f.where(f("floor", y), "==", y, whole, broken)))


def _atan2(f: _Scalars, y: ir.Value, x: ir.Value) -> ir.Value:
    rise, run = f("absf", y), f("absf", x)
    slope = f.where(rise, "==", run, f.where(run, "==", 0, 0, 1), f("divf", rise, run))
    angle = f("atan", slope)
    return f("copysign", f.where(f("copysign", 1, x), "<", 0, f("subf", math.pi, angle), angle), y)


def _asinh(f: _Scalars, x: ir.Value) -> ir.Value:
    size, square = f("absf", x), f("mulf", x, x)
    rest = f("divf", square, f("addf", 1, f("sqrt", f("addf", 1, square))))
    large = f("addf", f("log", size), math.log(2))
    return f("copysign", f.where(size, ">", _LARGE, large, f("log1p", f("addf", size, rest))), x)


def _acosh(f: _Scalars, x: ir.Value) -> ir.Value:
    large = f("addf", f("log", x), math.log(2))
    return f.where(x, "<", 1, math.nan, f.where(x, ">", _LARGE, large, f("acosh", x)))


def _of_an_angle(name: str, f: _Scalars, x: ir.Value) -> ir.Value:
    if str(f.kind) != "f32":
        return f(name, x)
    wide = _Scalars(f.build, f.build.type("f64"))
    exact = f.build("arith.extf", wide.kind, x)

    def add_fraction(total: Number, turns: float) -> ir.Value:
        product = wide("mulf", exact, turns)
        return wide("addf", total, wide("subf", product, wide("floor", product)))

    turns = reduce(add_fraction, _TURNS, 0.0)
    turns = wide("subf", turns, wide("floor", wide("addf", turns, 0.5)))
    angle = f.build("arith.truncf", f.kind, wide("mulf", turns, math.tau))
    return f(name, f.where(f("absf", x), "<", _SMALL_ANGLE, x, angle))


def _as_it_is(name: str, f: _Scalars, x: ir.Value) -> ir.Value:
    return f(name, x)


_FUNCTIONS: dict[str, Callable[..., ir.Value]] = {
    "math.powf": _power,
    "math.atan2": _atan2,
    "math.asinh": _asinh,
    "math.acosh": _acosh,
    "math.exp2": lambda f, y: _by_squaring(f, 2, y, f("exp2", y)),
    **{f"math.log{base}": partial(_logarithm, base) for base in (2, 10)},
    **{f"math.{name}": partial(_of_an_angle, name) for name in ("sin", "cos", "tan")},
    # These only lose digits, if their expansions are left to run in half precision.
    **{f"math.{name}": partial(_as_it_is, name) for name in ("asin", "acos", "atanh", "sinh", "cosh")},
}


def mend_function(op: ir.Operation) -> None:
    if op.name not in _FUNCTIONS or not op.parent.name.startswith("linalg."):
        return
    exponent = op.name == "math.powf" and defining_op(op.operands[1], "arith.constant")
    if exponent and exponent.attributes["value"].value in _PLAIN_EXPONENTS:
        return
    build, kind = Builder.before(op), op.result.type
    is_half = kind.width < 32
    f = _Scalars(build, build.type("f32") if is_half else kind)
    result = _FUNCTIONS[op.name](f, *(build("arith.extf", f.kind, x) if is_half else x for x in op.operands))
    replace_op(op, build("arith.truncf", kind, result) if is_half else result)
