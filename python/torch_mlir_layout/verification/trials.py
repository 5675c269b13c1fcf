"""Runs a model's reference on sample arguments, and holds a compiled function's results against its."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from torch_mlir import ir

from .. import runner
from ..failures import CompileError, ExecutionError, VerificationError
from ..importer.iree import in_torch_mlir
from ..importer.model import Model, Oracle, Trial
from ..lowering import lower, to_backend
from ..mlir.modules import clone, public_functions
from ..mlir.signature import Signature, as_int32
from ..mlir.state import state_names
from ..options import Options
from ..runner.function import CompiledFunction
from .boundary import Boundary
from .comparison import Difference, compare, default_tolerance
from .samples import Sampler, Wishes

_CALLS_WITH_STATE = 4
_OTHER_SIZES = 2
_REFUSALS = (ExecutionError, ValueError)

Trials = Mapping[str, Sequence[tuple[str, Trial]]]
"""For each function, its calls in order, each with the words that name it in a message."""


@dataclass(frozen=True)
class Checks:
    """How a result is verified."""

    engine: runner.Engine = "jit"
    """What runs a result that is no finished file."""
    tolerance: float | None = None
    wishes: Wishes = field(default_factory=Wishes)


def load_checked(module: ir.Module, engine: runner.Engine) -> dict[str, CompiledFunction]:
    """Load a module for arguments that come from a user, whose sizes and indices may not fit."""
    return runner.load_all(module, engine=engine, check_bounds=engine == "jit")


def run_reference(model: Model, checks: Checks, name: str | None, options: Options) -> Trials:
    """Run the function `name`, or every public one. Raises ValueError if every first call is refused."""
    functions = public_functions(model.module)
    if name is not None or not functions:
        name = runner.choose_function(functions, name)
        functions = {name: functions[name]}
    samplers = {
        name: Sampler(model, Signature.without_state(function), checks.wishes)
        for name, function in functions.items()
    }
    references = (
        dict.fromkeys(functions, model.reference.run)
        if isinstance(model.reference, Oracle)
        else _load_original(model.reference.module, checks, options)
    )
    return {
        name: list(_calls(references[name], samplers[name], bool(state_names(function))))
        for name, function in functions.items()
    }


def _load_original(module: ir.Module, checks: Checks, options: Options) -> dict[str, Callable[..., Trial]]:
    original = to_backend(clone(in_torch_mlir(module, checks.wishes.seed)))
    # Where it can, it takes the same lowering, so that the rounding of that cancels. Arm's tools refuse much
    # of what the stock lowering gives, so they never run it.
    if options.lowers and checks.engine != "tosa":
        with suppress(CompileError):
            original = lower(clone(original), str(options.output_type))

    def as_reference(function: CompiledFunction) -> Callable[..., Trial]:
        return lambda *arguments: Trial(arguments, function(*arguments), dict(function.state))

    functions = load_checked(original, "jit" if checks.engine == "tosa" else checks.engine)
    return {name: as_reference(function) for name, function in functions.items()}


def _calls(reference: Callable[..., Trial], sampler: Sampler, has_state: bool) -> Iterator[tuple[str, Trial]]:
    """The examples alone would not do: with zeros or ones, every layout gives the same answer."""
    refusals = []
    for shapes, ones in product(sampler.first_shapes(), sampler.guesses()):
        examples = sampler.examples()
        try:
            first = reference(*(examples or sampler.seeded(shapes, ones)))
            break
        except _REFUSALS as refusal:
            refusals.append(refusal)
    else:
        raise refusals[0]
    yield "the example inputs" if examples else "seeded inputs", first

    later = [f"call {count + 1}" for count in range(1, _CALLS_WITH_STATE if has_state else 1)]
    planned = [(words, shapes) for words in (["seeded inputs", *later[1:]] if examples else later)]
    wanted = len(planned) + _OTHER_SIZES
    planned += (
        (f"the shapes {str(list(map(list, other)))[1:-1]}", other) for other in sampler.other_shapes(shapes)
    )
    for words, sizes in planned:
        try:
            yield words, reference(*sampler.seeded(sizes, ones))
        except _REFUSALS:
            if has_state:  # A cache may be full by now, and the refusal may have changed the state.
                return
        else:
            if not (wanted := wanted - 1):
                return


def check(
    functions: Mapping[str, CompiledFunction],
    trials: Trials,
    model: Model,
    boundary: Boundary,
    tolerance: float | None,
) -> dict[str, Difference]:
    """Return the largest error of each function, or raise `VerificationError`."""
    differences = dict.fromkeys(trials, Difference())
    for name, calls in trials.items():
        for words, trial in calls:
            try:
                differences[name] |= _run_trial(
                    functions[name], trial, boundary, tolerance, model.result_names
                )
            except VerificationError as error:
                caveat = f"; {model.reference.caveat}" if model.reference.caveat else ""
                raise VerificationError(
                    f"{name}: against {model.reference.name} on {words}, {error}{caveat}"
                ) from None
    return differences


def _run_trial(
    function: CompiledFunction,
    trial: Trial,
    boundary: Boundary,
    tolerance: float | None,
    names: Sequence[str],
) -> Difference:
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
    largest = compare(results, trial.results, tolerance, names)
    for name, values in function.state.items():
        try:
            largest |= compare([values], [trial.state[name]], max(tolerance, default_tolerance([values])))
        except VerificationError as error:
            raise VerificationError(str(error).replace("result 0", f"the state {name}")) from None
    return largest
