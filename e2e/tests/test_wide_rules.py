"""Rules for forms that only an import without decompositions keeps."""

import pytest
import torch.nn.functional as F

from e2e.cases import Case
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import lowering, optimize, runner


def rotated_matmul(x, y):
    return (x.permute(1, 2, 0, 3, 4) @ y.permute(1, 2, 0, 3, 4)).permute(2, 0, 1, 3, 4)


CASES = [
    Case("one_broadcast", {"x": (2, 3, 4, 4, 5), "y": (1, 3, 4, 5, 6)}, rotated_matmul),
    Case("in_the_middle", {"x": (2, 3, 4, 4, 5), "y": (2, 1, 4, 5, 6)}, rotated_matmul),
    Case("both_broadcast", {"x": (3, 1, 3, 4, 5), "y": (1, 3, 3, 5, 6)}, rotated_matmul),
    Case(
        "norm_over_a_dynamic_dim",
        {"x": (2, 3, 4)},
        lambda x: F.layer_norm(x.permute(1, 2, 0), x.shape[:1]).permute(2, 0, 1),
        dynamic={"x": (0,)},
    ),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_permute_is_left(case):
    module = case.raw("undecomposed")
    optimize(module)
    assert measure(module).permutes == 0
    run = runner.load(lowering.to_backend(module))
    for growth in {0, 3 * bool(case.dynamic)}:
        assert_matches(run(*(x.numpy() for x in case.arguments(growth))), case.eager(growth), 1e-5)
