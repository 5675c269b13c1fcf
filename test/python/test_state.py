"""A buffer that a model writes is state, which the compiled function carries from call to call."""

import copy
import json

import numpy as np
import pytest
import torch
from torch import nn

from torch_mlir_layout import CompileError, VerificationError, compile, optimize, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.mlir.signature import Signature
from torch_mlir_layout.runner.function import CompiledFunction


class Streaming(nn.Module):
    """A causal convolution that keeps its last inputs, and counts its calls."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 3, (1, 3))
        self.register_buffer("past", torch.randn(1, 2, 4, 2), persistent=False)
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))

    def forward(self, x):
        joined = torch.cat([self.past, x], 3)
        self.past.copy_(joined[..., -2:])
        self.calls += 1
        return self.conv(joined) * self.calls


def assert_streams(function, model, to_compiled=lambda x: x):
    for _ in range(3):
        x = torch.randn(1, 2, 4, 5)
        (result,) = function(to_compiled(x).numpy())
        np.testing.assert_allclose(result, to_compiled(model(x).detach()), atol=1e-4)


@pytest.mark.parametrize(
    ("output_type", "engine"),
    [("linalg-on-tensors", "jit"), ("raw", "jit"), ("torch", "iree"), ("tosa", "tosa"), ("stablehlo", "jit")],
)
def test_every_engine_carries_it(output_type, engine):
    model = Streaming()
    module = compile(model, torch.zeros(1, 2, 4, 5), output_type, verify=True if engine == "jit" else engine)
    assert model.calls == 0
    function = runner.load(module, engine=engine)
    assert_streams(function, copy.deepcopy(model))
    assert function.state["calls"] == 3
    function.reset()
    assert_streams(function, model)


@pytest.mark.parametrize("table", [None, {}])
def test_it_comes_after_the_models_own_arguments_and_results(table):
    module = compile(Streaming(), torch.zeros(1, 2, 4, 5), decomposition_table=table)
    signature = Signature.of(public_functions(module)["main"])
    assert [kind.shape for kind in signature.arguments] == [(1, 2, 4, 5), (1, 2, 4, 2), ()]
    assert [kind.shape for kind in signature.results] == [(1, 3, 4, 5), (1, 2, 4, 2), ()]


def test_options_that_change_the_signature_leave_it_alone():
    model = Streaming()
    module = compile(model, torch.zeros(1, 2, 4, 5), "tosa", channels_last_io=True, int32_inputs=True)
    assert_streams(runner.load(module), model, lambda x: x.permute(0, 2, 3, 1))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint8, torch.bool])
@pytest.mark.parametrize("first", [0, 1])
def test_an_assigned_buffer_of_any_dtype(dtype, first):
    class Delay(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.full((3,), first, dtype=dtype))

        def forward(self, x):
            result = self.last.float()
            self.last = x.abs().to(dtype)
            return result

    assert "torch_layout.state" in str(compile(Delay(), torch.ones(3), "linalg-on-tensors", verify=True))


class Rotating(nn.Module):
    """It reads and writes its buffer in another order than the buffer has."""

    def __init__(self, shape):
        super().__init__()
        self.register_buffer("kept", torch.randn(shape))

    def forward(self, x):
        total = self.kept.permute(1, 2, 0) + x
        self.kept.copy_(total.permute(2, 0, 1))
        return total * 2


@pytest.mark.parametrize(("shape", "engine"), [((2, 3, 4), "iree"), ((3, 3, 3), "jit")])
def test_it_is_stored_as_it_is_read_and_shown_as_the_model_has_it(shape, engine):
    model, x = Rotating(shape), torch.randn(shape).permute(1, 2, 0).contiguous()
    model.kept[0, 1, 2], model.kept[1, 0, 0] = torch.nan, torch.inf
    module = compile(model, x, fold_permutes=False)
    report = optimize(module)
    assert report.state_layouts == {"kept": (1, 2, 0)} and report.permutes_after == 0
    assert json.loads(report.to_json())["state_layouts"] == {"kept": [1, 2, 0]}
    function = runner.load(module, engine=engine)
    for _ in range(2):
        np.testing.assert_array_equal(function.state["kept"], model.kept)
        function.state["kept"][1, 2] = model.kept[1, 2] = 7
        for _ in range(2):
            np.testing.assert_array_equal(function(x.numpy())[0], model(x))


def test_a_copy_of_a_cache_does_not_see_its_later_writes():
    class Remembered(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("cache", torch.zeros(4, 3))
            self.register_buffer("before", torch.zeros(4, 3))

        def forward(self, x, position):
            self.cache.index_copy_(0, position, x)
            change = self.cache - self.before
            self.before.copy_(self.cache.flatten().view(4, 3))
            return change

    model = Remembered()
    function = runner.load(
        compile(model, (torch.ones(1, 3), torch.tensor([0])), "linalg-on-tensors"), engine="iree"
    )
    for position in torch.arange(3).view(3, 1):
        x = torch.randn(1, 3)
        np.testing.assert_array_equal(function(x.numpy(), position.numpy())[0], model(x, position))


def test_verify_notices_state_that_is_not_carried(monkeypatch):
    call = CompiledFunction.__call__
    monkeypatch.setattr(CompiledFunction, "__call__", lambda self, *a: self.reset() or call(self, *a))
    with pytest.raises(VerificationError, match="seeded inputs"):
        compile(Streaming(), torch.zeros(1, 2, 4, 5), verify=True)


def test_it_travels_through_files(tmp_path, capsys):
    model, (saved, text) = Streaming(), (str(tmp_path / name) for name in ("m.pt2", "m.mlir"))
    torch.export.save(torch.export.export(model, (torch.zeros(1, 2, 4, 5),)), saved)
    assert main(["compile", saved, "-o", text, "--verify"]) == 0
    assert "its state is past, calls; results match eager PyTorch" in capsys.readouterr().err
    assert main(["verify", text]) == 0


def test_an_assignment_to_data_is_refused():
    class Accumulating(Streaming):
        def forward(self, x):
            self.past.data = self.past + x
            return self.past * 2

    with pytest.raises(CompileError, match=r"assigns to a tensor's \.data"):
        compile(Accumulating(), torch.ones(2))
