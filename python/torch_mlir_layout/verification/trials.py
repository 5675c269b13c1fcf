"""Runs a model's reference on sample arguments."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np
from torch_mlir import ir

from .. import runner
from ..failures import CompileError, ExecutionError, first_line
from ..importer.iree import in_torch_mlir
from ..importer.model import Model, Oracle, Trial
from ..lowering import lower, to_backend
from ..mlir.modules import clone, public_functions
from ..mlir.signature import Signature
from ..mlir.state import state_names
from ..options import Options
from ..runner.function import CompiledFunction
from .dataflow import Dataflow
from .samples import Sampler, Wishes

_CALLS_WITH_STATE = 4
_OTHER_SIZES = 2
_REFUSALS = (ExecutionError, ValueError)
VARIED = "varied inputs"
"""The words for a call that the compiled function may refuse, though the reference takes it."""


class NoReference(ValueError):
    """The reference cannot be loaded, or refuses every call that was tried."""


class Calls(NamedTuple):
    """What one function has to give."""

    trials: Sequence[tuple[str, Trial]]
    """In order, each with the words that name it in a message."""
    dataflow: Dataflow

    @property
    def is_all_random(self) -> bool:
        _, first = self.trials[0]
        return len(self.dataflow.random) >= max(len(first.results) + len(first.state), 1)


Trials = Mapping[str, Calls]


@dataclass(frozen=True)
class Checks:
    """How a result is verified."""

    engine: runner.Engine | None = None
    """What runs a result that is no finished file. The default is IREE for linalg, if it is installed."""
    tolerance: float | None = None
    wishes: Wishes = field(default_factory=Wishes)
    is_required: bool = True
    """Whether it is an error if the reference cannot run. Otherwise nothing is compared then."""


def load_checked(module: ir.Module, engine: runner.Engine) -> dict[str, CompiledFunction]:
    """Load a module for arguments that come from a user, whose sizes and indices may not fit."""
    return runner.load_all(module, engine=engine, check_bounds=engine == "jit")


def run_reference(model: Model, checks: Checks, name: str | None, options: Options) -> Trials:
    """Run the function `name`, or every public one."""
    functions = public_functions(model.module)
    if name is not None or not functions:
        name = runner.choose_function(functions, name)
        functions = {name: functions[name]}
    flows = {name: Dataflow.of(function) for name, function in functions.items()}
    samplers = {
        name: Sampler(
            model, Signature.without_state(function), checks.wishes, flows[name].indices, flows[name].narrowed
        )
        for name, function in functions.items()
    }
    try:
        references = (
            dict.fromkeys(functions, model.reference.run)
            if isinstance(model.reference, Oracle)
            else _load_original(model.reference.module, checks, options)
        )
        return {
            name: Calls(
                list(_calls(references[name], samplers[name], bool(state_names(function)))), flows[name]
            )
            for name, function in functions.items()
        }
    except (ImportError, RuntimeError, ValueError) as error:
        if isinstance(error, CompileError) and isinstance(model.reference, Oracle):
            raise  # It has found a reason to refuse the model.
        raise NoReference(first_line(error)) from error


def _load_original(module: ir.Module, checks: Checks, options: Options) -> dict[str, Callable[..., Trial]]:
    original = to_backend(clone(in_torch_mlir(module, checks.wishes.seed)))
    # Where it can, it takes the same lowering, so that the rounding of that cancels. Arm's tools refuse much
    # of what the stock lowering gives, so they never run it.
    if options.lowers and checks.engine != "tosa":
        with suppress(CompileError):
            original = lower(clone(original), str(options.output_type))

    def as_reference(function: CompiledFunction) -> Callable[..., Trial]:
        return lambda *arguments: Trial(arguments, function(*arguments), dict(function.state))

    functions = load_checked(original, "iree" if checks.engine == "iree" else "jit")
    return {name: as_reference(function) for name, function in functions.items()}


def varied_calls(reference: Callable[..., Trial], sampler: Sampler) -> list[tuple[str, Trial]]:
    """One or none. With a mask of ones alone, a function that ignores its mask would pass."""
    with suppress(*_REFUSALS):
        if arguments := sampler.varied():
            return [(VARIED, reference(*arguments))]
    return []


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
        arguments = sampler.seeded(sizes, ones)
        try:
            if has_state or not all(map(np.array_equal, arguments, first.arguments)):
                yield words, reference(*arguments)
        except _REFUSALS:
            if has_state:  # A cache may be full by now, and the refusal may have changed the state.
                return
        else:
            if not (wanted := wanted - 1):
                break
    if not has_state:
        yield from varied_calls(reference, sampler)
