"""Tensors that share memory: among the examples, and among the results of `export`."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, ShapesCollection

from e2e.programs import LINALG, Function
from torch_mlir_layout import CompileError, compile, export, runner


def detour(x):
    """It gives `export` something to gain, so that the model does not come back as it was written."""
    return x.mT.relu().mT


def difference(a, b):
    return detour(a) - 2 * b


@pytest.mark.parametrize("second", [lambda first: first, lambda first: first[:]])
def test_examples_that_share_memory_are_separate_arguments(second):
    first, (a, b), model = torch.zeros(2, 3), torch.randn(2, 4, 3), Function(difference)
    examples, sizes = (first, second(first)), ShapesCollection()
    for example in examples:
        sizes[example] = {0: Dim.DYNAMIC}
    function = runner.load(compile(model, examples, LINALG, dynamic_shapes=sizes))
    np.testing.assert_allclose(function(a.numpy(), b.numpy())[0], model(a, b), 1e-6)
    torch.testing.assert_close(export(model, examples, dynamic_shapes=sizes).module()(a, b), model(a, b))


def test_an_example_may_be_a_weight_of_the_model():
    model, x = nn.Linear(3, 3), torch.randn(3, 3)
    function = runner.load(compile(model, model.weight, LINALG))
    np.testing.assert_allclose(function(x.numpy())[0], model(x).detach(), atol=1e-6)


def test_a_program_that_was_exported_with_one_tensor_for_two_is_refused(tmp_path):
    program = torch.export.export(Function(difference), (torch.zeros(2, 3),) * 2)
    torch.export.save(program, tmp_path / "m.pt2")
    for source in (program, tmp_path / "m.pt2"):
        with pytest.raises(CompileError, match="one tensor for arguments_0 and arguments_1"):
            compile(source)


def copies_of(x):
    """Each is a copy in PyTorch, and may fold to its operand in the torch dialect."""
    return (
        x.clone().detach(),
        x.clone()[:],
        x.clone().reshape(-1),
        torch.cat([x]).detach(),
        x.to(x.dtype, copy=True).detach(),
        (x * 1).detach(),
        x.mT.clone(memory_format=torch.contiguous_format).mT.detach(),
        x.mT.reshape(-1).clone().detach(),
        x.repeat(1, 1).detach(),
    )


def test_export_returns_the_values_from_before_a_write():
    class Accumulating(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(2, 3))

        def forward(self, x):
            old = copies_of(self.total), copies_of(x)
            self.total.add_(detour(x))
            x.add_(5)
            return old

    program, model = export(Accumulating(), torch.ones(2, 3)).module(), Accumulating()
    for x in (torch.rand(2, 3), torch.rand(3, 2).mT):
        twin = x.clone()
        torch.testing.assert_close((program(x), x), (model(twin), twin))


def test_results_of_export_share_memory_only_where_the_models_do():
    class Copying(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("table", torch.rand(2, 3))

        def forward(self, x):
            y = detour(x)
            return y, *copies_of(y), *copies_of(x), *copies_of(self.table), detour(x), y[0]

    program, x = export(Copying(), torch.ones(2, 3)).module(), torch.rand(2, 3)
    *results, row = program(x)
    memories = [tensor.untyped_storage().data_ptr() for tensor in (x, *program.buffers(), *results)]
    assert len(set(memories)) == len(memories) and row.data_ptr() == results[0].data_ptr()
