"""`torch.compile` with this package as its back end."""

from copy import deepcopy

import pytest
import torch
from torch import nn

from torch_mlir_layout import dynamo


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.layer_norm = nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4), nn.LayerNorm(4)

    def forward(self, x):
        return self.layer_norm(self.norm(self.conv(x)).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


@pytest.fixture(autouse=True)
def loaded(monkeypatch):
    """The IR and the engine of each compilation."""
    torch.compiler.reset()
    torch.manual_seed(0)
    calls, load = [], dynamo.runner.load

    def record(module, engine):
        calls.append((str(module), engine))
        return load(module, engine=engine)

    monkeypatch.setattr(dynamo.runner, "load", record)
    return calls


def on_jit(function, **keywords):
    return torch.compile(function, backend=dynamo.backend, options={"engine": "jit"}, **keywords)


def test_it_is_found_by_name_and_runs_the_optimised_model_on_iree(loaded):
    model, x = Block().eval(), torch.randn(1, 4, 5, 6)
    torch.testing.assert_close(torch.compile(model, backend="torch_mlir_layout")(x), model(x))
    ((text, engine),) = loaded
    assert engine == "iree" and "permute" not in text and "%arg1" not in text


def test_it_follows_changing_shapes_and_compiles_each_once(loaded):
    def function(x, scale):
        return x.t().reshape(x.shape[0], -1) * scale, x.shape[0] * 2

    compiled = on_jit(function)
    for rows, scale in [(2, 0.5), (3, 1.5), (4, 1.5), (3, 1.5), (4, 1.5)]:
        x = torch.randn(rows, 5)
        torch.testing.assert_close(compiled(x, scale), function(x, scale))
    assert len(loaded) == 3


def test_it_follows_changed_weights():
    model, x = Block().eval(), torch.randn(1, 4, 5, 6)
    compiled = on_jit(model)
    with torch.inference_mode():
        compiled(x)
        model.conv.weight.data[0] += 1
        model.norm.running_mean.numpy()[1] = 3
        torch.testing.assert_close(compiled(x), model(x))


def test_results_have_eager_dtypes_and_strides_across_a_graph_break():
    def function(x):
        y = x.bfloat16().t()
        torch._dynamo.graph_break()
        return y.t().view(-1), x.to(torch.uint8), x > 200

    x = torch.arange(196.0, 202.0).view(2, 3)
    torch.testing.assert_close(on_jit(function)(x), function(x), rtol=0, atol=0)


def test_a_gradient_is_refused():
    result = on_jit(nn.Linear(2, 2))(torch.ones(2))
    with pytest.raises(RuntimeError, match="is for inference and computes no gradients"):
        result.sum().backward()


def test_a_model_that_writes_to_its_buffers_is_refused_and_left_alone():
    model = Block().train()
    before = deepcopy(model.state_dict())
    with pytest.raises(RuntimeError, match=r"writes to an argument or a buffer.*model\.eval\(\)"):
        on_jit(model)(torch.randn(2, 4, 5, 6))
    torch.testing.assert_close(model.state_dict(), before)


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="has no option 'absorbs'; expected absorb"):
        torch.compile(lambda x: x + 1, backend=dynamo.backend, options={"absorbs": "all"})(torch.ones(2))
