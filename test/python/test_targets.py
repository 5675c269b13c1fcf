"""`Target`, in Python and in TOML, and the options that change a function's signature."""

import dataclasses
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from torch_mlir_layout import Target, compile, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.cli.arguments import parse_arguments
from torch_mlir_layout.options import Options
from torch_mlir_layout.targets import NESTS, to_toml


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


UNSHUFFLE = Function(lambda x: F.pixel_unshuffle(x, 2))
X = torch.randn(2, 3, 4, 6, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(text):
    Path("npu.toml").write_text(text)
    return Target.load("npu.toml")


def highest_rank(text):
    return max(sizes.count("x") for sizes in re.findall(r"tensor<((?:\d+x)*)", str(text)))


def test_a_target_is_a_value():
    target = Target("tosa", max_rank=4)
    assert (
        load('base = "tosa"\nmax_rank = 4')
        == load('\ufeffversion = 1\nbase = "tosa"\nmax_rank = 4')
        == target
    )
    assert {target, pickle.loads(pickle.dumps(target)), dataclasses.replace(target)} == {target}
    example = Target.load(Path(__file__).parents[2] / "examples" / "npu.toml")
    assert {example} == {pickle.loads(pickle.dumps(example)), dataclasses.replace(example)}
    with pytest.raises(TypeError):
        example.costs["cat"] = 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        target.max_rank = 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_rnak = 4", "unknown key 'max_rnak'"),
        ('base = "gpu"', "unknown base 'gpu'"),
        ("base = [1]", "unknown base [1]"),
        ("version = 3", "unknown version 3"),
        ("max_rank = 0", "max_rank must be a whole number from 1 to 32, not 0"),
        ("max_rank = true", "not True"),
        ("max_rank = ", "line 1"),
        ("tiles = {a = [8]}", "tiles.a must hold its rows and its vectors"),
        ("tiles = {a = [8, 33]}", "each from 1 to 32, not [8, 33]"),
        ("version = 2\nmatmul_tile = [8, 32]", "unknown key 'matmul_tile'"),
        ("iree_flags = [3]", "iree_flags must be a list of flags"),
        ("ops = 3", "ops must be a table"),
        ('[ops."torch.aten.reul"]\noperands = [[1, 0]]', "torch.aten.reul"),
        ('[ops."my.op"]\ninputs = []', "unknown key in ops.my.op: 'inputs'"),
        ('[ops."my.op"]\noperands = [0, 1]', "ops.my.op.operands must be a list of orders"),
        ('[ops."my.op"]\nresults = [[0, 2]]', "ops.my.op.results[0] must hold each dim"),
        ('cat_dims = ["last"]', "cat_dims must be a list of whole numbers"),
        ('transpose_dtypes = ["float"]', "float"),
        ("costs = {shuffle = 2}", "shuffle"),
        ("costs = {cat = nan}", "costs.cat must be a number above 0"),
    ],
)
def test_an_error_names_its_cause_and_the_file(text, cause):
    with pytest.raises(ValueError, match=rf"^npu\.toml: .*{re.escape(cause)}"):
        load(text + "\n")


@pytest.mark.parametrize("version", ["", "version = 1"])
def test_a_file_of_version_1_is_migrated(version):
    target = load(f"""{version}
        base = "linalg"
        absorb = "auto"
        fast_math = true
        lanes = 8
        matmul_tile = [1, 1]
        iree_flags = [
            "--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-global-opt-use-im2col-for-convs"
        ]
        [prices]
        panel_matmul = 0.02
    """)
    assert target == Target(absorb="auto", fast_math=True, lanes=8, iree_flags=["--iree-opt-level=O3"])
    assert to_toml(target).startswith("version = 2\n")


def test_tiles_and_nests_are_kept_for_the_back_end():
    target = Target(tiles={'conv 3x3 "a".b': [6, 4]}, disable=[*NESTS, "lift-to-2d"])
    assert {load(to_toml(target)), pickle.loads(pickle.dumps(target))} == {target}
    assert target.tiles == {'conv 3x3 "a".b': (6, 4)}
    with pytest.raises(TypeError):
        target.tiles["other"] = (1, 1)
    assert str(compile(UNSHUFFLE, X, layout_target=target)) == str(compile(UNSHUFFLE, X))


@pytest.mark.parametrize("text", ["", " \n# A comment.\n"])
def test_an_empty_file_is_refused(text):
    with pytest.raises(ValueError, match="the target file is empty"):
        load(text)


def test_presets_and_levels_are_taken_in_any_letter_case():
    assert load('base = "TOSA"\nabsorb = "All"') == Target("tosa", absorb="all")
    assert Options.of("tosa", "Ethos-U55", absorb="NONE") == Options.of("tosa", "ethos-u55", absorb="none")
    assert Target(absorb="all").merged(absorb="AUTO").absorb == "all"
    arguments = parse_arguments(["explain", "m.mlir", "--target", "StableHLO", "--absorb", "ALL"])
    assert (arguments.options.target.base, arguments.options.target.absorb) == ("stablehlo", "all")


def test_a_target_must_fit_the_other_options():
    with pytest.raises(ValueError, match="a plan for tosa cannot be lowered to stablehlo"):
        compile(UNSHUFFLE, X, "stablehlo", layout_target=Target("tosa"))
    with pytest.raises(ValueError, match="a target needs fold_permutes"):
        compile(UNSHUFFLE, X, layout_target="tosa", fold_permutes=False)


