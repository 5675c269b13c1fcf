"""A model as the commands get it from a file."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch_mlir import ir

from ..verification.trials import Reference

if TYPE_CHECKING:
    from .pytorch.origin import Origin


class Oracle(NamedTuple):
    """Something other than torch-mlir that runs the model."""

    name: str
    run: Reference
    at_full_speed: Callable[[Sequence[np.ndarray], int], Callable[[], object]]
    """Given arguments and a number of threads, it returns a call to time."""


@dataclass(frozen=True)
class ModelFile:
    module: ir.Module
    oracle: Oracle | None = None
    examples: Sequence[np.ndarray] = ()
    """The example arguments that were saved with the model, if any."""
    data_files: Collection[str] = ()
    """Further files that belong to the model."""
    origin: "Origin | None" = None
    """For a program that will go back to PyTorch."""

    @property
    def reference_name(self) -> str:
        return self.oracle.name if self.oracle else "the original"
