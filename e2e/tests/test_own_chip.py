"""What a target says of a chip's own ops and limits holds in the module."""

import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from e2e.models.int8 import Layers
from e2e.programs import LINALG, STABLEHLO, TOSA, Function
from torch_mlir_layout import Target, compile, export, optimize
from torch_mlir_layout.targets import as_target, to_toml

NHWC = [0, 2, 3, 1]


@torch.library.custom_op("chip::blur", mutates_args=())
def blur(x: torch.Tensor, side: int) -> torch.Tensor:
    return F.avg_pool2d(x, side, 1, side // 2)


@torch.library.custom_op("chip::running_sum", mutates_args=())
def running_sum(x: torch.Tensor, factor: float, dim: int) -> torch.Tensor:
    return x.cumsum(dim) * factor


@torch.library.custom_op("chip::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return x**3


for _op in (blur, running_sum, cube):
    _op.register_fake(lambda x, *_: x.new_empty(x.shape))

CHIP = Target(
    "tosa",
    ops={
        "torch.chip.blur": {"operands": [NHWC], "results": [NHWC]},
        "chip.running_sum": {"rule": "along", "axis": 2},
        "chip.cube": {"rule": "pointwise"},
    },
)


def between_convolutions(function):
    torch.manual_seed(0)
    model = Layers(lambda x, a, b: b(function(a(x))), a=nn.Conv2d(3, 8, 3), b=nn.Conv2d(8, 4, 3))
    return model, torch.randn(1, 3, 12, 16)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["tosa", "jit"])
def test_kernels_reach_tosa_in_their_layouts_and_are_verified(engine, capsys):
    model, x = between_convolutions(lambda x: cube(running_sum(blur(blur(x, 3), 5), 0.5, 3)))
    text = str(compile(model, x, TOSA, layout_target=CHIP, channels_last_io=True, verify=engine))
    assert (
        len(re.findall(r"tosa\.custom.*-> tensor<1x10x14x8xf32>", text)) == 4 and "tosa.transpose" not in text
    )
    assert "0.5, 2]" in text and "results match eager PyTorch" in capsys.readouterr().err


def test_a_kernel_gets_its_order_in_torch_ir_once():
    module = compile(*between_convolutions(lambda x: blur(x, 3)), layout_target=CHIP)
    assert re.search(r'"torch\.chip\.blur".*\[1,10,14,8\].*->.*\[1,10,14,8\]', once := str(module))
    optimize(module, target=CHIP)
    assert re.findall(r"\[[\d,]+\],f32>$", str(module), re.M) == re.findall(r"\[[\d,]+\],f32>$", once, re.M)


def test_pytorch_gets_a_kernel_back_as_it_was_written():
    model, x = between_convolutions(
        lambda x: blur(running_sum(x.permute(NHWC), 2.0, 1).permute(0, 3, 1, 2), 3)
    )
    code = export(model, x, layout_target=CHIP, verify=True).graph_module.code
    assert "chip.blur" in code and "chip.running_sum" in code


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"rule": "reduce"}, "expected pointwise or along"),
        ({"rule": "along"}, "must have an axis"),
        ({"rule": "along", "axis": 0}, "from 1 to 64"),
        ({"rule": "pointwise", "operands": [NHWC]}, "no other key"),
    ],
)
def test_a_bad_rule_is_named(entry, words):
    with pytest.raises(ValueError, match=words):
        Target(ops={"chip.cube": entry})


def test_any_preset_is_a_base(tmp_path):
    (path := tmp_path / "chip.toml").write_text('base = "Ethos-U85"\nmax_rank = 4\n[costs]\ncat = 3\n')
    target, preset = Target.load(path), as_target("ethos-u85")
    assert (target.base, target.max_rank, target.lanes) == ("tosa", 4, preset.lanes)
    assert target.costs == {**preset.costs, "cat": 3}
    for one in (target, CHIP):
        path.write_text(to_toml(one))
        assert Target.load(path) == one


@pytest.mark.parametrize(("output_type", "name"), [(TOSA, "tosa.concat"), ("torch", "aten.cat")])
def test_an_op_that_the_chip_lacks_is_named(output_type, name):
    model = nn.Sequential(nn.ReLU(), Function(lambda x: torch.cat([x, x.sin()])))
    with pytest.raises(ValueError, match=f"the chip lacks {name}, which is needed in layer 1"):
        compile(model, torch.ones(3), output_type, layout_target=Target("tosa", unsupported_ops=[name]))


@pytest.mark.slow
def test_the_plan_brings_in_no_op_that_the_chip_lacks():
    model, x = nn.Sequential(nn.Conv2d(3, 64, 1), nn.PixelShuffle(2)), torch.randn(1, 3, 8, 8)
    assert "tosa.concat" in str(compile(model, x, TOSA, layout_target="ethos-u85"))
    target = Target("ethos-u85", unsupported_ops=["tosa.concat"])
    assert "tosa.concat" not in str(compile(model, x, TOSA, layout_target=target, verify=True))


@pytest.mark.parametrize("output_type", [TOSA, LINALG, STABLEHLO, "torch"])
@pytest.mark.parametrize("order", [(1, 3, 0, 2), (0, 2, 1, 3), (3, 2, 1, 0)])
def test_the_limit_on_transposes_holds(order, output_type):
    base = output_type if output_type in (TOSA, STABLEHLO) else "linalg"
    model, x = Function(lambda x: x.permute(order)), torch.randn(3, 18, 19, 5)
    text = str(compile(model, x, output_type, layout_target=Target(base, max_transpose_rank=3), verify=True))
    moves = [line for line in text.splitlines() if re.search(r"\.(transpose|permute) ", line)]
    assert moves and not [line for line in moves if re.search(r"(?<!\d)3[x,]18[x,]19[x,]5", line)]


def test_a_transpose_that_cannot_be_split_is_named():
    model = nn.Sequential(Function(lambda x: x.permute(2, 1, 0)))
    with pytest.raises(
        ValueError, match=r"max_transpose_rank is 2, but tosa\.transpose in layer 0 moves 3 dims"
    ):
        compile(model, torch.ones(17, 18, 19), TOSA, layout_target=Target("tosa", max_transpose_rank=2))
