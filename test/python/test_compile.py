"""`compile` and `install`: the order of the steps, the options, the errors and `verify`."""

import ctypes
import operator
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_mlir
from torch_mlir.compiler_utils import OutputType

import torch_mlir_layout
from torch_mlir_layout import CompileError, VerificationError, compile
from torch_mlir_layout._extension import native
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.runner import load


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@torch.library.custom_op("layout_tests::cube", mutates_args=())
def cube(x: torch.Tensor) -> torch.Tensor:
    return x**3


cube.register_fake(torch.empty_like)

SANDWICH = Function(lambda x: x.permute(0, 2, 3, 1).relu().permute(0, 3, 1, 2))
X = torch.randn(2, 6, 4, 5, generator=torch.Generator().manual_seed(0))


def count(module, name):
    return len(find_ops(module.operation, name))


@pytest.mark.parametrize(
    ("output_type", "permute"),
    [
        ("raw", "torch.aten.permute"),
        ("torch", "torch.aten.permute"),
        (OutputType.LINALG_ON_TENSORS, "linalg.transpose"),
        ("STABLEHLO", "stablehlo.transpose"),
    ],
)
def test_folds_permutes_unless_told_not_to(output_type, permute):
    assert count(compile(SANDWICH, X, output_type, fold_permutes=False), permute) == 2
    assert count(compile(SANDWICH, X, output_type, verify=True), permute) == 0


@pytest.mark.parametrize("shuffle", [torch.channel_shuffle, torch.native_channel_shuffle])
def test_a_shuffle_reaches_the_native_pattern(shuffle):
    model = Function(lambda x: shuffle(x, 2))
    assert count(import_model(model, X), "torch.aten.channel_shuffle") == 1
    assert count(compile(model, X, fold_permutes=False), "torch.prims.split_dim") == 1
    # The stock decomposition of this shuffle does not lower to StableHLO.
    np.testing.assert_array_equal(load(compile(model, X, "stablehlo"))(X.numpy())[0], model(X))


def test_declared_pointwise_ops_are_crossed():
    model = Function(lambda x: cube(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
    assert count(compile(model, X), "torch.aten.permute") == 2
    assert count(compile(model, X, pointwise_ops=["torch.layout_tests.cube"]), "torch.aten.permute") == 0


@pytest.mark.parametrize("output_type", ["raw", "torch"])
def test_legal_ops_stay_whole(output_type):
    model = Function(
        lambda x: F.layer_norm(F.channel_shuffle(x, 2).permute(0, 2, 3, 1), [6]).permute(0, 3, 1, 2)
    )
    names = ["aten.channel_shuffle", "aten.layer_norm"]
    for legal in (names, []):
        module = compile(model, X, output_type, backend_legal_ops=legal, decomposition_table={})
        assert [name for name in names if count(module, f"torch.{name}")] == legal


def test_stock_keywords_apply():
    module = compile(
        Function(lambda x: x.softmax(1)),
        [X],
        func_name="forward",
        dynamic_shapes=({0: torch.export.Dim("batch")},),
        import_symbolic_shape_expressions=True,
        decomposition_table={},
        backend_legal_ops=["aten.softmax.int"],
    )
    assert "@forward(%arg0: !torch.vtensor<[?,6,4,5],f32>)" in str(module)
    assert count(module, "torch.bind_symbolic_shape") > 0
    assert count(module, "torch.aten.softmax.int") == 1


@pytest.mark.parametrize(
    ("options", "resizes"),
    [
        ({"mode": "bilinear", "scale_factor": 2}, 1),
        ({"mode": "bilinear", "size": (7, 3), "align_corners": True}, 1),
        ({"mode": "bilinear", "scale_factor": 1.7}, 0),
        ({"mode": "bilinear", "size": (1, 3), "align_corners": True}, 0),
        ({"mode": "nearest", "scale_factor": (1, 3)}, 0),
        ({"mode": "nearest", "scale_factor": 1.5}, 0),
    ],
)
def test_tosa_resizes_stay_whole_only_where_they_sample_as_pytorch_does(options, resizes):
    module = compile(Function(lambda x: F.interpolate(x, **options)), X, "tosa", verify=True)
    assert count(module, "tosa.resize") == resizes


@pytest.mark.parametrize(
    ("old", "new", "align_corners", "legal"),
    [
        (2, 512, False, True),
        (2, 600, False, False),
        (30, 2, False, True),
        (32, 2, False, False),
        (224, 7, False, False),
        (33, 3, True, False),
        (32, 3, True, True),
        (1023, 1024, False, True),
        (1024, 1025, False, False),
        (8192, 16384, False, False),
    ],
)
def test_a_resize_past_the_limits_of_tosa_is_decomposed(old, new, align_corners, legal):
    model = Function(lambda x: F.interpolate(x, (3, new), mode="bilinear", align_corners=align_corners))
    module = compile(model, torch.randn(1, 1, 2, old), "tosa")
    assert count(module, "tosa.resize") == legal


@pytest.mark.parametrize("table", [None, {}])
def test_ops_along_the_dim_of_a_scalar(table):
    def along(x):
        return x.softmax(0), x.log_softmax(-1), x.cumsum(0), x.amax(0, True), x.var(0, False), *x.max(0)

    model, x = Function(along), torch.tensor(3.0)
    results = load(compile(model, x, decomposition_table=table))(x.numpy())
    assert [result.tolist() for result in results] == [result.tolist() for result in model(x)]


def test_mutation_support_with_an_argument_named_like_a_builtin():
    model = torch.nn.Sequential(torch.nn.ReLU())
    module = compile(model, X, experimental_support_mutation=True)
    np.testing.assert_array_equal(load(module)(X.numpy())[0], X.relu())


@pytest.mark.parametrize("exported", [False, True])
def test_verify_takes_keywords_and_keys_in_any_order(exported, capsys):
    class Difference(torch.nn.Module):
        def forward(self, *, a, b):
            return a - b["p"] * b["q"].exp()

    a, p, q = torch.randn(3, 4)
    model = (
        torch.export.export(Difference(), (), {"a": a, "b": {"p": p, "q": q}}) if exported else Difference()
    )
    compile(model, verify=True, b={"q": q, "p": p}, a=a)
    assert "results match" in capsys.readouterr().err


@pytest.mark.slow
def test_threads_can_compile_one_model_at_once():
    model = torch.nn.Sequential(torch.nn.Conv2d(6, 3, 1), SANDWICH)
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: str(compile(model, X, verify=True)), range(4)))
    assert texts == [str(compile(model, X))] * 4


