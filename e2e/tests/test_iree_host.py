"""IREE as the host: modules and files from iree-turbine and iree-import-onnx."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from e2e import iree_route
from e2e.values import assert_matches
from tools.fuzz.emit import emit_module
from tools.fuzz.generate import random_program
from torch_mlir_layout import add_passes, cli, compile, optimize, runner
from torch_mlir_layout._extension import native
from torch_mlir_layout.hosts import IREE, TORCH_MLIR
from torch_mlir_layout.importer.iree import in_torch_mlir

X = torch.randn(1, 4, 5, 6, generator=torch.Generator().manual_seed(0))
BIN = Path(sys.executable).parent


class Block(nn.Module):
    """Its first permutes cancel if `scale` moves; the last two only if the linear layer is transposed."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.scale, self.linear = nn.Parameter(torch.randn(5, 6, 4)), nn.Linear(4, 4)

    def forward(self, x):
        x = (x.permute(0, 2, 3, 1) * self.scale).permute(0, 3, 1, 2).cumsum(1).tril()
        return self.linear(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


EXPECTED = [Block()(X).detach().numpy()]


def parse(host, text):
    return host.ir.Module.parse(text, host.new_context())


@pytest.fixture(scope="module")
def external():
    return iree_route.export(Block(), [X], external=True)


@pytest.fixture
def file(external, tmp_path):
    (tmp_path / "model.mlir").write_text(str(external.module))
    return tmp_path / "model.mlir"


@pytest.mark.slow
def test_weights_in_the_module_are_rewritten():
    exported = iree_route.export(Block(), [X], external=False)
    report = optimize(exported.module)
    assert (report.permutes_before, report.permutes_after) == (4, 2)
    assert "tensor<4x5x6xf32>" in str(exported.module) or "tensor<1x4x5x6xf32>" in str(exported.module)
    assert_matches(exported.run([X]), EXPECTED, 1e-5)


def test_immutable_globals_are_weights_and_mutable_ones_are_not(external):
    def permutes_left(text, **options):
        return optimize(parse(IREE, text), **options).permutes_after

    text = str(external.module)
    assert permutes_left(text) == 2
    assert permutes_left(text, absorb="all") == 0
    mutable = parse(IREE, text.replace("util.global private", "util.global private mutable"))
    assert [5, 6, 4] in [list(permute.shape[-3:]) for permute in optimize(mutable).permutes]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["torch-layout compile", "torch-layout-opt --torch-fold-permutes"])
def test_a_commands_output_compiles_and_equals_eager(command, file, external):
    name, *words = command.split()
    output = subprocess.check_output([BIN / name, *words, file, "-o", "-"])
    assert optimize(parse(IREE, output)).permutes_before == 2
    assert_matches(iree_route.run(output, [X], external.parameters), EXPECTED, 1e-5)


@pytest.mark.parametrize("form", ["text", "generic", "bytecode"])
def test_explain_reads_each_form(form, file, external, capfd):
    if form == "generic":
        file.write_text(external.module.get_asm(print_generic_op_form=True))
    elif form == "bytecode":
        with file.open("wb") as stream:
            external.module.write_bytecode(stream)
    assert cli.main(["explain", str(file)]) == 0
    printed = capfd.readouterr().out
    assert "stock -> ours. Transposes: 4 -> 2" in printed and "Permutes: 4 -> 2" in printed


def test_verify_runs_on_stand_ins_that_would_show_a_wrong_layout(file, external, capfd):
    assert cli.main(["verify", str(file), "--absorb", "all"]) == 0
    assert "Permutes: 4 -> 0\nmain: results match" in capfd.readouterr().out
    (result,) = runner.load(in_torch_mlir(parse(IREE, str(external.module)), seed=0))(np.ones_like(X.numpy()))
    assert np.isfinite(result).all() and len(np.unique(result[..., 0])) == result[..., 0].size


