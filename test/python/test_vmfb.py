"""`compile -o OUT.vmfb` writes a file that `runner.load` calls."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from torch_mlir_layout import compile, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.cpu.compiler import compile_bytecode, compile_module
from torch_mlir_layout.runner import processor, vmfb


class Counting(nn.Module):
    """It has state, and a result of unsigned integers. IREE's files keep neither by themselves."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(16, 32, 3)
        self.register_buffer("calls", torch.tensor(5.0))

    def forward(self, x):
        self.calls += 1
        return self.conv(x).relu() * self.calls, (x > 0).to(torch.uint8) * 200


X = torch.randn(2, 16, 18, 22, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = Counting().eval()
    sizes = [{0: torch.export.Dim("batch")}]
    torch.export.save(torch.export.export(copy.deepcopy(model), (X,), dynamic_shapes=sizes), "model.pt2")
    return model


@pytest.mark.parametrize(("options", "threads"), [(["--verify"], 2), (["--fast-math"], 1), (["--raw"], 1)])
def test_the_file_behaves_as_the_model(model, options, threads):
    assert main(["compile", "model.pt2", "-o", "model.VMFB", *options]) == 0
    function = runner.load("model.VMFB", threads=threads)
    for x in (X, X[:1], torch.cat([X, -X])):
        (floats, bytes_), expected = function(x.numpy()), model(x)
        np.testing.assert_allclose(floats, expected[0].detach(), atol=1e-3)
        np.testing.assert_array_equal(bytes_, expected[1].numpy(), strict=True)
    function.reset()
    assert function.state["calls"] == 5


def test_the_targets_flags_reach_iree(capfd):
    Path("odd.toml").write_text('iree_flags = ["--iree-no-such-flag"]')
    Path("model.vmfb").write_text("old")
    assert main(["compile", "model.pt2", "-o", "model.vmfb", "--target", "odd.toml"]) == 2
    assert "--iree-no-such-flag" in capfd.readouterr().err
    assert Path("model.vmfb").read_text() == "old"


def test_a_file_straight_from_iree_loads():
    layer = nn.Linear(22, 3).eval()
    Path("plain.vmfb").write_bytes(compile_module(compile(layer, X, "linalg-on-tensors"), ()))
    np.testing.assert_allclose(runner.load(Path("plain.vmfb"))(X.numpy())[0], layer(X).detach(), atol=1e-5)


@pytest.mark.slow
def test_a_file_that_cannot_run_is_refused():
    assert main(["compile", "model.pt2", "-o", "model.vmfb"]) == 0
    Path("short.vmfb").write_bytes(Path("model.vmfb").read_bytes()[:999])
    Path("empty.vmfb").touch()
    for name in ("short.vmfb", "empty.vmfb", "model.pt2", "missing.vmfb"):
        with pytest.raises(ValueError, match=f"cannot (load|read) {name}"):
            runner.load(name)


def square(*flags):
    """A file straight from iree-compile."""
    text = """func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
        %0 = arith.mulf %x, %x : tensor<64xf32>
        return %0 : tensor<64xf32> }"""
    Path("square.vmfb").write_bytes(binary := compile_bytecode(text.encode(), flags))
    return binary


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        # No processor has both AMD's old XOP and Intel's AMX.
        (["cpu=sapphirerapids", "cpu-features=+xop"], "a processor with .*(xop|amx-tile)"),
        (["cpu=generic", "cpu-features=+amx-tile,+xop"], "a processor with .*(xop|amx-tile)"),
        (["cpu=cortex-a76", "triple=aarch64-linux-gnu"], "aarch64, and this processor is x86_64"),
    ],
)
def test_a_file_for_another_processor_is_refused(flags, cause):
    binary = square("--iree-opt-level=O3", *(f"--iree-llvmcpu-target-{flag}" for flag in flags))
    assert vmfb.mismatch(binary)
    with pytest.raises(ValueError, match=f"square.vmfb: it was compiled for {cause}"):
        runner.load("square.vmfb")


def test_either_linux_or_llvm_may_vouch_for_an_instruction(monkeypatch):
    binary = square("--iree-llvmcpu-target-cpu=x86-64-v2")
    with monkeypatch.context() as patch:
        patch.setattr(processor, "_detected_by_llvm", set)
        assert not vmfb.mismatch(binary)
        patch.setattr(processor, "processor_lines", list)
        assert "sse4.2" in processor.mismatch(binary)
    monkeypatch.setattr(processor, "processor_lines", list)
    assert not vmfb.mismatch(binary) and not vmfb.mismatch(square())


def test_a_file_in_the_format_of_the_first_release_loads():
    # It declares a function of one argument, whose state `total` starts as [1, 2].
    declaration = (
        "eJwljMFKw0AURd/z5TmGYQhhKIOEIi5EBI2l1Z2oW6EF7VZExmSqgWki6STQnb/jN/hR/oJR4d7FuRzuYv69VIv53XJ6kU/y"
        "yWsVAI1AjhkpIRJ0OY5xLLWWSSalPB+qUWhxwGR3Pjk2iDhoMUskSaySVLPihNMjTAE+bgDgVjFrHpnByygmySzEkMPQtMVb"
        "3gdXb5r26nH6dLqaTa8hOmG8JxTRPiHTQ8YkIsLdARC+TKqVksecKJm+dJUPVQ2rri7g7wzWTdl5B2f/+OzttulCvgk2OKjt"
        "2g17sB566zsHpSu8bV0J723V/xp7hhlR4QjRzH4At1Ezmg=="
    )
    notes = f'torch_layout.declaration = "{declaration}", torch_layout.instructions = "avx"'
    text = f"""func.func @main(%x: tensor<2xf32>, %total: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
        attributes {{iree.reflection = {{{notes}}}}} {{
        %0 = arith.addf %x, %total : tensor<2xf32>
        return %0, %0 : tensor<2xf32>, tensor<2xf32> }}"""
    Path("old.vmfb").write_bytes(compile_bytecode(text.encode(), ()))
    function = runner.load("old.vmfb")
    assert [function(np.ones(2, np.float32))[0].tolist() for _ in range(2)] == [[2, 3], [3, 4]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threads": 0}, "threads must be a whole number"),
        ({"engine": "jit"}, "is compiled already"),
        ({"iree_flags": ["--iree-opt-level=O3"]}, "is compiled already"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        runner.load("model.vmfb", **options)
