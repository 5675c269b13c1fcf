"""The rewrites of matmuls, and of the softmax between them, give eager's values."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.programs import LINALG
from e2e.values import assert_matches
from torch_mlir_layout import compile, lowering, runner
from torch_mlir_layout._extension import native
from torch_mlir_layout.options import Options
from torch_mlir_layout.report import report_from_native


def rewritten(module, rewrite):
    report = report_from_native(native.fold_permutes(module.operation, Options.of(LINALG).to_native()))
    assert rewrite in report.rewrites
    (function,) = runner.load_all(
        lowering.lower(lowering.to_backend(module), LINALG), check_bounds=True
    ).values()
    return function


def feed_forward(x, up, bias, down):
    return F.linear(F.gelu(F.linear(x, up, bias)), down) / 16


def in_half(a, b):
    return (a.half() @ b.half()).float()


WEIGHTS = {"up": (200, 96), "bias": (200,), "down": (70, 200)}
CASES = [
    ("matmul-by-panels", Case("ragged", {"x": (1, 197, 96)}, feed_forward, constants=WEIGHTS)),
    (
        "matmul-by-panels",
        Case("dynamic", {"x": (2, 33, 96)}, feed_forward, constants=WEIGHTS, dynamic={"x": (0, 1)}),
    ),
    (
        "matmul-by-panels",
        Case(
            "addend",
            {"a": (128, 256), "x": (128, 96)},
            lambda a, x, w: a.addmm(x, w),
            constants={"w": (96, 256)},
        ),
    ),
    (
        "matmul-by-panels",
        Case("batch", {"x": (3, 128, 96)}, lambda x, w: x @ w, constants={"w": (3, 96, 256)}),
    ),
    (
        "pointwise-convolution-as-matmul",
        Case("lone", {"x": (2, 32, 64, 48)}, F.conv2d, constants={"weight": (24, 32, 1, 1), "bias": (24,)}),
    ),
]


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize(("rewrite", "case"), CASES, ids=[case.name for _, case in CASES])
def test_a_product_with_a_weight(rewrite, case, is_raw):
    module = case.raw("undecomposed" if is_raw else "default")
    function = rewritten(module if is_raw else lowering.to_backend(module), rewrite)
    for growth in (0, 9) if case.dynamic else (0,):
        arguments = case.arguments(growth)
        arguments[-1].view(-1)[[5, -1]] = torch.tensor([math.nan, math.inf])
        expected = case.network()(*arguments).numpy()
        assert_matches(function(*(x.numpy() for x in arguments)), [expected], 1e-5)


@pytest.mark.parametrize(("side", "rows"), [(28, "784"), (14, "14x16"), (16, "16x16")])
def test_a_dynamic_batch_has_whole_tiles_of_rows(side, rows):
    layers = torch.nn.Sequential(torch.nn.Conv2d(96, 192, 1), torch.nn.Conv2d(192, 192, 3, groups=192))
    batch = ({0: torch.export.Dim.DYNAMIC},)
    module = compile(layers, torch.randn(2, 96, side, side), LINALG, dynamic_shapes=batch)
    assert f"tensor<?x12x{rows}x16xf32>" in module.operation.get_asm(large_resource_limit=0)


def test_a_half_product_is_rounded_once():
    case = Case("half", {"a": (96, 300), "b": (300, 64)}, in_half)
    function = rewritten(lowering.to_backend(case.raw("default")), "widen-half-matmuls")
    a, b = (x.round().numpy() * 9 for x in case.arguments())
    np.testing.assert_array_equal(function(a, b)[0], (a @ b).astype(np.float16))


def test_attention_gives_zeros_for_a_row_that_is_all_masked():
    shapes = {"query": (2, 3, 64, 8), "key": (2, 3, 50, 8), "value": (2, 3, 50, 8), "attn_mask": (64, 50)}
    case = Case("masked", shapes, F.scaled_dot_product_attention)
    function = rewritten(lowering.to_backend(case.raw("default")), "softmax-in-steps")
    *heads, mask = case.arguments()
    mask[3], mask[4, 1:], mask[5, 7] = -math.inf, -math.inf, math.nan
    expected = F.scaled_dot_product_attention(*heads, mask).numpy()
    assert_matches(function(*(x.numpy() for x in (*heads, mask))), [expected], 1e-5)
