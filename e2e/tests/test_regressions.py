"""Programs on which the passes once did worse than the stock pipeline, in the form that the fuzzer saves.

The second line of each file gives the settings.
"""

import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from torch_mlir import ir

from e2e.movement import shape_and_dtype
from e2e.values import assert_matches
from tools.fuzz import steps
from torch_mlir_layout import compile, operators, runner
from torch_mlir_layout.mlir.modules import new_context, public_functions

PROGRAMS = sorted((Path(__file__).parents[1] / "regressions").glob("*.mlir"))
DTYPES = {name: dtype for dtype, name in operators.DTYPE_NAMES.items()}


def inputs_for(text):
    module, generator = ir.Module.parse(text, new_context()), torch.Generator().manual_seed(0)
    types = map(shape_and_dtype, public_functions(module)["main"].arguments)
    return [[(torch.randn(shape, generator=generator) * 4).to(DTYPES[name]).numpy() for shape, name in types]]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_is_right_and_no_worse_than_stock(path, checker):
    source = path.read_text()
    settings = dict(pair.split("=") for pair in source.splitlines()[1].split()[1:])
    target, form, inputs = settings["target"], settings["form"], inputs_for(source)

    optimized = checker.step(
        steps.optimize_twice, source, target, settings["absorb"], settings["any_size"] == "True"
    )
    assert optimized.settled
    ours, stock = (checker.step(steps.lower, text, target, form) for text in (optimized.text, source))
    assert ours.worse_than(stock, in_bytes=True) is None
    # StableHLO's quantized ops have no way on to the JIT.
    if target == "stablehlo":
        (actual,), (expected,) = (
            checker.step(steps.interpret, text, inputs) for text in (optimized.text, source)
        )
    else:
        (actual,), (expected,) = (
            checker.step(steps.compile_and_run, lowered.text, inputs) for lowered in (ours, stock)
        )
    assert_matches(actual, expected, 1e-5)


def test_a_fill_with_a_resource_of_one_entry_has_its_value(tmp_path):
    (path := tmp_path / "fill.mlir").write_text("""
        !x = !torch.vtensor<[2],f32>
        func.func @main(%x: !x, %mask: !torch.vtensor<[2],i1>) -> !x {
          %seven = torch.vtensor.literal(dense_resource<seven> : tensor<f32>) : !torch.vtensor<[],f32>
          %y = torch.aten.masked_fill.Tensor %x, %mask, %seven
              : !x, !torch.vtensor<[2],i1>, !torch.vtensor<[],f32> -> !x
          return %y : !x
        }
        {-# dialect_resources: {builtin: {seven: "0x040000000000E040"}} #-}""")
    function = runner.load(compile(path, output_type="linalg-on-tensors"))
    assert function(torch.ones(2).numpy(), torch.tensor([True, False]).numpy())[0].tolist() == [7, 1]


@pytest.mark.slow
def test_an_onnx_prelu_keeps_its_slopes_on_the_last_dim(tmp_path):
    """The conversion makes an `aten.prelu` of it, whose slopes would lie along dim 1."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        main (float[3,3,3] x) => (float[3,3,3] y) <float[3] slopes = {1, 2, 3}> {
            moved = Transpose<perm = [1, 2, 0]>(x)
            leaked = PRelu(moved, slopes)
            y = Transpose<perm = [2, 0, 1]>(leaked)
        }""")
    onnx.save(model, tmp_path / "prelu.onnx")
    text = subprocess.check_output(
        [sys.executable, "-m", "torch_mlir.tools.import_onnx", tmp_path / "prelu.onnx"]
    )
    passes = "--convert-torch-onnx-to-torch", "--torch-fold-permutes", "--torch-decompose-complex-ops"
    text = subprocess.check_output([sys.executable, "-m", "torch_mlir_layout.opt", *passes], input=text)
    x = -torch.ones(3, 3, 3)
    actual = runner.load(ir.Module.parse(text, new_context()))(x.numpy())
    assert_matches(actual, [(x * torch.tensor([1, 2, 3]).view(3, 1, 1)).numpy()], 0)