@pytest.mark.slow
def test_the_layers_of_a_file_get_nests_with_channels_last_and_packed_weights(tmp_path):
    class Attending(nn.Conv2d):
        def forward(self, x):
            y = nn.functional.max_pool2d(super().forward(x), 2).flatten(2).mT
            return nn.functional.scaled_dot_product_attention(y, y, y)

    model, x, file = Attending(16, 32, 3).eval(), torch.randn(1, 16, 16, 20), tmp_path / "model.mlir"
    file.write_text(str(iree_route.export(model, [x], external=False).module))
    assert "util.global" in file.read_text()
    module = compile(file, output_type="iree", verify=True)
    text = str(module)
    assert re.findall(r"executable private @(\w+)_nest", text) == ["convolution", "window", "attention"]
    assert "util.global" not in text and "linalg" not in text
    expected = [model(x).detach().numpy()]
    assert_matches(runner.load(module)(x.numpy()), expected, 1e-5)
    assert_matches(iree_route.run(text.encode(), [x], {}), expected, 1e-5)


@pytest.mark.slow
def test_external_parameters_stay_outside_the_input_for_iree(file, external):
    text = str(compile(file, output_type="iree"))
    assert "matmul_nest" in text
    assert_matches(iree_route.run(text.encode(), [X], external.parameters), EXPECTED, 1e-5)


def test_an_unknown_dialect_suggests_no_flag(tmp_path, capfd):
    (tmp_path / "model.mlir").write_text('"mine.op"() : () -> ()')
    assert cli.main(["explain", str(tmp_path / "model.mlir")]) == 2
    message = capfd.readouterr().err
    assert "unregistered dialect" in message and "-allow" not in message


@pytest.mark.slow
def test_iree_import_onnx_with_external_parameters(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 17]>
        main (float[1,4,5,6] x) => (float[1,4,5,6] y) {
            last = Transpose<perm = [0, 2, 3, 1]>(x)
            scaled = Mul(last, scale)
            y = Transpose<perm = [0, 3, 1, 2]>(scaled)
        }""")
    scale = Block().scale.detach().numpy()
    model.graph.initializer.append(onnx.numpy_helper.from_array(scale, "scale"))
    onnx.save(model, tmp_path / "model.onnx")
    flags = ["--externalize-params", "--num-elements-threshold=1", "--no-save-params"]
    module = parse(IREE, subprocess.check_output([BIN / "iree-import-onnx", tmp_path / "model.onnx", *flags]))
    report = optimize(module)
    assert report.permutes_before > report.permutes_after == 0
    results = iree_route.run(str(module).encode(), [X], {"scale": scale})
    assert_matches(results, [X.numpy() * scale.transpose(2, 0, 1)], 0)


def test_both_hosts_give_the_same_ir_side_by_side_on_worker_threads():
    text = emit_module({f"f{seed}": random_program(Random(seed)) for seed in range(60)})

    def optimised(host):
        module = parse(host, text)
        passes = host.PassManager("builtin.module", module.context)
        for one in native.passes_named("torch-fold-permutes", native.Options("linalg", "all", [], False)):
            one.add_to(passes, ["func.func"])
        passes.run(module.operation)
        return str(module)

    with ThreadPoolExecutor(4) as pool:
        (result,) = set(pool.map(optimised, [IREE, TORCH_MLIR] * 2))
    assert "layout_f" in result


def test_a_pass_manager_of_one_host_refuses_a_module_of_the_other():
    passes = IREE.PassManager("any", context := IREE.new_context())
    add_passes(passes)
    passes.run(IREE.ir.Module.parse("", context).operation)
    with pytest.raises(TypeError):
        passes.run(parse(TORCH_MLIR, "").operation)
    with pytest.raises(TypeError, match=r"expected an MLIR object of torch_mlir or iree\.compiler, got"):
        optimize("module {}")


def test_the_passes_need_no_torch_mlir(file):
    code = """
import sys
sys.modules["torch_mlir"] = sys.modules["torch"] = None
from iree.compiler import ir, passmanager
from torch_mlir_layout import add_passes, optimize

with ir.Context():
    module, passes = ir.Module.parseFile(sys.argv[1]), passmanager.PassManager()
add_passes(passes)
passes.run(module.operation)
print(optimize(module, absorb="all"))
"""
    assert "Permutes: 2 -> 0" in subprocess.check_output([sys.executable, "-c", code, file], text=True)
