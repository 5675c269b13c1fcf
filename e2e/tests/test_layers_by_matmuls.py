"""With a `matmul_gain`, convolutions become matmuls and sums of slices, which give eager's values."""

import math
from functools import partial
from random import Random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.integer_kernels import integer_convolution
from e2e.movement import measure
from e2e.programs import LINALG
from e2e.values import assert_matches
from tools.fuzz.lowered import integer_kernels
from torch_mlir_layout import Target, compile, lowering, optimize, runner
from torch_mlir_layout.mlir.modules import clone

ONLY_MATMULS = Target(matmul_gain=1000)


def drawn_sizes(random, rank, least, most):
    return [random.randint(least, most) for _ in range(rank)]


def as_case(random, program, channels, sizes, **constants):
    dynamic = random.choice([(), (), (0,), (2,), (0, *range(2, len(sizes) + 2))])
    shape = (random.randint(2 if 0 in dynamic else 1, 3), channels, *sizes)
    return Case(
        "drawn", {"x": shape}, program, constants=constants, dynamic={"x": dynamic} if dynamic else {}
    )


def convolution(random, groups=None, channels=None):
    rank, groups = random.randint(1, 3), groups or random.choice([1, 1, 2, 3])
    inputs, outputs = channels or random.choice([(1, 2), (2, 1), (2, 3), (5, 5), (8, 17)])
    kernel = drawn_sizes(random, rank, 1, 4 if rank < 3 else 2)
    options = {
        "stride": random.choice([drawn_sizes(random, rank, 1, 3), kernel]),
        "padding": [random.choice([0, 0, 1, 3]) for _ in range(rank)],
        "dilation": drawn_sizes(random, rank, 1, 2),
        "groups": groups,
    }
    return as_case(
        random,
        lambda x, w, b: getattr(F, f"conv{rank}d")(x, w, b, **options).relu(),
        groups * inputs,
        [3 * taps + random.randint(2, 12 if rank < 3 else 3) for taps in kernel],
        w=(groups * outputs, inputs, *kernel),
        b=(groups * outputs,),
    )


def transposed(random):
    rank, groups = random.randint(1, 2), random.choice([1, 1, 2])
    stride = drawn_sizes(random, rank, 1, 3)
    kernel = [step + random.randint(0, 3) for step in stride]
    options = stride, drawn_sizes(random, rank, 0, 2), [random.randrange(step) for step in stride], groups
    return as_case(
        random,
        lambda x, w, b: getattr(F, f"conv_transpose{rank}d")(x, w, b, *options).relu(),
        3 * groups,
        drawn_sizes(random, rank, 6, 9),
        w=(3 * groups, 2, *kernel),
        b=(2 * groups,),
    )


LAYERS = {
    "matmul-of-windows": convolution,
    "sum-of-slices": partial(convolution, groups=5, channels=(1, 1)),
    "transposed-by-phases": transposed,
}


def rewritten(module, name):
    assert name in optimize(module, target=ONLY_MATMULS).rewrites
    assert "aten.conv" not in str(module)
    return module


def check(case, module, spoils):
    (function,) = runner.load_all(lowering.lower(module, LINALG), check_bounds=True).values()
    for growth in (0, 1, 19) if case.dynamic and len(case.inputs["x"]) < 5 else (0,):
        (x,) = case.arguments(growth)
        if spoils:
            x.view(-1)[[0, x.numel() // 3, -1]] = torch.tensor([math.nan, -math.inf, math.inf])
        assert_matches(function(x.numpy()), [case.network()(x).numpy()], 1e-5)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.quick), *range(1, 8)])
def test_a_drawn_layer_matches_eager(name, seed):
    case = LAYERS[name](Random(f"{name} {seed}"))
    check(case, rewritten(lowering.to_backend(case.raw("default")), name), spoils=seed % 2 == 0)


@pytest.mark.parametrize(("taps", "dynamic"), [(64, {}), (66, {"x": (2,)})])
def test_a_long_kernel_has_windows_too(taps, dynamic):
    program = partial(F.conv1d, stride=2, padding=9, dilation=2, groups=2)
    case = Case(
        "long", {"x": (1, 4, 150)}, lambda x, w: program(x, w), constants={"w": (6, 2, taps)}, dynamic=dynamic
    )
    check(case, rewritten(lowering.to_backend(case.raw("default")), "matmul-of-windows"), spoils=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_chain_of_layers_has_permutes_only_at_its_ends(dtype):
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 6, (3, 2), padding=1),
        torch.nn.ReLU(),
        torch.nn.Conv2d(6, 6, 3, 2, groups=6),
        torch.nn.Conv2d(6, 4, 1),
    ).to(dtype)
    module = compile(layers, torch.randn(2, 3, 9, 12).to(dtype), layout_target=ONLY_MATMULS, verify=True)
    assert "aten.conv" not in str(module)
    assert measure(module).permutes == 2


@pytest.mark.parametrize(("batch", "stride"), [(1, 1), (2, 2), ("?", 1)])
def test_an_integer_convolution_becomes_an_integer_matmul(batch, stride):
    module, image = integer_convolution(9, 8, batch, stride)
    expected = runner.load(clone(module))(image)
    lowered = compile(module, output_type=LINALG, layout_target=ONLY_MATMULS)
    assert integer_kernels(lowered) > 0
    assert "linalg.conv" not in str(lowered)
    np.testing.assert_array_equal(runner.load(lowered)(image), expected)
