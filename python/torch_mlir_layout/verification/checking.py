"""Calls a compiled function as its reference was called, and compares what the two give."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np

from ..failures import ExecutionError, VerificationError, numbered
from ..importer.model import Model, Oracle, Trial
from ..mlir.signature import as_int32
from ..runner.function import CompiledFunction
from .boundary import Boundary
from .comparison import Difference, compare_in_steps, compare_one, default_tolerance, magnified_rounding
from .dataflow import Dataflow
from .trials import Trials

_TIPPED_SHARE, _TOLERANCE_OF_CONSTANTS = 0.002, 0.1
# A nudge is so many times the tolerance, and goes both ways along each of so many random directions.
_NUDGE, _DIRECTIONS = 10, 3
# This tips about one entry in a thousand of a quantized argument.
_SLIGHT = 2e-5


def check(
    functions: Mapping[str, CompiledFunction],
    trials: Trials,
    model: Model,
    boundary: Boundary,
    tolerance: float | None,
) -> dict[str, Difference]:
    """Return the largest error of each function, or raise `VerificationError`.

    A function whose results are all random is called, but nothing is compared, so it gets no entry.
    """
    differences = dict.fromkeys(trials, Difference())
    for name, (calls, dataflow) in trials.items():
        for index, (words, trial) in enumerate(calls):
            is_constant = index == 0 and len(calls) > 1 and _are_constant(trial.arguments)
            try:
                results = _call(functions[name], trial, boundary)
                state = functions[name].state
                differences[name] |= _compare(results, state, trial, dataflow, model, tolerance, is_constant)
            except VerificationError as error:
                error.args = (f"{name}: against {model.reference.name} on {words}, {error}",)
                error.arguments = trial.arguments
                raise
            except ExecutionError as error:
                if index == 0:
                    raise
                raise VerificationError(f"{model.reference.name} runs on {words}, but {error}") from None
    return {name: difference for name, difference in differences.items() if not trials[name].is_all_random}


def _are_constant(arguments: Sequence[np.ndarray]) -> bool:
    floats = [x for x in arguments if x.dtype.kind not in "biu" and x.size > 1]
    return bool(floats) and all((x == x.flat[0]).all() for x in floats)


def _call(function: CompiledFunction, trial: Trial, boundary: Boundary) -> Sequence[np.ndarray]:
    # `int32_inputs` may have changed the function so.
    narrow = {index for index, kind in enumerate(function.signature.arguments) if kind.dtype == np.int32}
    arguments = [
        as_int32(i, a, function.signature.names.arguments) if i in narrow and a.dtype == np.int64 else a
        for i, a in enumerate(trial.arguments)
    ]
    results = boundary.call(function, arguments)
    if len(results) < len(trial.results):
        raise VerificationError(f"got {len(results)} results, but expected {len(trial.results)}")
    # The new values of the arguments that a PyTorch model writes come first among the compiled results.
    return results[len(results) - len(trial.results) :]


def _compare(
    results: Sequence[np.ndarray],
    state: Mapping[str, np.ndarray],
    trial: Trial,
    dataflow: Dataflow,
    model: Model,
    tolerance: float | None,
    is_constant: bool,
) -> Difference:
    pairs = [
        *(
            (numbered("result", i, model.result_names), *pair)
            for i, pair in enumerate(zip(results, trial.results, strict=True))
        ),
        *((f"the state {name}", values, trial.state[name]) for name, values in state.items()),
    ]
    usual, largest = (
        max(default_tolerance([*trial.arguments, *trial.results]), dataflow.tolerance),
        Difference(),
    )
    # With constant examples all is a tie, and a norm divides rounding by rounding.
    usual, tipped = (max(usual, _TOLERANCE_OF_CONSTANTS), 1.0) if is_constant else (usual, _TIPPED_SHARE)
    for index, (what, got, wanted) in enumerate(pairs):
        # Even its sizes may be random, as the length of synthesised speech is.
        if index - len(pairs) in dataflow.random:
            continue
        try:
            if index - len(pairs) in dataflow.quantized and tolerance is None:
                largest |= compare_in_steps(
                    what, got, wanted, partial(_nudged_results, model, trial, dataflow, index, _SLIGHT)
                )
            else:
                allowed = usual if tolerance is None else tolerance
                if index >= len(results):
                    allowed = max(allowed, default_tolerance([got]))
                share = tipped * (index - len(pairs) in dataflow.rounded)
                try:
                    largest |= compare_one(what, got, wanted, allowed, share)
                except VerificationError:
                    moved = _nudged_results(model, trial, dataflow, index, _SLIGHT, keeps_whole_numbers=True)
                    if tolerance is not None or not (excused := magnified_rounding(got, wanted, moved)):
                        raise
                    largest |= excused
                if share and not is_constant and wanted.dtype.kind in "biu" and (got != wanted).any():
                    is_steady = _steady_entries(model, trial, dataflow, index, allowed)
                    compare_one(what, np.where(is_steady, got, wanted), wanted, allowed)
        except VerificationError as error:
            error.result = index
            raise
    return largest


def _steady_entries(
    model: Model, trial: Trial, dataflow: Dataflow, index: int, tolerance: float
) -> np.ndarray:
    """The entries of a result that stay when the reference's arguments are nudged, so no rounding tips them.

    None is known to be steady if the call cannot be repeated, or has no floats to nudge.
    """
    wanted = trial.results[index]
    results = list(_nudged_results(model, trial, dataflow, index, _NUDGE * tolerance))
    if not results or any(result.shape != wanted.shape for result in results):
        return np.array(False)
    return np.all([result == wanted for result in results], 0)


def _nudged_results(
    model: Model,
    trial: Trial,
    dataflow: Dataflow,
    index: int,
    amount: float,
    keeps_whole_numbers: bool = False,
) -> Iterator[np.ndarray]:
    """Whole numbers, such as those of a mask, come from no rounding, and a model may rely on that."""
    floats = {at for at, x in enumerate(trial.arguments) if x.dtype.kind not in "biu" and x.size}
    floats -= set() if keeps_whole_numbers else dataflow.indices
    if trial.state or not floats or not isinstance(model.reference, Oracle):
        return
    for seed, signed in product(range(_DIRECTIONS), (-amount, amount)):
        random = np.random.default_rng(seed)
        arguments = [
            _nudged(x, signed, random) if at in floats else x for at, x in enumerate(trial.arguments)
        ]
        if keeps_whole_numbers:
            arguments = [
                np.where(x == np.round(x), x, moved) if at in floats else x
                for at, (x, moved) in enumerate(zip(trial.arguments, arguments, strict=True))
            ]
        try:
            yield model.reference.run(*arguments).results[index]
        except ValueError:
            return


def _nudged(x: np.ndarray, amount: float, random: np.random.Generator) -> np.ndarray:
    magnitudes = np.nan_to_num(np.abs(x).astype(np.float64), posinf=0)
    return np.asarray(x + amount * (magnitudes + magnitudes.mean()) * random.standard_normal(x.shape)).astype(
        x.dtype
    )
