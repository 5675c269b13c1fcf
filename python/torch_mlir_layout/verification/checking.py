"""Calls a compiled function as its reference was called, and compares what the two give."""

from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ..failures import ExecutionError, VerificationError, numbered
from ..importer.model import Model, Oracle, Original, Trial
from ..mlir.signature import as_int32
from ..runner.function import CompiledFunction
from .boundary import Boundary
from .comparison import (
    Difference,
    compare_in_steps,
    compare_one,
    default_tolerance,
    entries_apart,
    magnified_rounding,
    nearest_answer,
)
from .dataflow import Dataflow
from .trials import VARIED, Trials

_EAGER_PYTORCH = "eager PyTorch"
_TIPPED_SHARE, _TOLERANCE_OF_CONSTANTS = 0.002, 0.1
# A nudge is so many times the tolerance, and goes both ways along each of so many random directions.
_NUDGE, _DIRECTIONS = 10, 3
# This tips about one entry in a thousand of a quantized argument.
_SLIGHT = 2e-5
# The shares of the tolerance by which close calls are moved, for one more answer each. The first is held out.
_JITTERS = (0.1, *np.geomspace(0.01, 0.2, 32).tolist())
# With the seed of the arguments, each entry would move in step with itself, and keep its rank.
_FIRST_SEED = 7000


class _Unrepeatable(VerificationError):
    """The reference gives another result on the same arguments, so nothing that it gives is an excuse."""


class _Undefined(VerificationError):
    """The results differ, but the model has met an op whose result is not defined for its operands."""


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
        before: Mapping[str, np.ndarray] = {}
        for index, (words, trial) in enumerate(calls):
            is_constant = index == 0 and len(calls) > 1 and _are_constant(trial.arguments)
            try:
                results = _call(functions[name], trial, boundary)
                state = functions[name].state
                difference, before = _judge(
                    results, state, trial, before, dataflow, model, tolerance, is_constant
                )
                differences[name] |= difference
            except VerificationError as error:
                if isinstance(error, _Undefined) and index:
                    differences[name] |= Difference(has_undefined=words != VARIED)
                    if trial.state:
                        break
                    continue
                error.args = (f"{name}: against {model.reference.name} on {words}, {error}",)
                error.arguments = trial.arguments
                raise
            except ExecutionError as error:
                if index == 0:
                    raise
                if words != VARIED:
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


def _judge(
    results: Sequence[np.ndarray],
    state: Mapping[str, np.ndarray],
    trial: Trial,
    before: Mapping[str, np.ndarray],
    dataflow: Dataflow,
    model: Model,
    tolerance: float | None,
    is_constant: bool,
) -> tuple[Difference, Mapping[str, np.ndarray]]:
    """After a mismatch the reference is asked for its other right answers, from the state `before` the call.

    Also returns the state after the answer that matched.
    """

    def against(answer: Trial, model: Model) -> tuple[Difference, Mapping[str, np.ndarray]]:
        return _compare(results, state, answer, dataflow, model, tolerance, is_constant), answer.state

    try:
        return against(trial, model)
    except VerificationError as error:
        if isinstance(error, _Unrepeatable) or not isinstance(model.reference, Oracle):
            raise
        mismatch = error
    usual, reference = _usual_tolerance(trial, dataflow), model.reference
    assert isinstance(reference, Oracle)
    if reference.name == _EAGER_PYTORCH:
        from .choices import Choices  # It imports PyTorch, which takes seconds.

        choices, run = Choices(), partial(reference.run, state=before)
        model = replace(model, reference=reference._replace(run=partial(choices.call, run)))
        try:
            trial = choices.call(run, *trial.arguments)
        except ValueError:
            raise mismatch from None
        undefined, unsure = choices.undefined, dataflow.rounded if choices.has_chosen else frozenset()
        try:
            return against(trial, model)
        except _Unrepeatable:
            raise
        except VerificationError as error:
            mismatch = error
        if undefined:
            raise _Undefined(f"{mismatch}; {undefined}, which is not defined")

        def answer(seed: int, amount: float) -> Trial:
            return Choices(amount, seed).call(run, *trial.arguments)
    else:
        unsure = dataflow.picked & dataflow.rounded

        def answer(seed: int, amount: float) -> Trial:
            return reference.run(*_nudged_arguments(trial, dataflow, amount, seed, keeps_whole_numbers=True))

    got = [*results, *state.values()]
    if mismatch.result is None or mismatch.result - len(got) not in unsure:
        raise mismatch
    try:
        _check_repeats(model, trial, dataflow, mismatch.result)
        answers = [trial, *(answer(seed, share * usual) for seed, share in enumerate(_JITTERS, _FIRST_SEED))]
    except ValueError:
        raise mismatch from None
    nearest, is_unsteady = _nearest(
        got, list(state), answers, unsure, usual if tolerance is None else tolerance
    )
    # The reference cannot repeat this mixture, so it is not asked again.
    difference, after = against(nearest, replace(model, reference=Original(model.module)))
    return difference | Difference(has_unsteady=is_unsteady), after


