"""Executes a module and holds its results against a reference's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch_mlir import ir

from .. import runner
from ..mlir.modules import public_functions
from ..runner.signature import Signature, as_int32
from .boundary import Boundary
from .comparison import Difference, compare, default_tolerance


@dataclass(frozen=True)
class Trial:
    """Arguments and the reference's results for them, both as the original signature has them."""

    arguments: Sequence[np.ndarray]
    results: Sequence[np.ndarray]


def load_checked(module: ir.Module, engine: runner.Engine) -> dict[str, runner.Function]:
    """Load a module for arguments that come from a user, whose sizes and indices may not fit."""
    functions = runner.load_all(module, engine=engine, check_bounds=engine == "jit")
    signatures = {name: Signature.of(function) for name, function in public_functions(module).items()}
    return {name: partial(_call, function, signatures[name]) for name, function in functions.items()}


def _call(function: runner.Function, signature: Signature, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pass int64 values as int32 where `int32_inputs` has changed the function so."""
    narrow = {index for index, kind in enumerate(signature.arguments) if kind.dtype == np.int32}
    return function(
        *(as_int32(i, a) if i in narrow and a.dtype == np.int64 else a for i, a in enumerate(arrays))
    )


def run_trial(
    function: runner.Function, trial: Trial, *, boundary: Boundary, tolerance: float | None
) -> Difference:
    """Return the largest error of `function` on `trial`, or raise `VerificationError`."""
    results = boundary.call(function, trial.arguments)
    # Buffers and inputs that a PyTorch model updates come first among the compiled results.
    results = results[max(0, len(results) - len(trial.results)) :]
    if tolerance is None:
        tolerance = default_tolerance([*trial.arguments, *trial.results])
    return compare(results, trial.results, tolerance)
