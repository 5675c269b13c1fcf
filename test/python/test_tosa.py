"""The TOSA that `compile` returns keeps to the specification, as Arm's tools read it."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.compiled import lowered_with_float64
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import CompileError, compile, lowering, runner
from torch_mlir_layout.mlir.modules import clone, dialects_in

IMAGE = {"x": (1, 4, 6, 8)}
IDS = torch.tensor([[5, 3, 1, 1, 0, 7]])
TABLE = torch.arange(32.0).view(8, 4)

CASES = [
    Case("layer_norm", IMAGE, lambda x: F.layer_norm(x, [8])),
    Case("causal_attention", IMAGE, lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True)),
    Case("powers", IMAGE, lambda x: (x**2, x**5, x**-3, x**0, F.gelu(x, approximate="tanh"))),
    Case("rounded_scalar", IMAGE, lambda x: (x * 0 + 0.1 == 0.1).float()),
    Case("positions", IMAGE, lambda x: x + (torch.arange(8) - torch.arange(6)[:, None]).abs() + x.argmax(1)),
    Case("constant_index", IMAGE, lambda x, i: x[:, i], constants={"i": torch.tensor([3, 0, 0, -2, 1])}),
    Case(
        "rolls", IMAGE, lambda x: (x.roll((1, -3), (2, 3)), x.roll(11, 3), x.roll((0, 2), (1, 2)), x.roll(5))
    ),
]

CONVOLUTIONS = [
    Case(
        "33_groups",
        {"x": (2, 66, 4, 5)},
        lambda x, w, b: F.conv2d(x, w, b, 2, 1, groups=33),
        None,
        {"w": (99, 2, 3, 3), "b": (99,)},
    ),
    Case(
        "32_groups_in_1d", {"x": (1, 64, 7)}, lambda x, w: F.conv1d(x, w, groups=32), None, {"w": (32, 2, 3)}
    ),
    Case(
        "depthwise_in_3d",
        {"x": (1, 2, 3, 4, 5)},
        lambda x, w: F.conv3d(x, w, groups=2),
        None,
        {"w": (4, 1, 2, 2, 2)},
    ),
    Case(
        "grouped_transposed",
        IMAGE,
        lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1, 2),
        None,
        {"w": (4, 3, 3, 2), "b": (6,)},
    ),
    Case(
        "depthwise_transposed_that_crops",
        IMAGE,
        lambda x, w, b: F.conv_transpose2d(x, w, b, (3, 2), (2, 1), (0, 1), 4),
        None,
        {"w": (4, 2, 2, 4), "b": (8,)},
    ),
    Case(
        "dilated_transposed",
        IMAGE,
        lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 0, 2, (2, 3)),
        None,
        {"w": (4, 3, 3, 2)},
    ),
]


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def run(module, *arguments):
    return runner.load(module, engine="tosa")(*(tensor.numpy() for tensor in arguments))


def wide_types(module):
    return set(re.findall(r"[x<]([if]64)>", str(module)))


@pytest.mark.usefixtures("arm_tools")
@pytest.mark.parametrize("case", CASES + CONVOLUTIONS, ids=lambda case: case.name)
def test_runs_on_the_reference_model(case):
    module = compile(case.network(), case.arguments(), "tosa")
    assert dialects_in(module) == {"builtin", "func", "tosa"}
    assert not wide_types(module)
    assert case not in CONVOLUTIONS or measure(module).permutes <= 2
    assert_matches(run(module, *case.arguments()), case.eager(), 1e-5)


@pytest.mark.usefixtures("arm_tools")
def test_positions_counted_from_int32_ids_need_no_i64():
    def embed(ids):
        kept = ids.ne(1)
        return F.embedding(kept.cumsum(1) * kept + 1, TABLE) + F.embedding(ids, TABLE)

    module = compile(Function(embed), IDS, "tosa", int32_inputs=True)
    assert not wide_types(module)
    assert_matches(run(module, IDS.int()), [embed(IDS).numpy()], 0)


def test_a_result_of_int64_is_cast_by_tosa():
    x = torch.randn(3, 5)
    module = compile(Function(lambda x: x.argmax(1)), x, "tosa")
    assert dialects_in(module) == {"builtin", "func", "tosa"}
    (result,) = runner.load(module)(x.numpy())
    np.testing.assert_array_equal(result, x.argmax(1).numpy(), strict=True)


def test_sums_that_may_pass_int32_stay_wide():
    x = torch.full((4,), 2**31 - 1, dtype=torch.int32)
    module = compile(Function(lambda x: x.long().sum(0, keepdim=True)), x, "tosa")
    assert runner.load(module)(x.numpy())[0].tolist() == [4 * (2**31 - 1)]


def test_the_tidying_keeps_the_models_own_float64_and_the_lowering_refuses_it():
    x = torch.tensor([1e8, 1, -1e8])
    module = compile(Function(lambda x: x.double().sum(0, keepdim=True).float()), x, layout_target="tosa")
    assert runner.load(lowered_with_float64(clone(module), "tosa"))(x.numpy())[0].tolist() == [1]
    with pytest.raises(CompileError, match="computes in float64"):
        lowering.lower(module, "tosa")
