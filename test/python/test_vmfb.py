"""`compile -o OUT.vmfb` and the output type iree, whose results `runner.load` calls."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from torch_mlir_layout import Target, compile, runner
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


BIN = Path(sys.executable).parent
PLAIN = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]


def counting():
    torch.manual_seed(0)
    return Counting().eval()


@pytest.fixture(scope="module")
def saved():
    sizes = [{0: torch.export.Dim("batch")}]
    torch.export.save(torch.export.export(counting(), (X,), dynamic_shapes=sizes), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_model(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.pt2").write_bytes(saved)


def assert_behaves_as_the_model(function):
    model = counting()
    for x in (X, X[:1], torch.cat([X, -X])):
        (floats, bytes_), expected = function(x.numpy()), model(x)
        np.testing.assert_allclose(floats, expected[0].detach(), atol=1e-3)
        np.testing.assert_array_equal(bytes_, expected[1].numpy(), strict=True)
    function.reset()
    assert function.state["calls"] == 5


@pytest.mark.parametrize(("options", "threads"), [(["--verify"], 2), (["--fast-math"], 1), (["--raw"], 1)])
def test_the_file_behaves_as_the_model(options, threads):
    assert main(["compile", "model.pt2", "-o", "model.VMFB", *options]) == 0
    assert_behaves_as_the_model(runner.load("model.VMFB", threads=threads))


@pytest.mark.slow
def test_irees_own_tools_take_the_output_type_iree():
    assert main(["compile", "model.pt2", "-o", "model.mlir", "--output-type", "iree"]) == 0
    assert "@convolution_nest" in Path("model.mlir").read_text()
    flags = [*PLAIN, "--iree-llvmcpu-target-cpu=host"]
    subprocess.run([BIN / "iree-compile", "model.mlir", "-o", "model.vmfb", *flags], check=True)
    assert_behaves_as_the_model(runner.load("model.vmfb"))

    np.save("x.npy", X.numpy())
    inputs, outputs = ["--input=@x.npy", "--input=f32=5"], [f"--output=@{i}.npy" for i in range(3)]
    subprocess.run(
        [BIN / "iree-run-module", "--module=model.vmfb", "--function=main", *inputs, *outputs], check=True
    )
    np.testing.assert_allclose(np.load("0.npy"), counting()(X)[0].detach(), atol=1e-3)
    assert np.load("2.npy") == 6


@pytest.mark.slow
def test_a_module_of_the_output_type_iree_is_verified_and_loads(capsys):
    module = compile("model.pt2", output_type="iree", verify=True)
    assert "results match eager PyTorch" in capsys.readouterr().err
    text = module.operation.get_asm(enable_debug_info=True)
    assert_behaves_as_the_model(runner.load(module, cache_dir="cache"))
    assert module.operation.get_asm(enable_debug_info=True) == text
    with pytest.raises(ValueError, match="only IREE runs"):
        runner.load(module, engine="jit")


def save_layers():
    """A convolution in float32, a matmul of bytes, and attention of a dynamic length."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 19]>
        main (float[1,8,5,5] x, uint8[3,20] b, float[1,n,8] q)
            => (float[1,8,5,5] y, int32[3,9] p, float[1,n,8] a) {
          y = Conv<pads = [1, 1, 1, 1]>(x, w)  p = MatMulInteger(b, v)
          k = Transpose<perm = [0, 2, 1]>(q)  s = MatMul(q, k)  e = Softmax(s)  a = MatMul(e, q) }""")
    random = np.random.default_rng(0)
    weights = {
        "w": random.random((8, 8, 3, 3), np.float32),
        "v": random.integers(-128, 128, (20, 9), np.int8),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, name) for name, w in weights.items())
    onnx.save(model, "layers.onnx")


@pytest.mark.slow
@pytest.mark.parametrize(("cpu", "has_dots"), [("cortex-a76", True), ("cortex-a53", False)])
def test_it_compiles_for_aarch64(cpu, has_dots):
    save_layers()
    flags = ["--iree-llvmcpu-target-triple=aarch64-linux-gnu", f"--iree-llvmcpu-target-cpu={cpu}"]
    module = compile("layers.onnx", output_type="iree", layout_target=Target(iree_flags=flags))
    assert all(f"@{name}_nest" in str(module) for name in ("convolution", "matmul", "attention"))
    assert ("neon.sdot" in str(module)) == has_dots and "llvm.x86" not in str(module)
    with pytest.raises(ValueError, match="it was compiled for aarch64"):
        runner.load(module)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "runs_here"),
    [("--iree-hal-local-target-device-backends=vmvx", True), ("--iree-hal-target-device=vulkan", False)],
)
def test_another_device_gets_plain_linalg(flag, runs_here, capsys):
    module = compile(nn.Linear(22, 3), X[0, 0], "iree", layout_target=Target(iree_flags=[flag]), verify=True)
    assert "linalg.matmul" in str(module) and "stream." not in str(module)
    assert ("compiled for the device vulkan" not in capsys.readouterr().err) == runs_here


@pytest.mark.slow
def test_another_process_gives_iree_the_same_bytes():
    """A cache of binaries goes by those."""
    save_layers()
    command = [BIN / "torch-layout", "compile", "layers.onnx", "--output-type=iree", "--emit-bytecode", "-o-"]
    first, second = (subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12")
    assert first == second


@pytest.mark.slow
def test_without_iree_all_else_works_and_the_error_says_what_to_install():
    save_layers()
    code = """
import sys
sys.modules["iree"] = None
import torch_mlir_layout.api
from torch_mlir_layout.cli import main

assert main(["explain", "layers.onnx", "--json"]) == 0
for words in ("compile -o m.vmfb", "compile -o m.mlir --output-type iree", "profile", "tune -o m.toml"):
    assert main([*words.split(), "layers.onnx"]) == 2
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and '"layers": null' in done.stdout, done.stderr
    assert done.stderr.count("pip install 'torch-mlir-layout[iree]'") == 4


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
