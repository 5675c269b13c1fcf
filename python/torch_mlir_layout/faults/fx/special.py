"""Functions of real numbers that torch-mlir lacks, and for which PyTorch has only kernels."""

import math
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..fault import TOSA, Stage, fault

# The fits are in (x - _MIDDLE) / (x + _MIDDLE), which takes all positive numbers to those from -1 to 1.
_MIDDLE = 4.0
_DEGREES = {torch.float32: 22, torch.float64: 60}
# Stirling's series is taken this far from 0. Its terms have Bernoulli's numbers.
_SHIFT = 8
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
# Above this, 1 adds nothing to a square.
_LARGE = 1e9


def _in_wide_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(function)
    def wrapped(*operands: Any, **keywords: Any) -> Any:
        if any(isinstance(x, Tensor) and x.is_complex() for x in operands):
            return NotImplemented
        dtype = torch.result_type(operands[0], operands[-1])
        dtype = dtype if dtype.is_floating_point else torch.float32
        wide = torch.promote_types(dtype, torch.float32)
        tensors = (
            x.to(wide) if isinstance(x, Tensor) else torch.scalar_tensor(x, dtype=wide) for x in operands
        )
        return function(*tensors, **keywords).to(dtype)

    return wrapped


@cache
def _series(name: str, degree: int) -> list[float]:
    """Chebyshev's, of PyTorch's own kernel, less the power by which that falls."""

    def flattened(points: Any) -> Any:
        with _disable_current_modes():
            x = torch.from_numpy(_MIDDLE * (1 + points) / (1 - points))
            return (getattr(torch.special, name)(x) / _decay(name, x)).numpy()

    return np.polynomial.chebyshev.chebinterpolate(flattened, degree).tolist()


def _decay(name: str, x: Tensor) -> Tensor:
    if name == "erfcx":
        return 1 / (1 + x)
    return (1 + x).rsqrt() * (1 if name == "i0e" else torch.where(x < _LARGE, x / (1 + x), 1))


def _fitted(name: str, x: Tensor) -> Tensor:
    """For x from 0 up."""
    point, (first, *others) = 2 - 4 * _MIDDLE / (x + _MIDDLE), _series(name, _DEGREES[x.dtype])
    later, latest = torch.zeros_like(x), torch.zeros_like(x)
    for coefficient in reversed(others):
        later, latest = point * later - latest + coefficient, later
    return (point * later / 2 - latest + first) * _decay(name, x)


def _is_negative(x: Tensor) -> Tensor:
    """Also for -0."""
    return (x < 0) | (1 / x < 0)


@fault(Stage.DECOMPOSITIONS, "aten.signbit")
def signbit(x: Tensor) -> Tensor:
    """torch-mlir reads the bits by an op that it cannot lower."""
    return _is_negative(x) if x.is_floating_point() else x < 0


@fault(Stage.DECOMPOSITIONS, "aten.copysign.Tensor aten.copysign.Scalar")
@_in_wide_floats
def copysign(x: Tensor, sign: Tensor) -> Tensor:
    """torch-mlir reads the bits by an op that it cannot lower."""
    return torch.where(_is_negative(sign), -x.abs(), x.abs())


@fault(Stage.DECOMPOSITIONS, "aten.angle")
@_in_wide_floats
def angle_of_a_real(x: Tensor) -> Tensor:
    """torch-mlir lacks this op."""
    return torch.zeros_like(x).where(x == x, x).masked_fill(x < 0, math.pi)


@fault(Stage.DECOMPOSITIONS, "aten.hypot")
@_in_wide_floats
def hypot(x: Tensor, y: Tensor) -> Tensor:
    """torch-mlir lacks this op.

    No square overflows or vanishes.
    """
    a, b = x.abs(), y.abs()
    large, small = a.maximum(b), a.minimum(b)
    ratio = torch.where(large == small, 1, small / torch.where(large == 0, 1, large))
    return (large * (1 + ratio * ratio).sqrt()).masked_fill((a == math.inf) | (b == math.inf), math.inf)


@fault(Stage.DECOMPOSITIONS, "aten.erfc aten.special_erfcx")
@_in_wide_floats
def complementary_error(x: Tensor, *, name: str) -> Tensor:
    """torch-mlir lacks these ops."""
    scaled = _fitted("erfcx", x.abs())
    if name.endswith("erfcx"):
        return torch.where(x < 0, 2 * (x * x).exp() - scaled, scaled)
    return torch.where(x < 0, 2 - scaled * (-x * x).exp(), scaled * (-x * x).exp())


