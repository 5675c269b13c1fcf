"""`torch.compile` with this package as its back end."""

import re
from copy import deepcopy

import pytest
import torch
from torch import nn

from torch_mlir_layout import CompileError, dynamo, runner
from torch_mlir_layout.cpu import compiler as iree_compiler
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.runner.declaration import Declaration
from torch_mlir_layout.runner.function import CompiledFunction


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.layer_norm = nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.LayerNorm(4)

    def forward(self, x):
        return self.layer_norm(self.norm(self.conv(x)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


pytestmark = pytest.mark.filterwarnings("error:.*runs in eager PyTorch")


@pytest.fixture(autouse=True)
def loaded(monkeypatch, tmp_path):
    """The IR, the engine and the threads of each compilation."""
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    calls, load = [], runner.load

    def record(module, engine, **options):
        calls.append((str(module), engine, options["threads"]))
        return load(module, engine=engine, **options)

    monkeypatch.setattr(runner, "load", record)
    return calls


def on_jit(function, dynamic=None, **options):
    return torch.compile(
        function, backend=dynamo.backend, dynamic=dynamic, options={"engine": "jit", **options}
    )


@pytest.mark.slow
def test_it_is_found_by_name_and_runs_the_optimised_model_on_iree(loaded):
    model, x = Block().eval(), torch.randn(1, 4, 5, 6)
    torch.testing.assert_close(torch.compile(model, backend="torch_mlir_layout")(x), model(x))
    ((text, *how),) = loaded
    assert how == ["iree", 1] and "_nest" in text
    assert re.search(r"@main\(%arg0: [^,]*\)", text)


@pytest.mark.slow
def test_its_options_reach_the_nests(loaded):
    model = nn.Sequential(nn.Conv2d(3, 16, 1), nn.Conv2d(16, 16, 3), nn.MaxPool2d(2))
    x = torch.randn(1, 3, 22, 22)
    flags = ["--iree-opt-level=O1", "--mlir-disable-threading"]
    options = {"threads": 2, "fast_math": True, "disable": ["window-nest"], "iree_flags": flags}
    with torch.no_grad():
        result = torch.compile(model, backend=dynamo.backend, options=options)(x)
        torch.testing.assert_close(result, model(x), atol=1e-4, rtol=0)
    ((text, _, threads),) = loaded
    assert threads == 2 and all(word in text for word in ("@winograd", "linalg.pooling", flags[0]))


@pytest.mark.slow
def test_it_follows_changing_shapes_and_compiles_each_once(loaded):
    def function(x, scale):
        return x.t().reshape(x.shape[0], -1) * scale, x.shape[0] * 2

    compiled = on_jit(function)
    for rows, scale in [(2, 0.5), (3, 1.5), (4, 1.5), (3, 1.5), (4, 1.5)]:
        x = torch.randn(rows, 5)
        torch.testing.assert_close(compiled(x, scale), function(x, scale))
    assert len(loaded) == 3


def test_it_follows_changed_weights_and_then_takes_them_as_arguments(loaded):
    model, x = Block().eval(), torch.randn(1, 4, 5, 6)
    compiled = on_jit(model)
    with torch.inference_mode():
        compiled(x)
        model.conv.weight.data[0] += 1
        model.norm.running_mean.numpy()[1] = 3
        torch.testing.assert_close(compiled(x), model(x))
        model.conv.weight.data[1] -= 1
        torch.testing.assert_close(compiled(x), model(x))
    assert len(loaded) == 2


def test_frozen_weights_are_not_compared_but_a_write_that_pytorch_sees_is_followed():
    model, x = nn.Linear(3, 2), torch.randn(3)
    compiled = on_jit(model, freeze_weights=True)
    with torch.no_grad():
        before = compiled(x)
        model.bias.numpy()[0] += 1
        torch.testing.assert_close(compiled(x), before)
        model.bias.add_(1)
        torch.testing.assert_close(compiled(x), model(x))


def test_results_have_eager_dtypes_and_strides_across_a_graph_break():
    def function(x):
        y = x.bfloat16().t()
        torch._dynamo.graph_break()
        return y.t().view(-1), x.to(torch.uint8), x > 200

    x = torch.arange(196.0, 202.0).view(2, 3)
    torch.testing.assert_close(on_jit(function)(x), function(x), rtol=0, atol=0)


@pytest.mark.parametrize("training", [False, True])
def test_gradients_and_written_buffers_are_eagers(training):
    model, x = Block().train(training), torch.randn(2, 4, 5, 6)
    twin = deepcopy(model)
    for one in (on_jit(model), twin):
        one(x).sin().sum().backward()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())
    torch.testing.assert_close(model.conv.weight.grad, twin.conv.weight.grad, rtol=1e-3, atol=1e-3)


def test_views_stay_views():
    def function(x):
        y = x + 1
        return y, y.t()[1:], x.view(6)

    x = torch.zeros(2, 3)
    whole, part, flat = on_jit(function)(x)
    part.fill_(7)
    flat.fill_(5)
    assert whole.tolist() == [[1, 7, 7]] * 2 and x.tolist() == [[5] * 3] * 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: (x * 2)[i.item()],
        lambda x, i: (x[i.item()], x + 1),
        lambda x, i: (x * 2).t()[:, : i.item()],
        lambda x, i: torch.ones(i.item(), 3) * x[0],
    ],
)
def test_a_view_at_a_computed_position_moves(function):
    x = torch.arange(12.0).view(4, 3)
    compiled = torch.compile(function, backend=dynamo.backend, fullgraph=True, options={"engine": "jit"})
    for index in map(torch.tensor, (1, 3, 2)):
        torch.testing.assert_close(compiled(x, index), function(x, index))


