"""`compile -o OUT.pt2` saves a program that needs only PyTorch, from any input."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from e2e.exported import ops_of, permutes_of
from e2e.models.quantize import quantize_onnx
from torch_mlir_layout import compile
from torch_mlir_layout.cli import main

X = torch.randn(2, 8, 5, 6, generator=torch.Generator().manual_seed(0))
WITHOUT_THE_PACKAGE = """
import sys
sys.modules.update(dict.fromkeys(["torch_mlir", "torch_mlir_layout"]))
import torch
torch.save(torch.export.load("out.pt2").module()(torch.load("x.pt")), "y.pt")
"""


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.classify = nn.Conv2d(8, 12, 3), nn.BatchNorm2d(12), nn.Linear(12, 3)

    def forward(self, x):
        x = self.norm(self.conv(x)).permute(0, 2, 3, 1).sigmoid().permute(0, 3, 1, 2)
        return self.classify(x.mean((2, 3)))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Block().eval()
    sizes = [{0: torch.export.Dim("batch")}]
    torch.export.save(torch.export.export(model, (X,), dynamic_shapes=sizes), "model.pt2")
    return model


@pytest.mark.slow
def test_it_runs_where_the_package_is_missing(model, capfd):
    assert main(["compile", "model.pt2", "-o", "out.pt2", "--verify"]) == 0
    assert "permutes 2 -> 0; results match eager PyTorch" in capfd.readouterr().err
    torch.save(x := torch.randn(5, 8, 5, 6), "x.pt")
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE], check=True)
    assert_close(torch.load("y.pt"), model(x))


@pytest.mark.parametrize("source", ["model.onnx", "raw.mlir", "torch.mlir"])
def test_every_input_gives_one(model, source):
    if source.endswith(".onnx"):
        sizes = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
        torch.onnx.export(model, (X,), source, opset_version=19, dynamo=False, **sizes)
    else:
        sizes = {"dynamic_shapes": [{0: torch.export.Dim("batch")}]}
        Path(source).write_text(str(compile(model, X, Path(source).stem, fold_permutes=False, **sizes)))
    assert main(["compile", source, "-o", "out.pt2"]) == 0
    program = torch.export.load("out.pt2")
    for x in (X, X[:1]):
        assert_close(program.module()(x), model(x))
    assert permutes_of(program) == 0
    assert ops_of(program)["conv2d"] == ops_of(program)["linear"] == 1


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_quantized_onnx_file_stays_quantized(model, tmp_path, per_channel):
    source = quantize_onnx(model, (X,), per_channel, tmp_path)
    assert main(["compile", str(source), "-o", "out.pt2", "--verify", "--tolerance", "0.02"]) == 0
    program = torch.export.load("out.pt2")
    assert ops_of(program)["dequantize_per_channel" if per_channel else "dequantize_per_tensor"] >= 2
    assert torch.int8 in {tensor.dtype for tensor in program.state_dict.values()}


def test_a_shape_fixes_a_size():
    assert (
        main(["compile", "model.pt2", "-o", "out.pt2", "--shape", "0=3x8x5x6", "--target", "ethos-u55"]) == 0
    )
    program = torch.export.load("out.pt2")
    assert not program.range_constraints
    assert program.module()(torch.randn(3, 8, 5, 6)).shape == (3, 3)


def test_an_op_that_pytorch_lacks_is_named(capfd):
    kind = "!torch.vtensor<[2],f32>"
    Path("odd.mlir").write_text(f"""
        func.func @main(%x: {kind}) -> {kind} {{
          %y = torch.operator "torch.acme.twirl"(%x) : ({kind}) -> {kind}
          return %y : {kind}
        }}""")
    Path("out.pt2").write_text("old")
    assert main(["compile", "odd.mlir", "-o", "out.pt2"]) == 2
    assert "acme.twirl" in capfd.readouterr().err
    assert Path("out.pt2").read_text() == "old"


def test_it_goes_with_no_output_type(capfd):
    with pytest.raises(SystemExit):
        main(["compile", "model.pt2", "-o", "out.pt2", "--output-type", "tosa"])
    assert "a .pt2 file goes with no" in capfd.readouterr().err
