"""A dynamic size may be 0, and the lowering divides by sizes."""

import pytest
import torch
from torch import nn

from e2e.programs import LINALG, Function
from torch_mlir_layout import compile, runner
from torch_mlir_layout.failures import ExecutionError

LAYERS = nn.Sequential(nn.Linear(256, 300), nn.ReLU(), nn.Linear(300, 256)).requires_grad_(False)


def divides_by_sizes(x):
    batch, length, _ = x.shape
    return (
        LAYERS(x),
        x.flatten(0, 1).relu().view(x.shape),
        x.transpose(0, 1).reshape(length * batch, 16, 16),
        x.view(batch, length, 16, 16).permute(0, 2, 1, 3).reshape(batch * 16, length, 16).sin(),
        x.roll(3, 0),
        x.repeat(2, 1, 1),
        x.transpose(1, 2).flatten(1),
        x.softmax(1).sum(1),
    )


@pytest.mark.parametrize("engine", ["jit", "iree"])
def test_an_empty_argument_gives_pytorchs_results(engine):
    dims = (dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC),)
    module = compile(Function(divides_by_sizes), torch.ones(4, 5, 256), LINALG, dynamic_shapes=(dims,))
    function = runner.load(module, engine=engine)
    for sizes in ((0, 2), (2, 0), (0, 0), (5, 3)):
        x = torch.randn(*sizes, 256)
        results = [torch.from_numpy(result) for result in function(x.numpy())]
        torch.testing.assert_close(results, list(divides_by_sizes(x)), atol=1e-4, rtol=1e-4)


def test_a_quotient_that_has_no_value_is_an_error():
    model, dims = Function(lambda x, y: x + x.shape[0] // y.shape[0]), ({0: torch.export.Dim.DYNAMIC},) * 2
    function = runner.load(compile(model, (torch.ones(6), torch.ones(3)), LINALG, dynamic_shapes=(dims,)))
    assert function(torch.ones(4).numpy(), torch.ones(2).numpy())[0][0] == 3
    with pytest.raises(ExecutionError, match="a division by zero"):
        function(torch.ones(4).numpy(), torch.ones(0).numpy())
