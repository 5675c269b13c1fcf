"""The two functions that most activations call, in about half the instructions of IREE's own.

Both are of float32, and within 4e-7 of the true value, relatively. The coefficients are minimax fits.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from .expressions import Constant, Node, apply

# Adding this rounds to an integer, and leaves that in the last bits, with the bias of an exponent less one.
_ROUNDER = 1.5 * 2**23 + 126
_LN_2 = (0.693359375, math.log(2) - 0.693359375)
_EXP = (1, 0.999999707, 0.499991495, 0.166676362, 0.0418979321, 0.0082903143)
_ERF_NUMERATOR = (1.12837915, 0.189667948, 0.0526682333, 0.00373839503, 0.000285063436, 2.06646629e-06)
_ERF_DENOMINATOR = (1, 0.501421623, 0.113819424, 0.0149143746, 0.00115738832, 3.82700136e-05)


def _op(name: str, *operands: Node | float) -> Node:
    return apply(name, *(one if isinstance(one, Node) else Constant("f32", one) for one in operands))


def _clamp(x: Node, low: float, high: float) -> Node:
    return _op("arith.minimumf", _op("arith.maximumf", x, low), high)


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    first, *rest = coefficients
    return _op("math.fma", _polynomial(x, rest), x, first) if rest else Constant("f32", first)


def _exp(x: Node) -> Node:
    """It is 0 below 2e-38. Half the power of two times twice the series overflows just where it should."""
    x = _clamp(x, -87.3, 89.0)
    rounded = _op("math.fma", x, 1 / math.log(2), _ROUNDER)
    whole = _op("arith.subf", rounded, _ROUNDER)
    rest = reduce(lambda left, part: _op("math.fma", whole, -part, left), _LN_2, x)
    bits = apply("arith.shli", apply("arith.bitcast", rounded, to="i32"), Constant("i32", 23))
    return _op(
        "arith.mulf", _polynomial(rest, [2 * one for one in _EXP]), apply("arith.bitcast", bits, to="f32")
    )


def _erf(x: Node) -> Node:
    x = _clamp(x, -4.0, 4.0)
    square = _op("arith.mulf", x, x)
    numerator = _op("arith.mulf", x, _polynomial(square, _ERF_NUMERATOR))
    return _clamp(_op("arith.divf", numerator, _polynomial(square, _ERF_DENOMINATOR)), -1.0, 1.0)


APPROXIMATIONS: dict[str, Callable[[Node], Node]] = {"math.exp": _exp, "math.erf": _erf}
