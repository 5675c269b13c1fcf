"""The count of copies in lowered IR, on programs whose copies can be told by eye."""

import pytest
import torch
import torch.nn.functional as F

from torch_mlir_layout import compile, lowering, optimize
from torch_mlir_layout.lowering.copies import count_copies


class EachKind(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.randn(4, 3))

    def forward(self, x, rows):
        return (
            x.permute(1, 0, 2),
            x.index_select(1, rows),
            torch.cat([x, x.exp()]),
            F.pad(x, (1, 1)),
            x[:, :1].expand(2, 5, 4),
            # None of these copies an activation.
            x[:1].permute(1, 0, 2),
            x * x[0, 0] + self.weight.t(),
            x[:, 1:],
        )


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def copies_in(model, arguments, output_type):
    counts = count_copies(compile(model, arguments, output_type, fold_permutes=False, decomposition_table={}))
    return {kind: total for kind, total in counts.items() if total != (0, 0)}


@pytest.mark.parametrize("output_type", ["linalg-on-tensors", "tosa", "stablehlo"])
def test_each_kind(output_type):
    arguments = torch.randn(2, 3, 4), torch.tensor([2, 0])
    wanted = {"transpose": 96, "gather": 64, "cat": 192, "pad": 144, "broadcast": 160}
    counts = copies_in(EachKind(), arguments, output_type)
    if output_type == "tosa":
        # Its gather takes coordinates, which the lowering assembles with further copies.
        assert all(counts[kind][1] >= size for kind, size in wanted.items())
        assert (counts["transpose"], counts["pad"]) == ((1, 96), (1, 144))
    else:
        assert counts == {kind: (1, size) for kind, size in wanted.items()}


@pytest.mark.parametrize(
    ("output_type", "kind"),
    [("linalg-on-tensors", "strided_slice"), ("stablehlo", "strided_slice"), ("tosa", "gather")],
)
def test_a_strided_slice(output_type, kind):
    assert copies_in(Function(lambda x: x[:, ::2]), torch.randn(3, 8), output_type) == {kind: (1, 48)}


@pytest.mark.parametrize("output_type", ["linalg-on-tensors", "tosa", "stablehlo"])
@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("strided_slice", lambda x, index: x.flip(1)),
        ("scatter", lambda x, index: x.scatter(1, index, x[:, :2])),
        ("scatter", lambda x, index: x.slice_scatter(index.exp(), 1, 1, 3)),
        ("gather", lambda x, index: x.gather(1, index)),
        ("cat", lambda x, index: torch.cat([x, x.exp()])),
        ("pad", lambda x, index: F.pad(x, (1, 2))),
    ],
)
def test_the_report_and_the_lowered_module_agree(kind, function, output_type):
    arguments = torch.randn(3, 4), torch.tensor([[0, 2], [1, 3], [3, 0]])
    module = compile(Function(function), arguments, fold_permutes=False, decomposition_table={})
    planned = optimize(module, target=output_type.partition("-")[0]).copies_after
    lowered = count_copies(lowering.lower(module, output_type))
    assert list(planned) == list(lowered)
    assert planned[kind] == (1, function(*arguments).nbytes)
    # linalg assembles the coordinates of a scatter with further ones.
    assert lowered[kind] == planned[kind] or (
        "tm_tensor.scatter" in str(module) and lowered[kind] > planned[kind]
    )


def test_the_padding_of_a_convolution_is_no_copy():
    assert copies_in(torch.nn.Conv2d(2, 2, 3, padding=1), torch.randn(1, 2, 4, 4), "linalg-on-tensors") == {}