@pytest.mark.slow
def test_a_view_that_counts_from_the_start_of_the_storage():
    def function(x):
        return x.as_strided((2, 2), (1, 1), 1) * 2

    compiled, storage = on_jit(function), torch.arange(9.0)
    torch.testing.assert_close(compiled(storage[:4]), function(storage[:4]))
    with pytest.warns(UserWarning, match="runs in eager PyTorch"):
        torch.testing.assert_close(compiled(storage[1:5]), function(storage[1:5]))


def test_a_view_of_attention_at_a_batch_of_two():
    def function(x):
        heads = x.view(2, 5, 2, 4).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads)
        return mixed.transpose(1, 2).contiguous().view(10, 8) + 1

    x = torch.randn(2, 5, 8)
    torch.testing.assert_close(on_jit(function, fallback=False)(x), function(x))


def test_writes_reach_the_arguments_also_after_a_graph_break():
    def function(x):
        y = x * 2
        torch._dynamo.graph_break()
        x[0] = 9
        return y.relu_() + 1

    x = torch.randn(2, 4)
    twin = x.clone()
    torch.testing.assert_close((on_jit(function)(x), x), (function(twin), twin))


def test_a_detached_result_needs_no_gradient():
    layer = nn.Linear(4, 3)
    assert not on_jit(lambda x: layer(x).detach())(torch.randn(2, 4)).requires_grad


@pytest.mark.parametrize(
    ("make", "shape", "context", "dynamic"),
    [
        (lambda: nn.Linear(4, 3), (2, 4), torch.inference_mode, None),
        (Block, (2, 4, 5, 6), torch.enable_grad, True),
        (lambda: nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), (2, 5, 16), torch.no_grad, None),
        (
            lambda: nn.TransformerEncoderLayer(16, 4, 8, 0, "gelu", batch_first=True, norm_first=True),
            (3, 4, 16),
            torch.no_grad,
            None,
        ),
        (lambda: nn.Sequential(nn.Linear(4, 3), nn.Dropout()), (2, 4), lambda: torch.autocast("cpu"), None),
    ],
)
def test_it_compiles_in_each_of_pytorchs_modes(loaded, make, shape, context, dynamic):
    model, x = make().eval(), torch.randn(shape)
    with context():
        torch.testing.assert_close(on_jit(model, dynamic)(x), model(x), rtol=2e-2, atol=1e-3)
    assert loaded


def test_an_index_out_of_range_is_eagers_error():
    compiled = on_jit(nn.Embedding(5, 3))
    compiled(torch.tensor([1, 4]))
    with pytest.raises(IndexError):
        compiled(torch.tensor([1, 5]))


