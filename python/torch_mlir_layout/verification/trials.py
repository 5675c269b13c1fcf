"""Executes a module and holds its results against a reference's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch_mlir import ir

from .. import runner
from ..failures import VerificationError
from ..mlir.signature import as_int32
from ..runner.function import CompiledFunction
from .boundary import Boundary
from .comparison import Difference, compare, default_tolerance

CALLS_WITH_STATE = 4
"""A model with state is called this often, on other arguments each time."""


@dataclass(frozen=True)
class Trial:
    """One call of the reference, as the original signature has it."""

    arguments: Sequence[np.ndarray]
    results: Sequence[np.ndarray]
    state: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The reference's buffers after the call."""


Reference = Callable[..., Trial]
"""Takes the arguments of one call, and keeps its state for the next."""


def load_checked(module: ir.Module, engine: runner.Engine) -> dict[str, CompiledFunction]:
    """Load a module for arguments that come from a user, whose sizes and indices may not fit."""
    return runner.load_all(module, engine=engine, check_bounds=engine == "jit")


def as_reference(function: CompiledFunction) -> Reference:
    return lambda *arguments: Trial(arguments, function(*arguments), dict(function.state))


def run_trial(
    function: CompiledFunction, trial: Trial, *, boundary: Boundary, tolerance: float | None
) -> Difference:
    """Return the largest error of the next call of `function`, or raise `VerificationError`."""
    # `int32_inputs` may have changed the function so.
    narrow = {index for index, kind in enumerate(function.signature.arguments) if kind.dtype == np.int32}
    arguments = [
        as_int32(i, a) if i in narrow and a.dtype == np.int64 else a for i, a in enumerate(trial.arguments)
    ]
    results = boundary.call(function, arguments)
    # The new values of the arguments that a PyTorch model writes come first among the compiled results.
    results = results[max(0, len(results) - len(trial.results)) :]
    if tolerance is None:
        tolerance = default_tolerance([*trial.arguments, *trial.results])
    largest = compare(results, trial.results, tolerance)
    for name, values in function.state.items():
        try:
            largest |= compare([values], [trial.state[name]], max(tolerance, default_tolerance([values])))
        except VerificationError as error:
            raise VerificationError(str(error).replace("result 0", f"the state {name}")) from None
    return largest
