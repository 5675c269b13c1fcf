"""Compares a function's results with a reference's."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..failures import VerificationError

# Wide enough for sums taken in another order through a deep network. A wrong layout is off by about 1.
_TOLERANCES = {"bfloat16": 1e-1, "float16": 2e-2, "float32": 1e-3, "complex64": 1e-3}
_DOUBLE_TOLERANCE = 1e-6
# Results that cancel to nearly zero keep the rounding error of their larger terms.
_SMALLEST_SCALE = 1e-2
# In steps of a quantized result. A wrong layout is off by tens of them on average.
_MEAN_STEPS, _MOST_STEPS = 1.0, 8.0
_LEVELS, _LEVELS_OF_A_GRID = 255, 5
# A result may differ so many times as far as a nudge moves the reference.
_FARTHER = 3
# A reference that a nudge moves further on average would excuse any result, so it tells nothing.
_LARGEST_MEAN = 0.05


@dataclass(frozen=True)
class Difference:
    """The largest errors over all results."""

    absolute: float = 0.0
    relative: float = 0.0
    has_unsteady: bool = False
    """Whether a result was left out, since rounding alone takes the reference's far away."""
    has_undefined: bool = False
    """Whether a seeded call was left out, since the model's results are not defined for it."""

    def __or__(self, other: "Difference") -> "Difference":
        return Difference(
            max(self.absolute, other.absolute),
            max(self.relative, other.relative),
            self.has_unsteady or other.has_unsteady,
            self.has_undefined or other.has_undefined,
        )

    def __str__(self) -> str:
        rest = (
            ", but a result that rounding alone changes in the reference was not compared" * self.has_unsteady
        )
        rest += ", but a seeded call with undefined results was not compared" * self.has_undefined
        return f"largest error {self.absolute:.3g} (relative {self.relative:.3g}){rest}"


def default_tolerance(arrays: Sequence[np.ndarray]) -> float:
    """The tolerance for the least precise float type among `arrays`."""
    return tolerance_for(array.dtype.name for array in arrays)


def tolerance_for(dtypes: Iterable[str]) -> float:
    return max((_TOLERANCES.get(name, _DOUBLE_TOLERANCE) for name in dtypes), default=_DOUBLE_TOLERANCE)


def compare(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float) -> Difference:
    """Return the largest error, or raise `VerificationError` for the first result that is off."""
    if len(actual) != len(expected):
        raise VerificationError(f"got {len(actual)} results, but expected {len(expected)}")
    largest = Difference()
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        largest |= compare_one(f"result {index}", got, wanted, tolerance)
    return largest


def compare_one(
    result: str, got: np.ndarray, wanted: np.ndarray, tolerance: float, share: float = 0
) -> Difference:
    """That `share` of the integers or booleans may differ."""
    compare_shapes(result, got, wanted)
    if wanted.dtype.kind in "biu":
        _compare_exactly(result, got, wanted, share)
        return Difference()
    difference = _float_difference(got, wanted)
    if difference.relative > tolerance:
        raise VerificationError(f"{result} differs: {difference}, over the tolerance {tolerance:g}")
    return difference


def compare_shapes(result: str, got: np.ndarray, wanted: np.ndarray) -> Difference:
    if got.shape != wanted.shape:
        raise VerificationError(f"{result} has shape {list(got.shape)}, not {list(wanted.shape)}")
    return Difference()


def compare_in_steps(
    result: str, got: np.ndarray, wanted: np.ndarray, nudged: Callable[[], Iterable[np.ndarray]] = tuple
) -> Difference:
    """For a quantized model, in which a sum that rounds the other way moves all that follows by a step.

    A deep model may magnify that. `nudged` gives what the reference makes of arguments that round otherwise.
    """
    compare_shapes(result, got, wanted)
    if wanted.dtype.kind == "b" or (wanted.dtype.kind in "iu" and wanted.itemsize > 2):
        return Difference()  # A step may tip a comparison, or a choice among entries.
    got, values = got.astype(np.float64), wanted.astype(np.float64)
    finite = np.isfinite(values)
    if (
        not np.array_equal(got[~finite], values[~finite], equal_nan=True)
        or not np.isfinite(got[finite]).all()
    ):
        raise VerificationError(f"{result} differs in its NaNs or infinities")
    errors, step = (
        np.abs(got[finite] - values[finite]),
        1.0 if wanted.dtype.kind in "iu" else _step_of(values[finite]),
    )

    def is_beyond(own: np.ndarray) -> bool:
        bounds = _MEAN_STEPS * step + own.mean(), _MOST_STEPS * step + own.max()
        return bool(errors.size) and not (errors.mean() <= bounds[0] and errors.max() <= bounds[1])

    def own_errors() -> Iterator[np.ndarray]:
        yield np.zeros(1)
        yield from (np.abs(one[finite] - values[finite]) for one in nudged() if one.shape == values.shape)

    if all(map(is_beyond, own_errors())):
        raise VerificationError(
            f"{result} differs by {errors.mean() / step:.3g} quantization steps on average, "
            f"and by {errors.max() / step:.3g} at most"
        )
    return _float_difference(got, values)