def _nearest(
    got: Sequence[np.ndarray],
    state: Sequence[str],
    answers: Sequence[Trial],
    unsure: Container[int],
    tolerance: float,
) -> tuple[Trial, bool]:
    """`nearest_answer` for each of the `unsure` results and states."""
    rows = ([*one.results, *(one.state[name] for name in state)] for one in answers)
    nearest, is_unsteady = [], False
    for index, (ours, wanted, *others) in enumerate(zip(got, *rows, strict=True), -len(got)):
        values, is_excused = (
            nearest_answer(ours, wanted, others, tolerance) if index in unsure else (wanted, False)
        )
        nearest.append(values)
        is_unsteady |= is_excused
    count = len(got) - len(state)
    return Trial(
        answers[0].arguments, nearest[:count], dict(zip(state, nearest[count:], strict=True))
    ), is_unsteady


def _usual_tolerance(trial: Trial, dataflow: Dataflow) -> float:
    return max(default_tolerance([*trial.arguments, *trial.results]), dataflow.tolerance)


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
    usual, largest = _usual_tolerance(trial, dataflow), Difference()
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
    if trial.state or not isinstance(model.reference, Oracle):
        return
    with suppress(ValueError):
        _check_repeats(model, trial, dataflow, index)
        for seed, signed in product(range(_DIRECTIONS), (-amount, amount)):
            arguments = _nudged_arguments(trial, dataflow, signed, seed, keeps_whole_numbers)
            if all(new is old for new, old in zip(arguments, trial.arguments, strict=True)):
                return
            yield model.reference.run(*arguments).results[index]


def _check_repeats(model: Model, trial: Trial, dataflow: Dataflow, index: int) -> None:
    assert isinstance(model.reference, Oracle)
    wanted, again = (
        [*one.results, *one.state.values()][index] for one in (trial, model.reference.run(*trial.arguments))
    )
    if again.shape != wanted.shape or entries_apart(again, wanted, _usual_tolerance(trial, dataflow)).any():
        raise _Unrepeatable(
            "the results differ, and so do the reference's own on the same arguments: "
            "the model keeps state or draws random numbers in Python, which an export freezes"
        )


def _nudged_arguments(
    trial: Trial, dataflow: Dataflow, amount: float, seed: int, keeps_whole_numbers: bool
) -> list[np.ndarray]:
    """Whole numbers, such as those of a mask, come from no rounding, and a model may rely on that."""
    random, arguments = np.random.default_rng(seed), list(trial.arguments)
    for at, x in enumerate(trial.arguments):
        if x.dtype.kind not in "biu" and x.size and (keeps_whole_numbers or at not in dataflow.indices):
            moved = _nudged(x, amount, random)
            arguments[at] = np.where(x == np.round(x), x, moved) if keeps_whole_numbers else moved
    return arguments


def _nudged(x: np.ndarray, amount: float, random: np.random.Generator) -> np.ndarray:
    magnitudes = np.nan_to_num(np.abs(x).astype(np.float64), posinf=0)
    return np.asarray(x + amount * (magnitudes + magnitudes.mean()) * random.standard_normal(x.shape)).astype(
        x.dtype
    )
