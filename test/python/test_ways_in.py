"""`compile`, `add_passes` and the driver give the same module, and refuse the same ones."""

import subprocess
import sys

import pytest
import torch
from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_layout import Target, add_passes, compile, lowering
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.mlir.modules import clone

X = torch.randn(1, 16, 16, 16, generator=torch.Generator().manual_seed(0))


class Untidy(torch.nn.Module):
    """Its stock TOSA has a power and int64 positions, and on linalg its convolution becomes slices."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(16, 64, 3, 2)

    def forward(self, x):
        y = self.conv(x).permute(0, 2, 3, 1)
        return y**3 + (torch.arange(64) + y.argmax(-1, keepdim=True))


def backend_ir(model, output_type="tosa"):
    return lowering.to_backend(import_model(model, X, output_type=output_type))


def by_add_passes(module, **options):
    module = clone(module)
    passes = PassManager("builtin.module", module.context)
    add_passes(passes, **options)
    passes.run(module.operation)
    return str(module)


def by_driver(module, *words):
    command = [sys.executable, "-m", "torch_mlir_layout.opt", *words]
    return subprocess.run(command, input=str(module), capture_output=True, text=True)


@pytest.mark.parametrize("output_type", ["tosa", "linalg-on-tensors", "stablehlo"])
def test_the_lowered_module_is_the_same(output_type):
    model = Untidy()
    expected, module = str(compile(model, X, output_type)), backend_ir(model, output_type)
    assert "tosa.pow" not in expected
    assert by_add_passes(module, output_type=output_type) == expected
    fold = f"--torch-fold-permutes=target={output_type.partition('-')[0]}"
    lower = f"--torch-backend-to-{output_type}-backend-pipeline"
    assert by_driver(module, fold, lower).stdout.strip() == expected.strip()


def test_a_dtype_that_cannot_be_transposed_is_refused(tmp_path):
    module, cause = backend_ir(Untidy()), "the target cannot transpose f32"
    (tmp_path / "npu.toml").write_text('base = "tosa"\ntranspose_dtypes = ["f16"]')
    with pytest.raises(ir.MLIRError, match=cause):
        by_add_passes(module, target=Target.load(tmp_path / "npu.toml"))
    result = by_driver(module, f"--torch-fold-permutes=target={tmp_path / 'npu.toml'}")
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_a_rank_that_only_the_lowering_makes_is_refused():
    class Scan(torch.nn.Module):
        def forward(self, x):
            return x.view(64, 64).cumsum(0).topk(2).values

    module, cause = backend_ir(torch.nn.Sequential(torch.nn.Flatten(0, 2), Scan())), "max_rank is 2, but"
    with pytest.raises(ir.MLIRError, match=cause):
        by_add_passes(module, target=Target("tosa", max_rank=2), output_type="tosa")


def test_add_passes_adds_one_pass_alone():
    module = backend_ir(Untidy(), "linalg-on-tensors")
    assert "aten.convolution" in by_add_passes(module, only="torch-plan-layouts")
    spelled = by_add_passes(module, only="torch-choose-spellings")
    assert "aten.convolution" not in spelled
    assert spelled.strip() == by_driver(module, "--torch-choose-spellings").stdout.strip()
    with pytest.raises(ValueError, match="unknown pass 'cse'"):
        by_add_passes(module, only="cse")
