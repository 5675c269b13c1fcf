"""Compares a function's results with a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..failures import VerificationError, numbered

# Wide enough for sums taken in another order through a deep network. A wrong layout is off by about 1.
_TOLERANCES = {"bfloat16": 1e-1, "float16": 2e-2, "float32": 1e-3, "complex64": 1e-3}
_DOUBLE_TOLERANCE = 1e-6
# Results that cancel to nearly zero keep the rounding error of their larger terms.
_SMALLEST_SCALE = 1e-2


@dataclass(frozen=True)
class Difference:
    """The largest errors over all results."""

    absolute: float = 0.0
    relative: float = 0.0

    def __or__(self, other: "Difference") -> "Difference":
        return Difference(max(self.absolute, other.absolute), max(self.relative, other.relative))

    def __str__(self) -> str:
        return f"largest error {self.absolute:.3g} (relative {self.relative:.3g})"


def default_tolerance(arrays: Sequence[np.ndarray]) -> float:
    """The tolerance for the least precise float type among `arrays`."""
    return max((_TOLERANCES.get(a.dtype.name, _DOUBLE_TOLERANCE) for a in arrays), default=_DOUBLE_TOLERANCE)


def compare(
    actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float, names: Sequence[str] = ()
) -> Difference:
    """Return the largest error, or raise `VerificationError` for the first result that is off."""
    if len(actual) != len(expected):
        raise VerificationError(f"got {len(actual)} results, but expected {len(expected)}")
    largest = Difference()
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        result = numbered("result", index, names)
        if got.shape != wanted.shape:
            raise VerificationError(f"{result} has shape {list(got.shape)}, not {list(wanted.shape)}")
        if wanted.dtype.kind in "biu":
            _compare_exactly(result, got, wanted)
            continue
        difference = _float_difference(got, wanted)
        if difference.relative > tolerance:
            raise VerificationError(f"{result} differs: {difference}, over the tolerance {tolerance:g}")
        largest |= difference
    return largest


def _compare_exactly(result: str, got: np.ndarray, wanted: np.ndarray) -> None:
    if wrong := np.count_nonzero(got != wanted):
        error = np.abs(got.astype(np.float64) - wanted).max()
        raise VerificationError(
            f"{result} differs in {wrong} of {wanted.size} elements: largest error {error:g}"
        )


def _float_difference(got: np.ndarray, wanted: np.ndarray) -> Difference:
    """Errors are relative to an element's magnitude plus the median one, so that zeros get some room."""
    wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
    got, wanted = got.astype(wide).ravel(), wanted.astype(wide).ravel()
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return Difference(np.inf, np.inf)
    errors, magnitudes = np.abs(got[finite] - wanted[finite]), np.abs(wanted[finite])
    typical = float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 0.0
    relative = errors / (magnitudes + max(typical, _SMALLEST_SCALE))
    return Difference(float(errors.max(initial=0)), float(relative.max(initial=0)))
