"""Compares compiled results with eager PyTorch's."""

from collections.abc import Sequence

import numpy as np


def channels_last(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Arguments or results as a function compiled with `channels_last_io` has them."""
    return [array.transpose(0, 2, 3, 1) if array.ndim == 4 else array for array in arrays]


def relative_error(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The largest error as a share of its result's largest value; infinity if shapes or NaNs differ."""
    if [np.shape(array) for array in actual] != [np.shape(array) for array in expected]:
        return np.inf
    return max((_error(a, e) for a, e in zip(actual, expected, strict=True)), default=0.0)


def _error(actual: np.ndarray, expected: np.ndarray) -> float:
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    if not np.isfinite(actual[finite]).all():
        return np.inf
    if not finite.any():
        return 0.0
    return float(np.abs(actual[finite] - expected[finite]).max() / max(np.abs(expected[finite]).max(), 1e-6))


def assert_matches(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float) -> None:
    assert [np.shape(array) for array in actual] == [np.shape(array) for array in expected]
    error = relative_error(actual, expected)
    assert error <= tolerance, f"differs from eager by {error:.2e} of the largest value"
