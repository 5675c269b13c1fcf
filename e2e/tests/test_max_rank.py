"""With `max_rank`, no activation of the lowered module has a higher rank."""

import pytest
import torch
import torch.nn.functional as F

from e2e.cases import Case
from e2e.movement import highest_rank, measure
from e2e.values import assert_matches
from torch_mlir_layout import Target, compile, lowering, optimize, runner
from torch_mlir_layout.importer import import_model

NPU = Target(base="tosa", max_rank=4)


def moved(name, shape, dims):
    """A permute of a high rank, between flat tensors."""
    return Case(name, {"x": (torch.Size(shape).numel(),)}, lambda x: x.view(shape).permute(dims).flatten())


def windows(x):
    return x.view(2, 2, 3, 4, 2, 5).permute(0, 1, 3, 2, 4, 5).reshape(16, 6, 5)


def patches(x):
    return x.view(2, 3, 3, 2, 4, 2).permute(0, 3, 5, 2, 4, 1).reshape(8, 12, 3)


def spread(x):
    return x.view(2, 3, 2, 3, 2, 3)


MOVES = [
    (Case("channel_shuffle", {"x": (2, 6, 4, 5)}, lambda x: F.channel_shuffle(x, 2)), 1),
    (Case("pixel_shuffle", {"x": (2, 12, 3, 5)}, lambda x: F.pixel_shuffle(x, 2)), 2),
    (Case("pixel_unshuffle", {"x": (1, 3, 6, 6)}, lambda x: F.pixel_unshuffle(x, 3)), 2),
    (Case("window_partition", {"x": (2, 6, 8, 5)}, windows), 1),
    (Case("patch_folding", {"x": (2, 3, 6, 8)}, patches), 2),
    (moved("equal_extents", (2, 2, 2, 2, 2, 2), (1, 3, 5, 0, 2, 4)), 2),
    (moved("unequal_extents", (2, 3, 4, 1, 5, 6), (4, 0, 3, 2, 5, 1)), 2),
    (
        Case(
            "cancelling",
            {"x": (2, 6, 8, 5)},
            lambda x: windows(x).relu().view(2, 2, 4, 3, 2, 5).transpose(2, 3).flatten(),
        ),
        0,
    ),
]
"""Each with the transposes that it takes."""

X = {"x": (6, 6, 6)}
COMPUTED = [
    Case("alternating_broadcast", X, lambda x, c: (spread(x) * c).flatten(), None, {"c": (2, 1, 2, 1, 2, 1)}),
    Case("alternating_sum", X, lambda x: spread(x).sum((0, 2, 5))),
    Case(
        "pad_and_flip", X, lambda x: F.pad(spread(x), (1, 0, 0, 0, 0, 2, 0, 0, 1, 1)).flip(0, 2, 4).flatten()
    ),
    Case("repeat", {"x": (2, 3, 4, 5)}, lambda x: x.repeat(2, 1, 3, 2)),
    Case(
        "along_one_dim",
        X,
        lambda x: torch.cat([spread(x).softmax(3), spread(x)[:, :, :, 1:]], 3).tril().flatten(),
    ),
    Case("batched_product", X, lambda x: (spread(x) @ x.view(2, 3, 2, 3, 3, 2)).flatten()),
    Case("gather", {"x": (2, 3, 4, 5)}, lambda x: x.gather(1, x.argmax(1, keepdim=True))),
    Case(
        "index",
        X,
        lambda x, i: spread(x)[:, :, :, :, i].flatten(),
        None,
        {"i": torch.tensor([[1, 0, -1], [0, 0, 1]])},
    ),
]


def limited(case):
    """The lowered module, after the checks that hold for any case."""
    module = lowering.to_backend(case.raw("default", output_type="tosa"))
    report = optimize(module, target=NPU)
    once = str(module)
    optimize(module, target=NPU)
    assert str(module) == once
    lowering.lower(module, "tosa")
    assert highest_rank(module) <= 4
    assert report.permutes_after == measure(module).permutes
    return module


def results(module, case):
    return runner.load(module)(*(tensor.numpy() for tensor in case.arguments()))


@pytest.mark.parametrize(("case", "transposes"), MOVES, ids=lambda value: getattr(value, "name", ""))
def test_permutes_merge_or_split(case, transposes):
    module = limited(case)
    assert measure(module).permutes == transposes
    assert_matches(results(module, case), case.eager(), 0)


@pytest.mark.parametrize("case", COMPUTED, ids=lambda case: case.name)
def test_other_ops_comply(case):
    assert_matches(results(limited(case), case), case.eager(), 1e-5)


class Video(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.MaxPool3d(2, return_indices=True)

    def forward(self, frames):
        return self.mix(F.channel_shuffle(frames, 2).transpose(0, 1)[None])[1].flatten(2)


def test_an_op_that_cannot_comply_is_named_and_nothing_changes():
    module = import_model(Video(), torch.randn(3, 4, 5, 6))
    before = str(module)
    with pytest.raises(
        ValueError, match=r"max_rank is 4, but torch\.aten\.max_pool3d\w+ in layer mix needs rank 5"
    ):
        optimize(module, target=NPU)
    assert str(module) == before


def test_a_signature_cannot_comply():
    with pytest.raises(ValueError, match="argument 0 of @main has rank 5"):
        compile(torch.nn.ReLU(), torch.randn(1, 2, 3, 4, 5), "tosa", layout_target=NPU)


def test_the_lowered_module_is_checked_too():
    case = Case("gather", {"x": (2, 3, 4, 5)}, lambda x: x.gather(1, x.argmax(1, keepdim=True)))
    module = lowering.to_backend(case.raw("default"))
    with pytest.raises(ValueError, match=r"the lowering makes a tosa\.\w+ of rank 5 at"):
        lowering.lower(module, "tosa", max_rank=4)
