"""A tensor whose entries are a function of those of one tensor of bytes."""

from dataclasses import dataclass

import numpy as np
from torch_mlir import ir

from ...quantized.qparams import QParams

BYTES = np.arange(-128, 128, dtype=np.int8)


@dataclass(frozen=True, eq=False)
class Table:
    source: ir.Value
    entries: np.ndarray
    """Its values where the source is -128, and so on up to 127."""
    qparams: QParams | None = None
    """Those of the fake quantize that has rounded the entries."""
    peak_axes: frozenset[int] | None = None
    """The source is 127 somewhere along these axes, as it is after its maximum along them is taken off."""

    @classmethod
    def of(cls, source: ir.Value, qparams: QParams) -> "Table":
        return cls(source, qparams.dequantize(BYTES), qparams)

    def peaks_along(self, axes: set[int]) -> bool:
        """Whether each sum along `axes` has the largest entry among its terms."""
        return (
            self.peak_axes is not None and self.peak_axes <= axes and self.entries[-1] == self.entries.max()
        )

    @property
    def line(self) -> tuple[float, float] | None:
        """The slope and the value at 0, if the entries lie on a line."""
        values = self.entries.astype(np.float64)
        if not np.isfinite(values).all():
            return None
        slope = (values[-1] - values[0]) / 255
        is_straight = slope and np.abs(values[0] + slope * np.arange(256) - values).max() < abs(slope) / 1000
        return (slope, values[128]) if is_straight else None

    @property
    def as_qparams(self) -> QParams | None:
        """Those with which it dequantizes the source, if that is all that it does."""
        if self.qparams and np.array_equal(self.entries, self.qparams.dequantize(BYTES)):
            return self.qparams
        slope, middle = self.line or (0, 0)
        zero = round(-middle / slope) if slope > 0 else 128
        fits = -128 <= zero < 128 and abs(self.entries[zero + 128]) < slope / 1000
        return QParams(slope, zero) if fits else None