def test_a_computed_index_out_of_range_is_eagers_error_on_iree():
    table = torch.randn(10, 4)
    compiled = torch.compile(lambda index: table[index + 1], backend=dynamo.backend)
    torch.testing.assert_close(compiled(torch.tensor([8, -3])), table[[9, -2]])
    with pytest.raises(IndexError, match="index 10 is out of bounds"):
        compiled(torch.tensor([9, 0]))


def test_it_takes_a_mode():
    x = torch.randn(3)
    torch.testing.assert_close(
        torch.compile(nn.Tanh(), backend=dynamo.backend, mode="max-autotune")(x), x.tanh()
    )


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x + torch.rand_like(x), "rand_like.* random generator"),
        (lambda x: torch.linalg.eigvalsh(x.diag()), "eigh"),
    ],
)
def test_a_graph_that_does_not_compile_runs_eagerly_with_one_warning(function, cause):
    compiled, x = on_jit(function), torch.randn(8)
    with pytest.warns(UserWarning, match=cause) as caught:
        for seed in (1, 2):
            torch.manual_seed(seed)
            result = compiled(x)
            torch.manual_seed(seed)
            assert torch.equal(result, function(x))
    assert sum("eager PyTorch" in str(warning.message) for warning in caught) == 1
    with pytest.raises(CompileError, match=cause):
        on_jit(function, fallback=False)(x)


def run_in_place_of_the_module(monkeypatch, function):
    def load(module, **_):
        return CompiledFunction(
            "main", Declaration.of(public_functions(module)["main"]), lambda _, x: function(*x)
        )

    monkeypatch.setattr(runner, "load", load)


def test_a_graph_with_wrong_values_runs_eagerly(monkeypatch):
    run_in_place_of_the_module(monkeypatch, lambda x: (x,))
    with pytest.warns(UserWarning, match="result 0 differs"):
        assert on_jit(lambda x: x + 1)(torch.ones(1)) == 2


def test_a_graph_that_is_right_only_on_the_first_arguments_runs_eagerly(monkeypatch):
    run_in_place_of_the_module(monkeypatch, lambda x, index: (x[index],))
    compiled, index = on_jit(lambda x, index: x[index] * 2), torch.tensor([2, 0])
    with pytest.warns(UserWarning, match="on seeded values, result 0 differs"):
        compiled(torch.zeros(3), index)
    assert compiled(torch.ones(3), index).tolist() == [2, 2]


def test_a_call_that_only_the_compiled_code_refuses_is_named(monkeypatch):
    def double(x):
        if x[0] == 99:
            raise ExecutionError("too large")
        return (x * 2,)

    run_in_place_of_the_module(monkeypatch, double)
    compiled = on_jit(lambda x: x * 2)
    compiled(torch.ones(1))
    with pytest.warns(UserWarning, match="cannot run a call: too large"):
        assert compiled(torch.tensor([99.0])) == 198


@pytest.mark.slow
def test_iree_gets_its_flags_and_compiles_no_graph_twice(monkeypatch, tmp_path):
    flags, run = [], iree_compiler._run_compiler

    def record(code, given):
        flags.extend([given] if code else [])  # With no code, it only describes the target.
        return run(code, given)

    monkeypatch.setattr(iree_compiler, "_run_compiler", record)

    def call(*iree_flags):
        torch.compiler.reset()
        compiled = torch.compile(
            lambda x: x.sin() * 2, backend=dynamo.backend, options={"iree_flags": iree_flags}
        )
        torch.testing.assert_close(compiled(torch.ones(3)), torch.ones(3).sin() * 2)

    for given in ((), (), ("--iree-opt-level=O1",), ()):
        call(*given)
    as_in_build = iree_compiler.all_flags(())
    assert flags == [as_in_build, [*as_in_build, "--iree-opt-level=O1"]]
    for entry in (tmp_path / "torch-mlir-layout").iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    call()
    assert len(flags) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"absorbs": "all"}, "has no option 'absorbs'; expected absorb"),
        ({"threads": 0}, "threads must be a whole number"),
        ({"threads": 2, "engine": "jit"}, 'threads needs the engine "iree"'),
        ({"iree_flags": "--iree-opt-level=O1"}, "iree_flags must be a list"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(Exception, match=cause):
        torch.compile(lambda x: x + 1, backend=dynamo.backend, options=options)(torch.ones(2))
