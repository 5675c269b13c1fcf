"""Convolutions take in the permutes around them by becoming matmuls, where that moves fewer bytes."""

import pytest
import torch.nn.functional as F

from e2e.cases import SPELLINGS, Case
from e2e.cases.case import first, last
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import Target, lowering, optimize, runner


def optimized(case, spelling="default", **options):
    module = lowering.to_backend(case.raw(spelling))
    optimize(module, **options)
    once = str(module)
    optimize(module, **options)
    assert str(module) == once
    assert_matches(runner.load(module)(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
    return once.count("torch.aten.convolution"), measure(module)


def sequence(kernel, **options):
    return Case(
        "sequence",
        {"x": (2, 101, 24)},
        lambda x, w, b: F.conv1d(x.transpose(1, 2), w, b, **options).transpose(1, 2),
        constants={"w": (20, 24 // options.get("groups", 1), kernel), "b": (20,)},
    )


def patches(wrap):
    return Case(
        "patches",
        {"x": (2, 12, 18, 18)},
        lambda x, w: wrap(lambda t: F.conv2d(t, w, stride=(2, 3)), x),
        constants={"w": (18, 18 if wrap is channels_last else 12, 2, 3)},
    )


def channels_last(convolve, x):
    return last(convolve(first(x)))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [(3, 2, 0), (2, 2, 0), (3, 1, 1), (10, 5, 0), (7, 3, 2), (4, 1, 0)]
)
def test_a_sequence_stays_channels_last(kernel, stride, padding, spelling):
    convolutions, left = optimized(sequence(kernel, stride=stride, padding=padding), spelling)
    assert (convolutions, left.permutes, left.constant_permutes - left.weight_permutes) == (0, 0, 0)


@pytest.mark.parametrize("options", [{"dilation": 2}, {"groups": 2}, {"stride": 4}])
def test_windows_that_are_no_views_stay_convolutions(options):
    assert optimized(sequence(3, **options))[0] == 1


@pytest.mark.parametrize("options", [{"absorb": "none"}, {"absorb": "all"}, {"target": "stablehlo"}])
def test_overlapping_windows_are_only_for_speed_on_linalg(options):
    assert optimized(sequence(3, stride=2), **options)[0] == 1


@pytest.mark.parametrize("absorb", ["auto", "all"])
def test_patches_need_one_permute_for_two(absorb):
    convolutions, left = optimized(patches(channels_last), absorb=absorb)
    assert (convolutions, left.permutes) == (0, 1)


def test_a_convolution_stays_if_matmuls_would_move_more():
    convolutions, left = optimized(patches(lambda convolve, x: last(convolve(x))))
    assert (convolutions, left.permutes) == (1, 1)


def layers(shape, kernel, **options):
    """A dense convolution that gains enough, then a depthwise one, a max pool and a small pointwise one."""
    convolve, pool = (getattr(F, f"{name}{len(kernel)}d") for name in ("conv", "max_pool"))

    def program(x, dense, bias, depthwise, pointwise):
        x = convolve(x, dense, bias, **options).relu()
        x = convolve(x, depthwise, stride=kernel, padding=1, groups=64)
        return convolve(pool(x - 50, 3, 2, 1, ceil_mode=True), pointwise)

    weights = {"dense": (64, shape[1], *kernel), "bias": (64,), "depthwise": (64, 1, *kernel)}
    return Case(
        "layers", {"x": shape}, program, constants=weights | {"pointwise": (5, 64, *[1] * len(kernel))}
    )


@pytest.mark.parametrize(
    "case",
    [
        layers((2, 16, 21, 26), (3, 2), padding=(1, 0)),
        layers((1, 24, 33, 33), (3, 3), stride=(2, 1), padding=2, dilation=(1, 2)),
        layers((2, 32, 30, 36), (3, 2), stride=(3, 2), padding=1),
        layers((2, 64, 40, 37), (1, 1), stride=2),
        layers((2, 32, 300), (3,), dilation=2),
        layers((1, 8, 9, 10, 11), (3, 2, 3), padding=1),
    ],
)
def test_large_layers_go_channels_last_together(case):
    convolutions, left = optimized(case)
    assert convolutions == 0
    assert left.permutes <= 2


@pytest.mark.parametrize(
    "options",
    [{"absorb": "none"}, {"absorb": "all"}, {"target": "stablehlo"}, {"target": Target(matmul_gain=0)}],
)
def test_a_target_may_keep_its_convolutions(options):
    assert optimized(layers((2, 16, 21, 26), (3, 2)), **options)[0] == 3
