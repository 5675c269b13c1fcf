"""The copies that `compile` leaves, counted on the IR that it returns."""

import pytest

from e2e.cases.lowered import BOUNDED
from e2e.models.suite import POOLING
from e2e.movement import highest_rank, measure
from e2e.values import assert_matches, channels_last
from torch_mlir_layout import compile, runner

TOLERANCE = 1e-5


@pytest.mark.parametrize("bounded", BOUNDED, ids=lambda bounded: bounded.case.name)
def test_matches_eager_within_its_bounds(bounded):
    case, nhwc = bounded.case, bounded.channels_last_io
    module = compile(case.network(), case.arguments(), bounded.output_type, channels_last_io=nhwc)
    arguments, expected = [tensor.numpy() for tensor in case.arguments()], case.eager()
    if case.best:
        assert_matches(case.eager(function=case.best), expected, TOLERANCE)
    if nhwc:
        arguments, expected = channels_last(arguments), channels_last(expected)
    assert_matches(runner.load(module)(*arguments), expected, TOLERANCE)

    left = measure(module)
    assert left.permutes <= bounded.transposes
    assert bounded.gathers is None or left.gathers <= bounded.gathers
    assert bounded.rank is None or highest_rank(module) <= bounded.rank


@pytest.mark.slow
@pytest.mark.parametrize("model", POOLING, ids=lambda model: model.name)
def test_a_network_that_imports_with_indexing_has_no_gather_on_tosa(model):
    module = compile(model.network, model.inputs, "tosa")
    left = measure(module)
    assert left.permutes <= 2
    assert left.gathers == 0
    assert_matches(runner.load(module)(*model.arrays), model.expected, model.tolerance)
    model.release()
