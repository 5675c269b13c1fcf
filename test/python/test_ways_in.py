"""Every way in gives the same module from the same model, and refuses the same ones."""

import json
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from e2e.programs import Function
from torch_mlir_layout import Target, add_passes, build, compile, export, lowering, optimize, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.mlir.modules import clone, find_ops
from torch_mlir_layout.runner import compiling

X = torch.randn(1, 16, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Untidy(torch.nn.Module):
    """Every stage has work: a shuffle, a prelu, a remainder to repair, permutes, and untidy TOSA."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(16, 64, 3, 2)
        self.slopes = torch.nn.Parameter(torch.rand(16))

    def forward(self, x):
        y = self.conv(F.prelu(F.channel_shuffle(x, 4), self.slopes) % 3).permute(0, 2, 3, 1)
        return y**3 + (torch.arange(64) + y.argmax(-1, keepdim=True))


def backend_ir(model, output_type="tosa", x=X):
    return lowering.to_backend(import_model(model, x, output_type=output_type))


def by_add_passes(module, **options):
    module = clone(module)
    passes = PassManager("builtin.module", module.context)
    add_passes(passes, **options)
    passes.run(module.operation)
    return str(module)


def by_driver(module, *words):
    command = [sys.executable, "-m", "torch_mlir_layout.opt", *words]
    return subprocess.run(command, input=str(module), capture_output=True, text=True)


def by_command(capfd, *words):
    capfd.readouterr()
    assert main(["compile", *map(str, words), "-o", "-"]) == 0
    return capfd.readouterr().out


def assert_all_same(modules):
    """A context numbers the weights that the passes make, so they are numbered again as they appear."""

    def text_of(module):
        numbers = {}
        return re.sub(
            r"layout_main\w+", lambda name: str(numbers.setdefault(name[0], len(numbers))), str(module)
        )

    for way, module in modules.items():
        assert text_of(module).strip() == text_of(modules["compile"]).strip(), way


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output_type", "disable"),
    [
        ("linalg-on-tensors", []),
        ("tosa", []),
        ("stablehlo", []),
        ("linalg-on-tensors", ["channels-last-layers"]),
    ],
)
def test_a_model_gives_the_same_module(output_type, disable, capfd):
    x = torch.randn(1, 16, 23, 25)  # This is large enough for channels last.
    model, target = Untidy(), output_type.partition("-")[0]
    torch.export.save(program := torch.export.export(model, (x,)), "model.pt2")
    raw, backend = import_model(model, x, output_type=output_type), backend_ir(model, output_type, x)
    Path("raw.mlir").write_text(str(raw))
    options, flags = (
        {"output_type": output_type, "disable": disable},
        [f"--disable={name}" for name in disable],
    )
    fold = f"--torch-fold-permutes=target={target} disable={','.join(disable)}"
    lower = f"--torch-backend-to-{output_type}-backend-pipeline"
    modules = {
        "compile": compile(model, x, **options),
        "program": compile(program, **options),
        "path": compile(Path("model.pt2"), **options),
        "module": compile(raw, **options),
        "target's field": compile(model, x, output_type, layout_target=Target(target, disable=disable)),
        "command": by_command(capfd, "model.pt2", "--output-type", output_type, *flags),
        "command on MLIR": by_command(capfd, "raw.mlir", "--target", target, *flags),
        "add_passes": by_add_passes(backend, **options),
        "driver": by_driver(raw, "--torchdynamo-export-to-torch-backend-pipeline", fold, lower).stdout,
    }
    if target != "linalg":  # `optimize` cannot know that the lowering will take the plugin's own ops.
        optimize(lowering.to_backend(backend, output_type=output_type), target=target)
        modules["the steps alone"] = lowering.lower(backend, output_type)
    assert_all_same(modules)
    assert "tosa.pow" not in str(modules["compile"])
    assert ("linalg.conv_2d_nchw_fchw" in str(modules["compile"])) == bool(disable)


@pytest.mark.slow
def test_torch_compile_and_build_hand_iree_the_same_ops(monkeypatch):
    """Dynamo names the weights otherwise, and orders them so too."""
    model, modules, to_iree = Untidy(), [], compiling.to_iree
    monkeypatch.setattr(compiling, "to_iree", lambda m, *rest: modules.append(clone(m)) or to_iree(m, *rest))
    build(model, X)
    with torch.no_grad():
        torch.compile(model, backend="torch_mlir_layout", options={"cache_dir": None, "fallback": False})(X)
    modules.append(compile(model, X, "linalg-on-tensors"))
    built, traced, compiled = ([op.name for op in find_ops(module.operation)] for module in modules)
    assert built == traced == compiled


def test_onnx_gives_the_same_module_and_program(capfd):
    layers = torch.nn.Sequential(Function(lambda x: x.permute(0, 3, 1, 2)), torch.nn.Conv2d(16, 8, 3))
    torch.onnx.export(layers.eval(), (X,), "model.onnx", opset_version=19, dynamo=False)
    proto = onnx.load("model.onnx")
    modules = {
        "compile": compile("model.onnx", output_type="tosa"),
        "proto": compile(proto, output_type="tosa"),
        "command": by_command(capfd, "model.onnx", "--target", "tosa"),
    }
    assert_all_same(modules)
    assert proto == onnx.load("model.onnx")
    assert main(["compile", "model.onnx", "-o", "out.pt2"]) == 0
    assert export(proto).graph_module.code == torch.export.load("out.pt2").graph_module.code


@pytest.mark.parametrize("output_type", ["raw", "torch"])
def test_a_targets_legal_ops_are_neither_decomposed_nor_repaired(output_type):
    model, names = (
        Function(lambda x: F.channel_shuffle(x, 2).maximum(x)),
        ["aten.channel_shuffle", "aten.maximum"],
    )
    by_keyword = compile(model, X, output_type, backend_legal_ops=names)
    assert all(name in str(by_keyword) for name in names) and "isnan" not in str(by_keyword)
    assert str(compile(model, X, output_type, layout_target=Target(legal_ops=names))) == str(by_keyword)
    joined = compile(
        model, X, output_type, layout_target=Target(legal_ops=names[:1]), backend_legal_ops=names[1:]
    )
    assert str(joined) == str(by_keyword)


def test_a_targets_legal_ops_do_not_stop_a_stock_lowering():
    assert "tosa.rsqrt" in str(compile(torch.nn.LayerNorm(16), X, "tosa", layout_target="ethos-u55"))


def test_a_keyword_and_a_field_merge_by_one_rule():
    target = Target(absorb="all", fast_math=True, disable=["winograd"], max_rank=4)
    assert target.merged(absorb="auto", fast_math=False, fold_permutes=True, disable=[]) == target
    merged = target.merged(absorb="none", disable=["lift-to-2d"], max_rank=5)
    assert merged == Target(absorb="none", fast_math=True, disable=["winograd", "lift-to-2d"], max_rank=5)


@pytest.mark.parametrize("way_in", [compile, build, export])
def test_an_unknown_rewrite_is_refused(way_in):
    with pytest.raises(ValueError, match="no-such-rewrite"):
        way_in(Untidy(), X, disable=["no-such-rewrite"])


def test_a_dtype_that_cannot_be_transposed_is_refused(tmp_path):
    module, cause = backend_ir(Untidy()), "the target cannot transpose f32"
    (tmp_path / "npu.toml").write_text('base = "tosa"\ntranspose_dtypes = ["f16"]')
    with pytest.raises(ir.MLIRError, match=cause):
        by_add_passes(module, target=Target.load(tmp_path / "npu.toml"))
    result = by_driver(module, f"--torch-fold-permutes=target={tmp_path / 'npu.toml'}")
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_a_rank_that_only_the_lowering_makes_is_refused(capfd):
    class Scan(torch.nn.Module):
        def forward(self, x):
            return x.view(64, 64).cumsum(0).topk(2).values

    module, cause = backend_ir(torch.nn.Sequential(torch.nn.Flatten(0, 2), Scan())), "max_rank is 2, but"
    with pytest.raises(ir.MLIRError, match=cause):
        by_add_passes(module, target=Target("tosa", max_rank=2), output_type="tosa")
    Path("scan.mlir").write_text(str(module))
    Path("npu.toml").write_text('base = "tosa"\nmax_rank = 2')
    for command, *output in (["explain"], ["compile", "-o", "out.mlir"]):
        main([command, "scan.mlir", "--target", "npu.toml", *output])
        assert cause in "".join(capfd.readouterr())


def test_add_passes_adds_one_pass_alone():
    module = backend_ir(Untidy(), "linalg-on-tensors")
    assert "aten.convolution" in by_add_passes(module, only="torch-plan-layouts")
    Path("npu.toml").write_text("matmul_gain = 1")
    rewritten = by_add_passes(module, only="torch-choose-spellings", target=Target.load("npu.toml"))
    assert "aten.convolution" not in rewritten
    assert rewritten.strip() == by_driver(module, "--torch-choose-spellings=target=npu.toml").stdout.strip()
    with pytest.raises(ValueError, match="unknown pass 'cse'"):
        by_add_passes(module, only="cse")


def test_an_op_that_was_left_whole_is_repaired_for_a_stock_lowering():
    x, target = torch.tensor([1e-10, 1e-9]), Target(legal_ops=["aten.log1p"])
    module = compile(Function(torch.log1p), x, layout_target=target)
    assert "aten.log1p" in str(module)
    (result,) = runner.load(lowering.lower(module, "linalg-on-tensors"))(x.numpy())
    torch.testing.assert_close(torch.from_numpy(result), x, atol=0, rtol=1e-5)


@pytest.mark.slow
def test_the_driver_leaves_a_targets_legal_ops_to_a_stock_pipeline():
    Path("npu.toml").write_text('legal_ops = ["aten.channel_shuffle"]')
    model = Function(lambda x: F.channel_shuffle(x, 2).maximum(x))
    stock = "--torchdynamo-export-to-torch-backend-pipeline=backend-legal-ops=aten.maximum"
    expected = compile(model, X, layout_target=Target.load("npu.toml"), backend_legal_ops=["aten.maximum"])
    done = by_driver(import_model(model, X), stock, "--torch-fold-permutes=target=npu.toml")
    assert done.stdout.strip() == str(expected).strip() and "aten.channel_shuffle" in done.stdout


@pytest.mark.slow
def test_explain_outlasts_a_stock_lowering_that_never_ends(capfd):
    Path("scalar.mlir").write_text(str(import_model(Function(lambda x: x.sum().softmax(0)), X)))
    assert main(["explain", "scalar.mlir", "--json"]) == 0
    lowered = json.loads(capfd.readouterr().out)["lowered"]
    assert "ran out of time" in lowered["stock"]["error"] and "copies" in lowered["ours"]
