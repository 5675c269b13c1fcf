"""On TOSA the report counts the transposes that the lowering adds, whatever op hides them."""

import pytest
import torch.nn.functional as F

from e2e.cases import Case
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import lowering, optimize, runner

FILTERS = {"a": (4, 3, 3, 3), "b": (5, 4, 3, 3)}
CASES = [
    Case(
        "unbatched",
        {"x": (3, 12, 14)},
        lambda x, a, b: F.conv2d(F.max_pool2d(F.conv2d(x, a), 2), b),
        constants=FILTERS,
        tosa_transposes=2,
    ),
    Case(
        "volume",
        {"x": (2, 3, 7, 8, 11)},
        lambda x, a: F.max_pool3d(F.conv3d(x, a), (3, 2, 3), (2, 1, 3), (1, 0, 1)),
        constants={"a": (4, 3, 3, 3, 3)},
        tosa_transposes=2,
    ),
    Case(
        "same_size",
        {"x": (2, 3, 8, 10)},
        lambda x, a, b: F.conv2d(F.interpolate(F.conv2d(x, a), (6, 8), mode="bilinear"), b),
        constants=FILTERS,
        tosa_transposes=2,
    ),
    Case("sort", {"x": (2, 3, 5)}, lambda x: x.sort(1).values, tosa_transposes=2),
    Case("topk", {"x": (2, 3, 5)}, lambda x: x.permute(2, 0, 1).topk(2, 0).values, tosa_transposes=1),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_report_is_true_of_the_lowered_module(case):
    module = lowering.to_backend(case.raw("default", output_type="tosa"))
    report = optimize(module, target="tosa")
    left = measure(lowering.lower(module, "tosa"))
    assert (report.permutes_after, report.bytes_after) == (left.permutes, left.bytes)
    assert left.permutes == case.tosa_transposes
    assert_matches(runner.load(module)(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