@pytest.mark.slow
def test_a_target_reaches_the_passes_from_python_and_both_commands(capfd):
    target = load('base = "tosa"\nmax_rank = 4')
    assert highest_rank(compile(UNSHUFFLE, X, "tosa")) > 4
    assert highest_rank(compile(UNSHUFFLE, X, "tosa", layout_target=target, verify=True)) == 4

    Path("model.mlir").write_text(str(compile(UNSHUFFLE, X, fold_permutes=False)))
    assert main(["compile", "model.mlir", "--target", "npu.toml", "-o", "out.mlir", "--verify"]) == 0
    assert highest_rank(Path("out.mlir").read_text()) == 4
    assert main(["explain", "model.mlir", "--target", "npu.toml", "-o", "npu.toml"]) == 2

    opt = [sys.executable, "-m", "torch_mlir_layout.opt", "model.mlir"]
    for options in ("target=npu.toml", "target=tosa max-rank=4"):
        words = [f"--torch-fold-permutes={options}", "--torch-backend-to-tosa-backend-pipeline"]
        assert highest_rank(subprocess.check_output([*opt, *words], text=True)) == 4
    with pytest.raises(SystemExit):
        main(["explain", "model.mlir", "--target", "absent.toml"])
    assert "cannot read absent.toml" in capfd.readouterr().err


def test_a_permute_moves_to_a_dtype_that_the_target_can_transpose_or_is_refused():
    target = Target("tosa", transpose_dtypes=["f16"])
    module = compile(Function(lambda x: x.half().float().mT), X, "tosa", layout_target=target, verify=True)
    assert re.findall(r"tosa.transpose.*x(f\d+)>", str(module)) == ["f16"]
    with pytest.raises(ValueError, match=r"cannot transpose f32, but a permute has to stay"):
        compile(Function(lambda x: x.mT * 2), X, "tosa", layout_target=target)


def test_reductions_and_cats_take_the_dims_that_the_target_has():
    model = Function(
        lambda x: torch.cat([x.softmax(1), x[:, 1:, ::2].repeat(1, 1, 2, 1)], 1).sum((0, 2)) * x.sum()
    )
    target = Target("tosa", reduce_dims=[0], cat_dims=[0], slice_dims=[0], innermost_cost=3)
    text = str(compile(model, X, "tosa", layout_target=target, verify=True))
    assert set(re.findall(r"tosa\.(?:reduce|concat).*axis = (\d)", text)) == {"0"}


def test_token_ids_as_int32(arm_tools, capfd):
    model, ids = torch.nn.Embedding(9, 4), torch.tensor([[8, 0, 3]])
    assert "i64" not in str(compile(model, ids, "tosa", int32_inputs=True, verify="tosa"))
    torch.export.save(torch.export.export(model, (ids,)), "m.pt2")
    words = ["compile", "m.pt2", "-o", "out.mlir", "--target=tosa", "--int32-inputs", "--verify"]
    assert main(words) == 0
    assert "%arg0: tensor<1x3xi32>" in Path("out.mlir").read_text()


ROTATE = Function(lambda x: x.permute(1, 2, 0).relu())


@pytest.mark.parametrize(
    ("layouts", "taken", "returned"),
    [
        ({"input_layouts": {0: (1, 2, 0)}}, (1, 2, 0), (0, 1, 2)),
        ({"input_layouts": {0: "auto"}}, (1, 2, 0), (0, 1, 2)),
        ({"output_layouts": {0: "auto"}}, (0, 1, 2), (2, 0, 1)),
        ({"input_layouts": {0: [2, 1, 0]}, "output_layouts": {0: "auto"}}, (2, 1, 0), (1, 0, 2)),
    ],
)
def test_layouts_change_the_signature(layouts, taken, returned, capsys):
    module = compile(ROTATE, X[0], verify=True, **layouts)
    assert "permute" not in str(module)
    (result,) = runner.load(module)(X[0].permute(taken).numpy())
    np.testing.assert_array_equal(result, ROTATE(X[0]).permute(returned))
    assert ("in order" in capsys.readouterr().err) == ("auto" in str(layouts))


@pytest.mark.parametrize(
    ("layouts", "cause"),
    [
        ({0: (0, 0, 1)}, "each dim from 0 up once"),
        ({0: "nhwc"}, "list of whole numbers"),
        ([(0, 1, 2)], "must map names, or indices"),
        ({0: (1, 0)}, "argument 0"),
        ({1: "auto"}, "argument 1"),
    ],
)
def test_a_layout_that_does_not_fit_is_refused(layouts, cause):
    with pytest.raises(ValueError, match=cause):
        compile(ROTATE, X[0], input_layouts=layouts)


def test_layouts_on_the_command_lines(capfd):
    Path("model.mlir").write_text(str(compile(ROTATE, X[0], fold_permutes=False)))
    words = ["model.mlir", "--input-layout", "0=2,1,0", "--output-layout", "0=auto"]
    assert main(["compile", *words, "-o", "out.mlir", "--verify"]) == 0
    assert "result 0 in order (1,0,2); results match" in capfd.readouterr().err
    assert main(["explain", *words, "--json", "--max-permutes=0"]) == 0
    assert json.loads(capfd.readouterr().out)["output_layouts"] == {"0": [1, 0, 2]}
    flag = "--torch-fold-permutes=input-layout=0=2,1,0 output-layout=0=auto"
    text = subprocess.check_output(
        [sys.executable, "-m", "torch_mlir_layout.opt", "model.mlir", flag], text=True
    )
    assert text.strip() == Path("out.mlir").read_text().strip()
