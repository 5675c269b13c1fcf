"""Arithmetic on tensors of int32 that stand for real numbers, with a bound on each value and on its error."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from torch_mlir import ir

from ...quantized.qparams import QParams
from .ops import LIMIT, NeedsFloats, Ops
from .tables import BYTES, Table

# Values get this many steps, which leaves room for their roundings.
_STEPS = LIMIT // 2
_FEW_TERMS = 32


@dataclass(frozen=True)
class Fixed:
    integers: ir.Value
    scale: float
    low: float
    high: float
    error: float = 0
    zero_point: int | None = None
    """It is given while the integers are still bytes."""

    @property
    def bound(self) -> float:
        return max(-self.low, self.high, self.scale)


def constant(build: Ops, values: np.ndarray, scale: float = 0) -> Fixed:
    if not np.isfinite(values).all():
        raise NeedsFloats
    low, high = float(values.min()), float(values.max())
    scale = scale or (max(-low, high) or 1) / 2**23
    return Fixed(
        build.const(np.rint(values.astype(np.float64) / scale), "int32"), scale, low, high, scale / 2
    )


def of_table(build: Ops, table: Table, planes: int) -> Fixed:
    """Unless it only dequantizes, it is put together from so many tables of one byte each."""
    entries = table.entries.astype(np.float64)
    if not np.isfinite(entries).all():
        raise NeedsFloats
    low, high = entries.min(), entries.max()
    if qparams := table.as_qparams:
        return Fixed(table.source, qparams.scale, low, high, zero_point=qparams.zero_point)
    if line := table.line:
        centred = Fixed(table.source, abs(line[0]), -128 * abs(line[0]), 127 * abs(line[0]), zero_point=0)
        return add_constant(build, times(build, centred, math.copysign(1, line[0])), np.array(line[1]))
    is_signed = bool(low < 0)
    scale = (max(-low, high) or 1) / (256**planes // (1 + is_signed) - 1)
    whole, total = np.rint(entries / scale).astype(np.int64), None
    for plane in range(planes):
        # All planes are unsigned but the highest of a signed table.
        zero = 0 if is_signed and plane == planes - 1 else -128
        looked_up = build.table(table.source, ((whole >> 8 * plane) + zero).astype(np.int8))
        part = build.rescale(looked_up, 256**plane, "i32", before=zero)
        total = part if total is None else build.binary("add", total, part)
    return Fixed(total, scale, low, high, scale / 2)


def in_steps(build: Ops, x: Fixed, scale: float) -> Fixed:
    """The same as int32, with another scale."""
    if x.zero_point is None and scale == x.scale:
        return x
    if x.bound / scale >= LIMIT:
        raise NeedsFloats
    integers = build.rescale(x.integers, x.scale / scale, "i32", before=x.zero_point or 0)
    return Fixed(integers, scale, x.low, x.high, x.error + (scale != x.scale) * scale / 2)


def _within(build: Ops, x: Fixed, steps: float) -> Fixed:
    return in_steps(build, x, max(x.scale, x.bound / steps))


def to_bytes(build: Ops, x: Fixed, qparams: QParams) -> ir.Value:
    if x.error > qparams.scale / 2 or x.bound / qparams.scale >= LIMIT:
        raise NeedsFloats
    return build.to_bytes(in_steps(build, x, x.scale).integers, x.scale, qparams)


def _scale_of_a_sum(*bounds: float) -> float:
    return 2 * max(bounds) / _STEPS


def combine(build: Ops, name: str, x: Fixed, y: Fixed) -> Fixed:
    """`name` is add, sub, maximum or minimum."""
    scale = _scale_of_a_sum(x.bound, y.bound)
    if None not in (x.zero_point, y.zero_point) and x.bound + y.bound < 512 * max(x.scale, y.scale):
        scale = 2 * max(x.scale, y.scale) / 2**20  # An NPU makes one op of this usual form.
    x, y = in_steps(build, x, scale), in_steps(build, y, scale)
    function = {"add": np.add, "sub": np.subtract, "maximum": max, "minimum": min}[name]
    ends = [function(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]  # type: ignore[operator]
    return Fixed(build.binary(name, x.integers, y.integers), scale, min(ends), max(ends), x.error + y.error)


def add_constant(build: Ops, x: Fixed, values: np.ndarray) -> Fixed:
    if not values.any() and values.size == 1:
        return x
    scale = _scale_of_a_sum(x.bound, float(np.abs(values).max()))
    y = constant(build, np.array(values, ndmin=x.integers.type.rank), scale)
    x = in_steps(build, x, scale)
    return Fixed(
        build.binary("add", x.integers, y.integers), scale, x.low + y.low, x.high + y.high, x.error + y.error
    )


def times(build: Ops, x: Fixed, number: float) -> Fixed:
    if not (0 < abs(number) < math.inf):
        raise NeedsFloats
    if number < 0:
        integers = build.binary("mul", in_steps(build, x, x.scale).integers, -1)
        x, number = Fixed(integers, x.scale, -x.high, -x.low, x.error), -number
    return replace(
        x, scale=x.scale * number, low=x.low * number, high=x.high * number, error=x.error * number
    )


def multiply(build: Ops, x: Fixed, y: Fixed) -> Fixed:
    ends = [a * b for a in (x.low, x.high) for b in (y.low, y.high)]
    low = 0 if x is y else min(ends)
    left = in_steps(build, x, x.scale)
    right = left if x is y else in_steps(build, y, y.scale)
    shift = max(math.ceil(math.log2(x.bound / x.scale * y.bound / y.scale / _STEPS)), 0)
    scale = x.scale * y.scale * 2**shift
    error = x.error * y.bound + y.error * x.bound + bool(shift) * scale / 2
    return Fixed(build.binary("mul", left.integers, right.integers, shift), scale, low, max(ends), error)


def total(build: Ops, x: Fixed, reduce_sum: ir.Operation) -> Fixed:
    count = reduce_sum.operands[0].type.shape[reduce_sum.attributes["axis"].value]
    coarse = _within(build, x, _STEPS / count)
    sums, error = build.again(reduce_sum, "i32", coarse.integers), count * coarse.error
    if count > _FEW_TERMS and coarse.scale > x.scale:
        # Terms that are alike are all rounded the same way, so what they lose is summed too.
        lost = build.binary("sub", *(in_steps(build, one, x.scale).integers for one in (x, coarse)))
        rest = build.rescale(build.again(reduce_sum, "i32", lost), x.scale / coarse.scale, "i32")
        sums, error = build.binary("add", sums, rest), count * (x.error + x.scale / 2) + coarse.scale / 2
    return Fixed(sums, coarse.scale, count * x.low, count * x.high, error)


def normalized(build: Ops, x: Fixed, divisor: Fixed, root: int, bound: float) -> Fixed:
    """`x` over that root of `divisor`, 1 or 2, where the quotient is known to be within `bound`.

    Both are shifted until the divisor lies between 1/4 and 1. A table and a Newton step invert it.
    """
    divisor = _within(build, divisor, _STEPS)
    whole = build.binary("maximum", divisor.integers, 1)
    places = build.binary("sub", build("tosa.clz", whole.type, whole), 3)
    if root == 2:
        places = build.binary("arithmetic_right_shift", places, 1, round="false")
    for _ in range(root):
        whole = build.binary("logical_left_shift", whole, places)
    fraction, steps = Fixed(whole, 1 / LIMIT, 0.25, 1), QParams(1 / 256, -128)
    guesses = Table(to_bytes(build, fraction, steps), steps.dequantize(BYTES).clip(0.5**root) ** (-1 / root))
    guess = of_table(build, guesses, 1)
    product = multiply(build, fraction, guess if root == 1 else multiply(build, guess, guess))
    step = add_constant(build, times(build, product, -1 / root), np.array(1 + 1 / root))
    inverse = replace(multiply(build, guess, step), low=1, high=2.01)

    factor = (LIMIT * divisor.scale) ** (-1 / root)
    # The divisor has been rounded, so the quotient may pass its bound by a little.
    x = in_steps(build, x, 1.5 * bound / factor / _STEPS)
    shifted = build.binary("logical_left_shift", x.integers, places)
    quotient = multiply(build, Fixed(shifted, x.scale * factor, -1.5 * bound, 1.5 * bound), inverse)
    return replace(quotient, low=-1.5 * bound, high=1.5 * bound, error=0)