def test_ctrl_c_stops_the_passes_before_they_finish(monkeypatch):
    """A signal that had to wait for the passes would find the module changed."""
    module = compile(torch.nn.Sequential(*[SANDWICH] * 3), X, fold_permutes=False)
    before, fold_permutes = str(module), native.fold_permutes

    def interrupted(*arguments):
        # No Python code runs between these two calls, so only the second can notice the signal.
        calls = [partial(ctypes.CDLL(None)["raise"], signal.SIGINT), partial(fold_permutes, *arguments)]
        return list(map(operator.call, calls))[-1]

    monkeypatch.setattr(native, "fold_permutes", interrupted)
    # A job that a shell starts in the background ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        torch_mlir_layout.optimize(module)
    signal.signal(signal.SIGINT, inherited)
    assert str(module) == before and "permute" in before


def test_errors_name_the_stage_and_the_op():
    with pytest.raises(
        CompileError, match=r"^lowering to tosa failed: .*layout_tests\.cube.*test_compile\.py"
    ):
        compile(Function(cube), X, "tosa")
    with pytest.raises(CompileError, match=r"^import failed: .*map_impl"):
        compile(Function(lambda x: torch._higher_order_ops.map(torch.sin, x)), X)
    with pytest.raises(CompileError, match=r"^torch\.export failed: .*data-dependent") as failure:
        compile(Function(lambda x: x if x.sum() > 0 else -x), X)
    assert failure.value.stage == "torch.export"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output_type": "llvm"}, "llvm"),
        ({"absorb": "most"}, "most"),
        ({"verify": "gpu"}, "gpu"),
        ({"fold_permutes": False, "channels_last_io": True}, "needs fold_permutes"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compile(SANDWICH, X, **options)


@pytest.mark.parametrize("verify", [True, "iree"])
def test_verify_reports_the_largest_error(verify, capsys):
    compile(torch.export.export(SANDWICH, (X,)), output_type="linalg-on-tensors", verify=verify)
    assert "largest error 0 " in capsys.readouterr().err


def test_verify_follows_channels_last_io():
    model = torch.nn.Conv2d(6, 3, 3)
    module = compile(model, X, "tosa", channels_last_io=True, verify=True)
    assert "(%arg0: tensor<2x4x5x6xf32>) -> tensor<2x2x3x3xf32>" in str(module)


def test_verify_sees_a_fault_that_the_example_hides():
    wrong = {torch.ops.aten.flip.default: lambda x, dims: x.clone()}
    with pytest.raises(VerificationError, match="on seeded inputs, result 0 differs"):
        compile(Function(lambda x: x.flip(1)), torch.ones(2, 3), decomposition_table=wrong, verify=True)


def test_verify_leaves_a_model_that_updates_its_buffers_as_it_was():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(1))

        def forward(self, x):
            return x + self.calls.add_(1)

    model = Counter()
    compile(model, X, verify=True)
    assert model.calls == 0


def test_install(monkeypatch):
    monkeypatch.setattr(torch_mlir, "compile", None, raising=False)
    torch_mlir_layout.install()
    module = torch_mlir.compile(SANDWICH, X, output_type="linalg-on-tensors", fold_permutes=True)
    np.testing.assert_array_equal(load(module)(X.numpy())[0], X.relu())


def test_importing_the_package_loads_nothing_slow_and_installs_nothing():
    script = """if True:
        import sys, torch_mlir, torch_mlir_layout
        print(sorted({"torch", "rich"} & set(sys.modules)), hasattr(torch_mlir, "compile"))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] False\n"
