"""Large convolutions and max pools are computed with channels last, for speed."""

import pytest
import torch.nn.functional as F

from e2e.cases import IMPORT_MODES, Case
from e2e.movement import measure
from e2e.values import assert_matches
from torch_mlir_layout import Target, lowering, optimize, runner
from torch_mlir_layout.mlir.modules import find_ops


def checked(case, run_pass=optimize, mode="default"):
    """The optimised module, which equals eager and which a second run leaves as it is."""
    module = lowering.to_backend(case.raw(mode))
    run_pass(module)
    once = str(module)
    run_pass(module)
    assert str(module) == once
    assert_matches(runner.load(module)(*(x.numpy() for x in case.arguments())), case.eager(), 1e-5)
    return module


def count(module, name):
    return len(find_ops(module.operation, f"torch.aten.{name}"))


def layers(shape, kernel, **options):
    """A convolution that gains enough, then a depthwise one, a max pool and a small pointwise one."""
    convolve, pool = (getattr(F, f"{name}{len(kernel)}d") for name in ("conv", "max_pool"))

    def program(x, dense, bias, depthwise, pointwise):
        x = convolve(x, dense, bias, **options).relu()
        x = convolve(x, depthwise, stride=kernel, padding=1, groups=64)
        return convolve(pool(x - 50, 3, 2, 1, ceil_mode=True), pointwise)

    weights = {
        "dense": (64, shape[1] // options.get("groups", 1), *kernel),
        "bias": (64,),
        "depthwise": (64, 1, *kernel),
        "pointwise": (5, 64, *[1] * len(kernel)),
    }
    return Case("layers", {"x": shape}, program, constants=weights)


@pytest.mark.parametrize(
    "case",
    [
        layers((2, 16, 21, 26), (3, 2), padding=(1, 0)),
        layers((1, 24, 33, 33), (3, 3), stride=(2, 1), padding=2, dilation=(1, 2)),
        layers((2, 32, 30, 36), (3, 2), stride=(3, 2), padding=1),
        layers((2, 64, 40, 37), (1, 1), stride=2),
        layers((2, 128, 300), (3,), dilation=2),
        layers((1, 8, 9, 10, 11), (3, 2, 3), padding=1),
    ],
)
def test_large_layers_go_channels_last_together(case):
    module = checked(case)
    assert count(module, "convolution") <= 1, "only the small one may stay"
    assert measure(module).permutes <= 2


def test_groups_become_a_batch_of_matmuls():
    module = checked(layers((2, 32, 21, 26), (3, 2), padding=1, groups=4))
    assert (count(module, "convolution"), count(module, "bmm")) == (0, 1)


@pytest.mark.parametrize("mode", IMPORT_MODES)
@pytest.mark.parametrize(("kernel", "stride", "padding"), [(3, 2, 0), (2, 2, 0), (10, 5, 2), (51, 1, 25)])
def test_a_sequence_stays_channels_last(kernel, stride, padding, mode):
    case = Case(
        "sequence",
        {"x": (2, 400, 48)},
        lambda x, w, b: F.conv1d(x.transpose(1, 2), w, b, stride, padding).transpose(1, 2),
        constants={"w": (40, 48, kernel), "b": (40,)},
    )
    module = checked(case, mode=mode)
    assert (count(module, "convolution"), measure(module).permutes) == (0, 0)


def test_no_more_than_4_mib_of_windows_are_held_at_a_time():
    case = Case("wide", {"x": (1, 32, 96, 96)}, lambda x, w: F.conv2d(x, w), constants={"w": (16, 32, 3, 3)})
    module = checked(case)
    matmuls = find_ops(module.operation, "torch.aten.mm")
    rows = [int(str(op.operands[0].type).partition("[")[2].partition(",")[0]) for op in matmuls]
    assert sum(rows) == 94 * 94
    assert max(rows) * 32 * 9 * 4 <= 4 << 20


@pytest.mark.parametrize(
    "options",
    [{"absorb": "none"}, {"absorb": "all"}, {"target": "stablehlo"}, {"target": Target(matmul_gain=0)}],
)
def test_a_target_may_keep_its_convolutions(options):
    module = checked(layers((2, 16, 21, 26), (3, 2)), lambda module: optimize(module, **options))
    assert count(module, "convolution") == 3


def test_small_layers_stay():
    assert count(checked(layers((1, 4, 12, 12), (3, 2))), "convolution") == 3


@pytest.mark.parametrize(("depth", "left"), [(1, 1), (12, 0)])
def test_layers_that_gain_little_go_channels_last_once_they_pay_for_the_permutes(depth, left):
    def program(x, w):
        for _ in range(depth):
            x = F.conv2d(x, w / 8, padding=1)
        return x

    case = Case("deep", {"x": (1, 64, 16, 16)}, program, constants={"w": (64, 64, 3, 3)})
    target = Target(prices={"convolution": 0.06}, costs={"transpose": 60})
    assert count(checked(case, lambda module: optimize(module, target=target)), "convolution") == left
