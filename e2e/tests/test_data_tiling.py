"""What the passes make of a program compiles with IREE's data tiling, as the program itself does."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.values import assert_matches
from torch_mlir_layout import Target, compile, lowering, optimize, runner
from torch_mlir_layout.mlir.modules import find_ops

ALL_MATMULS = Target(matmul_gain=0.5)
FLAGS = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-stack-allocation-limit=1048576"]


def returned_features(x, w, v):
    features = F.conv2d(x, w).relu()
    return features, F.conv2d(features, v)


def skip_connection(x, w, v):
    skip = F.conv2d(x, w).relu()
    return F.conv2d(torch.cat([skip, F.conv2d(skip, v).relu()], 1), torch.cat([v, -v], 1))


def pre_activation(x, w, v):
    x = F.conv2d(x, w)
    for scale in (2, 3):
        x = x + F.conv2d((x / scale).relu(), v)
    return x


def projected_shortcut(x, w, v):
    shortcut = F.conv2d(x, w)
    x = F.conv2d(F.conv2d(x, -w).relu(), v) + shortcut
    return x + F.conv2d((x / 2).relu(), v)


def ragged_attention(x):
    q, k, v = x.view(1, 197, 3, 3, 64).permute(2, 0, 3, 1, 4)
    return ((q @ k.transpose(2, 3) / 64).softmax(-1) @ v).transpose(1, 2)


def one_row_left(scores, x, w, b):
    return scores @ F.linear(x, w, b).view(577, 6, 64).transpose(0, 1)


CASES = {
    "divide-before-sum": [
        Case(
            "pooled_silu",
            {"x": (1, 32, 7, 7)},
            lambda x, w, b: F.silu(F.conv2d(x, w, b) / 8).mean((2, 3)),
            constants={"w": (1280, 32, 1, 1), "b": (1280,)},
        )
    ],
    "channels-last-layers": [
        Case(
            "more_taps_than_iree_fuses",
            {"x": (4, 24, 20, 20)},
            lambda x, w, b, taps: F.conv2d(F.conv2d(x, w, b).relu(), taps, b, padding=2, groups=72),
            constants={"w": (72, 24, 1, 1), "b": (72,), "taps": (72, 1, 5, 5)},
        )
    ],
    "split-forked-matmuls": [
        Case(
            fork.__name__,
            {"x": (1, 16, 32, 28)},
            fork,
            constants={"w": (256, 16, 1, 1), "v": (256, 256, 1, 1)},
        )
        for fork in (returned_features, skip_connection, pre_activation, projected_shortcut)
    ],
    "split-ragged-matmuls": [
        Case(
            "one_row_left",
            {"scores": (6, 577, 577), "x": (577, 32)},
            one_row_left,
            constants={"w": (384, 32), "b": (384,)},
        )
    ],
    "slice-projections-as-columns": [Case("ragged_attention", {"x": (1, 197, 576)}, ragged_attention)],
}


@pytest.mark.parametrize(
    ("rewrite", "case"),
    [pytest.param(rewrite, case, id=case.name) for rewrite, cases in CASES.items() for case in cases],
)
def test_the_result_compiles_with_data_tiling(rewrite, case):
    module = lowering.to_backend(case.raw("default"))
    assert rewrite in optimize(module, target=ALL_MATMULS).rewrites
    once = str(module)
    optimize(module, target=ALL_MATMULS)
    assert str(module) == once
    assert not find_ops(module.operation, "torch.aten.convolution")
    on_iree = partial(runner.load, engine="iree", iree_flags=FLAGS)
    by_prices = compile(case.network(), case.arguments(), "linalg-on-tensors")
    for run in (runner.load(module), on_iree(module), on_iree(by_prices)):
        assert_matches(run(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
