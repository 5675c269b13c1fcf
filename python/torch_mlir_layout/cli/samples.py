"""Makes the arguments on which `torch-layout verify` runs a function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..failures import first_line
from ..mlir.signature import Signature, ValueType
from ..system.files import FileError


@dataclass(frozen=True)
class Sampler:
    """What the user and the model file say about the arguments. Mappings are by argument index."""

    seed: int
    dynamic_size: int | None
    shapes: Mapping[int, tuple[int, ...]]
    files: Mapping[int, str]
    examples: Sequence[np.ndarray]

    def arguments(self, signature: Signature) -> list[np.ndarray]:
        count = len(signature.arguments)
        for index in (*self.shapes, *self.files):
            if index >= count:
                raise ValueError(f"there is no argument {index}: the function takes {count}, counted from 0")
        random = np.random.default_rng(self.seed)
        return signature.check(
            [self._argument(i, kind, random) for i, kind in enumerate(signature.arguments)]
        )

    def _argument(self, index: int, kind: ValueType, random: np.random.Generator) -> np.ndarray:
        if index in self.files:
            return _read_array(self.files[index], kind)
        if kind.dtype.kind in "iu":
            # Integers are mostly indices or sizes, whose valid range only the user knows.
            if self.examples and self.examples[index].shape == self._shape(index, kind):
                return self.examples[index]
            raise ValueError(f"argument {index} is {kind}; give its values with --input {index}=FILE.npy")
        values = random.standard_normal(self._shape(index, kind))
        if kind.dtype.kind == "c":
            values = values + 1j * random.standard_normal(values.shape)
        return np.asarray(values > 0 if kind.dtype == np.bool_ else values).astype(kind.dtype)

    def _shape(self, index: int, kind: ValueType) -> tuple[int, ...]:
        if index in self.shapes:
            return self.shapes[index]
        if self.dynamic_size is None and None in kind.shape:
            if self.examples:
                return self.examples[index].shape
            raise ValueError(
                f"argument {index} is {kind}; give its sizes with --dynamic-size N or --shape {index}=AxB..."
            )
        return tuple((self.dynamic_size or 0) if size is None else size for size in kind.shape)


def _read_array(path: str, kind: ValueType) -> np.ndarray:
    try:
        with open(path, "rb") as file:
            array = np.lib.format.read_array(file)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise FileError(f"{path} is not a .npy array: {first_line(error)}") from error
    if array.dtype.kind not in "biufc":
        raise FileError(f"{path} holds {array.dtype}, not numbers")
    # numpy saves int64 and float64 unless told otherwise, and cannot save bfloat16.
    converted = array.astype(kind.dtype)
    if kind.dtype.kind in "biu" and not np.array_equal(converted, array):
        raise FileError(f"{path} holds values that are not {kind.dtype}")
    return converted
