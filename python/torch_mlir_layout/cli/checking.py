"""Runs a module on sample arguments, and holds its results against a reference's."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..failures import ExecutionError, VerificationError
from ..importer.model import ModelFile
from ..mlir.modules import public_functions
from ..mlir.signature import Signature
from ..mlir.state import state_names
from ..report import Report
from ..runner import choose_function
from ..runner.function import CompiledFunction
from ..verification.boundary import Boundary
from ..verification.comparison import Difference
from ..verification.trials import CALLS_WITH_STATE, Reference, Trial, as_reference, run_trial
from .samples import Sampler


def run_reference(
    model: ModelFile, arguments: Namespace, original: Callable[[], Mapping[str, CompiledFunction]]
) -> dict[str, list[Trial]]:
    """The calls of each function that is to be run, by its name. `original` serves a file with no oracle."""
    functions = public_functions(model.module)
    if arguments.function is not None or not functions:
        name = choose_function(functions, arguments.function)
        functions = {name: functions[name]}
    sampler = Sampler(
        arguments.seed, arguments.dynamic_size, dict(arguments.shape), dict(arguments.input), model.examples
    )
    calls = {
        name: [
            replace(sampler, seed=sampler.seed + index).arguments(Signature.without_state(function))
            for index in range(CALLS_WITH_STATE if state_names(function) else 1)
        ]
        for name, function in functions.items()
    }
    if model.oracle:
        references = dict.fromkeys(functions, model.oracle.run)
    else:
        references = {name: as_reference(function) for name, function in original().items()}
    return {name: list(_trials(references[name], calls[name])) for name in functions}


def _trials(reference: Reference, calls: Sequence[Sequence[np.ndarray]]) -> Iterator[Trial]:
    yield reference(*calls[0])
    with suppress(ExecutionError, ValueError):  # A cache may be full by now.
        yield from (reference(*arguments) for arguments in calls[1:])


def check(
    functions: Mapping[str, CompiledFunction],
    trials: Mapping[str, Sequence[Trial]],
    report: Report,
    arguments: Namespace,
) -> dict[str, Difference]:
    boundary = Boundary(arguments.channels_last_io, report.input_layouts, report.output_layouts)
    differences = dict.fromkeys(trials, Difference())
    for name, calls in trials.items():
        for index, trial in enumerate(calls):
            try:
                differences[name] |= run_trial(
                    functions[name], trial, boundary=boundary, tolerance=arguments.tolerance
                )
            except VerificationError as error:
                raise VerificationError(f"{name}{f', call {index + 1}' * (index > 0)}: {error}") from None
    return differences
