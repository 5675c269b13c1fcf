"""A convolution whose windows tile its input becomes a matmul, where that moves fewer bytes."""

import pytest
import torch.nn.functional as F

from e2e.cases import Case
from e2e.cases.case import first, last
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import lowering, optimize, runner


def optimized(case, **options):
    module = lowering.to_backend(case.raw("default"))
    optimize(module, **options)
    once = str(module)
    optimize(module, **options)
    assert str(module) == once
    assert_matches(runner.load(module)(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
    return once.count("torch.aten.convolution"), measure(module)


def patches(wrap):
    return Case(
        "patches",
        {"x": (2, 12, 18, 18)},
        lambda x, w: wrap(lambda t: F.conv2d(t, w, stride=(2, 3)), x),
        constants={"w": (18, 18 if wrap is channels_last else 12, 2, 3)},
    )


def channels_last(convolve, x):
    return last(convolve(first(x)))


@pytest.mark.parametrize("absorb", ["auto", "all"])
def test_patches_need_one_permute_for_two(absorb):
    convolutions, left = optimized(patches(channels_last), absorb=absorb)
    assert (convolutions, left.permutes) == (0, 1)


def test_a_convolution_stays_if_matmuls_would_move_more():
    convolutions, left = optimized(patches(lambda convolve, x: last(convolve(x))))
    assert (convolutions, left.permutes) == (1, 1)