def _inverse_of_erfc(tail: Tensor) -> Tensor:
    """For a tail from 0 to 1. Newton's method on the logarithm, which is concave, finds it from above."""
    goal = tail.log()
    x = (-goal).abs().sqrt()
    for _ in range(3 + tail.itemsize // 4):
        scaled = _fitted("erfcx", x)
        x = x + (scaled.log() - x * x - goal) * scaled * (math.sqrt(math.pi) / 2)
    return x.masked_fill(tail == 0, math.inf)


@fault(Stage.DECOMPOSITIONS, "aten.erfinv aten.special_ndtri")
@_in_wide_floats
def inverse_error(x: Tensor, *, name: str) -> Tensor:
    """torch-mlir lacks these ops."""
    y, tail = (x, 1 - x.abs()) if name.endswith("erfinv") else (2 * x - 1, 2 * x.minimum(1 - x))
    # Near 0 the tail has lost the digits, and the start of Taylor's series has them all.
    square = math.pi / 4 * y * y
    near = math.sqrt(math.pi) / 2 * y * (1 + square * (1 / 3 + square * (7 / 30 + square * (127 / 630))))
    far = _inverse_of_erfc(tail)
    result = torch.where(y.abs() < (0.1 if x.itemsize == 4 else 0.01), near, torch.where(y < 0, -far, far))
    return result * (1 if name.endswith("erfinv") else math.sqrt(2))


@fault(Stage.DECOMPOSITIONS, "aten.i0 aten.special_i0e aten.special_i1 aten.special_i1e")
@_in_wide_floats
def bessel(x: Tensor, *, name: str) -> Tensor:
    """torch-mlir lacks these ops."""
    scaled = _fitted("i0e" if "i0" in name else "i1e", x.abs())
    scaled = scaled if name.endswith("e") else scaled * x.abs().exp()
    return scaled if "i0" in name else torch.where(x < 0, -scaled, scaled)


@fault(Stage.DECOMPOSITIONS, "aten.lgamma aten.digamma")
@_in_wide_floats
def log_gamma(x: Tensor, *, name: str) -> Tensor:
    """torch-mlir lacks these ops."""
    mirrored, angle = torch.where(x < 0, 1 - x, x), math.pi * (x - x.round())
    far = mirrored + _SHIFT
    terms = [(2 * k, number * far.pow(-2 * k)) for k, number in enumerate(_BERNOULLI, 1)]
    if name.endswith("digamma"):
        value = far.log() - 0.5 / far - sum(term / n for n, term in terms)
        # Adding a step of 0 would lose the sign of a zero.
        value = value - 1 / mirrored - sum(1 / (mirrored + step) for step in range(1, _SHIFT))
        reflected = (value - math.pi * angle.cos() / angle.sin()).masked_fill(angle == 0, math.nan)
        return torch.where(x < 0, reflected, value)
    value = (far - 0.5) * (far.log() - 1) + (math.log(math.tau) - 1) / 2
    value = value + far * sum(term / (n * (n - 1)) for n, term in terms)
    value = value - sum((mirrored + step).abs().log() for step in range(_SHIFT))
    value = torch.where(x < 0, math.log(math.pi) - angle.sin().abs().log() - value, value)
    is_infinite = (x == math.inf) | ((x < 0) & (x == x.floor()))
    return value.masked_fill(is_infinite, math.inf).masked_fill((x == 1) | (x == 2), 0)


def _log1p(x: Tensor) -> Tensor:
    """The rounding of 1 + x cancels in the quotient."""
    whole = 1 + x
    return torch.where((whole == 1) | (whole == math.inf), x, whole.log() * (x / (whole - 1)))


@fault(Stage.DECOMPOSITIONS, "aten.atan2", output_types=[TOSA])
@_in_wide_floats
def angle_of_a_point(y: Tensor, x: Tensor) -> Tensor:
    """torch-mlir has no lowering for it."""
    rise, run = y.abs(), x.abs()
    angle = torch.where(rise == run, (run != 0).to(x.dtype), rise / run).atan()
    return copysign(torch.where(_is_negative(x), math.pi - angle, angle), y)


@fault(
    Stage.DECOMPOSITIONS,
    "aten.asin aten.acos aten.sinh aten.cosh aten.asinh aten.acosh aten.atanh",
    output_types=[TOSA],
)
@_in_wide_floats
def elementary(x: Tensor, *, name: str) -> Tensor:
    """torch-mlir has no lowering for these."""
    size = x.abs()
    match name.split(".")[1]:
        case "asin":
            return angle_of_a_point(x, ((1 - x) * (1 + x)).sqrt())
        case "acos":
            return angle_of_a_point(((1 - x) * (1 + x)).sqrt(), x)
        case "sinh" | "cosh" as kind:
            half = (size / 2).exp()
            return (half / 2 * half + 0.5 / half / half) * (x.tanh() if kind == "sinh" else 1)
        case "atanh":
            return copysign(_log1p(2 * size / (1 - size)) / 2, x)
        case "asinh":
            small = _log1p(size + x * x / (1 + (1 + x * x).sqrt()))
            return copysign(torch.where(size > _LARGE, size.log() + math.log(2), small), x)
    small = _log1p(x - 1 + ((x - 1) * (x + 1)).sqrt())
    return torch.where(x > _LARGE, x.log() + math.log(2), small).masked_fill(x < 1, math.nan)
