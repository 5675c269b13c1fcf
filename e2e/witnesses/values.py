"""The symptoms and the inputs that witnesses share."""

import numpy as np

WRONG, CRASH, HANG = "the values are wrong", "the process crashed", "the process hung"
OUT_OF_BOUNDS = "out-of-bounds access"


def floats(*shape: int) -> np.ndarray:
    """They depend on the shape alone, so that a new witness changes no other."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def random_bytes(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


IMAGE = floats(1, 2, 4, 6)
HALVES = np.full((1, 2, 60, 100), 31.5, np.float16)
