"""`channels_last_io` turns rank-4 arguments and results to NHWC; nothing else changes a signature."""

import pytest
import torch.nn.functional as F

from e2e.cases import Case
from e2e.cases.case import CUBE, X, first, last
from e2e.movement import measure
from e2e.values import assert_matches, channels_last
from torch_mlir_layout import compile, runner

CONVOLUTIONS = Case(
    "convolutions",
    {"x": (2, 3, 6, 5)},
    lambda x, u, w: F.conv2d(F.conv2d(x, u).relu(), w),
    constants={"u": (4, 3, 2, 2), "w": (5, 4, 1, 1)},
)
CASES = [
    CONVOLUTIONS,
    Case("pointwise", CUBE, lambda x, c: x * c, constants={"c": (4, 1, 1)}),
    Case("argument_returned", X, lambda x: (x, x.sin())),
    Case("other_ranks", {**CUBE, "y": (4, 4)}, lambda x, y: (x + y, x.sum(1), y.t())),
    Case("barrier", CUBE, lambda x: x.tril()),
    Case("already_permuted", CUBE, lambda x: first(last(x).softmax(-1))),
]


@pytest.mark.parametrize("output_type", ["linalg-on-tensors", "tosa", "stablehlo"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_takes_and_returns_nhwc(case, output_type):
    module = compile(case.network(), case.arguments(), output_type, channels_last_io=True)
    actual = runner.load(module)(*channels_last([tensor.numpy() for tensor in case.arguments()]))
    assert_matches(actual, channels_last(case.eager()), 1e-5)


def test_dynamic_dims_move_with_their_axis():
    case = Case("dynamic", X, lambda x: x.softmax(1), dynamic={"x": (2,)})
    shapes = case.dynamic_shapes()
    function = runner.load(
        compile(case.network(), case.arguments(), dynamic_shapes=shapes, channels_last_io=True)
    )
    for growth in (0, 3):
        actual = function(*channels_last([case.arguments(growth)[0].numpy()]))
        assert_matches(actual, channels_last(case.eager(growth)), 1e-5)


@pytest.mark.parametrize(("channels_last_io", "transposes"), [(False, 2), (True, 0)])
def test_tosa_convolutions_need_no_transpose_with_it(channels_last_io, transposes):
    network, arguments = CONVOLUTIONS.network(), CONVOLUTIONS.arguments()
    module = compile(network, arguments, "tosa", channels_last_io=channels_last_io)
    assert measure(module).permutes == transposes
