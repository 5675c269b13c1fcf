"""Our own rewrites keep the values on NaNs, infinities, offsets, long rows and half precision."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from e2e.programs import LINALG, TOSA, Function, TorchProgram
from torch_mlir_layout import CompileError, compile, lowering, runner


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("engine", ["jit", "iree"])
@pytest.mark.parametrize("special", [torch.nan, torch.inf, -torch.inf])
def test_a_max_pool_keeps_what_is_not_finite(special, engine):
    convolution, pool = nn.Conv2d(32, 64, 1), nn.MaxPool2d(3, 2, 1)
    model = Function(lambda x, spoiler: pool(convolution(x) + spoiler))
    model.convolution = convolution
    x, spoiler = torch.randn(1, 32, 28, 30), torch.zeros(28, 30)
    spoiler[5::7, 3::5] = spoiler[:3, :3] = special
    module = compile(model, (x, spoiler), LINALG)
    assert "pooling_nchw" not in str(module)
    (result,) = runner.load(module, engine=engine)(x.numpy(), spoiler.numpy())
    torch.testing.assert_close(
        torch.from_numpy(result), model(x, spoiler), equal_nan=True, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("output_type", [TOSA, LINALG])
@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x.var(-1) * 100, (1, 400_000)),
        (lambda x: x.std((1, 2)) * 10, (2, 120, 130)),
        (lambda x: x.mean(0) - 1000, (50_021, 2)),
        (lambda x: F.layer_norm(x, x.shape[1:]), (2, 100_000)),
    ],
)
def test_a_long_row_with_an_offset(function, shape, output_type):
    TorchProgram(function, (torch.randn(shape) * 0.1 + 1000.3,)).check(output_type, 2e-2)


def test_float64_that_only_looks_like_a_variance_is_refused():
    def function(x):
        centred = x.double() - x.double().sum(-1, True) / 3
        return (centred * centred).sum(-1).float()

    with pytest.raises(CompileError, match="computes in float64, which TOSA lacks"):
        compile(Function(function), torch.randn(4, 64), TOSA)


def test_float64_that_a_lowering_alone_leaves_is_not_given_to_arms_converter():
    module = compile(Function(lambda x: x.double() * 3), torch.randn(4), layout_target="tosa")
    with pytest.raises(CompileError, match="computes in float64"):
        runner.load(lowering.lower(module, TOSA), engine="tosa")


@pytest.mark.parametrize(("exponent", "base"), [(-2, 300), (-3, 41)])
def test_a_negative_power_in_half_precision(exponent, base):
    x = torch.tensor([1, -1.2, 1.4]) * base
    TorchProgram(lambda x: x**exponent * 30000, (x.half(),)).check(TOSA)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_relu_of_infinity_on_tosa(dtype):
    TorchProgram(F.relu, (torch.tensor([torch.inf, -torch.inf, 2], dtype=dtype),)).check(TOSA)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x.tile(2, 3, 2, 2), (2, 3, 4, 5)),
        (lambda x: F.interpolate(x, scale_factor=1.7, mode="trilinear"), (2, 3, 4, 3, 5)),
    ],
)
def test_tosa_keeps_to_its_highest_rank(function, shape):
    TorchProgram(function, (torch.randn(shape),)).check(TOSA)


def test_a_depthwise_transposed_convolution_on_linalg():
    weight = torch.randn(4, 1, 4, 3)
    TorchProgram(
        lambda x: F.conv_transpose2d(x, weight, None, 2, 1, groups=4), (torch.randn(2, 4, 3, 5),)
    ).check(LINALG)
