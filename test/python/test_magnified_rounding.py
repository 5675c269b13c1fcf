"""Verification excuses the rounding that a model magnifies, and no fault beside it."""

import numpy as np
import pytest
import torch
from torch import nn

from torch_mlir_layout import compile
from torch_mlir_layout.failures import VerificationError
from torch_mlir_layout.runner.function import CompiledFunction
from torch_mlir_layout.verification.comparison import magnified_rounding


def test_a_mask_of_floats_excuses_nothing(monkeypatch):
    class Masked(nn.Module):
        def forward(self, x, mask):
            return x + (1 - mask) * -1e4

    call = CompiledFunction.__call__
    monkeypatch.setattr(CompiledFunction, "__call__", lambda *given: [call(*given)[0] * 1.03])
    with pytest.raises(VerificationError, match="on the example inputs"):
        compile(Masked(), (torch.randn(4, 9), torch.ones(4, 9)), verify="jit")


@pytest.mark.parametrize(("error", "is_excused"), [(0.01, True), (1, False)])
def test_a_reference_that_jumps_is_not_compared_with(error, is_excused):
    wanted, ours, own = np.random.default_rng(0).standard_normal((3, 100))
    found = magnified_rounding(wanted + error * ours, wanted, [wanted + error * own])
    assert ("not compared" not in str(found)) == is_excused
    assert not magnified_rounding(wanted + 9 * error * ours, wanted, [wanted + error * own])
