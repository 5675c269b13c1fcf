"""Writes to a tensor that is also read, which IREE gets wrong as the stock lowering leaves them."""

import numpy as np
import pytest
import torch
from iree import runtime
from iree.turbine import aot

from e2e.programs import LINALG, Function
from torch_mlir_layout import compile, runner
from torch_mlir_layout.cli import main

FREE = torch.export.Dim.DYNAMIC
FLAGS = {"default": [], "O3": ["--iree-opt-level=O3"]}


class Where:
    """Like NumPy's `s_`, which Dynamo does not trace."""

    def __getitem__(self, index):
        return index


AT = Where()


def written(tensor, where, values):
    tensor = tensor.clone()
    tensor[where] = values
    return tensor


def read_before_the_write(h, y):
    values, sums = y[:2].sin(), h.sum(0, keepdim=True)
    return torch.cat([written(h, AT[1:3], values), sums])


def read_before_a_sort(h, y):
    sums = h.sum(0, keepdim=True)
    return torch.cat([h.sort(0)[0].flatten(), sums.flatten()])


def written_twice(h, y):
    first, second = y[:2].sin(), y[2:5].cos()
    return torch.cat([written(h, AT[4:7], second), written(h, AT[1:3], first), second * 2])


WRITES = {
    "columns": lambda h, y: written(h, AT[:, 1:], h[:, :-1]),
    "computed": lambda h, y: written(h, AT[1:], h[:-1] * 2),
    "added": lambda h, y: h.index_add(0, torch.tensor([1, 2]), h[:2]),
    "read before": read_before_the_write,
    "rows": lambda h, y: written(h, AT[1:], h[:-1]),
    "transposed": lambda h, y: written(h.T, AT[:, 2:4], h[1:3].T),
    "reshaped": lambda h, y: written(h.flatten(), AT[3:19], h[:2].flatten()),
    "times one": lambda h, y: written(h * 1, AT[:, 1:], h[:, :-1]),
    "widened": lambda h, y: written(h, AT[:, 2::2], h[:, :-2:2].half()),
    "nested": lambda h, y: written(h, AT[1:3, 1:], h[:2, :-1]),
    "booleans": lambda h, y: written(h > 0, AT[:, 1:], h[:, :-1] > 0),
    "one entry": lambda h, y: h.flatten().index_put((torch.tensor([1]),), h[0, 0]),
    "read after": lambda h, y: h[:2] @ written(h, AT[1:3], y[:2]).T,
    "sorted": read_before_a_sort,
    "twice": written_twice,
}


def each_on_its_own_tensor(writes, computed):
    def forward(y, *tensors):
        return [write(h * 3 if computed else h, y) for write, h in zip(writes, tensors, strict=True)]

    return Function(forward)


def tensors(count, rows):
    return tuple(torch.randn(rows, 8, generator=torch.Generator().manual_seed(n)) for n in range(count + 1))


def wrong_among(names, function, model, rows):
    arguments = tensors(len(names), rows)
    results = zip(names, function(*(a.numpy() for a in arguments)), model(*arguments), strict=True)
    return [name for name, got, want in results if not np.allclose(got, want, 1e-4, 1e-4)]


def wrong_writes(names, computed, flags="default", dynamic=False):
    model = each_on_its_own_tensor([WRITES[name] for name in names], computed)
    dims = (({0: FREE},) * (len(names) + 1),) if dynamic else None
    module = compile(model, tensors(len(names), 12), LINALG, dynamic_shapes=dims)
    function = runner.load(module, engine="iree", iree_flags=FLAGS[flags])
    assert wrong_among(names, runner.load(module), model, 12) == []
    return wrong_among(names, function, model, 13 if dynamic else 12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("computed", "flags", "dynamic"),
    [(True, "default", False), (False, "O3", False), (False, "default", True)],
)
def test_a_write_leaves_its_readers_the_old_entries(computed, flags, dynamic):
    assert wrong_writes(list(WRITES), computed, flags, dynamic) == []


@pytest.mark.slow
def test_a_module_that_iree_lowers_itself(tmp_path):
    names = ["columns", "computed", "read before", "rows"]
    source, binary = tmp_path / "m.mlir", str(tmp_path / "m.vmfb")
    model = each_on_its_own_tensor([WRITES[name] for name in names], computed=True)
    text = str(aot.export(model, args=tensors(len(names), 12)).mlir_module)
    # Only IREE reads a file that has a global.
    source.write_text(text.replace("func.func", "util.global private @unused = 0 : i32 func.func", 1))
    assert main(["compile", str(source), "-o", binary, "--no-verify"]) == 0
    loaded = runtime.load_vm_flatbuffer_file(binary, driver="local-sync")
    assert wrong_among(names, lambda *arrays: [r.to_host() for r in loaded.main(*arrays)], model, 12) == []


class Buffers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        for name in ("sliding", "running", "delayed"):
            self.register_buffer(name, torch.arange(32.0).reshape(8, 4))
        self.register_buffer("stacked", torch.zeros(2, 8, 4))

    def forward(self, x, position):
        self.sliding[:-1] = self.sliding[1:].clone()
        self.sliding[-1:] = x
        self.running[position] = self.running[position - 1].flip(1) + x
        late = self.delayed[2:3] * 2
        self.delayed[2:3] = x
        for layer in range(2):
            self.stacked[layer : layer + 1, position] = x
            x = x @ self.stacked[layer].T @ self.stacked[layer] / 100 + 1
        return torch.cat([self.sliding, self.running, late, x])


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["default", "O3"])
def test_state_that_is_written_from_itself(flags):
    model = Buffers()
    module = compile(Buffers(), (torch.ones(1, 4), torch.tensor([1])), "iree")
    step = runner.load(module, iree_flags=FLAGS[flags])
    for position in (1, 2, 5):
        arguments = torch.randn(1, 4), torch.tensor([position])
        np.testing.assert_allclose(step(*(a.numpy() for a in arguments))[0], model(*arguments), 1e-4, 1e-4)
    # All but the delayed one are written in place.
    assert str(module).count("iree.abi.consume") == 3


def test_booleans_that_a_scatter_adds():
    model = Function(
        lambda x, i: torch.stack([x.scatter_add(0, i, x), x.index_add(0, i, x), x.index_put((i,), x, True)])
    )
    arguments = torch.tensor([True, True, False]), torch.tensor([1, 2, 0])
    (result,) = runner.load(compile(model, arguments, LINALG))(*(a.numpy() for a in arguments))
    assert result.tolist() == model(*arguments).tolist()