def magnified_rounding(
    got: np.ndarray, wanted: np.ndarray, nudged: Iterable[np.ndarray]
) -> Difference | None:
    """None unless the reference itself moves about as far, at worst and on average, on nudged arguments."""
    if wanted.dtype.kind != "f" or got.shape != wanted.shape:
        return None
    _, ours = _errors(got, wanted)
    for _, own in (_errors(one, wanted) for one in nudged if one.shape == wanted.shape):
        if np.isfinite(own).all() and all(of(ours) <= _FARTHER * of(own) for of in (np.max, np.mean)):
            return (
                _float_difference(got, wanted)
                if ours.mean() <= _LARGEST_MEAN
                else Difference(has_unsteady=True)
            )
    return None


def entries_apart(got: np.ndarray, wanted: np.ndarray, tolerance: float) -> np.ndarray:
    """Where `compare_one` would object. The shapes must be equal."""
    if wanted.dtype.kind in "biu":
        return np.asarray(got != wanted)
    got, wanted = (x.astype(np.complex128 if wanted.dtype.kind == "c" else np.float64) for x in (got, wanted))
    floor = _floor(np.abs(wanted[np.isfinite(wanted)]))
    return np.asarray(~np.isclose(got, wanted, tolerance, tolerance * floor, equal_nan=True))


def nearest_answer(
    got: np.ndarray, wanted: np.ndarray, others: Sequence[np.ndarray], tolerance: float
) -> tuple[np.ndarray, bool]:
    """`wanted`, with the entries of `others`, which are answers as right, that explain those of `got`.

    Where an entry has many right values, a few answers cannot show all. Then the first is held out, and `got`
    may be unexplained as often as that is. The flag says whether this was needed.
    """
    if any(x.shape != wanted.shape for x in (got, *others)):
        return wanted, False
    nearest, left = wanted, entries_apart(got, wanted, tolerance)
    own = moves = entries_apart(others[0], wanted, tolerance)
    for other in others[1:]:
        explains = left & ~entries_apart(got, other, tolerance)
        nearest, left = np.where(explains, other, nearest), left & ~explains
        own = own & entries_apart(others[0], other, tolerance)
        moves = moves | entries_apart(other, wanted, tolerance)
    if 0 < left.sum() <= own.sum():
        return np.where(left & moves, got, nearest).astype(wanted.dtype), True
    return nearest, False


def _step_of(values: np.ndarray) -> float:
    """The scale of a result that was dequantized, or else that of eight bits over its range."""
    levels = np.unique(np.append(values, 0))
    least = max(float(np.ptp(levels)), _SMALLEST_SCALE) / _LEVELS
    if levels.size < _LEVELS_OF_A_GRID:
        return least
    gap = np.diff(levels).min()
    return max(gap, least) if np.allclose(levels / gap, np.round(levels / gap), atol=1e-2) else least


def _compare_exactly(result: str, got: np.ndarray, wanted: np.ndarray, share: float) -> None:
    if (wrong := np.count_nonzero(got != wanted)) > share * wanted.size:
        error = np.abs(got.astype(np.float64) - wanted).max()
        raise VerificationError(
            f"{result} differs in {wrong} of {wanted.size} elements: largest error {error:g}"
        )


def _float_difference(got: np.ndarray, wanted: np.ndarray) -> Difference:
    absolute, relative = (float(errors.max(initial=0)) for errors in _errors(got, wanted))
    return Difference(absolute, relative)


def _errors(got: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second are relative to an element's magnitude plus the median one, so that zeros get some room."""
    wide = np.complex128 if wanted.dtype.kind == "c" else np.float64
    got, wanted = got.astype(wide).ravel(), wanted.astype(wide).ravel()
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return np.array(np.inf), np.array(np.inf)
    errors, magnitudes = np.abs(got[finite] - wanted[finite]), np.abs(wanted[finite])
    return errors, errors / (magnitudes + _floor(magnitudes))


def _floor(magnitudes: np.ndarray) -> float:
    typical = float(np.median(magnitudes[magnitudes > 0])) if magnitudes.any() else 0.0
    return max(typical, _SMALLEST_SCALE)
