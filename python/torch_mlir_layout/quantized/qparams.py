"""The scales and zero points of activations and of weights."""

from typing import NamedTuple

import numpy as np

from ..mlir.torch_ops import Op

# A dequantized weight is this near to a multiple of its scale, in steps.
_ROUNDING = 2e-4
_SAMPLE = 32
_LARGEST_BIAS = 2**30


class QParams(NamedTuple):
    """Those of int8. A uint8 is the int8 that is 128 less."""

    scale: float
    zero_point: int
    low: int = -128
    high: int = 127

    @classmethod
    def of(cls, fake_quantize: Op) -> "QParams":
        return cls(*fake_quantize.operands[1:])

    def quantize(self, values: np.ndarray) -> np.ndarray:
        steps = np.rint(np.asarray(values, np.float32) / np.float32(self.scale))
        return np.clip(np.nan_to_num(steps) + self.zero_point, self.low, self.high).astype(np.int8)

    def dequantize(self, integers: np.ndarray) -> np.ndarray:
        return (np.asarray(integers, np.float32) - np.float32(self.zero_point)) * np.float32(self.scale)


def weight_scales(weight: np.ndarray, biases: np.ndarray, most: int = 127) -> np.ndarray | None:
    """A scale of which all entries are multiples, or else one for each row. None if some row has none.

    No multiple is above `most`. `biases` are those of the rows, over the scale of the layer's input. The
    scales are the finest with which those fit 32 bits, so that they are those of the model or parts of them.
    """
    rows = np.abs(weight.reshape(len(weight), -1)).astype(np.float64)
    least = np.abs(biases) / _LARGEST_BIAS
    if not (np.isfinite(rows).all() and np.isfinite(least).all()):
        return None
    whole = _finest_scales(rows.reshape(1, -1), least.max(keepdims=True), most)
    # A row that is tiny beside the others passes for zeros.
    is_lost = whole is None or (rows.any(1) & (rows.max(1) < whole / 2)).any()
    return _finest_scales(rows, least, most) if is_lost else whole


def fit_to_biases(weight: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Rounds the rows of dead channels, which are so small that their biases would overflow."""
    scales = (1.01 * np.abs(biases) / _LARGEST_BIAS).reshape([-1] + [1] * (weight.ndim - 1))
    largest = np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True)
    with np.errstate(all="ignore"):
        return np.where(largest < 127 * scales, np.rint(weight / scales) * scales, weight)


def shift_into_int8(steps: np.ndarray) -> int | None:
    """The zero point nearest to 0 with which they fit, if any does."""
    low, high = int(steps.min(initial=0)), int(steps.max(initial=0))
    return min(max(-128 - low, 0), 127 - high) if high - low <= 255 else None


def as_int8(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int] | None:
    """The integers of a constant, its one scale and its zero point, if it is a dequantize of such."""
    for most in (127, 255) if values.size else ():
        if (scale := weight_scales(values.reshape(1, -1), np.zeros(1), most)) is not None:
            steps = np.rint(values / scale[0])
            # Each entry counts, however small it is beside the others, as beside the -1e9 of a mask.
            is_same = np.allclose(steps * scale[0], values, rtol=_ROUNDING / 100, atol=0)
            zero = shift_into_int8(steps)
            return (steps + zero, scale, zero) if is_same and zero is not None else None
    return None


def _finest_scales(rows: np.ndarray, least: np.ndarray, most: int) -> np.ndarray | None:
    largest = rows.max(1)
    scales = np.where(largest > 0, np.nan, np.maximum(least, (largest.max() or 1) / most))
    # Most quantizers take the largest entry to 127, so that comes first.
    for steps in (127, *range(most, 0, -1)):
        tried = (largest / steps).astype(np.float32).astype(np.float64)
        fitting = np.flatnonzero(np.isnan(scales) & (tried >= least) & (tried > 0))
        for part in (rows[:, :: -(-rows.shape[1] // _SAMPLE)], rows):
            multiples = part[fitting] / tried[fitting, None]
            fitting = fitting[(np.abs(multiples - np.rint(multiples)) <= _ROUNDING).all(1)]
        scales[fitting] = tried[fitting]
        if not np.isnan(scales).any():
            return scales
    return None
