"""Runs a module on sample arguments, and holds its results against a reference's."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from torch_mlir import ir

from ..failures import VerificationError
from ..mlir.modules import public_functions
from ..report import Report
from ..runner import choose_function
from ..runner.signature import Signature
from ..verification.boundary import Boundary
from ..verification.comparison import Difference
from ..verification.trials import Trial, load_checked, run_trial
from .model_file import ModelFile
from .samples import Sampler


def sample_inputs(model: ModelFile, arguments: Namespace) -> dict[str, list[np.ndarray]]:
    """The arguments of each function that is to be run, by its name."""
    sampler = Sampler(
        arguments.seed, arguments.dynamic_size, dict(arguments.shape), dict(arguments.input), model.examples
    )
    functions = public_functions(model.module)
    if arguments.function is not None or not functions:
        name = choose_function(model.module, arguments.function)
        functions = {name: functions[name]}
    return {name: sampler.arguments(Signature.of(function)) for name, function in functions.items()}


def run_reference(
    functions: Mapping[str, Callable[..., Sequence[np.ndarray]]], inputs: Mapping[str, list[np.ndarray]]
) -> dict[str, Trial]:
    return {name: Trial(values, functions[name](*values)) for name, values in inputs.items()}


def check(
    module: ir.Module, trials: Mapping[str, Trial], report: Report, arguments: Namespace
) -> dict[str, Difference]:
    functions = load_checked(module, arguments.engine)
    boundary = Boundary(arguments.channels_last_io, report.input_layouts, report.output_layouts)
    differences = {}
    for name, trial in trials.items():
        try:
            differences[name] = run_trial(
                functions[name], trial, boundary=boundary, tolerance=arguments.tolerance
            )
        except VerificationError as error:
            raise VerificationError(f"{name}: {error}") from None
    return differences
