"""Large matmuls are split, or transposed, so that whole tiles cover them."""

import pytest
import torch
import torch.nn.functional as F

from e2e.cases import IMPORT_MODES, Case
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import Target, lowering, optimize, runner

RAGGED = [
    Case("linear", {"x": (1, 197, 96)}, F.linear, constants={"weight": (64, 96), "bias": (64,)}),
    Case("classes", {"x": (128, 96)}, F.linear, constants={"weight": (101, 96), "bias": (101,)}),
    Case("addend", {"input": (67, 131), "mat1": (67, 128), "mat2": (128, 131)}, torch.addmm),
    Case("scores", {"q": (3, 101, 64), "k": (3, 101, 64)}, lambda q, k: q @ k.transpose(1, 2)),
    Case("broadcast", {"a": (2, 1, 67, 64), "b": (3, 64, 71)}, lambda a, b: a @ b),
    Case("one_left_over", {"a": (3, 65, 128), "b": (3, 128, 97)}, lambda a, b: a @ b),
    Case("unit_batch", {"a": (1, 67, 64), "b": (5, 64, 71)}, lambda a, b: a @ b),
    Case("weight_first", {"x": (2, 96, 103)}, lambda x, w: w @ x, constants={"w": (67, 96)}),
]


def optimized(case, mode="default", **options):
    module = case.raw(mode) if mode != "default" else lowering.to_backend(case.raw(mode))
    report = optimize(module, **options)
    once = str(module)
    optimize(module, **options)
    assert str(module) == once
    permutes = measure(module).permutes
    assert_matches(runner.load(module)(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
    return report.rewrites, permutes


@pytest.mark.parametrize("mode", IMPORT_MODES)
@pytest.mark.parametrize("case", RAGGED, ids=lambda case: case.name)
def test_a_ragged_matmul_is_split(case, mode):
    assert "split-ragged-matmuls" in optimized(case, mode)[0]


@pytest.mark.parametrize(
    "options",
    [{"absorb": "none"}, {"absorb": "all"}, {"target": "tosa"}, {"target": Target(matmul_tile=(1, 1))}],
)
def test_a_target_may_keep_its_matmuls_whole(options):
    assert "split-ragged-matmuls" not in optimized(RAGGED[0], **options)[0]


@pytest.mark.parametrize(("tokens", "permutes"), [(64, 0), (56, 2), (512, 2)])
def test_a_product_by_a_larger_weight_is_transposed_if_its_rows_fill_tiles(tokens, permutes):
    case = Case(
        "channels_first", {"x": (256, tokens)}, lambda x, w: F.linear(x.T, w).T, constants={"w": (192, 256)}
    )
    assert optimized(case)[1] == permutes


def test_the_parts_of_a_split_are_not_transposed():
    case = Case("ragged", {"x": (256, 67)}, lambda x, w: F.linear(x.T, w).T, constants={"w": (192, 256)})
    optimize(module := lowering.to_backend(case.raw("default")))
    assert "-> !torch.vtensor<[64,192],f32>" in next(
        line for line in str(module).splitlines() if "aten.mm" in line
    )


@pytest.mark.parametrize(("batch", "heads", "as_columns"), [(1, 4, True), (1, 64, True), (2, 4, False)])
def test_a_joint_projection_is_sliced_as_columns_where_the_matmul_would_fuse_it(batch, heads, as_columns):
    def attention(x):
        q, k, v = (x.view(batch, 64, 3, heads, 64)[:, :, i].transpose(1, 2) for i in range(3))
        return (q @ k.transpose(2, 3) / 64).softmax(-1) @ v

    case = Case("joint", {"x": (batch, 64, 3 * heads * 64)}, attention)
    assert ("slice-projections-as-columns" in optimized(case)[0]) == as_columns
