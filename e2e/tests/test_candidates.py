"""Each candidate gives eager's values for any layer that it takes, whatever its price."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise
from random import Random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.compiled import as_stock
from e2e.integer_kernels import integer_convolution
from e2e.models import Model
from e2e.programs import LINALG
from e2e.values import assert_matches, relative_error
from tools.benchmarks.iree_artifacts import LoadedModel, compile_plain
from tools.fuzz.lowered import integer_kernels
from tools.rewrite_list import candidates
from torch_mlir_layout import compile, lowering, runner
from torch_mlir_layout._extension import native
from torch_mlir_layout.mlir.modules import clone
from torch_mlir_layout.options import Options
from torch_mlir_layout.report import report_from_native

# These two compute a layer by way of another. All of those are on offer, or the static ones.
WRAPPERS = {
    "static-strips": [candidates().keys(), {"direct-convolution", "direct-depthwise"}],
    "transposed-by-phases": [candidates().keys()],
}


def drawn_sizes(random, rank, least, most):
    return [random.randint(least, most) for _ in range(rank)]


def as_case(random, program, channels, sizes, **constants):
    dynamic = random.choice([(), (), (0,), (2,), (0, *range(2, len(sizes) + 2))])
    shape = (random.randint(2 if 0 in dynamic else 1, 3), channels, *sizes)
    return Case(
        "drawn", {"x": shape}, program, constants=constants, dynamic={"x": dynamic} if dynamic else {}
    )


def convolution(random, rank=None, groups=None, channels=None, kernel=None, is_plain=False):
    rank, groups = rank or random.randint(1, 3), groups or random.choice([1, 1, 2, 3])
    inputs, outputs = channels or random.choice([(1, 2), (2, 1), (2, 3), (5, 5), (8, 17)])
    kernel = kernel or drawn_sizes(random, rank, 1, 4 if rank < 3 else 2)
    options = {
        "stride": 1 if is_plain else random.choice([drawn_sizes(random, rank, 1, 3), kernel]),
        "padding": [random.choice([0, 0, 1, 3]) for _ in range(rank)],
        "dilation": 1 if kernel == [3, 3] else drawn_sizes(random, rank, 1, 2),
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


def depthwise(random):
    if random.random() < 0.5:
        return convolution(random, groups=random.choice([2, 5, 16]), channels=(1, 1))
    rank = random.randint(1, 2)
    # torch.export fixes the length of a max_pool1d.
    pool = F.avg_pool1d if rank == 1 else random.choice([F.max_pool2d, F.avg_pool2d])
    window = drawn_sizes(random, rank, 2, 3), drawn_sizes(random, rank, 1, 3), drawn_sizes(random, rank, 0, 1)
    return as_case(
        random, lambda x: pool(x - 9, *window), random.choice([3, 16]), drawn_sizes(random, rank, 7, 15)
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


def of_dynamic_width(random):
    case = random.choice([convolution, depthwise])(random)
    return replace(case, dynamic={"x": (*case.dynamic.get("x", ()), len(case.inputs["x"]) - 1)})


LAYERS = {
    "direct-convolution": lambda random: convolution(random, 2, 1, kernel=drawn_sizes(random, 2, 2, 4)),
    "direct-depthwise": depthwise,
    "matmul-of-windows": convolution,
    "matmul-per-tap": partial(convolution, groups=1, is_plain=True),
    "static-strips": of_dynamic_width,
    "sum-of-slices": depthwise,
    "transposed-by-phases": transposed,
    "winograd": partial(convolution, rank=2, groups=1, kernel=[3, 3], is_plain=True),
}


def rewrite_as(module, name, random):
    """Returns whether the candidate took the layer."""
    is_direct = name.startswith("direct") or random.random() < 0.7
    options = Options.of(LINALG if is_direct else "torch", fast_math=name == "winograd").to_native()
    options.rewrites_every_layer, options.min_layer_multiplications = True, 0
    options.max_window_bytes = random.choice([1 << 8, 1 << 11, 1 << 30])
    options.costs = {"cat": random.choice([1, 3])}
    options.matmul_tile, options.lanes = random.choice([((1, 1), 1), ((4, 2), 2), ((8, 32), 16)])
    options.prices = random.choice(
        [{}, {"panel_matmul": 0, "byte": 0, "kernel": 0}, {"panel_matmul": 0, "pointwise": 0}]
    )
    options.rewrites_off = [*candidates().keys() - {name, *random.choice(WRAPPERS.get(name, [()]))}]
    return name in report_from_native(native.fold_permutes(module.operation, options)).rewrites


def check(case, module, spoils):
    (function,) = runner.load_all(lowering.lower(module, LINALG), check_bounds=True).values()
    for growth in (0, 1, 19) if case.dynamic and len(case.inputs["x"]) < 5 else (0,):
        (x,) = case.arguments(growth)
        if spoils:
            x.view(-1)[[0, x.numel() // 3, -1]] = torch.tensor([math.nan, -math.inf, math.inf])
        assert_matches(function(x.numpy()), [case.network()(x).numpy()], 1e-5)


def test_every_candidate_has_layers():
    assert LAYERS.keys() == candidates().keys()


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.quick), *range(1, 12)])
def test_a_candidate_matches_eager(name, seed):
    random = Random(f"{name} {seed}")
    for _ in range(40):
        case = LAYERS[name](random)
        if rewrite_as(module := lowering.to_backend(case.raw("default")), name, random):
            return check(case, module, spoils=name != "winograd" and seed % 2 == 0)
    pytest.fail("it took none of the layers")


@pytest.mark.parametrize(("taps", "dynamic"), [(64, {}), (66, {"x": (2,)}), (53, {})])
def test_a_long_kernel_has_windows_too(taps, dynamic):
    program = partial(F.conv1d, stride=2, padding=9, dilation=2, groups=2)
    case = Case(
        "long", {"x": (1, 4, 150)}, lambda x, w: program(x, w), constants={"w": (6, 2, taps)}, dynamic=dynamic
    )
    module = lowering.to_backend(case.raw("default"))
    assert rewrite_as(module, "matmul-of-windows", Random(taps))
    check(case, module, spoils=False)


def _layers(*channels, **options):
    layers = (torch.nn.Conv2d(*pair, 3, padding=1, **options) for pair in pairwise(channels))
    return torch.nn.Sequential(*(part for layer in layers for part in (layer, torch.nn.ReLU())))


@pytest.mark.parametrize(
    ("make", "shape", "rewrite"),
    [
        (partial(_layers, 3, 64, 32, 27), (1, 3, 120, 120), "winograd"),
        (partial(_layers, 3, 64, 64, 8), (2, 3, 101, 90), "winograd"),
        (
            lambda: _layers(3, 48) + _layers(48, 48, stride=2, groups=6) + _layers(48, 8),
            (1, 3, 80, 80),
            "matmul-of-windows",
        ),
    ],
)
def test_bands_hold_memory_to_twice_stocks(make, shape, rewrite):
    model = Model("banded", make, (shape,))
    options = Options.of(LINALG, fast_math=True).to_native()
    module = model.imported()
    assert rewrite in report_from_native(native.fold_permutes(module.operation, options)).rewrites
    ours, stock = (
        LoadedModel(compile_plain(lowered, cache=None), model.arrays)
        for lowered in (lowering.lower(module, LINALG), as_stock(model.imported(), LINALG))
    )
    for loaded in (ours, stock):
        assert relative_error([loaded.result()], model.expected) < 1e-4
    assert ours.peak_bytes() <= 2 * stock.peak_bytes()


@pytest.mark.parametrize(("channels", "is_direct"), [(64, True), (128, False)])
def test_a_weight_that_crowds_the_cache_is_read_as_panels(channels, is_direct):
    layers = (torch.nn.Conv2d(channels, channels, 3, padding=1) for _ in range(3))
    text = str(compile(torch.nn.Sequential(*layers), torch.randn(1, channels, 56, 56), LINALG))
    assert ("linalg.conv_2d_nhwc_hwcf" in text) == is_direct
    assert "nchw" not in text


def test_a_strided_convolution_has_its_outputs_in_fours():
    layers = torch.nn.Sequential(torch.nn.Conv2d(32, 16, 1), torch.nn.Conv2d(16, 7, 3, 2, 1))
    image = torch.randn(1, 32, 128, 128)
    module = compile(layers, image, LINALG)
    assert "tensor<3x3x17x8xf32>" in module.operation.get_asm(large_resource_limit=0)
    assert_matches(runner.load(module)(image.numpy()), [layers(image).detach().numpy()], 1e-5)


@pytest.mark.parametrize(("batch", "stride"), [(1, 1), (2, 2), ("?", 1)])
def test_an_integer_convolution_becomes_an_integer_matmul(batch, stride):
    module, image = integer_convolution(9, 8, batch, stride)
    expected = runner.load(clone(module))(image)
    assert rewrite_as(module, "matmul-of-windows", Random(stride))
    lowered = lowering.lower(module, LINALG)
    assert integer_kernels(lowered) > 0
    assert "linalg.conv" not in str(lowered)
    np.testing.assert_array_equal(runner.load(lowered)(image), expected)
