"""Every case, under both import modes, as raw and as backend IR, and lowered for each target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest
from torch_mlir import ir

from e2e.cases import ABSORBED, CASES, CHANNELS_LAST, GRAPHS, IMPORT_MODES, REGIONS, SHUFFLES, Case
from e2e.cases.stock_failures import NOT_LOWERED, RESCUED, STABLEHLO_NOT_RUN, is_listed
from e2e.compiled import with_report, with_shuffles_decomposed
from e2e.movement import Movement, measure
from e2e.programs import LINALG
from e2e.values import assert_matches
from tools.fuzz.interpreter import Interpreter
from tools.fuzz.lowered import Lowered, misprediction
from torch_mlir_layout import CompileError, Report, compile, lowering, optimize, runner
from torch_mlir_layout.mlir.modules import clone

TOLERANCE = 1e-5
ONE_OF_EACH = [kind[0] for kind in (SHUFFLES, REGIONS, GRAPHS, ABSORBED, CHANNELS_LAST)]

# Module scope runs all the tests of one case together, so that it is imported once.
pytestmark = [
    pytest.mark.parametrize(
        "case",
        [pytest.param(case, marks=[pytest.mark.quick] * (case in ONE_OF_EACH)) for case in CASES],
        ids=lambda case: case.name,
        scope="module",
    ),
    pytest.mark.parametrize("mode", IMPORT_MODES),
]
both_forms = pytest.mark.parametrize("form", ["raw", "backend"])


@dataclass
class Optimized:
    module: ir.Module
    report: Report


@cache
def raw(case: Case, mode: str, output_type: str) -> ir.Module:
    """What `compile` imports. It takes this in place of the case, which saves importing it again."""
    return case.raw(mode, output_type=output_type)


@cache
def imported(case: Case, mode: str, form: str) -> ir.Module:
    module = raw(case, mode, LINALG)
    return module if form == "raw" else compile(module, fold_permutes=False)


@cache
def optimized(case: Case, mode: str, form: str) -> Optimized:
    source, output_type = raw(case, mode, LINALG), "raw" if form == "raw" else "torch"
    return Optimized(*with_report(compile, source, (), output_type, absorb=absorb_level(case)))


def lowered(case: Case, mode: str, output_type: str, **options) -> ir.Module:
    return compile(raw(case, mode, output_type), (), output_type, absorb=absorb_level(case), **options)


@cache
def best_movement(case: Case) -> Movement:
    return measure(lowering.to_backend(case.raw("undecomposed", case.best)))


def absorb_level(case: Case) -> str:
    return "all" if case in ABSORBED else "auto"


def tolerance(case: Case, growth: int) -> float:
    """Zero for a program that only moves, picks and pads its inputs."""
    sources = np.concatenate([[0.0], *(tensor.flatten() for tensor in case.arguments(growth))])
    return 0.0 if all(np.isin(result, sources).all() for result in case.eager(growth)) else TOLERANCE


def run(module: ir.Module, case: Case) -> dict[int, tuple[np.ndarray, ...]]:
    """Return the results at each size that the case is run at."""
    function = runner.load(module)
    growths = (0, 2) if case.dynamic else (0,)
    return {growth: function(*(tensor.numpy() for tensor in case.arguments(growth))) for growth in growths}


def assert_matches_eager(module: ir.Module, case: Case) -> None:
    for growth, actual in run(module, case).items():
        assert_matches(actual, case.eager(growth), tolerance(case, growth))


def assert_rescued_or_refused(lower: Callable[[], ir.Module], case: Case, mode: str, route: str) -> None:
    """A case that stock cannot lower must lower with the optimiser if it is listed, and fail if not."""
    if is_listed(RESCUED[route], case, mode):
        assert_matches_eager(lower(), case)
    else:
        with pytest.raises(CompileError):
            lower()


@both_forms
def test_values_equal_eager(case, mode, form):
    module = optimized(case, mode, form).module
    # Interpreting checks the rewrite even where the stock lowering cannot run the case.
    results = Interpreter(module).call("main", case.arguments())
    assert_matches([result.numpy() for result in results], case.eager(), tolerance(case, 0))
    lower = (
        partial(compile, module, (), LINALG, fold_permutes=False)
        if form == "raw"
        else partial(lowered, case, mode, LINALG)
    )
    if is_listed(NOT_LOWERED[form], case, mode):
        with pytest.raises(CompileError):
            compile(raw(case, mode, LINALG), (), LINALG, fold_permutes=False)
        assert_rescued_or_refused(lower, case, mode, form)
    else:
        assert_matches_eager(lower(), case)


@both_forms
def test_moves_no_more_than_the_best_form(case, mode, form):
    # A shuffle's dynamic channels split into a number times a dynamic size, which counts as larger.
    before = measure(with_shuffles_decomposed(clone(imported(case, mode, form))))
    after = measure(optimized(case, mode, form).module)
    assert after.bytes <= before.bytes
    assert after.gathers <= before.gathers, "a gather or a strided copy is a shuffle too"
    assert (
        after.constant_permutes - after.weight_permutes <= before.constant_permutes - before.weight_permutes
    )
    if case.best:
        assert_matches(case.eager(function=case.best), case.eager(), TOLERANCE)
        assert after.elements <= best_movement(case).elements
        # An attention that stays one op has to repeat its mask; test_attention.py bounds that.
        if case in ABSORBED and "dot_product_attention" not in str(optimized(case, mode, form).module):
            assert after.broadcast_elements <= best_movement(case).broadcast_elements


@both_forms
def test_second_run_changes_nothing_and_the_report_is_true(case, mode, form):
    once = optimized(case, mode, form)
    twice = clone(once.module)
    optimize(twice, absorb=absorb_level(case))
    assert str(twice) == str(once.module)
    left = measure(once.module)
    assert once.report.permutes_after == len(once.report.permutes) == left.all_permutes
    if not case.dynamic:
        assert once.report.bytes_after == left.bytes


@pytest.mark.parametrize("target", ["tosa", "stablehlo"])
def test_lowers_no_worse_than_stock(case, mode, target):
    if is_listed(NOT_LOWERED[target], case, mode):
        with pytest.raises(CompileError):
            lowered(case, mode, target, fold_permutes=False)
        assert_rescued_or_refused(partial(lowered, case, mode, target), case, mode, target)
        return
    stock, ours = lowered(case, mode, target, fold_permutes=False), lowered(case, mode, target)
    left = measure(ours)
    assert Lowered.of(ours, target).worse_than(Lowered.of(stock, target), not case.dynamic) is None
    if target == "tosa" and not case.dynamic:
        planned = lowering.to_backend(clone(raw(case, mode, target)), output_type=target)
        report = optimize(planned, target=target, absorb=absorb_level(case))
        assert misprediction(report, left, str(planned)) is None
    if target == "tosa" and case.tosa_transposes is not None:
        assert left.permutes <= case.tosa_transposes
        assert left.constant_permutes == 0
    if target == "stablehlo" and case.name in STABLEHLO_NOT_RUN:
        with pytest.raises(CompileError):
            runner.load(stock)
    else:
        assert_matches_eager(ours, case)
