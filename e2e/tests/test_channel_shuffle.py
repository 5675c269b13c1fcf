"""Decomposed shuffles lower to every target, including the forms that the stock pattern gets wrong."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_mlir import ir

from e2e.cases import SHUFFLES
from e2e.compiled import with_shuffles_decomposed
from e2e.values import assert_matches
from torch_mlir_layout import compile, runner
from torch_mlir_layout.mlir.modules import new_context

# TOSA has no empty tensors.
LOWERINGS = [
    pytest.param(case, output_type, id=f"{case.name}-{output_type}")
    for case in SHUFFLES
    for output_type in ("linalg-on-tensors", "tosa", "stablehlo")
    if output_type == "linalg-on-tensors" or not (case.dynamic or 0 in case.inputs["x"])
]


@pytest.mark.parametrize(("case", "output_type"), LOWERINGS)
def test_lowers_and_matches_eager(case, output_type):
    shapes = case.dynamic_shapes()
    module = compile(
        case.network(), case.arguments(), output_type, fold_permutes=False, dynamic_shapes=shapes
    )
    function = runner.load(module)
    for growth in (0, 2) if case.dynamic else (0,):
        assert_matches(function(case.arguments(growth)[0].numpy()), case.eager(growth), 1e-6)


@pytest.mark.parametrize("shape", ["2,12,3", "?,?,?"])
def test_groups_known_only_at_run_time(shape):
    tensor = f"!torch.vtensor<[{shape}],f32>"
    text = f"""
        func.func @main(%x: {tensor}, %groups: !torch.int) -> {tensor} {{
          %0 = torch.aten.channel_shuffle %x, %groups : {tensor}, !torch.int -> {tensor}
          return %0 : {tensor}
        }}"""
    function = runner.load(with_shuffles_decomposed(ir.Module.parse(text, new_context())))
    x = torch.arange(72.0).view(2, 12, 3)
    for groups in (1, 2, 3, 4, 12):
        assert_matches(function(x.numpy(), np.int64(groups)), [F.channel_shuffle(x, groups).numpy()], 0)
