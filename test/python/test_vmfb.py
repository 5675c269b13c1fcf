"""`compile -o OUT.vmfb` writes a file that `runner.load` calls."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from torch_mlir_layout import compile, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.runner import vmfb
from torch_mlir_layout.runner.iree_compiler import compile_module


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
def test_a_file_that_cannot_run_is_refused(monkeypatch):
    assert main(["compile", "model.pt2", "-o", "model.vmfb"]) == 0
    Path("short.vmfb").write_bytes(Path("model.vmfb").read_bytes()[:999])
    Path("empty.vmfb").touch()
    for name in ("short.vmfb", "empty.vmfb", "model.pt2", "missing.vmfb"):
        with pytest.raises(ValueError, match=f"cannot (load|read) {name}"):
            runner.load(name)
    monkeypatch.setattr(vmfb, "processor_lines", list)
    with pytest.raises(ValueError, match="it was compiled for a processor with"):
        runner.load("model.vmfb")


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
