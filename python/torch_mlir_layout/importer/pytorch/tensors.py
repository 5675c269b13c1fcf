"""Turns a model's tensors, arguments and results into numpy arrays."""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from ...fx_importer import to_numpy


def from_numpy(array: np.ndarray) -> torch.Tensor:
    """A copy, also for bfloat16 and the other dtypes that NumPy itself lacks."""
    if array.dtype.name.startswith(("bfloat", "float8")):
        return torch.tensor(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))
    return torch.tensor(array)


def is_passed(value: Any) -> bool:
    """Whether a leaf of a model's arguments or results is also one of the compiled function's."""
    return isinstance(
        value, torch.Tensor | bool | int | float | torch.SymInt | torch.SymFloat | torch.SymBool
    )


def to_arrays(nest: Any) -> list[np.ndarray]:
    """A model's arguments or results, nested in any way, as the compiled function takes or returns them."""
    leaves = filter(is_passed, tree_leaves(nest))
    return [to_numpy(leaf) if isinstance(leaf, torch.Tensor) else np.asarray(leaf) for leaf in leaves]


def memory_of(tensor: torch.Tensor) -> Any:
    """The one object that a tensor and all its views share. A sparse tensor stands for itself."""
    return tensor.untyped_storage() if tensor.layout == torch.strided else tensor


def bytes_of(storage: torch.UntypedStorage) -> np.ndarray:
    """A view of the storage. Unlike `Tensor.numpy`, it lets the storage be resized later."""
    return np.from_dlpack(torch.empty(0, dtype=torch.uint8).set_(storage))
