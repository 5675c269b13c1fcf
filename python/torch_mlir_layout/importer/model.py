"""A model as every reader gives it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from torch_mlir import ir

from .sizes import Constraints

if TYPE_CHECKING:
    from .pytorch.origin import Origin


@dataclass(frozen=True)
class Trial:
    """One call of the reference, as the original signature has it."""

    arguments: Sequence[np.ndarray]
    results: Sequence[np.ndarray]
    state: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The reference's buffers after the call."""


class Oracle(NamedTuple):
    """Something other than torch-mlir that runs the model."""

    name: str
    run: Callable[..., Trial]
    """It keeps its state from call to call, and raises ValueError for arguments that it refuses."""
    at_full_speed: Callable[[Sequence[np.ndarray], int], Callable[[], object]]
    """Given arguments and a number of threads, it returns a call to time."""


class Original(NamedTuple):
    """A file of MLIR has no oracle, so its reference is a copy of the module as it was read."""

    module: ir.Module
    name: str = "the original"


@dataclass(frozen=True)
class Model:
    module: ir.Module
    reference: Oracle | Original
    argument_names: Sequence[str] = ()
    result_names: Sequence[str] = ()
    """A name is empty, or missing at the end, if the model gives none."""
    constraints: Constraints = field(default_factory=Constraints)
    examples: Callable[[], Sequence[np.ndarray]] = tuple
    """Gives the example arguments, if there are any. Only a verification needs their values."""
    data_files: Collection[str] = ()
    """Further files that belong to the model."""
    origin: "Origin | None" = None
    """The program that it came from, if it will go back to PyTorch."""
    layers: Callable[[Sequence[np.ndarray]], "Model"] | None = None
    """Given examples, it reads the model again, with the result of each of its layers as a named result."""
